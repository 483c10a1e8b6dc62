/* The reader on files that are cut, damaged, hostile or from a later release. */
#include "base/text.h"
#include "recordings.h"

#define SCOPED_BUFFER WISP_SCOPED(wisp_buffer_free) struct wisp_buffer

/* Blocks, as docs/format.md has them. These define event, source, thread, image and frame 1. */
#define DEFINITIONS                                             \
    "\x01\x01\x04\x03\x65\x00\x00"                              \
    "\x02\x01\x09\x08\x01s\x00m\x00\x00\x00\x00"                \
    "\x03\x01\x07\x06\x01\x02t\x00p\x00"                        \
    "\x05\x01\x0c\x0b\x00i\x00\x00\x00\x00\x00\x00\x00\x00\x00" \
    "\x07\x01\x03\x00\x01\x09"
#define END "\x12\x00\x01\x00"
/* At time 1, of thread 1 and source 1; the second has stack 16. */
#define SAMPLE "\x11\x00\x04\x12\x02\x01\x01"
#define SAMPLE_WITH_STACK "\x11\x00\x05\x13\x02\x20\x01\x01"
#define SAMPLE_TEXT "t1 w0 n1 s p/t 1/2 cpu0 end0\n"

static void put_file_header(struct wisp_buffer *file, unsigned version, unsigned oldest_reader)
{
    put_all(file, BYTES("\x89WISP\r\n\x1a"));
    wisp_put_fixed(file, version, 2);
    wisp_put_fixed(file, oldest_reader, 2);
    wisp_put_fixed(file, wisp_crc32(0, file->data, file->size), 4);
}

static void put_chunk(struct wisp_buffer *file, uint32_t place, struct wisp_bytes payload)
{
    size_t start = file->size;
    put_all(file, BYTES("\xf7wsp"));
    wisp_put_fixed(file, payload.size, 4);
    wisp_put_fixed(file, 0, 4);
    wisp_put_fixed(file, place, 4);
    wisp_put_fixed(file, wisp_crc32(0, payload.data, payload.size), 4);
    wisp_put_fixed(file, wisp_crc32(0, file->data + start, file->size - start), 4);
    put_all(file, payload);
}

static struct reading read_blocks(struct wisp_bytes blocks)
{
    SCOPED_BUFFER file = {0};
    put_file_header(&file, 2, 1);
    put_chunk(&file, 0, BYTES(DEFINITIONS));
    put_chunk(&file, 1, blocks);
    put_chunk(&file, 2, BYTES(END));
    struct reading reading = read_recording(bytes_of(&file));
    assert_true(reading.succeeded && !reading.is_truncated);
    return reading;
}

/* Whether each line of `part` is in `whole`, in that order. */
static bool has_only_lines_of(const char *part, const char *whole)
{
    for (; *whole && *part; whole += strcspn(whole, "\n") + 1) {
        size_t length = strcspn(part, "\n") + 1;
        if (strncmp(part, whole, length) == 0)
            part += length;
    }
    return !*part;
}

TEST(every_prefix_reads_as_a_cut)
{
    SCOPED_BUFFER file = recording_of_every_kind();
    WISP_SCOPED_MEMORY char *whole = MUST(strdup(read_recording(bytes_of(&file)).samples));
    size_t most = 0;
    for (size_t size = 0; size < file.size; size++) {
        struct reading reading = read_recording((struct wisp_bytes){file.data, size});
        assert_true(reading.succeeded && reading.is_truncated && !reading.is_damaged);
        assert_true(wisp_starts_with(whole, reading.samples));
        assert_true(strlen(reading.samples) >= most);
        most = strlen(reading.samples);
    }
    assert_int_equal(most, strlen(whole));
}

TEST(zeros_after_a_power_cut_are_no_damage)
{
    SCOPED_BUFFER file = {0};
    put_file_header(&file, 1, 1);
    put_chunk(&file, 0, BYTES(DEFINITIONS SAMPLE));
    memset(MUST(wisp_buffer_extend(&file, 4096)), 0, 4096);
    struct reading reading = read_recording(bytes_of(&file));
    assert_true(reading.is_truncated && !reading.is_damaged);
    assert_string_equal(reading.samples, SAMPLE_TEXT);
}

