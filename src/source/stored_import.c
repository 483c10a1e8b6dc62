#include "source/stored_import.h"

#include "base/system.h"
#include "image/locate.h"
#include "image/symbols.h"
#include "source/stored_file.h"

struct image {
    struct wisp_image_entry entry;
    struct wisp_elf binary, debug;
    struct wisp_symbols *symbols;
    uint64_t origin; /* what to add to a key */
};

struct importer {
    const struct wisp_stored_places *places;
    struct wisp_writer *writer;
    WISP_VECTOR(struct image *) images;
    struct wisp_map image_numbers; /* by the pointer of the name */
    wisp_stored_counts counts;
};

static void report(struct importer *importer, struct wisp_finding *finding, const char *subject)
{
    wisp_finding_set_subject(finding, subject);
    wisp_writer_finding(importer->writer, finding);
}

static bool open_binary(struct image *image, const char *path)
{
    if (!wisp_elf_open(&image->binary, path))
        return false;
    bool has_debug = wisp_open_debug_file(&image->binary, path, &image->debug);
    image->symbols = wisp_symbols_load(&image->binary, has_debug ? &image->debug : NULL);
    return true;
}

/* A module's sections all start at 0. Its keys count from .text, so the symbols of the others must not be seen. */
static void hide_other_sections(struct image *image)
{
    const struct wisp_elf_section *text = wisp_elf_section_named(&image->binary, ".text");
    if (text && image->symbols)
        wisp_symbols_keep_section(image->symbols, (size_t)(text - image->binary.sections.items));
}

static void find_binary(struct importer *importer, struct image *image, bool is_kernel, uint64_t mtime)
{
    const char *name = image->entry.path;
    char path[PATH_MAX];
    struct wisp_finding finding;
    if (!wisp_stored_find(importer->places, name, mtime, path) || !open_binary(image, path)) {
        wisp_finding_init(&finding, WISP_NO_SYMBOLS, "%s was not found, and OProfile's sessions hold no names", name);
        wisp_finding_set_fix(&finding, "add --sysroot DIR, with the target's files");
        report(importer, &finding, name);
        return;
    }
    wisp_stored_describe(&image->binary, &image->entry);
    if (image->binary.type == ET_REL)
        hide_other_sections(image);
    else
        image->origin = wisp_stored_key_origin(&image->binary, is_kernel);
    if (mtime == 0 || mtime == (uint64_t)image->binary.file.opened.st_mtime)
        return;
    wisp_finding_init(&finding, WISP_STALE_BINARY, "%s has another time of change than the file that OProfile saw",
                      path);
    wisp_finding_set_consequence(&finding,
                                 "its names are right only if it is a mere copy: nothing else can be checked");
    wisp_finding_set_fix(&finding, "add --sysroot DIR, with the files as they were, copied with cp -p");
    report(importer, &finding, name);
}

/* Without a vmlinux the keys are addresses, which only on 32-bit ARM give nothing away. */
static void describe_bare_kernel(struct importer *importer, struct image *image,
                                 const struct wisp_stored_header *header)
{
    const char *type = wisp_stored_cpu_type(header);
    bool has_addresses = strcmp(image->entry.path, WISP_STORED_NO_VMLINUX) == 0;
    bool is_arm = has_addresses && type && wisp_starts_with(type, "arm/") && !wisp_starts_with(type, "arm/armv8");
    image->entry = (struct wisp_image_entry){.kind = WISP_IMAGE_UNKNOWN, .path = WISP_KERNEL_PATH};
    if (is_arm)
        image->entry = (struct wisp_image_entry){.kind = WISP_IMAGE_BARE_KERNEL,
                                                 .path = WISP_KERNEL_PATH,
                                                 .elf_machine = EM_ARM,
                                                 .word_size = sizeof(uint32_t)};
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_KERNEL_HIDDEN, "OProfile was given no vmlinux");
    wisp_finding_set_consequence(&finding, "time in the kernel is counted, but all under [kernel]");
    wisp_finding_set_fix(&finding, "%s",
                         has_addresses ? "profile again with wisprof, which stores the kernel's names"
                                       : "run opreport -l under the kernel that was profiled");
    report(importer, &finding, WISP_KALLSYMS_SUBJECT);
}

/* NULL when out of memory. */
static struct image *image_for(struct importer *importer, const struct wisp_stored_image *stored,
                               const struct wisp_stored_header *header)
{
    uint32_t number = wisp_map_get(&importer->image_numbers, (uintptr_t)stored->name, 0);
    if (number)
        return importer->images.items[number - 1];
    struct image *image = malloc(sizeof(*image));
    if (!image || !WISP_PUSH(&importer->images, image)) {
        free(image);
        return NULL;
    }
    *image = (struct image){.entry.path = stored->name, .binary = WISP_NO_ELF, .debug = WISP_NO_ELF};
    if (stored->is_anonymous) {
        image->entry = (struct wisp_image_entry){.kind = WISP_IMAGE_ANONYMOUS, .path = stored->name};
        image->origin = stored->start;
        open_binary(image, stored->jit_object);
    } else if (strcmp(stored->name, WISP_STORED_NO_VMLINUX) == 0 || strcmp(stored->name, WISP_STORED_KALLSYMS) == 0) {
        describe_bare_kernel(importer, image, header);
    } else {
        find_binary(importer, image, header->is_kernel, header->mtime);
    }
    return wisp_map_put(&importer->image_numbers, (uintptr_t)stored->name, 0, (uint32_t)importer->images.count) ? image
                                                                                                                : NULL;
}

