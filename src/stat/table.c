#include "stat/table.h"

#include <math.h>

#include "base/text.h"
#include "pmu/count_findings.h"

enum {
    NAMES_SIZE = 240
};

static void add_to_spread(struct wisp_spread *spread, uint64_t value)
{
    spread->least = spread->runs ? WISP_MIN(spread->least, value) : value;
    spread->most = WISP_MAX(spread->most, value);
    double distance = (double)value - spread->mean;
    spread->mean += distance / ++spread->runs;
    spread->sum_of_squares += distance * ((double)value - spread->mean);
}

uint64_t wisp_spread_mean(const struct wisp_spread *spread)
{
    return spread->least == spread->most ? spread->most : (uint64_t)(spread->mean + 0.5);
}

double wisp_spread_deviation(const struct wisp_spread *spread)
{
    return spread->runs > 1 ? sqrt(spread->sum_of_squares / (spread->runs - 1)) : 0;
}

void wisp_table_free(struct wisp_table *table)
{
    WISP_FOR_EACH (row, table)
        free(row->cells);
    WISP_FREE_VECTOR(table);
}

static void add_count(struct wisp_stat_cell *cell, struct wisp_count count)
{
    if (!cell->status)
        *cell = (struct wisp_stat_cell){.status = "counted", .has_value = true, .coverage = 1};
    cell->coverage = WISP_MIN(cell->coverage, count.coverage);
    add_to_spread(&cell->value, count.value);
    if (!cell->has_value || count.doubt == WISP_NO_DOUBT)
        return;
    cell->has_value = wisp_doubt_leaves_value(count.doubt);
    cell->status = cell->has_value ? "estimated" : wisp_finding_name(wisp_doubt_id(count.doubt));
}

static void add_row(struct wisp_table_row *row, struct wisp_stat_context *context, const struct wisp_sheet_row *now,
                    const struct wisp_sheet_row *before, bool ran_user_code)
{
    struct wisp_proof proof = wisp_proof_for(&context->proofs, now->site.cpu);
    for (size_t i = 0; i < context->request.event_count; i++) {
        if (*context->refusals[i].id) {
            row->cells[i] = (struct wisp_stat_cell){.status = context->refusals[i].id};
            continue;
        }
        struct wisp_observation observation = now->observations[i];
        if (before)
            observation.reading = wisp_reading_since(observation.reading, before->observations[i].reading);
        observation.ran_user_code = ran_user_code && observation.reading.running > 0;
        struct wisp_count count = wisp_judge_count(&context->request.events[i], &observation, proof);
        context->doubts[i] |= UINT32_C(1) << count.doubt;
        add_count(&row->cells[i], count);
    }
}

bool wisp_table_add(struct wisp_table *table, struct wisp_stat_context *context, const struct wisp_sheet *sheet,
                    const struct wisp_sheet *before, uint64_t elapsed)
{
    bool is_whole_command = context->request.target.kind == WISP_TARGET_COMMAND && before->count == 0;
    add_to_spread(&table->elapsed, elapsed);
    for (size_t i = 0; i < sheet->count; i++) {
        if (i == table->count && !WISP_PUSH(table, (struct wisp_table_row){.site = sheet->items[i].site}))
            return false;
        struct wisp_table_row *row = &table->items[i];
        if (!row->cells)
            row->cells = calloc(context->request.event_count, sizeof(*row->cells));
        if (!row->cells)
            return false;
        add_row(row, context, &sheet->items[i], i < before->count ? &before->items[i] : NULL,
                is_whole_command && i == 0);
    }
    return true;
}

struct names {
    char text[NAMES_SIZE];
};

/* `events` has a bit for each. */
static struct names list_names(const struct wisp_stat_context *context, uint64_t events)
{
    struct names names = {""};
    for (size_t length = 0; events && length < sizeof(names.text); events &= events - 1) {
        const char *separator = events & (events - 1) ? ", " : " and ";
        const char *name = context->names[__builtin_ctzll(events)];
        bool fits = length + strlen(name) + sizeof(",  and others") < sizeof(names.text);
        length += (size_t)snprintf(names.text + length, sizeof(names.text) - length, "%s%s",
                                   length ? (fits ? separator : " and ") : "", fits ? name : "others");
        if (!fits)
            break;
    }
    return names;
}

static void add_finding(struct wisp_findings *findings, struct wisp_finding *finding)
{
    wisp_finding_set_subject(finding, finding->message);
    wisp_findings_add(findings, finding);
}

static void add_refusal(const struct wisp_stat_context *context, size_t event, struct wisp_findings *findings)
{
    struct wisp_finding finding = context->refusals[event];
    uint64_t alike = 0;
    for (size_t i = 0; i < context->request.event_count; i++)
        if (strcmp(context->refusals[i].message, finding.message) == 0)
            alike |= UINT64_C(1) << i;
    wisp_say_uncounted(&finding, list_names(context, alike).text);
    add_finding(findings, &finding);
}

static void name_dead_cpus(const struct wisp_proofs *proofs, enum wisp_doubt doubt, struct wisp_finding *finding)
{
    if (doubt == WISP_DOUBT_CYCLES_DEAD || doubt == WISP_DOUBT_SOME_CPUS_DEAD)
        wisp_cpu_set_unite(&finding->cpus, &proofs->cycle_counter.dead);
    if (doubt == WISP_DOUBT_EVENTS_DEAD || doubt == WISP_DOUBT_SOME_CPUS_DEAD)
        wisp_cpu_set_unite(&finding->cpus, &proofs->event_counters.dead);
}

static void add_doubt(const struct wisp_stat_context *context, enum wisp_doubt doubt, struct wisp_findings *findings)
{
    uint64_t events = 0;
    for (size_t i = 0; i < context->request.event_count; i++)
        events |= (uint64_t)(context->doubts[i] >> doubt & 1) << i;
    if (!events)
        return;
    struct wisp_finding finding;
    wisp_explain_doubt(doubt, list_names(context, events).text, &finding);
    name_dead_cpus(&context->proofs, doubt, &finding);
    add_finding(findings, &finding);
}

void wisp_stat_findings(const struct wisp_stat_context *context, struct wisp_findings *findings)
{
    uint64_t user_only = 0;
    for (size_t i = 0; i < context->request.event_count; i++) {
        bool has_value = context->doubts[i] & ((UINT32_C(1) << WISP_DOUBT_NO_TURN) - 1);
        if (*context->refusals[i].id)
            add_refusal(context, i, findings);
        else if (has_value && wisp_count_lacks_kernel(&context->request.events[i], &context->access))
            user_only |= UINT64_C(1) << i;
    }
    for (enum wisp_doubt doubt = WISP_DOUBT_COUNT - 1; doubt > WISP_NO_DOUBT; doubt--)
        add_doubt(context, doubt, findings);
    if (user_only) {
        struct wisp_finding finding;
        wisp_explain_user_only(&context->access, list_names(context, user_only).text, &finding);
        add_finding(findings, &finding);
    }
}