TEST(every_damaged_byte_is_reported_and_makes_nothing_up)
{
    SCOPED_BUFFER file = recording_of_every_kind();
    struct reading whole = read_recording(bytes_of(&file));
    WISP_SCOPED_MEMORY char *samples = MUST(strdup(whole.samples));
    WISP_SCOPED_MEMORY char *notes = MUST(strdup(whole.notes));
    WISP_SCOPED_MEMORY char *joins = MUST(strdup(whole.joins));
    for (size_t i = 0; i < 2 * file.size; i++) {
        uint8_t *byte = &file.data[i / 2];
        uint8_t flipped = (uint8_t)(i % 2 && *byte ? *byte : 1U << i / 2 % 8);
        *byte ^= flipped;
        struct reading reading = read_recording(bytes_of(&file));
        *byte ^= flipped;
        if (!reading.succeeded || !reading.is_damaged)
            fail_msg("damage at byte %zu goes unreported", i / 2);
        assert_true(has_only_lines_of(reading.samples, samples));
        assert_true(has_only_lines_of(reading.notes, notes));
        assert_true(has_only_lines_of(reading.joins, joins));
        assert_true(strlen(reading.samples) > 0);
    }
}

TEST(a_missing_chunk_is_damage_and_a_repeated_one_is_not)
{
    for (uint32_t place = 1; place <= 3; place += 2) {
        SCOPED_BUFFER file = {0};
        put_file_header(&file, 1, 1);
        put_chunk(&file, 0, BYTES(DEFINITIONS));
        put_chunk(&file, 1, BYTES(SAMPLE));
        put_chunk(&file, place, BYTES(SAMPLE));
        struct reading reading = read_recording(bytes_of(&file));
        assert_int_equal(reading.is_damaged, place == 3);
        assert_string_equal(reading.samples, place == 3 ? SAMPLE_TEXT SAMPLE_TEXT : SAMPLE_TEXT);
    }
}

TEST(unknown_kinds_fields_and_flags_are_skipped)
{
    struct reading reading = read_blocks(BYTES("\x63\x00\x03xyz"                        /* kind 99 */
                                               "\x0e\x00\x07\x06\x05\x01k\x00zz"        /* a marker with more fields */
                                               "\x11\x00\x0a\x92\x40\x02\x01\x01\x02zz" /* flag 0x2000 and its blob */
                                               "\x00\x00"));
    assert_false(reading.is_damaged);
    assert_contains(reading.notes, "marker t5 t k\n");
    assert_string_equal(reading.samples, SAMPLE_TEXT "t2 w0 n1 s p/t 1/2 cpu0 end0\n");
}

TEST(what_refers_to_nothing_is_dropped)
{
    assert_string_equal(read_blocks(BYTES("\x08\x10\x02\x01\x01" SAMPLE_WITH_STACK)).samples,
                        "t1 w0 n1 s p/t 1/2 cpu0 i@9 end0\n");
    const struct wisp_bytes hostile[] = {
        BYTES(SAMPLE_WITH_STACK),
        BYTES("\x08\x10\x02\x41\x01" SAMPLE_WITH_STACK),                   /* its own parent */
        BYTES("\x08\x10\x03\x46\x01\x01" SAMPLE_WITH_STACK),               /* a child of its child */
        BYTES("\x08\x10\x02\x01\x07" SAMPLE_WITH_STACK),                   /* no such frame */
        BYTES("\x08\x05\x02\x01\x01"),                                     /* a stack with an ending's id */
        BYTES("\x08\x10\x0b\x00\xff\xff\xff\xff\xff\xff\xff\xff\x7f\x07"), /* an endless run */
        BYTES("\x07\x02\x02\x24\x00"),                                     /* no such function */
        BYTES("\x03\xff\xff\xff\xff\x0f\x07\x06\x01\x02t\x00p\x00"),       /* a wild id */
        BYTES("\x03\x01\x07\x06\x01\x02u\x00q\x00"),                       /* an id defined again */
        BYTES("\x11\x00\x04\x12\x02\x09\x01"),                             /* no such thread */
        BYTES("\x11\x00\x04\x12\x02\x01\x09"),                             /* no such source */
        BYTES("\x11\x00\x06\x92\x02\x02\x01\x01\x09"),                     /* no such labels */
        BYTES("\x11\x00\x08\x92\x10\x02\x01\x01\x02\x09\x00"),             /* no such waker */
        BYTES("\x0c\x00\x03\x02\x01\x10"),                                 /* a join to no stack */
        BYTES("\x11\x00\x7f\x12\x02\x01\x01"),                             /* a block beyond its chunk */
    };
    for (size_t i = 0; i < WISP_COUNT_OF(hostile); i++) {
        struct reading reading = read_blocks(hostile[i]);
        if (!reading.is_damaged || *reading.samples || *reading.joins)
            fail_msg("case %zu was accepted", i);
    }
}

