#include "oprofile/report_data.h"

#include "base/system.h"
#include "base/text.h"
#include "oprofile/report_images.h"

/* OProfile warns of losses above this share. */
#define NOTABLE_LOSS_PERCENT 0.01

struct wisp_op_image *wisp_op_data_image(struct wisp_op_data *data, const char *path, struct wisp_bytes build)
{
    struct wisp_buffer key = {0};
    wisp_put_blob(&key, path, strlen(path));
    wisp_put_blob(&key, build.data, build.size);
    uint32_t number = key.failed ? 0 : wisp_intern(&data->image_keys, key.data, key.size);
    wisp_buffer_free(&key);
    wisp_op_check(number != 0);
    if (number > data->images.count) {
        struct wisp_op_image *image = wisp_op_allocate(data->query, 0, sizeof(*image));
        image->path = image->name = wisp_op_keep(data->query, path);
        image->index = number - 1;
        image->own_files = WISP_NOTHING_LOCATED;
        wisp_op_check(WISP_PUSH(&data->images, image));
    }
    return data->images.items[number - 1];
}

static void add_place(struct wisp_op_data *data, const char *folder)
{
    if (data->symbol_paths.sysroot_count < WISP_MAX_SYSROOTS)
        data->symbol_paths.sysroots[data->symbol_paths.sysroot_count++] = folder;
}

static bool choose_places(struct wisp_op_data *data)
{
    struct wisp_op_query *query = data->query;
    const char *root = *data->spec->archive || !query->root ? data->spec->archive : query->root;
    if (*root && !wisp_op_is_folder(root))
        return wisp_op_say("%s error: %s is not a directory", query->tool, root);
    if (*root)
        add_place(data, root);
    wisp_op_words folders = wisp_op_split(query, query->image_path);
    data->places =
        (struct wisp_stored_places){root, wisp_op_allocate(query, folders.count, sizeof(struct wisp_folder)), 0};
    WISP_FOR_EACH (folder, &folders) {
        const char *rooted = *root ? wisp_op_format(query, "%s/%s", root, *folder) : *folder;
        const char *path = wisp_op_is_folder(rooted) ? rooted : *folder;
        if (wisp_op_is_folder(path)) {
            data->places.folders[data->places.folder_count++].path = path;
            add_place(data, path);
        } else {
            wisp_op_say("warning: --image-path names %s, which is not a directory", path);
        }
    }
    struct wisp_error error;
    return wisp_builds_init(&data->builds, &data->symbol_paths, &error) ||
           wisp_op_say("%s error: %s", query->tool, error.finding.message);
}

static struct wisp_op_image *stored_image(struct wisp_op_data *data, const struct wisp_stored_image *stored)
{
    if (!stored->name)
        return NULL;
    struct wisp_op_image *image = wisp_op_data_image(data, stored->name, (struct wisp_bytes){0});
    image->stored = *stored;
    wisp_op_check(wisp_map_put(&data->stored_images, (uintptr_t)image->name, 0, image->index + 1));
    return image;
}

static void list_session(struct wisp_op_data *data, const char *folder)
{
    struct wisp_stored_session session = {0};
    if (!wisp_stored_list(&session, folder, &data->query->strings) && errno != ENOENT && errno != EACCES)
        wisp_op_say("warning: cannot list all of %s: %s", folder, strerror(errno));
    WISP_FOR_EACH (file, &session.files) {
        struct wisp_op_sheet sheet = {.application = file->application.name, .leaf = file->leaf, .path = file->path};
        sheet.image = stored_image(data, &file->image);
        sheet.callee = stored_image(data, &file->callee);
        if (!sheet.callee || data->wants_arcs)
            wisp_op_check(WISP_PUSH(&data->sheets, sheet));
    }
    WISP_FOR_EACH (path, &session.recordings)
        wisp_op_check(WISP_PUSH(&data->recordings, *path));
    data->other_files += session.other_files;
    wisp_stored_session_free(&session);
}

static bool read_sheet(const struct wisp_op_data *data, struct wisp_op_sheet *sheet)
{
    struct wisp_error error;
    if (data->query->verbose)
        wisp_op_say("reading %s", sheet->path);
    if (!wisp_stored_read(sheet->path, &sheet->header, &sheet->counts, &error))
        return wisp_op_say("warning: %s; its samples are left out", error.finding.message);
    struct wisp_op_image *image = sheet->image;
    if (!sheet->callee) {
        image->has_several_mtimes =
            image->has_several_mtimes || (image->has_header && image->mtime != sheet->header.mtime);
        image->has_header = true;
    }
    /* A file of arcs describes an image only for want of one with its samples. */
    if (!sheet->callee || !image->has_header) {
        image->is_kernel = sheet->header.is_kernel;
        image->mtime = sheet->header.mtime;
    }
    if (sheet->callee && !sheet->callee->has_header)
        sheet->callee->is_kernel = sheet->header.callee_is_kernel;
    return true;
}

