#include "image/locate.h"

#include <inttypes.h>
#include <stdarg.h>

#include "image/build_cache.h"
#include "image/download.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* A file that only its checksum vouches for is read whole. */
#define MAX_LINKED_SIZE (4096 * (uint64_t)WISP_MIB)

enum {
    LINK_ALIGNMENT = 4,
    MAX_LINK_SIZE = NAME_MAX + 1 + 2 * LINK_ALIGNMENT,
};

/* What a file has to offer, beside code. */
enum {
    HAS_DEBUG_FRAME = 1,
    HAS_SYMBOLS = 2,
    HAS_LINES = 4,
};

/* How a file came to be looked at. */
enum lead {
    BY_NAME, /* it should be the right one, so another build deserves a word */
    BY_LINK, /* the same, and the debug link's checksum can vouch for it */
    BY_CHANCE,
};

struct debug_link {
    char name[MAX_LINK_SIZE]; /* empty if there is none */
    uint32_t checksum;
};

struct search {
    const struct wisp_wanted_file *wanted;
    struct wisp_located *located;
    struct debug_link link;
    const struct wisp_folder *folder; /* that is being searched */
    bool is_done, folders_had_it, refused_had_symbols;
};

static const struct wisp_folder this_machine = {.path = ""};

bool wisp_elf_has_code(const struct wisp_elf *elf)
{
    WISP_FOR_EACH (section, &elf->sections)
        if (section->flags & SHF_EXECINSTR)
            return section->type != SHT_NOBITS;
    return elf->sections.count == 0 && elf->segments.count > 0;
}

bool wisp_elf_is_of_build(struct wisp_elf *elf, struct wisp_build build)
{
    if (build.id.size > 0)
        return elf->build_id.size == build.id.size && memcmp(elf->build_id.bytes, build.id.data, build.id.size) == 0;
    return build.code_checksum && wisp_elf_has_code(elf) && wisp_elf_code_checksum(elf) == build.code_checksum;
}

struct wisp_short_text wisp_format_build(struct wisp_build build)
{
    struct wisp_short_text result = {"no build id"};
    if (build.id.size > 0)
        snprintf(result.text, sizeof(result.text), "build id %.62s", wisp_format_hex(build.id).text);
    else if (build.code_checksum)
        snprintf(result.text, sizeof(result.text), "code checksum %08" PRIx32, build.code_checksum);
    return result;
}

struct wisp_short_text wisp_format_build_of(struct wisp_elf *elf, struct wisp_build other)
{
    if (other.id.size == 0 && other.code_checksum && wisp_elf_has_code(elf))
        return wisp_format_build((struct wisp_build){.code_checksum = wisp_elf_code_checksum(elf)});
    return wisp_format_build((struct wisp_build){.id = wisp_build_id_bytes(&elf->build_id)});
}

static unsigned offer_of(const struct wisp_elf *elf)
{
    return (wisp_elf_section_of_type(elf, SHT_SYMTAB) ? HAS_SYMBOLS : 0U) |
           (wisp_elf_section_named(elf, ".debug_frame") ? HAS_DEBUG_FRAME : 0U);
}

/* The file that dwz shares between programs may hold nothing but strings. */
static bool has_lines(const struct wisp_elf *elf)
{
    return wisp_elf_debug_section(elf, "info") || (elf->type == ET_REL && wisp_elf_debug_section(elf, "str"));
}

/* Some ways of stripping leave a part of the symbol table. */
static unsigned news_of(const struct search *search, const struct wisp_elf *elf)
{
    if (search->wanted->for_lines)
        return has_lines(elf) ? HAS_LINES : 0U;
    bool is_same_file = elf->file.size == search->wanted->file_size && wisp_elf_has_code(elf);
    return offer_of(elf) & (is_same_file ? HAS_DEBUG_FRAME : ~0U);
}

static unsigned news_so_far(const struct search *search)
{
    return news_of(search, &search->located->binary) | news_of(search, &search->located->debug);
}

static bool has_enough(const struct search *search)
{
    if (!search->wanted->for_unwinding)
        return news_so_far(search) & (HAS_SYMBOLS | HAS_LINES);
    return news_so_far(search) == (HAS_SYMBOLS | HAS_DEBUG_FRAME) && wisp_elf_is_parsed(&search->located->binary);
}

