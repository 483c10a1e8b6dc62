/*
 * The text of `perf script -F +pid`. Its readers take lines apart with patterns, so whatever in a name would mislead
 * them is written as \xNN.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "view/export_formats.h"
#include "view/page_style.h"

#define MOST_SAMPLES UINT64_C(1000000000)
/* Readers weigh samples by the time between them, so those that have none are spaced out. */
#define TIMELESS_INTERVAL WISP_NS_PER_MS
#define ANONYMOUS_NAMESPACE "(anonymous namespace)"

struct script {
    FILE *out;
    const struct wisp_profile *profile;
    uint64_t origin;
    uint64_t *earliest; /* for each thread, the time that its next sample has at least */
    char **frame_lines; /* each is made when first needed */
    struct wisp_capture shown, line;
};

/* Between words a space can stay, unless a number follows, which would pass for the thread's id or the time. */
static void print_field(struct script *script, FILE *out, const char *text, bool may_have_words)
{
    const char *shown = wisp_capture_shown(&script->shown, text, SIZE_MAX);
    for (const char *c = shown; *c;) {
        uint32_t code = 0;
        size_t length = WISP_MAX(wisp_utf8_decode(c, &code), 1);
        bool is_between_words = code == ' ' && may_have_words && c > shown && isalpha((unsigned char)c[1]);
        bool starts_other_text = c == shown && (code == '#' || code == '{');
        bool is_escaped = starts_other_text || (wisp_is_space(code) && !is_between_words);
        for (const char *end = c + length; c < end; c++) {
            if (is_escaped)
                fprintf(out, "\\x%02x", (uint8_t)*c);
            else
                fputc(*c, out);
        }
    }
}

/* Readers skip a frame that starts with a parenthesis. */
static void print_function_name(FILE *out, const char *name)
{
    if (wisp_starts_with(name, ANONYMOUS_NAMESPACE)) {
        fputs("{anonymous}", out);
        wisp_text_print(out, name + strlen(ANONYMOUS_NAMESPACE));
    } else {
        wisp_print_escaping_first(out, name, "(");
    }
}

static void print_frame(struct script *script, FILE *out, uint32_t index)
{
    const struct wisp_profile *profile = script->profile;
    const struct wisp_profile_frame *frame = &profile->frames.items[index];
    const struct wisp_profile_function *function = &profile->functions.items[frame->function];
    if (function->image == WISP_NONE) {
        fprintf(out, "\t%16d %s ([unknown])\n", 0, function->name);
        return;
    }
    const struct wisp_profile_image *image = &profile->images.items[function->image];
    uint64_t start = profile->functions.items[profile->frames.items[wisp_real_frame(profile, index)].function].start;
    fprintf(out, "\t%16" PRIx64 " ", wisp_link_address(image, frame->offset));
    print_function_name(out, function->name);
    /* Readers strip one offset, and so leave that of a name such as libfoo.so+0x1a40. */
    fprintf(out, "+0x%" PRIx64 " (", frame->offset - WISP_MIN(start, frame->offset));
    bool is_kernel = strcmp(image->entry.path, WISP_KERNEL_PATH) == 0;
    print_field(script, out, is_kernel ? "[kernel.kallsyms]" : image->entry.path, false);
    fputs(")\n", out);
}

static bool write_stack(struct script *script, uint32_t stack)
{
    for (; stack != WISP_NONE; stack = script->profile->stacks.items[stack].parent) {
        uint32_t frame = script->profile->stacks.items[stack].frame;
        FILE *line = script->frame_lines[frame] ? NULL : wisp_capture_begin(&script->line);
        if (line) {
            print_frame(script, line, frame);
            script->frame_lines[frame] = strdup(wisp_capture_end(&script->line));
        }
        if (!script->frame_lines[frame])
            return false;
        fputs(script->frame_lines[frame], script->out);
    }
    fputc('\n', script->out);
    return !script->line.failed && !script->shown.failed;
}