static uint32_t write_frame(struct importer *importer, struct image *image, uint32_t id, uint64_t key, uint8_t flags)
{
    uint64_t offset = image->entry.kind == WISP_IMAGE_UNKNOWN ? 0 : key + image->origin;
    uint32_t known = wisp_writer_find_frame(importer->writer, id, offset, flags);
    if (known)
        return known;
    uint64_t sought = wisp_lookup_offset(offset, flags);
    uint64_t address = wisp_image_entry_address(&image->entry, sought);
    struct wisp_symbol symbol = {0};
    bool found = image->symbols && wisp_symbols_find(image->symbols, address, WISP_UNKNOWN_START, &symbol);
    struct wisp_function_entry function = {id, sought - (address - symbol.start), symbol.size, symbol.name};
    return wisp_writer_frame(importer->writer, id, offset, flags, found ? &function : NULL);
}

static uint32_t number_or(const struct wisp_stored_name *file, enum wisp_stored_field field, uint32_t otherwise)
{
    return file->leaf.fields[field] == WISP_STORED_ALL ? otherwise : (uint32_t)file->leaf.fields[field];
}

/* All that the samples of a file share. Its weight is that of one. */
static struct wisp_sample begin_samples(struct wisp_writer *writer, const struct wisp_stored_name *file)
{
    const char *program = wisp_base_name(file->application.name);
    uint32_t period = number_or(file, WISP_STORED_COUNT, 0);
    uint32_t event = wisp_writer_event(writer, &(struct wisp_event_entry){file->leaf.event, WISP_UNIT_EVENTS});
    struct wisp_source_entry source = {
        .event = event, .name = "oprofile", .measured = file->leaf.event, .period = period};
    struct wisp_thread_entry thread = {number_or(file, WISP_STORED_TGID, 0), number_or(file, WISP_STORED_TID, 0),
                                       program, program};
    struct wisp_labels_entry labels = {{{WISP_LABEL_APPLICATION, file->application.name}}, 1};
    struct wisp_sample sample = {.weight = WISP_MAX(period, 1), .timeless = true};
    sample.source = wisp_writer_source(writer, &source);
    sample.thread = wisp_writer_thread(writer, &thread);
    sample.labels = wisp_writer_labels(writer, &labels);
    sample.cpu = number_or(file, WISP_STORED_CPU, WISP_UNKNOWN_CPU_NUMBER);
    return sample;
}

/* Writes counts from `next` on until the segment is full, and returns how far it came. */
static size_t write_counts(struct importer *importer, const struct wisp_stored_name *file, struct image *image,
                           struct image *callee, size_t next)
{
    struct wisp_writer *writer = importer->writer;
    const struct wisp_sample shared = begin_samples(writer, file);
    uint32_t id = wisp_writer_image(writer, &image->entry);
    uint32_t callee_id = callee ? wisp_writer_image(writer, &callee->entry) : 0;
    do {
        struct wisp_stored_count count = importer->counts.items[next++];
        if (callee) {
            struct wisp_arc arc = {shared.source, shared.thread, shared.cpu, .count = count.count};
            arc.caller = write_frame(importer, image, id, wisp_arc_caller(count.key), WISP_FRAME_RETURN);
            arc.callee = write_frame(importer, callee, callee_id, wisp_arc_callee(count.key), 0);
            wisp_writer_arc(writer, &arc);
        } else {
            struct wisp_sample sample = shared;
            sample.stack = wisp_writer_stack(writer, WISP_ENDING_FLAT, write_frame(importer, image, id, count.key, 0));
            sample.count = count.count;
            sample.weight *= count.count;
            wisp_writer_sample(writer, &sample);
        }
    } while (next < importer->counts.count && !wisp_writer_segment_is_full(writer));
    return next;
}

static bool import_file(struct importer *importer, const struct wisp_stored_name *file)
{
    struct wisp_stored_header header;
    struct wisp_error error;
    importer->counts.count = 0;
    if (!wisp_stored_read(file->path, &header, &importer->counts, &error)) {
        struct wisp_finding finding;
        wisp_finding_init(&finding, WISP_DAMAGED_FILE, "%s", error.finding.message);
        wisp_finding_set_consequence(&finding, "its samples are left out");
        report(importer, &finding, file->path);
        return true;
    }
    struct wisp_stored_header of_callee = {header.format, header.cpu_type, .is_kernel = header.callee_is_kernel};
    struct image *image = image_for(importer, &file->image, &header);
    struct image *callee = file->callee.name ? image_for(importer, &file->callee, &of_callee) : NULL;
    if (!image || (file->callee.name && !callee))
        return false;
    for (size_t next = 0; next < importer->counts.count;) {
        if (wisp_writer_segment_is_full(importer->writer))
            wisp_writer_next_segment(importer->writer);
        next = write_counts(importer, file, image, callee, next);
    }
    return true;
}

bool wisp_stored_import(const struct wisp_stored_session *session, const struct wisp_stored_places *places,
                        struct wisp_writer *writer, struct wisp_error *error)
{
    struct importer importer = {.places = places, .writer = writer};
    bool had_memory = true;
    wisp_allow_many_files();
    /* Arcs come last: their headers do not say which build the callee was. */
    for (int wants_arcs = 0; wants_arcs <= 1; wants_arcs++)
        WISP_FOR_EACH (file, &session->files)
            if ((file->callee.name != NULL) == wants_arcs)
                had_memory = had_memory && import_file(&importer, file);
    WISP_FOR_EACH (image, &importer.images) {
        wisp_symbols_free((*image)->symbols);
        wisp_elf_close(&(*image)->binary);
        wisp_elf_close(&(*image)->debug);
        free(*image);
    }
    WISP_FREE_VECTOR(&importer.images);
    WISP_FREE_VECTOR(&importer.counts);
    wisp_map_free(&importer.image_numbers);
    return had_memory || wisp_fail_memory(error);
}
