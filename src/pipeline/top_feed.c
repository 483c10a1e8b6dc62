#include "pipeline/top_feed.h"

#include <fcntl.h>

#include "base/text.h"

#define SYNC_INTERVAL WISP_NS_PER_SECOND

static void fail(struct wisp_top_feed *feed, int cause)
{
    pthread_mutex_lock(&feed->lock);
    feed->failure = feed->failure ? feed->failure : cause;
    pthread_mutex_unlock(&feed->lock);
}

static bool keep(struct wisp_top_feed *feed, const struct wisp_buffer *piece, uint64_t *next_sync)
{
    if (feed->file_fd < 0) {
        pthread_mutex_lock(&feed->lock);
        wisp_history_add(&feed->history, piece);
        pthread_mutex_unlock(&feed->lock);
        return true;
    }
    if (!wisp_write_fully(feed->file_fd, piece->data, piece->size))
        return false;
    if (wisp_now() < *next_sync)
        return true;
    *next_sync = wisp_now() + SYNC_INTERVAL;
    return fdatasync(feed->file_fd) == 0 || errno == EINVAL;
}

/* Each thread closes what it reads as it ends, so that the one before it never waits for it. */
static void *relay(void *argument)
{
    struct wisp_top_feed *feed = argument;
    struct wisp_buffer piece = {0};
    uint64_t next_sync = 0;
    for (bool is_first = true; wisp_read_piece(feed->relay_in, is_first, &piece); is_first = false) {
        if (!keep(feed, &piece, &next_sync) || !wisp_write_fully(feed->relay_out, piece.data, piece.size)) {
            fail(feed, errno);
            break;
        }
    }
    wisp_buffer_free(&piece);
    wisp_drop_fd(&feed->relay_in);
    wisp_drop_fd(&feed->relay_out);
    return NULL;
}

static void count_losses(struct wisp_top_feed *feed, const struct wisp_segment *segment)
{
    while (feed->losses_seen < segment->losses.count)
        feed->lost += segment->losses.items[feed->losses_seen++].lost;
}

static bool take_sample(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample)
{
    struct wisp_top_feed *feed = context;
    const struct wisp_findings *findings = &feed->overview.findings;
    pthread_mutex_lock(&feed->lock);
    if (findings->count > 0 && feed->tally.samples.of[WISP_TOP_LATEST] == 0)
        feed->latest_finding = findings->items[findings->count - 1];
    const struct wisp_source_entry *source = &segment->sources.items[sample->source];
    wisp_copy_text(feed->event, sizeof(feed->event), source->measured);
    wisp_copy_text(feed->source, sizeof(feed->source), source->name);
    count_losses(feed, segment);
    bool had_memory = wisp_top_count(&feed->tally, segment, sample);
    pthread_mutex_unlock(&feed->lock);
    return had_memory;
}

static bool end_segment(void *context, const struct wisp_segment *segment)
{
    struct wisp_top_feed *feed = context;
    pthread_mutex_lock(&feed->lock);
    count_losses(feed, segment);
    feed->losses_seen = 0;
    wisp_top_end_segment(&feed->tally);
    pthread_mutex_unlock(&feed->lock);
    return true;
}

static void *read_samples(void *argument)
{
    struct wisp_top_feed *feed = argument;
    const struct wisp_reader_callbacks callbacks = {.sample = take_sample, .segment_end = end_segment, .context = feed};
    struct wisp_error error;
    if (!wisp_read_recording(feed->reader_in, "", &callbacks, &feed->overview, &error))
        fail(feed, ENOMEM);
    wisp_drop_fd(&feed->reader_in);
    return NULL;
}

static bool start_stage(struct wisp_top_feed *feed, void *(*run)(void *), int *read_end, int *write_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *read_end = ends[0];
    *write_end = ends[1];
    if (!wisp_start_thread(&feed->threads[feed->thread_count], run, feed))
        return false;
    feed->thread_count++;
    return true;
}

bool wisp_top_feed_start(struct wisp_top_feed *feed, int file_fd)
{
    pthread_mutex_init(&feed->lock, NULL);
    feed->file_fd = file_fd;
    feed->input_fd = feed->relay_out = -1;
    if (start_stage(feed, read_samples, &feed->reader_in, &feed->relay_out) &&
        start_stage(feed, relay, &feed->relay_in, &feed->input_fd))
        return true;
    wisp_drop_fd(&feed->relay_out);
    return false;
}

void wisp_top_feed_stop(struct wisp_top_feed *feed)
{
    if (feed->thread_count > 0)
        wisp_drop_fd(&feed->input_fd);
    while (feed->thread_count > 0)
        pthread_join(feed->threads[--feed->thread_count], NULL);
}

void wisp_top_feed_free(struct wisp_top_feed *feed)
{
    wisp_top_tally_free(&feed->tally);
    wisp_history_free(&feed->history);
    wisp_overview_free(&feed->overview);
}
