/* Command lines and the values of options. */
#include "cli/options.h"

#include "support.h"

static const struct wisp_option options[] = {
    {'q', "quiet", NULL, ""}, {'o', "output", "FILE", ""}, {WISP_FIRST_LONG_OPTION, "stacks", "MODE", ""}, {0}};

static bool print_argument(void *out, const struct wisp_argument *argument, struct wisp_error *error)
{
    (void)error;
    fprintf(out, "%s(%s)", argument->option ? argument->option->name : "", argument->value ? argument->value : "");
    return true;
}

/* The arguments as they were taken, or else the error. */
static const char *parse(const char *line, bool ends_with_command)
{
    WISP_SCOPED_MEMORY char *copy = MUST(strdup(line));
    char *words[16] = {0};
    char *rest = copy;
    for (size_t i = 0; rest; i++)
        words[i] = strsep(&rest, " ");

    WISP_SCOPED_FD errors = file_holding(BYTES(""));
    WISP_SCOPED_FD own_errors = dup(STDERR_FILENO);
    const struct wisp_syntax syntax = {"test", .tables = {options}, .ends_with_command = ends_with_command};
    struct capture taken;
    dup2(errors, STDERR_FILENO);
    enum wisp_parse_result result = wisp_parse_arguments(&syntax, words, print_argument, capture_start(&taken));
    dup2(own_errors, STDERR_FILENO);
    if (result == WISP_WRONG_CALL) {
        WISP_SCOPED(wisp_buffer_free) struct wisp_buffer message = take_contents(wisp_take_fd(&errors));
        fwrite(message.data, 1, message.size, taken.out);
    }
    return capture_end(&taken);
}

TEST(options_come_in_every_usual_spelling)
{
    assert_string_equal(parse("-o a -ob -qo c --output d --output=e=f -o -", false),
                        "output(a)output(b)quiet()output(c)output(d)output(e=f)output(-)");
    assert_string_equal(parse("file -q - -- -o", false), "(file)quiet()(-)(-o)");
}

TEST(a_command_keeps_its_own_options)
{
    assert_string_equal(parse("-q ls -o --help", true), "quiet()(ls)");
    assert_string_equal(parse("-- -q -q", true), "(-q)");
}

TEST(each_mistake_has_its_message)
{
    assert_contains(parse("--stack fp", false), "did you mean '--stacks'?");
    assert_contains(parse("-output x", false), "did you mean '--output'?");
    assert_contains(parse("-z", false), "try: wisprof test --help");
    assert_contains(parse("-o", false), "-o needs a value");
    assert_contains(parse("-o -- ls", true), "-o needs a value");
    assert_contains(parse("--quiet=1", false), "takes no value");
}

#define VALUE(text) (&(struct wisp_argument){.value = (text), .option = &options[1]})

TEST(numbers_and_sizes_parse_within_their_limits)
{
    struct wisp_error error;
    uint64_t number = 0;
    size_t size = 0;
    assert_true(wisp_parse_whole_number(VALUE("099"), 1, 99, &number, &error) && number == 99);
    assert_true(wisp_parse_size(VALUE("512k"), 1, WISP_MIB, &size, &error) && size == 512 * WISP_KIB);
    assert_true(wisp_parse_size(VALUE("1MiB"), 1, WISP_MIB, &size, &error) && size == WISP_MIB);
    const char *const wrong[] = {
        "", "0", "-1", " 1", "1x", "1.5", "2000000", "18446744073709551617", "4194305K", "18014398509481985K"};
    for (size_t i = 0; i < WISP_COUNT_OF(wrong); i++) {
        assert_false(wisp_parse_whole_number(VALUE(wrong[i]), 1, 99, &number, &error));
        assert_false(wisp_parse_size(VALUE(wrong[i]), 1, WISP_MIB, &size, &error));
    }
}

TEST(times_parse_to_the_nanosecond)
{
    struct wisp_error error;
    uint64_t from = 0;
    uint64_t to = 0;
    for (unsigned milliseconds = 1; milliseconds < 5000; milliseconds++) {
        char text[32];
        snprintf(text, sizeof(text), "%u.%03u", milliseconds / 1000, milliseconds % 1000);
        assert_true(wisp_parse_seconds(VALUE(text), &to, &error));
        assert_int_equal(to, milliseconds * WISP_NS_PER_MS);
    }
    assert_true(wisp_parse_time_range(VALUE("250ms..3s"), &from, &to, &error));
    assert_true(from == 250 * WISP_NS_PER_MS && to == 3 * WISP_NS_PER_SECOND);
    assert_true(wisp_parse_time_range(VALUE("2.."), &from, &to, &error) && to == UINT64_MAX);
    assert_true(wisp_parse_time_range(VALUE("..2"), &from, &to, &error) && from == 0);
    const char *const wrong[] = {"", "2", "3..2", "2..2", "-1..2", "nan..", "..inf", "1h..", "s.."};
    for (size_t i = 0; i < WISP_COUNT_OF(wrong); i++)
        assert_false(wisp_parse_time_range(VALUE(wrong[i]), &from, &to, &error));
}

TEST(a_wrong_choice_lists_the_right_ones)
{
    const char *const choices[] = {"auto", "fp", "none", NULL};
    struct wisp_error error;
    unsigned index = 0;
    assert_true(wisp_parse_choice(VALUE("FP"), choices, &index, &error) && index == 1);
    assert_false(wisp_parse_choice(VALUE("f"), choices, &index, &error));
    assert_contains(error.finding.message, "auto, fp or none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_come_in_every_usual_spelling),
        cmocka_unit_test(a_command_keeps_its_own_options),
        cmocka_unit_test(each_mistake_has_its_message),
        cmocka_unit_test(numbers_and_sizes_parse_within_their_limits),
        cmocka_unit_test(times_parse_to_the_nanosecond),
        cmocka_unit_test(a_wrong_choice_lists_the_right_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
