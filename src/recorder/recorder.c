#include "base/text.h"
#include "recorder/state.h"
#include "source/describe.h"

/* A wait that goes on is stored this often, so that a recording which is cut short has it. */
#define STORING_INTERVAL (400 * WISP_NS_PER_MS)

static void retire_image(void *context, struct wisp_live_image *image)
{
    struct wisp_recorder *recorder = context;
    wisp_outbox_retire(&recorder->outbox, image);
}

static void end_mapping(void *context, const struct wisp_process *process, const struct wisp_mapping *mapping)
{
    struct wisp_recorder *recorder = context;
    if (mapping->stored_in == recorder->outbox.segment)
        wisp_recorder_store_mapping(recorder, process, mapping, WISP_MAX(recorder->time, 1));
}

static void end_thread(void *context, struct wisp_thread *thread)
{
    struct wisp_recorder *recorder = context;
    if (thread->wait)
        wisp_waits_forget_thread(recorder, thread);
    if (thread->has_joins)
        wisp_joins_forget_thread(&recorder->joins, thread->tid);
}

struct wisp_recorder *wisp_recorder_start(struct wisp_writer *writer, const struct wisp_recorder_settings *settings)
{
    struct wisp_recorder *recorder = calloc(1, sizeof(*recorder));
    if (!recorder)
        return NULL;
    recorder->settings = *settings;
    recorder->images = (struct wisp_images){.retire = retire_image, .context = recorder};
    recorder->processes =
        (struct wisp_processes){.images = &recorder->images, .mapping_ended = end_mapping, .context = recorder};
    recorder->own_pid = (uint32_t)getpid();
    recorder->processes.thread_ended = end_thread;
    recorder->processes.target_pid = settings->wall.pid;
    recorder->processes.foreign = settings->foreign;
    recorder->processes.notes_executables = settings->applications.are_labelled;
    recorder->frames = malloc(WISP_MAX_STACK_DEPTH * sizeof(*recorder->frames));
    recorder->unknown_image = wisp_image_new(WISP_IMAGE_UNKNOWN, "[unknown]", 0);
    recorder->vectors_image = wisp_image_new(WISP_IMAGE_BUILTIN, "[vectors]", 0);
    recorder->hidden_kernel_image = wisp_image_new(WISP_IMAGE_UNKNOWN, WISP_KERNEL_PATH, 0);
    recorder->outbox.segment = 1;
    if (recorder->frames && recorder->unknown_image && recorder->vectors_image && recorder->hidden_kernel_image) {
        recorder->unknown_image->prepared = recorder->vectors_image->prepared = true;
        recorder->hidden_kernel_image->prepared = true;
        recorder->outbox.scribe = wisp_scribe_start(writer, settings);
    }
    if (recorder->outbox.scribe)
        return recorder;
    wisp_image_free(recorder->unknown_image);
    wisp_image_free(recorder->vectors_image);
    wisp_image_free(recorder->hidden_kernel_image);
    free(recorder->frames);
    free(recorder);
    return NULL;
}

/* After a loss, /proc may know mappings and names that no event brought. */
static struct wisp_thread *sampled_thread(struct wisp_recorder *recorder, const struct wisp_raw_event *event)
{
    uint32_t tid = event->tid == WISP_RELEASED_TASK ? event->pid : event->tid;
    struct wisp_thread *thread = wisp_processes_get(&recorder->processes, event->pid, tid);
    if (!thread || thread->process->refreshed_after_loss == recorder->losses)
        return thread;
    thread->process->refreshed_after_loss = recorder->losses;
    struct wisp_raw_sink sink = wisp_recorder_sink(recorder);
    wisp_describe_process(event->pid, event->time, &sink);
    return wisp_processes_get(&recorder->processes, event->pid, tid);
}

static bool take_sample(struct wisp_recorder *recorder, const struct wisp_raw_event *event)
{
    if (event->tid == WISP_RELEASED_TASK && event->sample->role == WISP_OF_WAIT)
        return true; /* its last switch begins no wait, least of all one of the main thread */
    struct wisp_thread *thread = sampled_thread(recorder, event);
    if (!thread)
        return false;
    recorder->last_pid = event->pid;
    recorder->last_tid = event->tid;
    wisp_recorder_record_sample(recorder, thread, event);
    return true;
}

