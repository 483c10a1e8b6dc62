#include "pipeline/import.h"

#include "pipeline/destination.h"
#include "pipeline/foreign_copy.h"
#include "pipeline/rewrite.h"

static bool spares_input(const struct wisp_opened_input *input, const char *input_path, const char *path,
                         struct wisp_error *error)
{
    struct stat own;
    /* The descriptor of a file that was converted is that of the result. */
    bool is_file = (strcmp(input_path, "-") == 0 ? fstat(STDIN_FILENO, &own) : stat(input_path, &own)) == 0 &&
                   S_ISREG(own.st_mode);
    if (!is_file && fstat(input->fd, &own) != 0)
        return wisp_fail_errno(error, "cannot read %s", input->name);
    return wisp_destination_spares(path, &own, error);
}

static struct wisp_destination destination_of(const struct wisp_import *import)
{
    return (struct wisp_destination){
        .path = import->output_path, .consequence = "nothing was imported", .output.fd = -1};
}

static bool import_as_converted(struct wisp_import *import, const struct wisp_opened_input *input,
                                struct wisp_error *error)
{
    struct wisp_destination destination = destination_of(import);
    if (!wisp_survey_converted(input, import, error) || !wisp_destination_create(&destination, error))
        return false;
    int failure = wisp_copy_converted(input, destination.output.fd, &import->tally.bytes);
    import->made_file = destination.output.created;
    if (wisp_destination_close(&destination, failure, error))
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

    struct wisp_destination destination = destination_of(import);
    struct wisp_import_target target = {wisp_destination_open, &destination};
    bool imported = wisp_rewrite_recording(input, revision, target, &import->tally, error) &&
                    wisp_destination_finish(&destination, error);
    if (imported) {
        import->tally.bytes = wisp_writer_file_size(destination.writer);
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
    if (!wisp_open_input(&input, import->input_path, import->symbol_paths, error))
        return false;
    bool imported =
        spares_input(&input, import->input_path, import->output_path, error) && import_opened(import, &input, error);
    wisp_drop_fd(&input.fd);
    return imported;
}
