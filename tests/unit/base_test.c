/* Containers, the cursor, text and JSON. */
#include "base/finding.h"
#include "base/interner.h"
#include "base/json.h"
#include "base/queue.h"
#include "base/system.h"
#include "base/text.h"
#include "base/trie.h"
#include "support.h"

TEST(a_map_agrees_with_an_array)
{
    enum {
        KEYS = 300
    };
    uint64_t seed = 12;
    uint32_t values[KEYS] = {0};
    uint32_t count = 0;
    WISP_SCOPED(wisp_map_free) struct wisp_map map = {0};
    for (int round = 0; round < 20000; round++) {
        uint32_t key = random_below(&seed, KEYS);
        uint64_t wide = (uint64_t)(key / 3) << 30;
        assert_int_equal(wisp_map_get(&map, wide, key % 3), values[key]);
        count -= values[key] != 0;
        values[key] = random_below(&seed, 3);
        count += values[key] != 0;
        if (values[key])
            assert_true(wisp_map_put(&map, wide, key % 3, values[key]));
        else
            wisp_map_remove(&map, wide, key % 3);
        assert_int_equal(map.count, count);
    }
}

TEST(a_trie_agrees_with_an_array)
{
    enum {
        NODES = 400,
        KEYS = 3
    };
    uint64_t seed = 5;
    uint32_t children[NODES][KEYS] = {{0}};
    WISP_SCOPED(wisp_trie_free) struct wisp_trie trie = {0};
    for (uint32_t count = 1; count < NODES;) {
        uint32_t parent = random_below(&seed, count);
        uint32_t key = random_below(&seed, KEYS);
        assert_int_equal(wisp_trie_get(&trie, parent, key), children[parent][key]);
        if (!children[parent][key]) {
            children[parent][key] = count++;
            assert_true(wisp_trie_add(&trie, parent, key, children[parent][key]));
        }
    }
}

TEST(interned_bytes_keep_their_number_and_place)
{
    static const uint8_t zeros[70000];
    WISP_SCOPED(wisp_interner_free) struct wisp_interner interner = {0};
    const char *first = wisp_intern_text(&interner, "first");
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i <= 500; i++) {
            size_t size = i < 500 ? i : sizeof(zeros);
            assert_int_equal(wisp_interner_find(&interner, zeros, size), pass ? i + 2 : 0);
            assert_int_equal(wisp_intern(&interner, zeros, size), i + 2);
            assert_int_equal((uintptr_t)wisp_interned(&interner, (uint32_t)i + 2).data % _Alignof(uint64_t), 0);
        }
    }
    assert_ptr_equal(wisp_intern_text(&interner, "first"), first);
    assert_string_equal(first, "first");
}

TEST(a_queue_keeps_order_and_drains_after_its_close)
{
    WISP_SCOPED(wisp_queue_destroy) struct wisp_queue queue;
    WISP_SCOPED(wisp_buffer_free) struct wisp_buffer buffer = {0};
    wisp_queue_init(&queue, 10);
    for (uint64_t i = 1; i <= 3; i++) {
        wisp_put_fixed(&buffer, i, 4);
        assert_true(wisp_queue_push(&queue, &buffer));
        assert_int_equal(wisp_queue_room(&queue), i < 3 ? 10 - 4 * i : 0);
    }
    wisp_queue_close(&queue);
    for (uint64_t i = 1; i <= 3; i++) {
        assert_int_equal(wisp_queue_pop(&queue, &buffer, wisp_now()), WISP_QUEUE_ITEM);
        assert_true(buffer.size == 4 && buffer.data[0] == i);
    }
    assert_int_equal(wisp_queue_pop(&queue, &buffer, wisp_now()), WISP_QUEUE_CLOSED);
}

/* The wait comes last: qemu-user cannot release a priority-inheriting lock after one, in the other byte order. */
TEST(an_empty_queue_times_out)
{
    WISP_SCOPED(wisp_queue_destroy) struct wisp_queue queue;
    struct wisp_buffer buffer = {0};
    wisp_queue_init(&queue, 10);
    assert_int_equal(wisp_queue_pop(&queue, &buffer, wisp_now()), WISP_QUEUE_TIMEOUT);
}

TEST(numbers_read_back_and_an_overrun_sticks)
{
    uint64_t seed = 13;
    for (int round = 0; round < 2000; round++) {
        uint64_t value = round % 2 ? random_number(&seed) : ~random_number(&seed);
        WISP_SCOPED(wisp_buffer_free) struct wisp_buffer out = {0};
        wisp_put_varint(&out, value);
        wisp_put_zigzag(&out, value);
        put_number(&out, value, 8, round & 2);
        put_number(&out, value, 3, round & 2);
        put_all(&out, BYTES("ab"));
        struct wisp_cursor cursor = wisp_cursor_over(bytes_of(&out), round & 2);
        assert_int_equal(wisp_take_varint(&cursor), value);
        assert_int_equal(wisp_take_zigzag(&cursor), value);
        assert_int_equal(wisp_take_u64(&cursor), value);
        assert_int_equal(wisp_take(&cursor, 3), value & 0xffffff);
        assert_false(cursor.overrun);
        assert_string_equal(wisp_take_string(&cursor), "");
        assert_int_equal(wisp_take_u8(&cursor), 0);
        assert_true(cursor.overrun);
    }
}

TEST(checksums_have_their_published_values)
{
    const char *text = "The quick brown fox jumps over the lazy dog";
    for (size_t split = 0; split <= strlen(text); split++)
        assert_int_equal(wisp_crc32(wisp_crc32(0, text, split), text + split, strlen(text) - split), 0x414fa339);
    assert_int_equal(wisp_hash_bytes("foobar", 6), 0xbf9cf968);
}

