#include "targets.h"

#include <limits.h>

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {
    {"wisp", fuzz_wisp},     {"perf", fuzz_perf},   {"folded", fuzz_folded}, {"session", fuzz_session},
    {"stream", fuzz_stream}, {"elf", fuzz_elf},     {"cfi", fuzz_cfi},       {"exidx", fuzz_exidx},
    {"code", fuzz_code},     {"lines", fuzz_lines}, {"zip", fuzz_zip},       {"text", fuzz_text},
};

static void clean_up(void)
{
    remove_root(NULL);
}

fuzz_target *start_target(const char *name)
{
    for (size_t i = 0; name && i < WISP_COUNT_OF(targets); i++) {
        if (strcmp(name, targets[i].name) == 0 && make_root(NULL) == 0) {
            unsetenv("DEBUGINFOD_URLS");
            atexit(clean_up);
            return targets[i].run;
        }
    }
    fprintf(stderr, "cannot start the fuzz target '%s'\n", name ? name : "");
    exit(EXIT_FAILURE);
}

const char *file_of(const char *name, struct wisp_bytes bytes)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", fake_root, name);
    unlink(path);
    append_bytes_to(name, bytes);
    return path;
}

unsigned take_choice(struct wisp_bytes *input, unsigned count)
{
    if (input->size == 0)
        return 0;
    input->size--;
    return *input->data++ % count;
}
