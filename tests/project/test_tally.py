"""`./dev test` counts honestly: however a unit test program goes wrong, that is a failure."""

import runpy
import subprocess

import pytest

from support.wisprof import REPOSITORY

RUNNER = runpy.run_path(str(REPOSITORY / "scripts/run_tests.py"))

PROGRAM = """
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <cmocka.h>
static void first(void **state) {}
static void second(void **state) { BODY; }
int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(first), cmocka_unit_test(second)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
"""


@pytest.mark.parametrize(
    "body, counts",
    [
        ("", (2, 0, 0)),
        ("fail()", (1, 1, 0)),
        ("skip()", (1, 0, 1)),
        ("_Exit(1)", (1, 1, 0)),
        ("_Exit(0)", (1, 1, 0)),
        ("atexit(abort)", (2, 1, 0)),
    ],
)
def test_passed_failed_and_skipped(tmp_path, body, counts):
    program = tmp_path / "sample_test"
    command = ["gcc", "-xc", "-", f"-DBODY={body}", "-o", program, "-lcmocka"]
    subprocess.run(command, input=PROGRAM, text=True, check=True)
    tally = RUNNER["Tally"]()
    RUNNER["run_unit_program"](tally, program)
    assert (tally.passed, len(tally.failed), len(tally.skipped)) == counts