TEST(cpu_lists_parse_and_print)
{
    struct wisp_cpu_set set = {0};
    char text[32];
    assert_true(wisp_cpu_set_parse(&set, "6,0-2,3,4095\n"));
    wisp_cpu_set_format(&set, text, sizeof(text));
    assert_string_equal(text, "0-3,6,4095");
    assert_int_equal(wisp_cpu_set_count(&set), 6);
    const char *const wrong[] = {"", "1,", "3-1", "-1", "1x", "4096", "0-99999999999999999999"};
    for (size_t i = 0; i < WISP_COUNT_OF(wrong); i++)
        assert_false(wisp_cpu_set_parse(&set, wrong[i]));
}

TEST(a_finding_replaces_its_like_and_leaves_room_for_others)
{
    struct wisp_findings findings = {0};
    struct wisp_finding finding;
    for (uint32_t i = 0; i < 100; i++) {
        wisp_finding_init(&finding, WISP_NO_SYMBOLS, "number %u", (unsigned)i);
        finding.subject = i % 50;
        wisp_findings_add(&findings, &finding);
    }
    assert_int_equal(findings.count, WISP_MAX_FINDINGS_PER_ID);
    assert_string_equal(findings.items[0].message, "number 50");
    for (unsigned id = 0; id < WISP_FINDING_ID_COUNT; id++) {
        wisp_finding_init(&finding, id, "cause");
        assert_true(*finding.id && *finding.fix);
        wisp_findings_add(&findings, &finding);
        assert_non_null(wisp_findings_get(&findings, id));
    }
}

static const char *clipped(const char *text, size_t width)
{
    struct capture capture;
    size_t used = wisp_text_print_clipped(capture_start(&capture), text, width);
    const char *printed = capture_end(&capture);
    assert_true(used <= width && used == wisp_text_width(printed));
    return printed;
}

TEST(terminals_get_only_text)
{
    assert_string_equal(clipped("caf\xc3\xa9", 4), "caf\xc3\xa9");
    assert_string_equal(clipped("\xc3\xa9tendu", 4), "\xc3\xa9...");
    assert_string_equal(clipped("\x1b[2J\n", 80), "\\x1b[2J\\x0a");
    assert_string_equal(clipped("\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe2\x82", 80),
                        "\\xc2\\x9b \\xc0\\xaf \\xed\\xa0\\x80 \\xe2\\x82");
    uint64_t seed = 14;
    for (int round = 0; round < 2000; round++) {
        char text[12] = "";
        for (size_t i = 0; i + 1 < sizeof(text); i++)
            text[i] = (char)random_next(&seed);
        for (const char *at = clipped(text, random_below(&seed, 50)); *at;) {
            uint32_t character = 0;
            size_t length = wisp_utf8_decode(at, &character);
            assert_true(length > 0 && character >= ' ' && character != 0x7f);
            at += length;
        }
    }
}

TEST(json_holds_any_bytes_and_any_number)
{
    struct capture capture;
    struct wisp_json json = {.out = capture_start(&capture)};
    wisp_json_begin_object(&json, NULL);
    wisp_json_begin_array(&json, "empty");
    wisp_json_end_array(&json);
    wisp_json_begin_array(&json, "rows");
    wisp_json_begin_object(&json, NULL);
    wisp_json_string(&json, "k\"", "\\\n\xff\xc3\xa9");
    wisp_json_string(&json, "none", NULL);
    wisp_json_end_object(&json);
    wisp_json_number(&json, NULL, UINT64_MAX);
    wisp_json_end_array(&json);
    wisp_json_end_object(&json);
    assert_string_equal(capture_end(&capture), "{\n  \"empty\": [],\n  \"rows\": [\n"
                                               "    {\"k\\\"\": \"\\\\\\u000a\\ufffd\xc3\xa9\", \"none\": null},\n"
                                               "    18446744073709551615\n  ]\n}\n");
}

TEST(amounts_are_spelled_for_people)
{
    assert_string_equal(wisp_format_count(999).text, "999");
    assert_string_equal(wisp_format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(wisp_format_size(1536).text, "1.5 KiB");
    assert_string_equal(wisp_format_size(4 * WISP_MIB).text, "4 MiB");
    assert_string_equal(wisp_format_duration(1230 * WISP_NS_PER_MS).text, "1.23 s");
}

TEST(only_close_words_are_suggested)
{
    struct wisp_suggestion suggestion = {.typed = "reprot"};
    wisp_suggest(&suggestion, "stat");
    assert_null(suggestion.best);
    wisp_suggest(&suggestion, "report");
    wisp_suggest(&suggestion, "retort");
    assert_string_equal(suggestion.best, "report");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(a_trie_agrees_with_an_array),
        cmocka_unit_test(interned_bytes_keep_their_number_and_place),
        cmocka_unit_test(a_queue_keeps_order_and_drains_after_its_close),
        cmocka_unit_test(an_empty_queue_times_out),
        cmocka_unit_test(numbers_read_back_and_an_overrun_sticks),
        cmocka_unit_test(checksums_have_their_published_values),
        cmocka_unit_test(cpu_lists_parse_and_print),
        cmocka_unit_test(a_finding_replaces_its_like_and_leaves_room_for_others),
        cmocka_unit_test(terminals_get_only_text),
        cmocka_unit_test(json_holds_any_bytes_and_any_number),
        cmocka_unit_test(amounts_are_spelled_for_people),
        cmocka_unit_test(only_close_words_are_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
