/* All that a perf.data says beside its records: from the header and the features, or in pipe mode from the stream. */
#pragma once

#include "import/feed.h"
#include "import/machine.h"
#include "import/perf_events.h"

enum {
    WISP_PERF_COMMAND_SIZE = 1024
};

/* Set `feed`, `spool` to -1 and the places of the machine, and zero the rest. */
struct wisp_perf_file {
    struct wisp_feed *feed;
    int spool; /* a copy of a stream that is not in pipe mode */
    bool big_endian, is_piped, is_simpleperf;
    bool is_unfinished; /* its writer never came back to the header */
    bool is_cut;
    bool has_more_files; /* beside it, in a folder */
    uint64_t data_end;
    struct wisp_perf_stored_events events;
    struct wisp_foreign_machine machine;
    char command[WISP_PERF_COMMAND_SIZE];
    uint32_t cpu_count;
    struct wisp_buffer first_maps; /* records that go before the data */
    uint64_t first_maps_offset;
    struct wisp_buffer early_names; /* the feature, if it came before the events */

    /* Of the parts that made no sense. */
    uint64_t damaged_parts, first_damage_offset;
    const char *first_damage;
};

/* Leaves the feed at the first record. In pipe mode it may be a stream. */
bool wisp_perf_file_read_header(struct wisp_perf_file *file, struct wisp_error *error);
/* False for damage. */
bool wisp_perf_file_read_feature(struct wisp_perf_file *file, uint64_t feature, struct wisp_cursor *cursor);
bool wisp_perf_file_wants_feature(uint64_t feature);
/* Takes a record that describes the file, and passes over any other. False for damage. */
bool wisp_perf_file_read_record(struct wisp_perf_file *file, const struct wisp_perf_entry *entry);
/* `cause` must be static. */
void wisp_perf_file_note_damage(struct wisp_perf_file *file, uint64_t offset, const char *cause);
void wisp_perf_file_free(struct wisp_perf_file *file);