static void take_loss(struct wisp_recorder *recorder, const struct wisp_raw_event *event)
{
    struct wisp_loss loss = {.time = recorder->time, .source = event->lost.source, .cpu = event->cpu};
    struct wisp_tally *tally = &recorder->tally;
    if (event->kind == WISP_RAW_LOST) {
        loss.lost = event->lost.count;
        recorder->losses += !recorder->settings.foreign;
        tally->pid_before_loss = recorder->last_pid;
        tally->tid_before_loss = recorder->last_tid;
    } else {
        loss.throttled = event->lost.count;
    }
    if (event->lost.of_switches)
        wisp_waits_take_loss(recorder);
    tally->lost += loss.lost;
    tally->throttled += loss.throttled;
    wisp_outbox_put(&recorder->outbox, WISP_MESSAGE_LOSS, &loss, sizeof(loss));
}

static bool take_name(struct wisp_recorder *recorder, const struct wisp_raw_event *event)
{
    struct wisp_thread *thread = wisp_processes_rename(&recorder->processes, event);
    if (thread && event->time == 0)
        wisp_waits_take_resident(recorder, thread);
    return thread;
}

static bool take_fork(struct wisp_recorder *recorder, const struct wisp_raw_event *event)
{
    struct wisp_thread *thread = wisp_processes_fork(&recorder->processes, event, recorder->time);
    if (thread)
        wisp_waits_take_birth(recorder, thread);
    return thread;
}

static void take_exit(struct wisp_recorder *recorder, const struct wisp_raw_event *event)
{
    const struct wisp_wall_settings *wall = &recorder->settings.wall;
    struct wisp_thread *thread = wisp_processes_find(&recorder->processes, event->tid);
    if (thread)
        wisp_waits_take_exit(recorder, thread);
    /* Where whole CPUs are followed, the exits of others come too, and the target's come twice. */
    recorder->tally.exited_threads += !wall->sees_whole_cpus || (thread && thread->wait && !thread->exited_at);
    wisp_processes_exit(&recorder->processes, event->tid, recorder->time);
}

static void take_state(struct wisp_recorder *recorder, const struct wisp_raw_event *event)
{
    /* The last switch of a thread that has exited must not bring it back. */
    struct wisp_thread *thread = wisp_processes_find(&recorder->processes, event->tid);
    if (!thread && event->state == WISP_STATE_RUNNING && event->tid == 0)
        thread = wisp_processes_get(&recorder->processes, 0, 0);
    if (!thread)
        return;
    wisp_waits_take_state(recorder, thread, event);
    const char *chosen = recorder->settings.wall.trigger_thread;
    if (chosen && !recorder->tally.saw_trigger_thread && thread->wait)
        recorder->tally.saw_trigger_thread = wisp_names_task(chosen, thread->tid, thread->name);
}

static void take_tick(struct wisp_recorder *recorder)
{
    recorder->settled_time = recorder->time;
    if (recorder->time >= recorder->waits.next_storing)
        wisp_recorder_store_waits(recorder);
}

/* False when out of memory. */
static bool dispatch(struct wisp_recorder *recorder, const struct wisp_raw_event *event)
{
    struct wisp_processes *processes = &recorder->processes;
    uint64_t start_wall_time = recorder->settings.start_wall_time;
    switch (event->kind) {
    case WISP_RAW_SAMPLE:
        return take_sample(recorder, event);
    case WISP_RAW_MAP:
        return wisp_processes_map(processes, event, recorder->time,
                                  start_wall_time ? start_wall_time + recorder->time : 0);
    case WISP_RAW_NAME:
        return take_name(recorder, event);
    case WISP_RAW_FORK:
        return take_fork(recorder, event);
    case WISP_RAW_EXIT:
        take_exit(recorder, event);
        break;
    case WISP_RAW_STATE:
        take_state(recorder, event);
        break;
    case WISP_RAW_TICK:
        take_tick(recorder);
        break;
    case WISP_RAW_LOST:
    case WISP_RAW_THROTTLE:
        take_loss(recorder, event);
        break;
    }
    return true;
}

static void take_event(void *context, const struct wisp_raw_event *event)
{
    struct wisp_recorder *recorder = context;
    uint64_t *start = &recorder->settings.start_time;
    if (*start == 0)
        *start = event->time;
    if (event->time > *start)
        recorder->time = event->time - *start;
    if (recorder->settings.wall.has_exact_switches)
        recorder->settled_time = recorder->time;
    if (recorder->waits.looks.count > 0)
        wisp_sleepers_settle(recorder);
    if (!dispatch(recorder, event))
        recorder->out_of_memory = true;
}

struct wisp_raw_sink wisp_recorder_sink(struct wisp_recorder *recorder)
{
    return (struct wisp_raw_sink){take_event, recorder};
}