static void write_heading(struct script *script, const struct wisp_cell *cell, uint64_t time, uint64_t weight)
{
    const struct wisp_profile *profile = script->profile;
    const struct wisp_profile_thread *thread = &profile->threads.items[cell->thread];
    FILE *out = script->out;
    if (thread->device) {
        print_field(script, out, thread->device, true);
        fputc(':', out);
    }
    print_field(script, out, *thread->name ? thread->name : "[unknown]", true);
    fprintf(out, "  %5" PRIu32 "/%-5" PRIu32 " ", thread->pid, thread->tid);
    if (cell->cpu != WISP_UNKNOWN_CPU_NUMBER)
        fprintf(out, "[%03" PRIu32 "] ", cell->cpu);
    fprintf(out, "%5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " ", time / WISP_NS_PER_SECOND,
            time % WISP_NS_PER_SECOND / WISP_NS_PER_US, weight);
    print_field(script, out, profile->events.items[profile->sources.items[cell->source].event].name, false);
    fputs(": \n", out);
}

/* Samples that came already summed are written one by one. Those of a wait are spread over it, up to its end. */
static bool write_moment(struct script *script, const struct wisp_moment *moment)
{
    const struct wisp_cell *cell = &script->profile->cells.items[moment->cell];
    uint64_t *earliest = &script->earliest[cell->thread];
    struct wisp_amount all = moment->amount;
    const struct wisp_profile *profile = script->profile;
    bool is_wall = wisp_event_is_wall(&profile->events.items[profile->sources.items[cell->source].event]);
    uint64_t step = is_wall && all.samples > 1 ? WISP_MIN(all.weight, moment->time) / all.samples : 0;
    for (uint64_t i = 0; i < all.samples && !ferror(script->out); i++) {
        *earliest = WISP_MAX(moment->time - (all.samples - 1 - i) * step, *earliest);
        write_heading(script, cell, script->origin + *earliest,
                      all.weight / all.samples + (i < all.weight % all.samples));
        if (!write_stack(script, cell->stack))
            return false;
        *earliest += moment->time == 0 ? TIMELESS_INTERVAL : 0;
    }
    return true;
}

static void free_script(struct script *script)
{
    for (size_t i = 0; script->frame_lines && i < script->profile->frames.count; i++)
        free(script->frame_lines[i]);
    free((void *)script->frame_lines);
    free(script->earliest);
    wisp_capture_free(&script->shown);
    wisp_capture_free(&script->line);
}

static bool has_too_many(const struct wisp_moment *moments, size_t count)
{
    uint64_t room = MOST_SAMPLES;
    for (size_t i = 0; i < count; i++) {
        if (moments[i].amount.samples > room)
            return true;
        room -= moments[i].amount.samples;
    }
    return false;
}

bool wisp_write_perf_script(const struct wisp_export *export, struct wisp_error *error)
{
    const struct wisp_profile *profile = export->selection->profile;
    size_t count = 0;
    WISP_SCOPED_MEMORY struct wisp_moment *moments = wisp_sorted_moments(export->selection, &count);
    WISP_SCOPED(free_script) struct script script = {.profile = profile};
    script.origin = strtoull(wisp_overview_property(&profile->overview, WISP_PROPERTY_START_MONOTONIC), NULL, 10);
    script.earliest = calloc(profile->threads.count + 1, sizeof(*script.earliest));
    script.frame_lines = (char **)calloc(profile->frames.count + 1, sizeof(*script.frame_lines));
    if (!moments || !script.earliest || !script.frame_lines)
        return wisp_fail_memory(error);
    if (has_too_many(moments, count))
        return wisp_fail(error, "perf-script lists each sample, and at most %s; add a filter, or export pprof",
                         wisp_format_count(MOST_SAMPLES).text);
    script.out = export->open(export->context, error);
    if (!script.out)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!write_moment(&script, &moments[i]))
            return wisp_fail_memory(error);
    return true;
}
