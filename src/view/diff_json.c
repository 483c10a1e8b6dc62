#include "base/json.h"
#include "view/diff.h"

static void write_weights(struct wisp_json *json, const struct wisp_change *weight)
{
    wisp_json_real(json, "old_weight", weight->value[WISP_OLD]);
    wisp_json_real(json, "new_weight", weight->value[WISP_NEW]);
    wisp_json_real(json, "weight_noise", weight->noise);
    wisp_json_bool(json, "weight_significant", weight->is_significant);
}

static void write_line(struct wisp_json *json, const char *key, uint32_t line)
{
    if (line)
        wisp_json_number(json, key, line);
    else
        wisp_json_string(json, key, NULL);
}

static void write_row(struct wisp_json *json, enum wisp_compared_by by, const struct wisp_compared_row *row)
{
    wisp_json_begin_object(json, NULL);
    if (row->key.function)
        wisp_json_string(json, "function", row->key.function);
    wisp_json_string(json, "image", row->key.image);
    if (by == WISP_COMPARE_LINES) {
        wisp_json_string(json, "file", row->key.file);
        write_line(json, "line", wisp_latest_line(&row->key));
        write_line(json, "old_line", row->key.line[WISP_OLD]);
        write_line(json, "new_line", row->key.line[WISP_NEW]);
    }
    wisp_json_real(json, "old", row->share.value[WISP_OLD]);
    wisp_json_real(json, "new", row->share.value[WISP_NEW]);
    wisp_json_real(json, "noise", row->share.noise);
    wisp_json_bool(json, "significant", row->share.is_significant);
    write_weights(json, &row->weight);
    wisp_json_real(json, "regression", row->regression);
    wisp_json_end_object(json);
}

static void write_summary(struct wisp_json *json, const struct wisp_comparison *comparison)
{
    const struct wisp_compared_row *worst = NULL;
    wisp_json_string(json, "event", comparison->event->name);
    wisp_json_string(json, "unit", comparison->event->unit == WISP_UNIT_NANOSECONDS ? "nanoseconds" : "events");
    wisp_json_string(json, "judged_by", wisp_basis_names[comparison->basis]);
    wisp_json_number(json, "old_runs", comparison->sides[WISP_OLD].count);
    wisp_json_number(json, "new_runs", comparison->sides[WISP_NEW].count);
    wisp_json_number(json, "old_samples", comparison->samples[WISP_OLD]);
    wisp_json_number(json, "new_samples", comparison->samples[WISP_NEW]);
    write_weights(json, &comparison->whole);
    wisp_json_real(json, "regression", wisp_worst_regression(comparison, &worst));
}

void wisp_write_json_comparison(FILE *out, const struct wisp_comparison *comparison,
                                const struct wisp_findings *findings, const struct wisp_error *error)
{
    struct wisp_json json = {.out = out};
    wisp_json_begin_object(&json, NULL);
    if (error)
        wisp_json_string(&json, "error", error->finding.message);
    else
        write_summary(&json, comparison);
    wisp_findings_write_json(&json, findings);
    wisp_json_begin_array(&json, "rows");
    WISP_FOR_EACH (row, &comparison->rows)
        write_row(&json, comparison->by, row);
    wisp_json_end_array(&json);
    wisp_json_end_object(&json);
}