void wisp_recorder_end_round(struct wisp_recorder *recorder, struct wisp_feedback *feedback)
{
    recorder->feedback.is_paused = recorder->paused_until == UINT64_MAX;
    if (!recorder->feedback.is_paused)
        wisp_sleepers_look(recorder);
    wisp_recorder_read_joins(recorder);
    wisp_processes_forget_exited(&recorder->processes, recorder->time);
    wisp_outbox_send(&recorder->outbox, false);
    *feedback = recorder->feedback;
    recorder->feedback = (struct wisp_feedback){0};
}

void wisp_recorder_finding(struct wisp_recorder *recorder, const struct wisp_finding *finding)
{
    wisp_outbox_put(&recorder->outbox, WISP_MESSAGE_FINDING, finding, sizeof(*finding));
}

void wisp_recorder_stand_in(struct wisp_recorder *recorder, const struct wisp_source_entry *source)
{
    wisp_outbox_put(&recorder->outbox, WISP_MESSAGE_STAND_IN, source, sizeof(*source));
}

void wisp_recorder_property(struct wisp_recorder *recorder, const char *key, const char *value)
{
    wisp_outbox_property(&recorder->outbox, key, value);
}

void wisp_recorder_progress(struct wisp_recorder *recorder, const struct wisp_progress *progress)
{
    wisp_outbox_put(&recorder->outbox, WISP_MESSAGE_PROGRESS, progress, sizeof(*progress));
}

void wisp_recorder_marker(struct wisp_recorder *recorder, uint64_t time, const char *text)
{
    wisp_outbox_put_two(&recorder->outbox, WISP_MESSAGE_MARKER, &time, sizeof(time), text, strlen(text) + 1);
}

void wisp_recorder_pause(struct wisp_recorder *recorder, bool is_paused, uint64_t time)
{
    if (is_paused) {
        wisp_recorder_store_waits(recorder); /* while the pause before is still known */
        recorder->paused_from = time;
    }
    recorder->paused_until = is_paused ? UINT64_MAX : time;
}

void wisp_recorder_store_waits(struct wisp_recorder *recorder)
{
    wisp_waits_store_all(recorder, recorder->settled_time);
    recorder->waits.next_storing = recorder->settled_time + STORING_INTERVAL;
}

void wisp_recorder_cut(struct wisp_recorder *recorder, const struct wisp_cut *cut)
{
    wisp_recorder_store_waits(recorder);
    wisp_recorder_progress(recorder, &cut->at);
    wisp_outbox_cut(&recorder->outbox, cut);
}

const struct wisp_tally *wisp_recorder_tally(const struct wisp_recorder *recorder)
{
    return &recorder->tally;
}

uint64_t wisp_recorder_time(const struct wisp_recorder *recorder)
{
    return recorder->time;
}

uint64_t wisp_recorder_settled_time(const struct wisp_recorder *recorder)
{
    return recorder->settled_time;
}

void wisp_recorder_flush(struct wisp_recorder *recorder, unsigned serial)
{
    wisp_outbox_put(&recorder->outbox, WISP_MESSAGE_FLUSH, &serial, sizeof(serial));
    wisp_outbox_send(&recorder->outbox, true);
}

unsigned wisp_recorder_last_flush(const struct wisp_recorder *recorder)
{
    return wisp_scribe_last_flush(recorder->outbox.scribe);
}

bool wisp_recorder_has_failed(const struct wisp_recorder *recorder)
{
    return recorder->out_of_memory || wisp_scribe_has_failed(recorder->outbox.scribe);
}

int wisp_recorder_finish(struct wisp_recorder *recorder)
{
    recorder->outbox.segment++; /* so that mappings which outlast the recording are not stored as ended */
    wisp_sleepers_free(recorder);
    WISP_FREE_VECTOR(&recorder->waits.turns);
    wisp_processes_destroy(&recorder->processes);
    wisp_images_release(&recorder->images, recorder->unknown_image);
    wisp_images_release(&recorder->images, recorder->vectors_image);
    wisp_images_release(&recorder->images, recorder->hidden_kernel_image);
    wisp_images_destroy(&recorder->images);
    wisp_outbox_send(&recorder->outbox, true);
    int failure = wisp_scribe_finish(recorder->outbox.scribe);
    if (!failure && recorder->out_of_memory)
        failure = ENOMEM;

    wisp_outbox_free(&recorder->outbox);
    for (size_t i = 0; i < WISP_COUNT_OF(recorder->echoes); i++)
        wisp_echo_free(&recorder->echoes[i].echo);
    wisp_joins_free(&recorder->joins);
    free(recorder->frames);
    free(recorder);
    return failure;
}