/* The section holds a file's name, padding, and the checksum of that whole file. */
static void read_link(struct wisp_elf *elf, struct debug_link *link)
{
    const struct wisp_elf_section *section = wisp_elf_section_named(elf, ".gnu_debuglink");
    uint8_t bytes[MAX_LINK_SIZE];
    if (!section || section->size > sizeof(bytes) ||
        !wisp_file_read(&elf->file, section->offset, bytes, (size_t)section->size))
        return;
    struct wisp_cursor cursor = wisp_elf_cursor(elf, bytes, (size_t)section->size);
    const char *name = wisp_take_string(&cursor);
    wisp_skip(&cursor, (0 - cursor.offset) % LINK_ALIGNMENT);
    link->checksum = wisp_take_u32(&cursor);
    wisp_copy_text(link->name, sizeof(link->name), cursor.overrun ? "" : wisp_base_name(name));
}

/* Build ids decide where both have one: they cost no reading, and survive the compression of a debug file. */
static bool is_wanted(const struct search *search, struct wisp_elf *elf, enum lead lead)
{
    struct wisp_build build = search->wanted->build;
    if (wisp_elf_is_of_build(elf, build))
        return true;
    uint32_t checksum = 0;
    return lead == BY_LINK && (build.id.size == 0 || elf->build_id.size == 0) && elf->file.size <= MAX_LINKED_SIZE &&
           wisp_file_crc32(&elf->file, 0, elf->file.size, &checksum) && checksum == search->link.checksum;
}

static void tell(const struct search *search, const char *path, const char *reason, bool is_other_build)
{
    if (search->wanted->observe)
        search->wanted->observe(search->wanted->context, path, reason, is_other_build);
}

static void tell_of_other_build(const struct search *search, struct wisp_elf *elf, const char *path)
{
    char reason[sizeof("it is of another build ()") + sizeof(struct wisp_short_text)];
    snprintf(reason, sizeof(reason), "it is of another build (%s)",
             wisp_format_build_of(elf, search->wanted->build).text);
    tell(search, path, reason, true);
}

static void refuse(struct search *search, struct wisp_elf *elf, const char *path, enum lead lead)
{
    struct wisp_located *located = search->located;
    struct wisp_build build = search->wanted->build;
    bool has_symbols = offer_of(elf) & HAS_SYMBOLS;
    /* Without a build id, only a debug link can tell whose a debug file is. */
    bool is_judged = lead == BY_LINK || (lead == BY_NAME && (build.id.size > 0 || wisp_elf_has_code(elf)));
    if (lead == BY_LINK && elf->file.size > MAX_LINKED_SIZE && elf->build_id.size == 0)
        tell(search, path, "it has no build id, and is larger than 4 GiB", false);
    else if (search->wanted->observe && is_judged)
        tell_of_other_build(search, elf, path);
    else if (lead == BY_NAME)
        tell(search, path, "without a build id, only a debug link can vouch for it", false);
    if (!is_judged || search->folder == &this_machine ||
        (located->refused_path && (search->refused_had_symbols || !has_symbols)))
        return;
    free(located->refused_path);
    located->refused_path = strdup(path);
    located->refused_build = wisp_format_build_of(elf, build);
    search->refused_had_symbols = has_symbols;
}

/* Returns the place where the file is of use, or NULL. */
static struct wisp_elf *place_for(struct search *search, const struct wisp_elf *elf)
{
    struct wisp_located *located = search->located;
    if (!wisp_elf_is_parsed(&located->binary) && wisp_elf_has_code(elf))
        return &located->binary;
    unsigned news = news_of(search, elf);
    bool adds = news & ~news_of(search, &located->binary);
    return adds && news > news_of(search, &located->debug) ? &located->debug : NULL;
}

static void consider(struct search *search, const char *path, enum lead lead)
{
    struct wisp_elf elf;
    /* The code is worth the few direct looks, since it names the PLT stubs, but no scan. */
    if (search->is_done && wisp_elf_is_parsed(&search->located->binary))
        return;
    errno = 0;
    if (!wisp_elf_open(&elf, path)) {
        if (lead != BY_CHANCE && errno != ENOENT && errno != ENOTDIR)
            tell(search, path, errno ? strerror(errno) : "it is no ELF file", false);
        return;
    }
    struct wisp_elf *place = NULL;
    if (is_wanted(search, &elf, lead)) {
        search->folders_had_it = search->folders_had_it || search->folder != &this_machine;
        if (!*search->link.name)
            read_link(&elf, &search->link);
        place = place_for(search, &elf);
        if (search->wanted->observe && !has_lines(&elf))
            tell(search, path, "it has no debug info", false);
    } else {
        refuse(search, &elf, path, lead);
    }
    wisp_elf_close(place ? place : &elf);
    if (place) {
        char **its_path =
            place == &search->located->binary ? &search->located->binary_path : &search->located->debug_path;
        *place = elf;
        free(*its_path);
        *its_path = strdup(path);
    }
    search->is_done = has_enough(search);
}

