#include "pipeline/steward.h"

/* The recorder tells of a wait that goes on up to this long after it has passed its threshold. */
#define LATEST_NEWS (500 * WISP_NS_PER_MS)

enum {
    MAX_WAITING_REQUESTS = 4096
};

void wisp_steward_init(struct wisp_steward *steward, struct wisp_shelf *shelf, uint64_t after_trigger)
{
    pthread_mutex_init(&steward->asking, NULL);
    steward->shelf = shelf;
    steward->after_trigger = after_trigger;
    steward->piece = 1;
}

void wisp_steward_destroy(struct wisp_steward *steward)
{
    pthread_mutex_destroy(&steward->asking);
    WISP_FREE_VECTOR(&steward->requests);
}

bool wisp_steward_ask(struct wisp_steward *steward, const struct wisp_request *request)
{
    pthread_mutex_lock(&steward->asking);
    bool is_taken = (request->kind != WISP_REQUEST_MARK || steward->requests.count < MAX_WAITING_REQUESTS) &&
                    WISP_PUSH(&steward->requests, *request);
    pthread_mutex_unlock(&steward->asking);
    return is_taken;
}

static bool is_flight(const struct wisp_steward *steward)
{
    return steward->shelf && steward->shelf->plan.flight_time;
}

static void trigger(struct wisp_steward *steward, uint64_t time)
{
    if (!steward->triggered_at)
        steward->triggered_at = WISP_MAX(time, 1);
    else if (!steward->next_trigger && time > steward->triggered_at + steward->after_trigger / 2)
        steward->next_trigger = time;
}

/* What is left of it is to store its text, once its time has come. That puts it in the right piece. */
static void carry_out(struct wisp_steward *steward, struct wisp_recorder *recorder, struct wisp_request *request)
{
    if (request->kind == WISP_REQUEST_PAUSE || request->kind == WISP_REQUEST_RESUME)
        wisp_recorder_pause(recorder, request->kind == WISP_REQUEST_PAUSE, request->time);
    else if (request->kind == WISP_REQUEST_CUT && is_flight(steward))
        trigger(steward, request->time);
    else if (request->kind == WISP_REQUEST_CUT)
        steward->is_cut_wanted = true;
    request->kind = WISP_REQUEST_MARK;
}

static void take_requests(struct wisp_steward *steward, struct wisp_recorder *recorder, uint64_t settled)
{
    pthread_mutex_lock(&steward->asking);
    size_t kept = 0;
    WISP_FOR_EACH (request, &steward->requests) {
        carry_out(steward, recorder, request);
        if (request->time > settled)
            steward->requests.items[kept++] = *request;
        else if (*request->text)
            wisp_recorder_marker(recorder, request->time, request->text);
    }
    steward->requests.count = kept;
    pthread_mutex_unlock(&steward->asking);
}

static void note_waits(struct wisp_steward *steward, const struct wisp_recorder *recorder)
{
    const struct wisp_tally *tally = wisp_recorder_tally(recorder);
    if (tally->triggers != steward->triggers)
        trigger(steward, tally->triggered_at);
    steward->triggers = tally->triggers;
}

static struct wisp_cut plan_cut(const struct wisp_steward *steward, uint64_t time, bool is_catch)
{
    uint64_t anchor = steward->triggered_at ? steward->triggered_at : time;
    uint64_t kept = steward->shelf->plan.flight_time + (steward->triggered_at || is_catch ? 0 : LATEST_NEWS);
    return (struct wisp_cut){.at.time = time,
                             .keep_from = anchor - WISP_MIN(anchor, kept),
                             .triggered_at = steward->triggered_at,
                             .is_catch = is_catch};
}

bool wisp_steward_attend(struct wisp_steward *steward, struct wisp_recorder *recorder, uint64_t settled,
                         struct wisp_cut *cut)
{
    take_requests(steward, recorder, settled);
    if (!steward->shelf || steward->is_done)
        return false;
    const struct wisp_shelf_plan *plan = &steward->shelf->plan;
    note_waits(steward, recorder);

    bool is_catch = steward->triggered_at && settled > steward->piece_start &&
                    (settled >= steward->triggered_at + steward->after_trigger ||
                     steward->shelf->crowded_piece > steward->caught_piece);
    steward->catches += is_catch;
    steward->is_done = is_catch && !wisp_plan_has_series(plan);
    uint64_t longest = plan->flight_time ? plan->flight_time / WISP_FLIGHT_PIECES : plan->rotation_time;
    bool is_due = is_catch || steward->is_cut_wanted || steward->shelf->full_piece == steward->piece ||
                  (longest && settled >= steward->piece_start + longest);
    if (steward->is_done || !is_due || settled <= steward->piece_start)
        return false;
    *cut = plan_cut(steward, settled, is_catch);
    if (is_catch) {
        steward->triggered_at = steward->next_trigger;
        steward->next_trigger = 0;
        steward->caught_piece = steward->piece;
    }
    steward->is_cut_wanted = false;
    steward->piece_start = settled;
    steward->piece++;
    return true;
}

void wisp_steward_conclude(struct wisp_steward *steward, struct wisp_recorder *recorder, uint64_t duration)
{
    take_requests(steward, recorder, UINT64_MAX);
    if (!steward->shelf)
        return;
    note_waits(steward, recorder);
    steward->catches += steward->triggered_at && !steward->is_done;
    /* The last seconds of an uneventful end must not push a catch out of its series, even one of an earlier run. */
    bool is_first_file = steward->catches == 0 && !steward->shelf->had_files;
    steward->shelf->last_cut = plan_cut(steward, duration, steward->triggered_at || is_first_file);
    steward->shelf->has_last_cut = true;
}
