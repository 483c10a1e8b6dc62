/* Hands the records of a file to the recorder as raw events, in the order in which it gets them. */
#pragma once

#include "import/perf_file.h"
#include "recorder/recorder.h"

enum {
    WISP_LOOSE_CHAIN_COUNT = 4096
};

/* The user part of a chain, which came in a record of its own. */
struct wisp_loose_chain {
    uint64_t key;
    uint32_t tid;
    WISP_VECTOR(uint64_t) addresses;
};

/* Set `file` and `writer`, and zero the rest. */
struct wisp_perf_replay {
    struct wisp_perf_file *file;
    struct wisp_writer *writer;
    struct wisp_foreign foreign;
    struct wisp_recorder *recorder; /* from the first record on, when the events are known */
    struct wisp_perf_record record;
    uint64_t delivered, first_time;
    uint32_t last_mapping_pid;
    bool has_lost_records, has_unread_counters, out_of_memory;

    struct wisp_map counter_of_id;
    WISP_VECTOR(uint64_t) counters; /* the last value of each */
    struct wisp_loose_chain chains[WISP_LOOSE_CHAIN_COUNT];
    struct wisp_map chain_numbers;
    size_t chains_kept;
};

/* Does nothing the second time. False when out of memory. */
bool wisp_replay_start(struct wisp_perf_replay *replay);
/* For perf_order.h. */
void wisp_replay_deliver(void *context, struct wisp_bytes bytes, uint64_t time, uint64_t offset);
/* Keeps a chain for the samples that refer to it. False for damage. */
bool wisp_replay_keep_chain(struct wisp_perf_replay *replay, const struct wisp_perf_entry *entry);
/* Decodes a record into `replay->record`, with what only files need of a mapping. */
bool wisp_replay_decode(struct wisp_perf_replay *replay, const struct wisp_perf_stored_event *event,
                        const struct wisp_perf_entry *entry);
/* The recorder must have finished. */
void wisp_replay_free(struct wisp_perf_replay *replay);

/* For perf_replay.c: sends the sample that was decoded. */
void wisp_replay_sample(struct wisp_perf_replay *replay, const struct wisp_perf_stored_event *event, uint16_t misc);
