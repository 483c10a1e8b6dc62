#include "pipeline/destination.h"

#include <limits.h>
#include <string.h>

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool wisp_destination_spares(const char *path, const struct stat *input, struct wisp_error *error)
{
    struct stat other;
    bool is_standard = strcmp(path, "-") == 0;
    if ((is_standard ? fstat(STDOUT_FILENO, &other) : stat(path, &other)) != 0)
        return true;
    if (is_same_file(input, &other))
        return wisp_fail(error, "%s is the input itself; give -o another name", is_standard ? "standard output" : path);

    char old_path[PATH_MAX];
    snprintf(old_path, sizeof(old_path), "%s" WISP_OLD_SUFFIX, path);
    if (!is_standard && S_ISREG(other.st_mode) && stat(old_path, &other) == 0 && is_same_file(input, &other))
        return wisp_fail(error, "%s would be kept as %s, which is the input; give -o another name", path, old_path);
    return true;
}

bool wisp_destination_create(struct wisp_destination *destination, struct wisp_error *error)
{
    if (wisp_output_begin(&destination->output, destination->path, error))
        return true;
    wisp_finding_set_consequence(&error->finding, "%s", destination->consequence);
    return false;
}

struct wisp_writer *wisp_destination_open(void *context, struct wisp_error *error)
{
    struct wisp_destination *destination = context;
    if (!wisp_destination_create(destination, error))
        return NULL;
    destination->writer = wisp_writer_new(destination->output.fd);
    if (!destination->writer)
        wisp_fail_memory(error);
    return destination->writer;
}

bool wisp_destination_finish(struct wisp_destination *destination, struct wisp_error *error)
{
    wisp_writer_finish(destination->writer);
    wisp_writer_sync(destination->writer);
    return wisp_destination_close(destination, wisp_writer_failure(destination->writer), error);
}

bool wisp_destination_close(struct wisp_destination *destination, int failure, struct wisp_error *error)
{
    if (close(wisp_take_fd(&destination->output.fd)) != 0 && !failure)
        failure = errno;
    if (!failure) {
        wisp_output_confirm(&destination->output);
        return true;
    }
    wisp_finding_init(&error->finding, WISP_WRITE_FAILED, "cannot write %s: %s", destination->path, strerror(failure));
    wisp_finding_set_consequence(&error->finding, "%s", destination->consequence);
    wisp_finding_set_fix(&error->finding, "make room, or name another place with -o");
    return false;
}
