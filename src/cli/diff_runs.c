#include "cli/diff_runs.h"

#include <dirent.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"
#include "pipeline/session.h"

enum {
    MOST_RUNS = 1000
};

/* Not FILE.old, which `record` keeps of an earlier build, nor a hidden file. */
static bool names_recording(const char *name)
{
    const char *extension = strrchr(name, '.');
    return name[0] != '.' && extension && (strcasecmp(extension, ".wisp") == 0 || strcasecmp(extension, ".data") == 0);
}

static bool add_path(struct wisp_loaded_runs *loaded, const char *folder, const char *name)
{
    char *path = NULL;
    if (asprintf(&path, "%s%s%s", folder, !*folder || wisp_ends_with(folder, "/") ? "" : "/", name) < 0)
        return false;
    if (WISP_PUSH(&loaded->paths, path))
        return true;
    free(path);
    return false;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* An OProfile session is a folder too, and is one recording. */
static bool is_session(const char *name)
{
    return strcmp(name, "samples") == 0 || strcmp(name, "{root}") == 0 || strcmp(name, "{kern}") == 0;
}

static bool list_recordings(struct wisp_loaded_runs *loaded, const char *path, struct wisp_error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISDIR(status.st_mode) || wisp_is_session(path))
        return add_path(loaded, "", path) || wisp_fail_memory(error);
    DIR *folder = opendir(path);
    if (!folder)
        return wisp_fail_errno(error, "cannot list %s", path);
    bool had_memory = true;
    bool holds_session = false;
    for (const struct dirent *entry = NULL; had_memory && (entry = readdir(folder));) {
        holds_session = holds_session || is_session(entry->d_name);
        had_memory = !names_recording(entry->d_name) || add_path(loaded, path, entry->d_name);
    }
    closedir(folder);
    if (!had_memory || (loaded->paths.count == 0 && holds_session && !add_path(loaded, "", path)))
        return wisp_fail_memory(error);
    if (loaded->paths.count == 0)
        return wisp_fail(error, "the folder %s holds no recordings; their names must end in .wisp or .data", path);
    if (loaded->paths.count > MOST_RUNS)
        return wisp_fail(error, "the folder %s holds %zu recordings; at most %d can be compared", path,
                         loaded->paths.count, MOST_RUNS);
    WISP_SORT(&loaded->paths, compare_paths);
    return true;
}

/* Repeated runs have the same findings, so only the first of each kind is kept. */
static void gather_findings(const struct wisp_input *input, struct wisp_findings *gathered)
{
    const struct wisp_findings *own = &input->selection.findings;
    for (const struct wisp_finding *finding = own->items; finding < own->items + own->count; finding++) {
        bool is_known = false;
        for (size_t i = 0; i < gathered->count; i++)
            is_known = is_known || (strcmp(gathered->items[i].id, finding->id) == 0 &&
                                    gathered->items[i].subject == finding->subject);
        if (is_known)
            continue;
        struct wisp_finding named = *finding;
        WISP_SCOPED_MEMORY char *message = NULL;
        if (!strstr(finding->message, input->path) && asprintf(&message, "%s: %s", input->path, finding->message) > 0)
            wisp_copy_text(named.message, sizeof(named.message), message);
        wisp_findings_add(gathered, &named);
    }
}

bool wisp_load_runs(struct wisp_loaded_runs *loaded, const char *path, const struct wisp_input *settings,
                    struct wisp_findings *findings, struct wisp_error *error)
{
    if (!list_recordings(loaded, path, error))
        return false;
    loaded->inputs = calloc(loaded->paths.count + 1, sizeof(*loaded->inputs));
    if (!loaded->inputs)
        return wisp_fail_memory(error);
    for (size_t i = 0; i < loaded->paths.count; i++) {
        struct wisp_input *input = &loaded->inputs[i];
        *input = *settings;
        input->path = loaded->paths.items[i];
        if (!wisp_input_load(input, error))
            return false;
        gather_findings(input, findings);
        if (input->selection.total.samples == 0)
            return wisp_fail(error, "%s has no samples to compare", input->path);
        if (!WISP_PUSH(&loaded->runs, (struct wisp_compared_run){input->path, &input->selection}))
            return wisp_fail_memory(error);
    }
    return true;
}

void wisp_loaded_runs_free(struct wisp_loaded_runs *loaded)
{
    for (size_t i = 0; i < loaded->paths.count; i++) {
        if (loaded->inputs) {
            wisp_selection_free(&loaded->inputs[i].selection);
            wisp_profile_free(&loaded->inputs[i].profile);
        }
        free(loaded->paths.items[i]);
    }
    free(loaded->inputs);
    WISP_FREE_VECTOR(&loaded->paths);
    WISP_FREE_VECTOR(&loaded->runs);
}
