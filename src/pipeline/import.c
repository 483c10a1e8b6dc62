#include "pipeline/import.h"

#include "pipeline/foreign_copy.h"
#include "pipeline/rewrite.h"
#include "recording/output.h"

struct destination {
    const char *path;
    struct wisp_output output;
    struct wisp_writer *writer;
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool spares_input(const struct wisp_opened_input *input, const char *input_path, const char *path,
                         struct wisp_error *error)
{
    struct stat own;
    struct stat other;
    /* The descriptor of a file that was converted is that of the result. */
    bool is_file = (strcmp(input_path, "-") == 0 ? fstat(STDIN_FILENO, &own) : stat(input_path, &own)) == 0 &&
                   S_ISREG(own.st_mode);
    if (!is_file && fstat(input->fd, &own) != 0)
        return wisp_fail_errno(error, "cannot read %s", input->name);
    bool is_standard = strcmp(path, "-") == 0;
    if ((is_standard ? fstat(STDOUT_FILENO, &other) : stat(path, &other)) != 0)
        return true;
    if (is_same_file(&own, &other))
        return wisp_fail(error, "%s is the input itself; give -o another name", is_standard ? "standard output" : path);

    char old_path[PATH_MAX];
    snprintf(old_path, sizeof(old_path), "%s" WISP_OLD_SUFFIX, path);
    if (!is_standard && S_ISREG(other.st_mode) && stat(old_path, &other) == 0 && is_same_file(&own, &other))
        return wisp_fail(error, "%s would be kept as %s, which is the input; give -o another name", path, old_path);
    return true;
}

static bool open_output(struct destination *destination, struct wisp_error *error)
{
    if (wisp_output_open(&destination->output, destination->path, error))
        return true;
    wisp_finding_set_consequence(&error->finding, "nothing was imported");
    return false;
}

static struct wisp_writer *open_destination(void *context, struct wisp_error *error)
{
    struct destination *destination = context;
    if (!open_output(destination, error))
        return NULL;
    destination->writer = wisp_writer_new(destination->output.fd);
    if (!destination->writer)
        wisp_fail_memory(error);
    return destination->writer;
}

/* `failure` is the errno of the writing, or 0. */
static bool close_output(struct destination *destination, int failure, struct wisp_error *error)
{
    if (close(wisp_take_fd(&destination->output.fd)) != 0 && !failure)
        failure = errno;
    if (!failure)
        return true;
    wisp_finding_init(&error->finding, WISP_WRITE_FAILED, "cannot write %s: %s", destination->path, strerror(failure));
    wisp_finding_set_consequence(&error->finding, "nothing was imported");
    wisp_finding_set_fix(&error->finding, "make room, or name another place with -o");
    return false;
}

static bool finish(struct destination *destination, struct wisp_error *error)
{
    wisp_writer_finish(destination->writer);
    wisp_writer_sync(destination->writer);
    return close_output(destination, wisp_writer_failure(destination->writer), error);
}

static bool import_as_converted(struct wisp_import *import, const struct wisp_opened_input *input,
                                struct wisp_error *error)
{
    struct destination destination = {.path = import->output_path, .output.fd = -1};
    if (!wisp_survey_converted(input, import, error) || !open_output(&destination, error))
        return false;
    int failure = wisp_copy_converted(input, destination.output.fd, &import->tally.bytes);
    import->made_file = destination.output.created;
    if (close_output(&destination, failure, error))
        return true;
    wisp_output_discard(&destination.output);
    return false;
}

static bool import_opened(struct wisp_import *import, const struct wisp_opened_input *input, struct wisp_error *error)
{
    if (input->has_all_names)
        return import_as_converted(import, input, error);
    struct wisp_revision *revision = wisp_revision_new(import->symbol_paths, input->path, error);
    if (!revision)
        return false;

    struct destination destination = {.path = import->output_path, .output.fd = -1};
    struct wisp_import_target target = {open_destination, &destination};
    bool imported =
        wisp_rewrite_recording(input, revision, target, &import->tally, error) && finish(&destination, error);
    if (imported) {
        import->tally.bytes = wisp_writer_bytes_written(destination.writer);
        import->made_file = destination.output.created;
        import->findings = *wisp_writer_findings(destination.writer);
        wisp_revision_explain(revision, &import->findings);
    } else {
        wisp_output_discard(&destination.output);
    }
    wisp_writer_free(destination.writer);
    wisp_revision_free(revision);
    return imported;
}

bool wisp_import(struct wisp_import *import, struct wisp_error *error)
{
    struct wisp_opened_input input;
    if (!wisp_open_input_using(&input, import->input_path, import->symbol_paths, error))
        return false;
    bool imported =
        spares_input(&input, import->input_path, import->output_path, error) && import_opened(import, &input, error);
    wisp_drop_fd(&input.fd);
    return imported;
}
