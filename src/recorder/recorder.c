#include "recorder/state.h"
#include "source/describe.h"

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

struct wisp_recorder *wisp_recorder_start(struct wisp_writer *writer, const struct wisp_recorder_settings *settings)
{
    struct wisp_recorder *recorder = calloc(1, sizeof(*recorder));
    if (!recorder)
        return NULL;
    recorder->settings = *settings;
    recorder->images = (struct wisp_images){.retire = retire_image, .context = recorder};
    recorder->processes =
        (struct wisp_processes){.images = &recorder->images, .mapping_ended = end_mapping, .context = recorder};
    recorder->processes.foreign = settings->foreign;
    recorder->processes.notes_executables = settings->applications.are_labelled;
    recorder->frames = malloc(WISP_MAX_STACK_DEPTH * sizeof(*recorder->frames));
    recorder->unknown_image = wisp_image_new(WISP_IMAGE_UNKNOWN, "[unknown]", 0);
    recorder->vectors_image = wisp_image_new(WISP_IMAGE_BUILTIN, "[vectors]", 0);
    recorder->outbox.segment = 1;
    if (recorder->frames && recorder->unknown_image && recorder->vectors_image) {
        recorder->unknown_image->prepared = recorder->vectors_image->prepared = true;
        recorder->outbox.scribe = wisp_scribe_start(writer, settings);
    }
    if (recorder->outbox.scribe)
        return recorder;
    wisp_image_free(recorder->unknown_image);
    wisp_image_free(recorder->vectors_image);
    free(recorder->frames);
    free(recorder);
    return NULL;
}

/* After a loss, /proc may know mappings and names that no event brought. */
static struct wisp_thread *sampled_thread(struct wisp_recorder *recorder, const struct wisp_raw_event *event)
{
    /* A task at the very end of its exit has no numbers left. */
    uint32_t tid = event->tid == UINT32_MAX ? event->pid : event->tid;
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
    tally->lost += loss.lost;
    tally->throttled += loss.throttled;
    wisp_outbox_put(&recorder->outbox, WISP_MESSAGE_LOSS, &loss, sizeof(loss));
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
        return wisp_processes_rename(processes, event);
    case WISP_RAW_FORK:
        return wisp_processes_fork(processes, event, recorder->time);
    case WISP_RAW_EXIT:
        recorder->tally.exited_threads++;
        wisp_processes_exit(processes, event->tid, recorder->time);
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
    if (!dispatch(recorder, event))
        recorder->out_of_memory = true;
}

struct wisp_raw_sink wisp_recorder_sink(struct wisp_recorder *recorder)
{
    return (struct wisp_raw_sink){take_event, recorder};
}

void wisp_recorder_end_round(struct wisp_recorder *recorder, struct wisp_feedback *feedback)
{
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

const struct wisp_tally *wisp_recorder_tally(const struct wisp_recorder *recorder)
{
    return &recorder->tally;
}

uint64_t wisp_recorder_time(const struct wisp_recorder *recorder)
{
    return recorder->time;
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
    wisp_processes_destroy(&recorder->processes);
    wisp_images_release(&recorder->images, recorder->unknown_image);
    wisp_images_release(&recorder->images, recorder->vectors_image);
    wisp_images_destroy(&recorder->images);
    wisp_outbox_send(&recorder->outbox, true);
    int failure = wisp_scribe_finish(recorder->outbox.scribe);
    if (!failure && recorder->out_of_memory)
        failure = ENOMEM;

    wisp_outbox_free(&recorder->outbox);
    wisp_joins_free(&recorder->joins);
    free(recorder->frames);
    free(recorder);
    return failure;
}
