/*
 * Feeds a live recording to `top`, on two threads. The first keeps the recording, whole in a file or its latest part in
 * memory, and passes it on. The second reads it into the tally.
 */
#pragma once

#include "base/system.h"
#include "profile/top_tally.h"
#include "recording/top_history.h"

/* Zero-initialise. */
struct wisp_top_feed {
    int input_fd; /* for the recorder to write to */

    pthread_mutex_t lock; /* of this group */
    struct wisp_top_tally tally;
    struct wisp_history history;
    struct wisp_finding latest_finding;
    char event[WISP_FINDING_NAME_SIZE], source[WISP_FINDING_NAME_SIZE]; /* of the latest sample */
    uint64_t lost;
    size_t losses_seen; /* in this segment */
    int failure;        /* an errno, or 0 */

    int file_fd, relay_in, relay_out, reader_in;
    pthread_t threads[2];
    size_t thread_count;
    struct wisp_overview overview;
};

/* `file_fd` gets the whole recording, unless it is -1. False with errno. Stop and free the feed even then. */
bool wisp_top_feed_start(struct wisp_top_feed *feed, int file_fd);
/* Once the recorder has finished: waits until all is counted. */
void wisp_top_feed_stop(struct wisp_top_feed *feed);
void wisp_top_feed_free(struct wisp_top_feed *feed);
