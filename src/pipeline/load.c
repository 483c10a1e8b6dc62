#include "pipeline/load.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "base/text.h"
#include "pipeline/foreign.h"
#include "pipeline/revision.h"
#include "pipeline/session.h"

/* Suggests a recording beside the missing one: the nearest in name, or else any. */
static bool fail_missing(const char *path, struct wisp_error *error)
{
    const char *name = wisp_base_name(path);
    int folder_length = (int)(name - path);
    char folder_path[PATH_MAX];
    snprintf(folder_path, sizeof(folder_path), "%.*s.", folder_length, path);

    char best[NAME_MAX + 1] = "";
    struct wisp_suggestion suggestion = {.typed = name};
    DIR *folder = opendir(folder_path);
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        if (!wisp_ends_with(entry->d_name, ".wisp"))
            continue;
        wisp_suggest(&suggestion, entry->d_name);
        if (!*best || suggestion.best == entry->d_name) {
            wisp_copy_text(best, sizeof(best), entry->d_name);
            suggestion.best = suggestion.best ? best : NULL;
        }
    }
    if (folder)
        closedir(folder);
    if (*best)
        return wisp_fail(error, "%s does not exist; did you mean %.*s%s?", path, folder_length, path, best);
    return wisp_fail(error, "%s does not exist; make a recording with: wisprof record -- COMMAND", path);
}

static bool open_file(struct wisp_opened_input *input, const char *path, struct wisp_error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    *input = (struct wisp_opened_input){.name = is_standard ? "standard input" : path};
    input->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (input->fd >= 0) {
        struct stat status;
        if (!is_standard && fstat(input->fd, &status) == 0 && S_ISREG(status.st_mode))
            input->path = path;
        return true;
    }
    if (errno == ENOENT)
        return fail_missing(path, error);
    if (errno == EACCES)
        return wisp_fail(error, "cannot read %s: only the user who made a recording may; use sudo, or chown it", path);
    return wisp_fail_errno(error, "cannot open %s", input->name);
}

static bool keep_text(struct wisp_profile *profile, const char **text)
{
    if (!*text)
        return true;
    *text = wisp_intern_text(&profile->strings, *text);
    return *text != NULL;
}

static bool note_files(struct wisp_profile *profile, struct wisp_revision *revision)
{
    WISP_FOR_EACH (image, &profile->images) {
        struct wisp_image_files *files = &image->files;
        if (!wisp_revision_files(revision, &image->entry, files) || !keep_text(profile, &files->code) ||
            !keep_text(profile, &files->names) || !keep_text(profile, &files->lines) ||
            !keep_text(profile, &files->shared) || !keep_text(profile, &files->trouble))
            return false;
        for (size_t i = 0; i < files->refusal_count; i++)
            if (!keep_text(profile, &files->refusals[i].path) || !keep_text(profile, &files->refusals[i].reason))
                return false;
    }
    return true;
}

bool wisp_open_input(struct wisp_opened_input *input, const char *path, const struct wisp_symbol_paths *paths,
                     struct wisp_error *error)
{
    struct stat status;
    input->has_all_names = false;
    if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode) && !wisp_is_perf_folder(path))
        return wisp_open_session(input, path, paths, error);
    if (!open_file(input, path, error))
        return false;
    if (wisp_convert_foreign(input, paths, error))
        return true;
    wisp_drop_fd(&input->fd);
    return false;
}

bool wisp_load_file(struct wisp_profile *profile, const char *path, const struct wisp_load_options *options,
                    const struct wisp_symbol_paths *paths, struct wisp_error *error)
{
    struct wisp_opened_input input;
    if (!wisp_open_input(&input, path, paths, error))
        return false;
    WISP_SCOPED_FD fd = input.fd;
    if (!paths)
        return wisp_profile_load(profile, fd, input.name, options, error);
    struct wisp_revision *revision = wisp_revision_new(paths, input.path, error);
    if (!revision)
        return false;

    struct wisp_reviser reviser = wisp_revision_reviser(revision);
    struct wisp_load_options revised = *options;
    revised.reviser = &reviser;
    bool loaded = wisp_profile_load(profile, fd, input.name, &revised, error);
    if (loaded && wisp_lines_are_supported() && !options->no_debug_info)
        loaded = note_files(profile, revision) || wisp_fail_memory(error);
    wisp_revision_amend(revision, &profile->overview.findings);
    wisp_revision_explain(revision, &profile->overview.findings);
    wisp_revision_free(revision);
    return loaded;
}