TEST(stacks_read_up_to_the_greatest_depth)
{
    for (size_t depth = WISP_MAX_STACK_DEPTH; depth <= WISP_MAX_STACK_DEPTH + 1; depth++) {
        struct draft draft = draft_start();
        uint32_t stack = WISP_ENDING_WHOLE;
        for (size_t i = 0; i < depth; i++)
            stack = draft_stack(draft.writer, stack, "r");
        wisp_writer_sample(draft.writer, &(struct wisp_sample){1, 1, 1, 1, 1, .stack = stack});
        SCOPED_BUFFER file = draft_finish(&draft);
        struct reading reading = read_recording(bytes_of(&file));
        assert_int_equal(reading.is_damaged, depth > WISP_MAX_STACK_DEPTH);
        assert_int_equal(!*reading.samples, depth > WISP_MAX_STACK_DEPTH);
    }
}

/* The reading follows every id that it is given, so an unsound one crashes it. */
TEST(mutated_chunks_with_good_checksums_give_only_sound_entries)
{
    SCOPED_BUFFER file = recording_of_every_kind();
    uint64_t seed = 2;
    size_t damaged = 0;
    for (int round = 0; round < 1500; round++) {
        SCOPED_BUFFER mutant = {0};
        put_file_header(&mutant, 1, 1);
        for (size_t at = WISP_FILE_HEADER_SIZE, size = 0; at < file.size; at += WISP_CHUNK_HEADER_SIZE + size) {
            size = (size_t)wisp_load(file.data + at + 4, 4, false);
            SCOPED_BUFFER payload = {0};
            wisp_put_bytes(&payload, file.data + at + WISP_CHUNK_HEADER_SIZE, size);
            if (random_below(&seed, 4) == 0)
                mutate(&seed, payload.data, size);
            put_chunk(&mutant, (uint32_t)wisp_load(file.data + at + 12, 4, false), bytes_of(&payload));
        }
        struct reading reading = read_recording(bytes_of(&mutant));
        assert_true(reading.succeeded);
        damaged += reading.is_damaged;
    }
    assert_in_range(damaged, 500, 1499);
}

TEST(a_newer_format_and_other_files_are_refused)
{
    SCOPED_BUFFER file = {0};
    put_file_header(&file, 3, 2);
    put_chunk(&file, 0, BYTES(DEFINITIONS SAMPLE));
    struct reading reading = read_recording(bytes_of(&file));
    assert_false(reading.succeeded);
    assert_string_equal(reading.samples, "");
    assert_contains(reading.error.finding.message, "use a newer wisprof");

    reading = read_recording(BYTES("#!/bin/sh\n"));
    assert_false(reading.succeeded);
    assert_contains(reading.error.finding.message, "not a wisprof recording");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_prefix_reads_as_a_cut),
        cmocka_unit_test(zeros_after_a_power_cut_are_no_damage),
        cmocka_unit_test(every_damaged_byte_is_reported_and_makes_nothing_up),
        cmocka_unit_test(a_missing_chunk_is_damage_and_a_repeated_one_is_not),
        cmocka_unit_test(unknown_kinds_fields_and_flags_are_skipped),
        cmocka_unit_test(what_refers_to_nothing_is_dropped),
        cmocka_unit_test(stacks_read_up_to_the_greatest_depth),
        cmocka_unit_test(mutated_chunks_with_good_checksums_give_only_sound_entries),
        cmocka_unit_test(a_newer_format_and_other_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
