/*
 * Findings: why a result is empty, partial or substituted, and how to mend that.
 *
 * One table in finding.c defines every id, with its usual consequence and fix. A finding holds its text by value, so
 * it can be made when memory has run out, stored in a recording, and shown by a release that does not know its id.
 */
#pragma once

#include "base/cpu_set.h"
#include "base/util.h"

enum wisp_finding_id {
    WISP_NO_PERF_EVENTS,
    WISP_NOT_PERMITTED,
    WISP_NO_PMU,
    WISP_PMU_NO_INTERRUPT,
    WISP_COUNTERS_GATED,
    WISP_EVENT_UNSUPPORTED,
    WISP_COUNTER_BUSY,
    WISP_UNKNOWN_CPU,
    WISP_TOO_SHORT,
    WISP_IDLE,
    WISP_SAMPLES_LOST,
    WISP_THROTTLED,
    WISP_TRUNCATED_FILE,
    WISP_DAMAGED_FILE,
    WISP_WRITE_FAILED,
    WISP_STALE_BINARY,
    WISP_NO_SYMBOLS,
    WISP_KERNEL_HIDDEN,
    WISP_BROKEN_STACKS,
    WISP_NO_MATCH,
    WISP_NO_LINES,
    WISP_NOT_COMPARABLE,
    WISP_NO_OPROFILEFS,
    WISP_SKIPPED_DATA,
    WISP_NO_WAKERS,
    WISP_FINDING_ID_COUNT
};

enum {
    WISP_FINDING_NAME_SIZE = 32,
    WISP_FINDING_TEXT_SIZE = 400,
    WISP_MAX_FINDINGS = 32,
    /* Findings about single files can be many; they must leave room for the others. */
    WISP_MAX_FINDINGS_PER_ID = 5,
};

struct wisp_finding {
    char id[WISP_FINDING_NAME_SIZE];
    /* Tells apart findings with one id, such as those about two files. A later finding replaces its like. */
    uint32_t subject;
    char message[WISP_FINDING_TEXT_SIZE];
    char consequence[WISP_FINDING_TEXT_SIZE];
    char fix[WISP_FINDING_TEXT_SIZE];
    struct wisp_cpu_set cpus; /* empty unless it concerns certain CPUs */
};

/* Zero-initialise. */
struct wisp_findings {
    struct wisp_finding items[WISP_MAX_FINDINGS];
    size_t count;
};

/* Fills in a finding, with the table's consequence and fix; the two setters below replace those. */
void wisp_finding_init(struct wisp_finding *finding, enum wisp_finding_id id, const char *format, ...)
    WISP_PRINTF(3, 4);
void wisp_finding_set_consequence(struct wisp_finding *finding, const char *format, ...) WISP_PRINTF(2, 3);
void wisp_finding_set_fix(struct wisp_finding *finding, const char *format, ...) WISP_PRINTF(2, 3);
/* Makes the finding one about `name`, such as a path. */
void wisp_finding_set_subject(struct wisp_finding *finding, const char *name);
bool wisp_finding_is(const struct wisp_finding *finding, enum wisp_finding_id id);
const char *wisp_finding_name(enum wisp_finding_id id);

/* Adds a copy, or replaces the finding that has the same id and subject. Drops it past the limits above. */
void wisp_findings_add(struct wisp_findings *findings, const struct wisp_finding *finding);
/* The finding with this id that is about `name`, or NULL. */
struct wisp_finding *wisp_findings_about(struct wisp_findings *findings, enum wisp_finding_id id, const char *name);
/* Takes out one of their own items. */
void wisp_findings_remove(struct wisp_findings *findings, struct wisp_finding *finding);
/* The first finding with this id, or NULL. */
const struct wisp_finding *wisp_findings_get(const struct wisp_findings *findings, enum wisp_finding_id id);

/* Prints a finding for people: the cause with its id, then `so:` and `fix:`. */
void wisp_finding_print(FILE *out, const struct wisp_finding *finding);
/* The same, without the program's name. */
void wisp_finding_print_bare(FILE *out, const struct wisp_finding *finding);
void wisp_findings_print(FILE *out, const struct wisp_findings *findings);

struct wisp_json;
/* Writes the key "findings" and its array. */
void wisp_findings_write_json(struct wisp_json *json, const struct wisp_findings *findings);