static void read_sheets(struct wisp_op_data *data)
{
    size_t kept = 0;
    WISP_FOR_EACH (sheet, &data->sheets) {
        if (sheet->path && !read_sheet(data, sheet))
            continue;
        WISP_FOR_EACH (count, &sheet->counts)
            sheet->total += count->count;
        data->sheets.items[kept++] = *sheet;
    }
    data->sheets.count = kept;
}

static bool has_flat_sheets(const struct wisp_op_data *data)
{
    WISP_FOR_EACH (sheet, &data->sheets)
        if (!sheet->callee)
            return true;
    return false;
}

bool wisp_op_data_load(struct wisp_op_data *data)
{
    wisp_allow_many_files();
    if (!choose_places(data))
        return false;
    wisp_op_find_sessions(data);
    WISP_FOR_EACH (folder, &data->folders)
        list_session(data, *folder);
    wisp_op_read_recordings(data);
    if (!has_flat_sheets(data)) {
        wisp_op_explain_nothing(data);
        return false;
    }
    if (!wisp_op_select(data))
        return false;
    read_sheets(data);
    return has_flat_sheets(data) || wisp_op_say("%s error: none of the sample files can be read", data->query->tool);
}

/* In a session's stats folder, operf leaves lost_* beside total_samples, and opcontrol the driver's *_lost_overflow. */
static void warn_of_stored_losses(struct wisp_op_data *data, const char *folder)
{
    struct wisp_folder stats = {.path = wisp_op_format(data->query, "%s/stats", folder)};
    wisp_folder_list(&stats);
    uint64_t lost = 0;
    uint64_t overflows = 0;
    uint64_t total = 0;
    WISP_FOR_EACH (file, &stats.files) {
        long read = wisp_read_number(file->path, 0);
        uint64_t number = (uint64_t)WISP_MAX(read, 0);
        lost += wisp_starts_with(file->name, "lost_") ? number : 0;
        overflows += wisp_ends_with(file->name, "_lost_overflow") ? number : 0;
        total += strcmp(file->name, "total_samples") == 0 ? number : 0;
    }
    wisp_folder_free(&stats);
    if (overflows > 0)
        wisp_op_say("WARNING! The OProfile kernel driver reports sample buffer overflows: %s samples are missing.",
                    wisp_format_count(overflows).text);
    if (wisp_percent(lost, total) > NOTABLE_LOSS_PERCENT)
        wisp_op_say("WARNING: Lost samples detected! See %s/samples/operf.log for details.", data->directory);
}

void wisp_op_data_print_findings(struct wisp_op_data *data)
{
    WISP_FOR_EACH (folder, &data->folders)
        warn_of_stored_losses(data, *folder);
    if (data->lost > 0)
        wisp_op_say("WARNING: Lost samples detected! %s were dropped before they could be stored.",
                    wisp_format_count(data->lost).text);
    for (size_t i = 0; i < data->builds.findings.count; i++)
        wisp_findings_add(&data->findings, &data->builds.findings.items[i]);
    /* That one stretch of sampling was brief says nothing of the whole. */
    for (size_t i = data->findings.count; i > 0; i--) {
        struct wisp_finding *finding = &data->findings.items[i - 1];
        if (data->recordings.count > 1 &&
            (wisp_finding_is(finding, WISP_TOO_SHORT) || wisp_finding_is(finding, WISP_IDLE)))
            wisp_findings_remove(&data->findings, finding);
    }
    wisp_findings_print(stderr, &data->findings);
}

void wisp_op_data_free(struct wisp_op_data *data)
{
    WISP_FOR_EACH (sheet, &data->sheets)
        WISP_FREE_VECTOR(&sheet->counts);
    WISP_FOR_EACH (image, &data->images)
        wisp_op_image_close(*image);
    for (size_t i = 0; i < data->places.folder_count; i++)
        wisp_folder_free(&data->places.folders[i]);
    wisp_builds_free(&data->builds);
    wisp_map_free(&data->stored_images);
    wisp_interner_free(&data->image_keys);
    WISP_FREE_VECTOR(&data->sheets);
    WISP_FREE_VECTOR(&data->images);
    WISP_FREE_VECTOR(&data->classes);
    WISP_FREE_VECTOR(&data->folders);
    WISP_FREE_VECTOR(&data->recordings);
}
