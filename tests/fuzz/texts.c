/* The target for text, other than folded stacks. The first byte chooses the parser. */
#include "base/text.h"
#include "image/kernel.h"
#include "image/perf_map.h"
#include "oprofile/daemonrc.h"
#include "oprofile/spec_glob.h"
#include "pmu/event_list.h"
#include "pmu/tracepoint.h"
#include "remote/wire.h"
#include "targets.h"

enum {
    LINE_SIZE = 512,
    LOOKUPS = 16
};

static void parse_cpuinfo(struct wisp_bytes input)
{
    static struct wisp_cores cores;
    struct wisp_error error;
    if (wisp_cores_read_cpuinfo(file_of("cpuinfo", input), &cores, &error) && cores.count - 1 >= WISP_MAX_CORE_KINDS)
        abort();
}

/* What was read must be written in a form that reads the same. */
static void parse_daemonrc(struct wisp_bytes input)
{
    static struct wisp_op_settings settings;
    struct wisp_error error;
    if (!wisp_daemonrc_read(file_of("daemonrc", input), &settings, &error))
        return;
    WISP_SCOPED_MEMORY char *text = MUST(wisp_op_settings_format(&settings));
    wisp_daemonrc_defaults(&settings);
    if (!wisp_op_settings_parse(&settings, text, "written", &error))
        abort();
    WISP_SCOPED_MEMORY char *again = MUST(wisp_op_settings_format(&settings));
    if (strcmp(text, again) != 0)
        abort();
}

/* The first half is kallsyms, and the second the list of modules. */
static void parse_kernel(struct wisp_bytes input)
{
    file_of("kallsyms", (struct wisp_bytes){input.data, input.size / 2});
    file_of("modules", (struct wisp_bytes){input.data + input.size / 2, input.size - input.size / 2});
    struct wisp_kernel *kernel = MUST(wisp_kernel_load(fake_root));
    for (uint64_t i = 0; i < LOOKUPS; i++) {
        uint64_t address = wisp_kernel_start(kernel) + (i << i);
        const struct wisp_kernel_part *part = wisp_kernel_part_at(kernel, address);
        struct wisp_symbol symbol;
        if (part && wisp_kernel_find(kernel, part, address, &symbol) && symbol.start > address)
            abort();
    }
    wisp_kernel_is_outdated(kernel);
    wisp_kernel_free(kernel);
}

static void parse_perf_map(struct wisp_bytes input)
{
    char path[sizeof("/tmp/perf-2147483647.map")];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", (int)getpid());
    if (rename(file_of("map", input), path) != 0)
        abort();
    struct wisp_perf_map *map = MUST(wisp_perf_map_new((uint32_t)getpid(), 0));
    wisp_perf_map_update(map);
    for (uint64_t i = 0; i < LOOKUPS; i++) {
        uint32_t number = wisp_perf_map_find(map, i << i);
        if (number)
            wisp_perf_map_read(map, number, &(struct wisp_symbol){0});
    }
    wisp_perf_map_free(map);
    unlink(path);
}

/* What is typed on a command line. */
static void parse_words(struct wisp_bytes input)
{
    char text[LINE_SIZE] = "";
    struct wisp_error error;
    const char *end = NULL;
    memcpy(text, input.data, WISP_MIN(input.size, sizeof(text) - 1));
    wisp_looks_like_tracepoint(text);
    wisp_op_event_parse(text, true, &(struct wisp_op_event){0}, &error);
    wisp_cpu_set_parse(&(struct wisp_cpu_set){0}, text);
    wisp_parse_decimal(text, &end);
    wisp_op_glob_matches(text, text + strlen(text) / 2);
}

static void parse_frames(struct wisp_bytes input)
{
    static struct wisp_wire wire;
    struct wisp_wire_frame frame;
    WISP_SCOPED_FD fd = file_holding(input);
    wire.fd = fd;
    wire.start = wire.end = 0;
    while (wisp_wire_fill(&wire))
        while (wisp_wire_next(&wire, &frame))
            if (frame.data[frame.size] != '\0')
                abort();
}

void fuzz_text(struct wisp_bytes input)
{
    static fuzz_target *const parsers[] = {parse_cpuinfo,  parse_daemonrc, parse_kernel,
                                           parse_perf_map, parse_words,    parse_frames};
    unsigned choice = take_choice(&input, WISP_COUNT_OF(parsers));
    parsers[choice](input);
}
