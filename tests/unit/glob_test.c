/* The globs of profile specifications, against the C library's. */
#include <fnmatch.h>

#include "oprofile/spec_glob.h"
#include "support.h"

enum {
    ROUNDS = 20000,
    MAX_PIECES = 5,
    TEXT_SIZE = 64
};

static void compose(char *text, const char *const *pieces, size_t piece_count, unsigned *seed)
{
    *text = '\0';
    for (int left = rand_r(seed) % (MAX_PIECES + 1); left > 0; left--)
        text = stpcpy(text, pieces[(size_t)rand_r(seed) % piece_count]);
}

static void agrees_with_fnmatch(void **state)
{
    (void)state;
    static const char *const items[] = {"a", "b", "/", "*", "*", "?", "[ab]", "[!a]", "[a-c]", "[]a]", "[a-]", "\\*"};
    static const char *const letters[] = {"a", "a", "b", "c", "/", "*", "]", "-"};
    unsigned seed = 1;
    size_t matches = 0;
    for (int round = 0; round < ROUNDS; round++) {
        char glob[TEXT_SIZE];
        char text[TEXT_SIZE];
        compose(glob, items, WISP_COUNT_OF(items), &seed);
        compose(text, letters, WISP_COUNT_OF(letters), &seed);
        bool is_match = wisp_op_glob_matches(glob, text);
        if (is_match != (fnmatch(glob, text, 0) == 0))
            fail_msg("'%s' against '%s'", glob, text);
        matches += is_match;
    }
    assert_true(matches > ROUNDS / 100);
}

static void unclosed_bracket_is_itself(void **state)
{
    (void)state;
    assert_true(wisp_op_glob_matches("*/[", "/usr/bin/["));
    assert_true(wisp_op_glob_matches("[!", "[!"));
    assert_false(wisp_op_glob_matches("a\\", "ab"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_fnmatch),
        cmocka_unit_test(unclosed_bracket_is_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
