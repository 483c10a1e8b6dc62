#include "pipeline/session.h"

#include <fcntl.h>

#include "base/system.h"
#include "pipeline/rewrite.h"
#include "source/stored_import.h"

#define IN_DIRECTORY "samples/current"
#define IN_ARCHIVE "var/lib/oprofile/samples/current"

struct conversion {
    struct wisp_stored_session session;
    struct wisp_interner strings;
    const char *root;
    const struct wisp_symbol_paths *paths;
    struct wisp_writer *writer;
    bool has_segment;
};

static bool has_folder(const char *path, const char *name, char joined[PATH_MAX])
{
    struct stat status;
    return snprintf(joined, PATH_MAX, "%s/%s", path, name) < PATH_MAX && stat(joined, &status) == 0 &&
           S_ISDIR(status.st_mode);
}

bool wisp_is_session(const char *path)
{
    char joined[PATH_MAX];
    return has_folder(path, "samples", joined) || has_folder(path, IN_ARCHIVE, joined) ||
           has_folder(path, "{root}", joined) || has_folder(path, "{kern}", joined);
}

static bool list_files(struct conversion *conversion, const char *path, struct wisp_error *error)
{
    char folder[PATH_MAX];
    conversion->root = "";
    if (has_folder(path, IN_ARCHIVE, folder))
        conversion->root = path;
    else if (has_folder(path, "samples", folder))
        snprintf(folder, sizeof(folder), "%s/" IN_DIRECTORY, path);
    else
        wisp_copy_text(folder, sizeof(folder), path);
    if (!wisp_stored_list(&conversion->session, folder, &conversion->strings) && errno != ENOENT)
        return wisp_fail_errno(error, "cannot list %s", folder);
    if (conversion->session.files.count + conversion->session.recordings.count > 0)
        return true;
    if (!wisp_is_session(path))
        return wisp_fail(error, "%s is a directory with no recording and no OProfile session in it", path);
    return wisp_fail(error, "%s has no samples; to learn why, run: opreport --session-dir=%s", folder, path);
}

static bool import_sample_files(struct conversion *conversion, struct wisp_error *error)
{
    size_t count = conversion->paths ? conversion->paths->sysroot_count : 0;
    WISP_SCOPED_MEMORY struct wisp_folder *folders = calloc(count + 1, sizeof(*folders));
    if (!folders)
        return wisp_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        folders[i].path = conversion->paths->sysroots[i];
    /* A sysroot speaks for the target, so this machine's file at the same path must not come first. */
    struct wisp_stored_places places = {*conversion->root || !count ? conversion->root : folders[0].path, folders,
                                        count};
    wisp_writer_property(conversion->writer, WISP_PROPERTY_TARGET, "an OProfile session");
    bool is_imported = wisp_stored_import(&conversion->session, &places, conversion->writer, error);
    conversion->has_segment = true;
    for (size_t i = 0; i < count; i++)
        wisp_folder_free(&folders[i]);
    return is_imported;
}

static struct wisp_writer *next_segment(void *context, struct wisp_error *error)
{
    (void)error;
    struct conversion *conversion = context;
    if (conversion->has_segment)
        wisp_writer_next_segment(conversion->writer);
    conversion->has_segment = true;
    return conversion->writer;
}

static bool open_recording(struct wisp_opened_input *input, const char *path, struct wisp_error *error)
{
    struct wisp_file file = WISP_NO_FILE;
    if (!wisp_file_open(&file, path))
        return wisp_fail_errno(error, "cannot read %s", path);
    input->fd = wisp_take_fd(&file.fd);
    return true;
}

/* One that cannot be read, such as the empty file that a power cut leaves, must not cost the others. */
static void copy_recording(struct conversion *conversion, const char *path)
{
    const struct wisp_symbol_paths no_paths = {0};
    struct wisp_opened_input input = {.fd = -1, .name = path, .path = path};
    struct wisp_import_tally tally = {0};
    struct wisp_error error;
    struct wisp_revision *revision =
        open_recording(&input, path, &error) ? wisp_revision_new(&no_paths, path, &error) : NULL;
    if (!revision || !wisp_rewrite_recording(&input, revision, (struct wisp_import_target){next_segment, conversion},
                                             &tally, &error)) {
        struct wisp_finding finding;
        wisp_finding_init(&finding, WISP_DAMAGED_FILE, "%s", error.finding.message);
        wisp_finding_set_consequence(&finding, "its samples are left out");
        wisp_finding_set_subject(&finding, path);
        wisp_writer_finding(conversion->writer, &finding);
    }
    wisp_revision_free(revision);
    wisp_drop_fd(&input.fd);
}

static bool convert(struct conversion *conversion, struct wisp_opened_input *input, struct wisp_error *error)
{
    WISP_SCOPED_FD fd = wisp_open_scratch_file(input->name);
    if (fd < 0)
        return wisp_fail_errno(error, "cannot make a temporary file; set TMPDIR");
    conversion->writer = wisp_writer_new(fd);
    if (!conversion->writer)
        return wisp_fail_memory(error);
    if (conversion->session.files.count > 0 && !import_sample_files(conversion, error))
        return false;
    WISP_FOR_EACH (path, &conversion->session.recordings)
        copy_recording(conversion, *path);
    wisp_writer_finish(conversion->writer);
    errno = wisp_writer_failure(conversion->writer);
    if (errno || lseek(fd, 0, SEEK_SET) != 0)
        return wisp_fail_errno(error, "cannot write a temporary file; set TMPDIR to a place with room");
    input->fd = wisp_take_fd(&fd);
    return true;
}

bool wisp_open_session(struct wisp_opened_input *input, const char *path, const struct wisp_symbol_paths *paths,
                       struct wisp_error *error)
{
    struct conversion conversion = {.paths = paths};
    const struct wisp_stored_session *session = &conversion.session;
    *input = (struct wisp_opened_input){.fd = -1, .name = path};
    bool is_open =
        list_files(&conversion, path, error) && (session->files.count == 0 && session->recordings.count == 1
                                                     ? open_recording(input, session->recordings.items[0], error)
                                                     : convert(&conversion, input, error));
    if (is_open) {
        snprintf(input->own_path, sizeof(input->own_path), "/proc/self/fd/%d", input->fd);
        input->path = input->own_path;
    }
    wisp_writer_free(conversion.writer);
    wisp_stored_session_free(&conversion.session);
    wisp_interner_free(&conversion.strings);
    return is_open;
}
