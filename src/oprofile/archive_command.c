/* oparchive: a session with its binaries, to read elsewhere with archive:DIR. */
#include "oprofile/archive_files.h"
#include "oprofile/report_commands.h"
#include "oprofile/report_images.h"

struct archive {
    struct wisp_op_query query;
    const char *folder;
    bool only_lists;

    struct wisp_op_spec spec;
    struct wisp_op_data data;
    bool has_failed;
};

#define FLAG(...) WISP_OP_FLAG(struct archive, __VA_ARGS__)

static const struct wisp_op_flag flags[] = {
    FLAG(folder, 'o', "output-directory", "DIR", "where to put the archive"),
    FLAG(only_lists, 'l', "list-files", NULL, "only print the files that it would have"),
    FLAG(query.excludes_dependent, 'x', "exclude-dependent", NULL, "leave out a program's libraries and kernel time"),
    {0},
};

static void add(struct archive *archive, const char *source, const char *path)
{
    if (archive->only_lists) {
        wisp_text_print(stdout, source);
        putchar('\n');
    } else if (!wisp_op_copy_into(&archive->query, archive->folder, path, source)) {
        archive->has_failed = true;
    }
}

/* A file within one of the session folders. */
static void add_session_file(struct archive *archive, const char *source)
{
    WISP_FOR_EACH (folder, &archive->data.folders) {
        size_t length = strlen(*folder);
        char whole[PATH_MAX];
        if (!wisp_starts_with(source, *folder) || (source[length] != '/' && source[length - 1] != '/'))
            continue;
        add(archive, source,
            wisp_op_format(&archive->query, WISP_OP_ARCHIVED_DIRECTORY "/samples/%s/%s",
                           wisp_base_name(realpath(*folder, whole) ? whole : *folder), source + length));
        return;
    }
}

/* A debug file comes open, without its path. */
static const char *path_of_file(struct wisp_op_query *query, const struct wisp_elf *elf)
{
    char path[PATH_MAX];
    return realpath(wisp_op_format(query, "/proc/self/fd/%d", elf->file.fd), path) ? wisp_op_keep(query, path) : NULL;
}

static void add_image(struct archive *archive, struct wisp_op_image *image)
{
    wisp_op_image_find_files(&archive->data, image);
    if (!image->file_path) {
        if (image->is_recorded && image->entry.kind == WISP_IMAGE_FILE)
            wisp_op_say("warning: %s could not be found; only the names of its functions are kept.", image->name);
        return;
    }
    if (image->stored.is_anonymous) {
        add_session_file(archive, image->file_path);
        return;
    }
    add(archive, image->file_path, image->name);
    const char *debug = image->debug ? path_of_file(&archive->query, image->debug) : NULL;
    int folder_length = (int)(wisp_base_name(image->path) - image->path);
    if (debug)
        add(archive, debug,
            wisp_op_format(&archive->query, "%.*s.debug/%s", folder_length, image->path, wisp_base_name(debug)));
}

static void add_images(struct archive *archive)
{
    struct wisp_op_data *data = &archive->data;
    bool *is_selected = wisp_op_allocate(&archive->query, data->images.count, sizeof(*is_selected));
    WISP_FOR_EACH (sheet, &data->sheets) {
        is_selected[sheet->image->index] = true;
        if (sheet->callee)
            is_selected[sheet->callee->index] = true;
    }
    WISP_FOR_EACH (image, &data->images)
        if (is_selected[(*image)->index])
            add_image(archive, *image);
}

static void add_statistics(struct archive *archive, const char *folder)
{
    struct wisp_folder statistics = {.path = wisp_op_format(&archive->query, "%s/stats", folder)};
    wisp_folder_list(&statistics);
    WISP_FOR_EACH (file, &statistics.files)
        add_session_file(archive, file->path);
    wisp_folder_free(&statistics);
}

static void add_all(struct archive *archive)
{
    static const char *const extras[] = {"abi", "samples/oprofiled.log", "samples/operf.log"};
    struct wisp_op_data *data = &archive->data;
    add_images(archive);
    WISP_FOR_EACH (sheet, &data->sheets)
        if (sheet->path)
            add_session_file(archive, sheet->path);
    WISP_FOR_EACH (path, &data->recordings)
        add_session_file(archive, *path);
    WISP_FOR_EACH (folder, &data->folders)
        add_statistics(archive, *folder);
    for (size_t i = 0; i < WISP_COUNT_OF(extras); i++) {
        const char *source = wisp_op_format(&archive->query, "%s/%s", data->directory, extras[i]);
        if (access(source, R_OK) == 0)
            add(archive, source, wisp_op_format(&archive->query, WISP_OP_ARCHIVED_DIRECTORY "/%s", extras[i]));
    }
}

static bool run(struct archive *archive)
{
    if (!archive->only_lists && (!archive->folder || !*archive->folder))
        return wisp_op_say("Requires --output-directory option.");
    if (!archive->only_lists && wisp_op_is_same_file(archive->folder, "/"))
        return wisp_op_say("Invalid --output-directory: /");
    if (!wisp_op_spec_parse_one(&archive->query, &archive->spec) || !wisp_op_data_load(&archive->data))
        return false;
    if (!wisp_op_is_same_file(archive->data.directory, WISP_OP_ARCHIVED_DIRECTORY)) {
        wisp_op_say("NOTE: The sample data in this archive is located at %s", archive->data.directory);
        wisp_op_say("and is being moved to the standard location of " WISP_OP_ARCHIVED_DIRECTORY "/.");
    }
    add_all(archive);
    return wisp_op_finish_output(&archive->query, stdout, NULL) && !archive->has_failed;
}

int wisp_oparchive_command(int count, char **arguments)
{
    static const struct wisp_op_flag *const tables[] = {flags, wisp_op_data_flags, NULL};
    struct archive archive = {.query = {.tool = "oparchive", .example = "-o archive"},
                              .data = {.query = &archive.query, .spec = &archive.spec, .wants_arcs = true}};
    int status = wisp_op_query_parse(&archive.query, tables, "[SPECIFICATION...]", count, arguments);
    if (status == WISP_OP_GO_ON)
        status = run(&archive) ? EXIT_SUCCESS : EXIT_FAILURE;
    wisp_op_data_free(&archive.data);
    wisp_op_query_free(&archive.query);
    return status;
}
