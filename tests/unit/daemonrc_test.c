/* opcontrol's settings: as people save them, and as they are written. */
#include "oprofile/daemonrc.h"

#include "oprofile/control_options.h"
#include "support.h"

static const char clean[] = "SESSION_DIR=/home/ubuntu/pdata\nCHOSEN_EVENTS_0=CPU_CYCLES:100000:0:1:1\nNR_CHOSEN=1\n"
                            "SEPARATE_LIB=1\nSEPARATE_KERNEL=1\nSEPARATE_THREAD=0\nSEPARATE_CPU=0\nVMLINUX=none\n"
                            "IMAGE_FILTER=\nCPU_BUF_SIZE=0\nCALLGRAPH=20\nXENIMAGE=none\n";

static struct wisp_op_settings settings;
static struct wisp_error error;

static bool read_bytes(struct wisp_bytes bytes)
{
    WISP_SCOPED_FD fd = file_holding(bytes);
    char path[sizeof("/proc/self/fd/2147483647")];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return wisp_daemonrc_read(path, &settings, &error);
}

static void assert_settings_are(const char *expected)
{
    WISP_SCOPED_MEMORY char *text = MUST(wisp_op_settings_format(&settings));
    assert_string_equal(text, expected);
}

TEST(a_clean_file_is_written_back_as_it_was)
{
    assert_true(read_bytes(BYTES(clean)));
    assert_settings_are(clean);
}

TEST(it_reads_the_same_however_it_was_saved)
{
    assert_true(
        read_bytes(BYTES("\xef\xbb\xbf# for the lab\r\n\r\n  export SESSION_DIR = \"/home/ubuntu/pdata\"  # here\r\n"
                         "chosen_events_0='CPU_CYCLES:0x186a0::1'\rexport\tSEPARATE_LIB=1 \t\r\nSEPARATE_CPU=\n"
                         "SEPARATE_KERNEL= 1\nIMAGE_FILTER=\"\"\nVENDOR_KEY=7\nVMLINUX= # none\nCALLGRAPH=20")));
    assert_settings_are(clean);
}

TEST(a_fault_is_named_with_its_line)
{
    const struct {
        struct wisp_bytes text;
        const char *message;
    } faults[] = {
        {BYTES("CALLGRAPH=1\r\nCALLGRAPH=deep\r\n"), "line 2: Argument for CALLGRAPH, deep, is not a valid number"},
        {BYTES("\nrm -rf /\n"), "line 2: expected KEY=value"},
        {BYTES("VMLINUX='/boot\n"), "line 1: a quote is not closed"},
        {BYTES("CHOSEN_EVENTS_99=CPU_CYCLES:1\n"), "not one of the 16 events"},
        {BYTES("SESSION_DIR=$HOME/data\n"), "nothing is expanded"},
        {BYTES("\xff\xfeV\0M\0"), "save it as UTF-8"},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(faults); i++) {
        assert_false(read_bytes(faults[i].text));
        assert_contains(error.finding.message, faults[i].message);
    }
}

TEST(any_path_survives_being_written_and_read)
{
    static const char letters[] = "a/ \t'\"#=$`\\;\xc3\xa9";
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        char path[12] = "";
        for (size_t i = random_below(&seed, sizeof(path)); i-- > 0;)
            path[i] = letters[random_below(&seed, sizeof(letters) - 1)];
        assert_true(wisp_op_settings_set(&settings, "VMLINUX", path, &error));
        WISP_SCOPED_MEMORY char *text = MUST(wisp_op_settings_format(&settings));
        wisp_daemonrc_defaults(&settings);
        assert_true(wisp_op_settings_parse(&settings, text, "text", &error));
        assert_string_equal(settings.vmlinux, path);
    }
}

TEST(a_damaged_file_is_read_or_refused)
{
    uint64_t seed = 2;
    for (int round = 0; round < 2000; round++) {
        char text[sizeof(clean)];
        memcpy(text, clean, sizeof(text));
        mutate(&seed, (uint8_t *)text, sizeof(text) - 1);
        wisp_daemonrc_defaults(&settings);
        if (!wisp_op_settings_parse(&settings, text, "text", &error))
            assert_contains(error.finding.message, "text, line ");
        assert_in_range(settings.event_count, 0, WISP_MAX_EVENTS);
    }
}

static unsigned actions_of(const char *line, bool is_android)
{
    WISP_SCOPED_MEMORY char *copy = MUST(strdup(line));
    char *rest = copy;
    char *words[16] = {0};
    for (size_t i = 0; rest; i++)
        words[i] = strsep(&rest, " ");
    struct wisp_control_call call = {.is_android = is_android};
    wisp_daemonrc_defaults(&settings);
    return wisp_control_parse(words, &call, &settings, &error) ? call.actions : 0;
}

TEST(letters_and_prefixes_follow_the_dialect)
{
    assert_int_equal(actions_of("-t", false), WISP_CONTROL_STOP);
    assert_int_equal(actions_of("-t", true), WISP_CONTROL_STATUS);
    assert_int_equal(actions_of("-h", false), WISP_CONTROL_SHUTDOWN);
    assert_int_equal(actions_of("--shut", false), 0);
    assert_int_equal(actions_of("--shut", true), WISP_CONTROL_SHUTDOWN);
    assert_int_equal(actions_of("--sta", true), 0);
    assert_int_equal(actions_of("--start foo", false), WISP_CONTROL_START);
}

TEST(each_separation_starts_from_none)
{
    assert_int_equal(actions_of("--separate=cpu -p kernel,thread -c=010 --session-dir /a=b/", false), WISP_CONTROL_SET);
    assert_true(settings.separate_lib && settings.separate_kernel && settings.separate_thread);
    assert_false(settings.separate_cpu);
    assert_int_equal(settings.callgraph, 8);
    assert_string_equal(settings.session_dir, "/a=b");
    assert_int_equal(actions_of("--separate=process", false), 0);
    assert_contains(error.finding.message, "invalid --separate= argument: process");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clean_file_is_written_back_as_it_was),
        cmocka_unit_test(it_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_fault_is_named_with_its_line),
        cmocka_unit_test(any_path_survives_being_written_and_read),
        cmocka_unit_test(a_damaged_file_is_read_or_refused),
        cmocka_unit_test(letters_and_prefixes_follow_the_dialect),
        cmocka_unit_test(each_separation_starts_from_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
