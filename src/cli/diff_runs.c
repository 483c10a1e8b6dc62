#include "cli/diff_runs.h"

enum {
    MOST_RUNS = 1000
};

static bool list_recordings(struct wisp_loaded_runs *loaded, const char *path, struct wisp_error *error)
{
    if (!wisp_list_recordings(&loaded->paths, path, error))
        return false;
    return loaded->paths.count <= MOST_RUNS ||
           wisp_fail(error, "the folder %s holds %zu recordings; at most %d can be compared", path, loaded->paths.count,
                     MOST_RUNS);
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
    }
    free(loaded->inputs);
    wisp_recording_list_free(&loaded->paths);
    WISP_FREE_VECTOR(&loaded->runs);
}
