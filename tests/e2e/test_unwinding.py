"""Stacks through code that is not an ordinary function, and through real programs."""

import os
import platform
import shutil
from collections import Counter

import pytest

from support import folded
from support.folded import TRUNCATED
from support.puppet import script

x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the machine code is for x86-64")

ENTER = "55 4889e5"  # push %rbp; mov %rsp,%rbp
SPIN = "b900000400 ffc9 75fc"  # mov $0x40000,%ecx; 1: dec %ecx; jnz 1b
CALL_BACK = "ffd7"  # call *%rdi
FALSE_FRAME = "4889f5"  # mov %rsi,%rbp
LEAVE = "5d c3"  # pop %rbp; ret

PYTHON_SCRIPT = """
import json, re, time

def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

while time.process_time() < 1.5:
    text = json.dumps([{"n": n, "f": fibonacci(n % 14)} for n in range(300)])
    sorted(re.findall("[0-9]+", text), key=lambda digits: -int(digits))
"""

NODE_SCRIPT = """
const fibonacci = n => n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
while (process.cpuUsage().user < 2e6) {
    const rows = Array.from({length: 2000}, (_, n) => ({n, f: fibonacci(n % 14)}));
    JSON.parse(JSON.stringify(rows)).sort((a, b) => a.f - b.f).map(row => `${row.n}`.replace(/1/g, "2"));
}
"""

CXX_SOURCE = """
#include <map>
#include <regex>
#include <string>
bool matches(std::map<int, std::string> &lines) { return std::regex_match(lines[1], std::regex(lines[2])); }
"""


def is_whole_under_main(stack, *callees):
    return stack[0] == "_start" and "main" in stack and stack[stack.index("main") + 1 :][: len(callees)] == callees


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [[], ["-fcf-protection", "-Wl,-z,ibtplt"]], ids=["lazy", "ibt"])
@x86_64_only
def test_plt_stubs(wisprof, program, flags):
    recording = wisprof.record("-F", "4000", "--", program("puppet.c", "-ldl", *flags), input=script("plt 0.4"))
    stacks = recording.stacks("--image", "puppet")
    in_stub = Counter(
        {s: n for s, n in stacks.items() if s[-1].endswith("@plt") or s[-1].startswith(("puppet+", "[p"))}
    )
    assert sum(in_stub.values()) >= 20, folded.describe(stacks)
    right = folded.share(in_stub, lambda stack: is_whole_under_main(stack, "call_through_plt", stack[-1]))
    assert right >= 0.97, folded.describe(in_stub)


@pytest.mark.sanitize
def test_vdso(wisprof, puppet):
    recording = wisprof.record("-F", "2000", "--", puppet, input=script("vdso 0.4"))
    images = {row["image"]: row["self"] for row in recording.json("--by", "image")["rows"]}
    assert images["[vdso]"] > 100
    stacks = recording.stacks("--image", "[vdso]")
    assert folded.share(stacks, lambda stack: is_whole_under_main(stack, "read_clock")) >= 0.97, folded.describe(stacks)


@pytest.mark.sanitize
def test_kernel_frames_continue_the_user_stack(wisprof, puppet, kernel_visible):
    recording = wisprof.record("--", puppet, input=script("kernel 0.4"))
    assert recording.json("--by", "image")["rows"][0]["image"] == "[kernel]"
    assert "kernel-hidden" not in recording.findings
    stacks = recording.stacks()
    # How much of the time goes to the loop's clock instead depends on the machine.
    reading = folded.share(stacks, lambda stack: "vfs_read" in stack)
    right = folded.share(stacks, lambda stack: is_whole_under_main(stack, "read_zeros") and "vfs_read" in stack)
    assert reading > 0.5 and right >= 0.97 * reading, folded.describe(stacks)


def record_generated_code(wisprof, program, code, *flags):
    (wisprof.folder / "code").write_bytes(bytes.fromhex(" ".join(code)))
    with open(wisprof.folder / "code") as source:
        return wisprof.record("-e", "cpu-clock:u", "-F", "2000", *flags, "--", program("jit.c"), "0.4", stdin=source)


@pytest.mark.sanitize
@x86_64_only
def test_frame_pointers_lead_through_generated_code(wisprof, program):
    stacks = record_generated_code(wisprof, program, [ENTER, SPIN, CALL_BACK, LEAVE]).stacks()
    for leaf, callees in (("[anon]", ("enter_code", "[anon]")), ("callback", ("enter_code", "[anon]", "callback"))):
        ending = Counter({stack: samples for stack, samples in stacks.items() if stack[-1] == leaf})
        assert sum(ending.values()) > 50, folded.describe(stacks)
        assert folded.share(ending, lambda stack: is_whole_under_main(stack, *callees)) >= 0.97, folded.describe(ending)


@pytest.mark.sanitize
@pytest.mark.parametrize("mode", ["auto", "fp"])
@x86_64_only
def test_stack_contents_never_become_frames(wisprof, program, mode):
    recording = record_generated_code(wisprof, program, [ENTER, FALSE_FRAME, SPIN, LEAVE], "--stacks", mode)
    stacks = folded.through(recording.stacks(), "[anon]")
    assert sum(stacks.values()) > 400
    # The few samples before the frame pointer is spoilt may be whole.
    assert folded.share(stacks, lambda stack: stack == (TRUNCATED, "[anon]")) > 0.99, folded.describe(stacks)
    assert recording.summary["whole_stacks"] < 0.1 * recording.summary["samples"]
    assert mode == "fp" or "broken-stacks" in recording.findings
    stored = recording.path.read_bytes()
    assert b"hunter2" not in stored and (0x5EC2E75EC2E7).to_bytes(6, "little") not in stored


def assert_reaches_entry_point(recording, *main_thread):
    summary = recording.summary
    assert summary["samples"] > 1000
    cut = folded.describe(folded.through(recording.stacks(), TRUNCATED))
    assert summary["whole_stacks"] + summary["joined_stacks"] >= 0.97 * summary["samples"], cut
    stacks = recording.stacks(*main_thread)
    assert folded.share(stacks, lambda stack: stack[0] == "_start") >= 0.97, cut


def installed(name):
    """Prefers the distribution's program to a version manager's wrapper script."""
    return shutil.which(name, path=os.defpath) or shutil.which(name) or pytest.skip(f"needs {name}")


@pytest.mark.sanitize
def test_python(wisprof):
    (wisprof.folder / "script.py").write_text(PYTHON_SCRIPT)
    wisprof.run("record", "--", installed("python3"), "script.py")
    tree = wisprof.run("report", "--tree").stdout
    assert 0 <= tree.find("_start") < tree.find("_PyEval_EvalFrameDefault"), tree
    assert_reaches_entry_point(wisprof.recording())


@pytest.mark.slow
@pytest.mark.sanitize
def test_compiler(wisprof):
    recording = wisprof.record("--", installed("g++"), "-O1", "-S", "-xc++", "-o", "out.s", "-", input=CXX_SOURCE)
    assert_reaches_entry_point(recording, "--process", "cc1plus")


@pytest.mark.slow
@pytest.mark.sanitize
def test_node(wisprof):
    recording = wisprof.record("--", installed("node"), "-e", NODE_SCRIPT + "console.log(`${process.pid}`)")
    assert recording.total("[anon]") > 100, "no generated code ran"
    assert_reaches_entry_point(recording, "--thread", recording.result.stdout.strip())
