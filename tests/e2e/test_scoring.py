"""The judge of call chains must itself be able to say no."""

import pytest

from support import chains

MAIN = "_start;__libc_start_main;libc.so.6+0x271d0;main"


@pytest.mark.parametrize(
    "stack, verdict",
    [
        (f"{MAIN};run_alloca;alloca_outer;alloca_inner;spin", "exact"),
        (f"{MAIN};run_alloca;alloca_outer", "exact"),
        (f"{MAIN};run_alloca;alloca_outer;alloca_inner;spin;asm_sysvec_apic_timer_interrupt", "exact"),
        (f"{MAIN};run_alloca;alloca_inner;spin", "false"),
        (f"{MAIN};run_alloca;alloca_outer;memcpy;alloca_inner;spin", "false"),
        (f"{MAIN};run_recursion;{'recurse;' * 12}spin", "exact"),
        (f"{MAIN};run_recursion;{'recurse;' * 11}spin", "false"),
        (f"{MAIN};run_recursion;{'recurse;' * 13}spin", "false"),
        ("_start;a;b;c;d;e;f;main", "false"),
        ("alloca_outer;alloca_inner;spin", "false"),
        ("[truncated];alloca_outer;alloca_inner;spin", "truncated"),
        ("[truncated];memcpy;alloca_inner;spin", "false"),
        ("[truncated];memcpy", "truncated"),
        (f"{MAIN};run_two_callers;first_caller;[joined];huge_frame;leaf_of_first", "joined_right"),
        (f"{MAIN};run_two_callers;first_caller;[joined];huge_frame;leaf_of_second", "joined_wrong"),
        (f"{MAIN};run_two_callers;first_caller;huge_frame;leaf_of_second", "false"),
        ("_start;_dl_start", "outside"),
    ],
)
def test_verdict(stack, verdict):
    assert chains.score(f"{stack} 7\n", ["alloca", "recursion", "two_callers"]).count(verdict) == 7