WISP_PRINTF(3, 4) static void try_path(struct search *search, enum lead lead, const char *format, ...)
{
    char path[PATH_MAX];
    char resolved[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return;
    if (search->folder == &this_machine)
        consider(search, path, lead);
    else if (wisp_folder_resolve(search->folder, path, resolved))
        consider(search, resolved, lead);
}

static void seek_by_build_id(struct search *search)
{
    static const char *const places[] = {DEBUG_FOLDER, ""};
    struct wisp_bytes id = search->wanted->build.id;
    struct wisp_short_text hex = wisp_format_hex(id);
    size_t count = search->folder == &this_machine ? 1 : WISP_COUNT_OF(places);
    for (size_t i = 0; i < count && id.size >= 2; i++)
        try_path(search, BY_NAME, "%s/.build-id/%.2s/%s.debug", places[i], hex.text, hex.text + 2);
}

/* Where /lib and /bin are links into /usr on only one side, a file's path has a /usr too many or too few. */
static const char *const usr_or_not[] = {"", "/usr"};

static const char *path_without_usr(const struct search *search)
{
    const char *path = search->wanted->path;
    return wisp_starts_with(path, "/usr/") ? path + strlen("/usr") : path;
}

static void seek_by_path(struct search *search)
{
    for (size_t i = 0; i < WISP_COUNT_OF(usr_or_not); i++) {
        try_path(search, BY_NAME, "%s%s", usr_or_not[i], path_without_usr(search));
        try_path(search, BY_NAME, DEBUG_FOLDER "%s%s.debug", usr_or_not[i], path_without_usr(search));
    }
}

static void seek_by_link(struct search *search)
{
    const char *path = path_without_usr(search);
    const char *name = search->link.name;
    int length = (int)(wisp_base_name(path) - path);
    for (size_t i = 0; i < WISP_COUNT_OF(usr_or_not) && *name; i++) {
        try_path(search, BY_LINK, "%s%.*s%s", usr_or_not[i], length, path, name);
        try_path(search, BY_LINK, "%s%.*s.debug/%s", usr_or_not[i], length, path, name);
        try_path(search, BY_LINK, DEBUG_FOLDER "%s%.*s%s", usr_or_not[i], length, path, name);
    }
}

static bool is_named_after(const char *name, const char *original)
{
    static const char *const endings[] = {"", ".debug", ".dbg", ".unstripped"};
    for (size_t i = 0; i < WISP_COUNT_OF(endings) && wisp_starts_with(name, original); i++)
        if (strcmp(name + strlen(original), endings[i]) == 0)
            return true;
    return false;
}

/* A symbolic link may lead out of the folder, to a file that has nothing to do with the target. */
static void scan_for_name(struct search *search, struct wisp_folder_file *file)
{
    if (is_named_after(file->name, wisp_base_name(search->wanted->path)))
        consider(search, file->path, file->is_link ? BY_CHANCE : BY_NAME);
}

static void scan_for_link(struct search *search, struct wisp_folder_file *file)
{
    if (strcmp(file->name, search->link.name) == 0)
        consider(search, file->path, BY_LINK);
}

/* Most files of a build tree are sources and their like, and opening them all would take most of a scan's time. */
static bool is_plainly_no_program(const char *name)
{
    static const char *const endings[] = {".a",    ".c",   ".cc", ".cmake", ".cmd", ".cpp",  ".d",   ".dts",
                                          ".dtsi", ".go",  ".gz", ".h",     ".hpp", ".html", ".js",  ".json",
                                          ".md",   ".mo",  ".o",  ".pm",    ".png", ".py",   ".pyc", ".pyi",
                                          ".rs",   ".rst", ".S",  ".svg",   ".ts",  ".txt",  ".xml", ".yaml"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < WISP_COUNT_OF(endings); i++)
        if (strcmp(ending, endings[i]) == 0)
            return true;
    return false;
}

static void read_hashes(struct wisp_folder_file *file)
{
    struct wisp_elf elf;
    file->was_read = true;
    if (is_plainly_no_program(file->name) || !wisp_elf_open(&elf, file->path))
        return;
    file->build_id_hash = wisp_hash_bytes(elf.build_id.bytes, elf.build_id.size);
    WISP_FOR_EACH (segment, &elf.segments)
        if (segment->type == PT_LOAD && (segment->flags & PF_X) && !file->layout_hash)
            file->layout_hash = wisp_hash_pair(segment->address, segment->file_size);
    wisp_elf_close(&elf);
}

/* A checksum is taken only of a file whose code has the right place and size. */
static void scan_for_build(struct search *search, struct wisp_folder_file *file)
{
    const struct wisp_wanted_file *wanted = search->wanted;
    struct wisp_bytes id = wanted->build.id;
    if (!file->was_read)
        read_hashes(file);
    if (id.size > 0 ? file->build_id_hash == wisp_hash_bytes(id.data, id.size)
                    : file->layout_hash == wisp_hash_pair(wanted->code_address, wanted->code_size))
        consider(search, file->path, BY_CHANCE);
}

static void scan(struct search *search, struct wisp_folder *folders, size_t count,
                 void (*look_at)(struct search *search, struct wisp_folder_file *file))
{
    for (size_t i = 0; i < count && !search->is_done; i++) {
        search->folder = &folders[i];
        wisp_folder_list(&folders[i]);
        WISP_FOR_EACH (file, &folders[i].files)
            if (!search->is_done)
                look_at(search, file);
    }
}

static void seek(struct search *search, const struct wisp_folder *folders, size_t count,
                 void (*look)(struct search *search))
{
    for (size_t i = 0; i <= count; i++) {
        search->folder = i < count ? &folders[i] : &this_machine;
        look(search);
    }
}

static void seek_in_cache(struct search *search)
{
    char path[PATH_MAX];
    search->folder = &this_machine;
    if (!wisp_elf_is_parsed(&search->located->binary) && wisp_build_cache_path(search->wanted->build, path))
        consider(search, path, BY_CHANCE);
}

static void download(struct search *search, enum wisp_download_kind kind)
{
    struct wisp_error error;
    WISP_SCOPED_MEMORY char *path = wisp_download(kind, search->wanted->build.id, NULL, &error);
    search->folder = &this_machine;
    if (path)
        consider(search, path, BY_NAME);
    else
        tell(search, "debuginfod", error.finding.message, false);
}

static void seek_on_servers(struct search *search)
{
    if (search->is_done || !search->wanted->may_download || !wisp_can_download())
        return;
    download(search, WISP_DOWNLOAD_DEBUG_FILE);
    if (search->wanted->for_unwinding && !wisp_elf_is_parsed(&search->located->binary))
        download(search, WISP_DOWNLOAD_CODE);
}

void wisp_locate(struct wisp_folder *folders, size_t folder_count, const struct wisp_wanted_file *wanted,
                 struct wisp_located *located)
{
    *located = WISP_NOTHING_LOCATED;
    struct search search = {.wanted = wanted, .located = located, .folder = &this_machine};
    if (wanted->build.id.size == 0 && !wanted->build.code_checksum)
        return;
    if (wanted->hint)
        consider(&search, wanted->hint, BY_NAME);
    seek(&search, folders, folder_count, seek_by_build_id);
    seek(&search, folders, folder_count, seek_by_path);
    seek(&search, folders, folder_count, seek_by_link);
    scan(&search, folders, folder_count, scan_for_name);
    scan(&search, folders, folder_count, scan_for_link);
    bool had_link = *search.link.name;
    scan(&search, folders, folder_count, scan_for_build);
    if (!had_link)
        scan(&search, folders, folder_count, scan_for_link);
    seek_in_cache(&search);
    seek_on_servers(&search);

    bool has_symbols = (offer_of(&located->binary) | offer_of(&located->debug)) & HAS_SYMBOLS;
    if (has_symbols || (search.folders_had_it && !search.refused_had_symbols)) {
        free(located->refused_path);
        located->refused_path = NULL;
    }
}

struct wisp_elf *wisp_located_with_lines(struct wisp_located *located, const char **path)
{
    bool is_in_binary = has_lines(&located->binary);
    if (path)
        *path = is_in_binary ? located->binary_path : located->debug_path;
    if (is_in_binary)
        return &located->binary;
    return has_lines(&located->debug) ? &located->debug : NULL;
}

void wisp_located_close(struct wisp_located *located)
{
    wisp_elf_close(&located->binary);
    wisp_elf_close(&located->debug);
    free(located->binary_path);
    free(located->debug_path);
    free(located->refused_path);
    *located = WISP_NOTHING_LOCATED;
}

bool wisp_open_debug_file(struct wisp_elf *binary, const char *path, struct wisp_elf *debug)
{
    struct wisp_wanted_file wanted = {.path = path,
                                      .build.id = wisp_build_id_bytes(&binary->build_id),
                                      .file_size = binary->file.size,
                                      .for_unwinding = true};
    /* The binary is only lent: a search that has one never replaces it. */
    struct wisp_located located = {.binary = *binary, .debug = WISP_NO_ELF};
    struct search search = {.wanted = &wanted, .located = &located, .folder = &this_machine};
    seek_by_build_id(&search);
    if (!wisp_elf_is_parsed(&located.debug)) {
        read_link(binary, &search.link);
        seek_by_link(&search);
    }
    free(located.debug_path);
    *debug = located.debug;
    return wisp_elf_is_parsed(debug);
}
