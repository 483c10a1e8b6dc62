"""The ptrace source, where a seccomp filter has removed perf_event, and where it imitates Linux 2.6.32."""

import os
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from support import chains, folded
from support.puppet import Puppet, read_line, script, wait_for_samples, wait_until
from support.tracing import LINUX_2_6_32, WITHOUT_PERF, assert_true_shares, numbers, undisturbed
from support.wisprof import TIMEOUT, Wisprof, about, binary, environment

NOBODY = 65534
KERNELS = {"new": WITHOUT_PERF, "old": LINUX_2_6_32}


@pytest.fixture(scope="session", autouse=True)
def perf_event_allowed():
    """These tests need none."""


class Filtered(Wisprof):
    """Records under old_kernel."""

    def __init__(self, folder, prefix, **defaults):
        env = environment()
        env["ASAN_OPTIONS"] += ":detect_leaks=0" * ("--old-ptrace" in prefix)  # LeakSanitizer needs PTRACE_GETREGSET.
        super().__init__(folder, env=env, **defaults)
        self.prefix = prefix

    def start(self, *arguments, prefix=(), **options):
        filtering = self.prefix if arguments[0] == "record" else ()
        return super().start(*arguments, prefix=[*prefix, *filtering], **options)


@pytest.fixture
def filtered(tmp_path, program):
    runners = []

    def make(*options, folder=tmp_path, **defaults):
        runners.append(Filtered(folder, [program("old_kernel.c"), *options], **defaults))
        return runners[-1]

    yield make
    for runner in runners:
        runner.close()


@pytest.fixture(params=["new", pytest.param("old", marks=pytest.mark.slow)])
def tracer(request, filtered):
    return filtered(*KERNELS[request.param])


@pytest.fixture
def as_ordinary_user(filtered, public_folder, tmp_path):
    if os.geteuid() != 0:
        return filtered(*WITHOUT_PERF)
    folder = public_folder / tmp_path.name
    folder.mkdir()
    os.chown(folder, NOBODY, NOBODY)
    copy = shutil.copy(binary(), folder)
    runner = filtered(*WITHOUT_PERF, folder=folder, user=NOBODY, group=NOBODY, extra_groups=[])
    runner.program = copy
    return runner


def status(pid, field, tid=None):
    lines = Path(f"/proc/{pid}/task/{tid or pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{field}:"))


def cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]))


def wait_until_it_runs(pid):
    before = cpu_ticks(pid)
    wait_until(lambda: cpu_ticks(pid) > before + 1, "the program runs")


def wait_until_it_rests(pid):
    def rests():
        before = cpu_ticks(pid)
        time.sleep(0.1)
        return cpu_ticks(pid) == before and all(
            status(pid, "State", t) in "tT" for t in os.listdir(f"/proc/{pid}/task")
        )

    wait_until(rests, "the program has stopped")


def test_shares_without_perf_event(tracer, program):
    recording = tracer.record("--", program("split.c"))
    assert_true_shares(recording, points=3)
    assert "no-perf-events" in recording.findings
    assert recording.summary["whole_stacks"] >= 0.99 * recording.summary["samples"]


@pytest.mark.slow
@pytest.mark.parametrize("mode, points", [("threads", 3), ("kernel", 5)])
def test_samples_weigh_cpu_time(tracer, program, mode, points):
    assert_true_shares(tracer.record("--", program("uneven.c"), mode, 1), points)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["bursts", "brief"])
def test_work_shorter_than_a_period_counts_in_full(filtered, program, mode):
    assert_true_shares(filtered(*WITHOUT_PERF).record("--", program("uneven.c"), mode, 1.5), points=6)


@pytest.mark.sanitize
def test_known_call_chains(tracer, program):
    """Nothing limits the depth here, so no stack needs a join."""
    shapes = list(chains.SHAPES)
    recording = tracer.record("--", *chains.command(program("chains.c"), shapes, 0.08))
    score = chains.score(recording.real_calls(), shapes)
    assert score.share("exact") >= 0.97 and score.share("false") < 0.002, score
    for name in ("thread_main", "child_main", "on_signal", "leaf_of_first", "big_inner"):
        assert recording.total(name) > 0


@pytest.mark.sanitize
def test_children_execs_names_and_a_library_in_the_place_of_another(tracer, program, puppet, plugin):
    successor = program("puppet.c", "-ldl", "-DWORK=successor_work", name="successor")
    commands = ["fork 0.1", "name renamed"]
    for name in ("first", "second"):
        commands += [f"open {plugin(name)}", f"find {name}_work", "call 0.1", "close"]
    recording = tracer.record("--", puppet, input=script(*commands, f"exec {successor}", "work 0.1"))
    for function in ("work_in_child", "first_work", "second_work", "successor_work"):
        assert recording.seconds(function) == about(0.1), function
    assert recording.summary["whole_stacks"] >= 0.97 * recording.summary["samples"]
    assert "renamed" in recording.text("--by", "thread") and "successor" in recording.text("--by", "process")


def test_exec_from_a_second_thread(tracer, puppet):
    becomes = f"import os, threading; threading.Thread(target=os.execv, args=('{puppet}', ['puppet'])).start()"
    recording = tracer.record("--", sys.executable, "-S", "-c", becomes, input=script("work 0.2"))
    assert recording.seconds("work") == about(0.2)


@pytest.mark.parametrize("stacks", ["none", "fp", "raw"])
def test_each_kind_of_stacks(filtered, puppet, stacks):
    recording = filtered(*WITHOUT_PERF).record("--stacks", stacks, "--", puppet, input=script("work 0.1"))
    expected = ("work",) if stacks == "none" else ("main", "work")
    assert folded.share(recording.stacks(), lambda stack: stack[-2:] == expected) > 0.7


@pytest.mark.parametrize("mode, count", [("race", 10000), ("ignored", 12), ("handled", 100)])
def test_the_program_cannot_tell_by_its_system_calls(tracer, program, mode, count):
    result = tracer.run("record", "-F", 5000, "--", program("sleeper.c"), mode, count)
    assert numbers(result.stdout) == undisturbed(mode, count)


def test_a_sleeper_is_left_alone(tracer, program):
    """The one look that may meet it on its way to sleep costs two more switches."""
    assert numbers(tracer.run("record", "--", program("sleeper.c"), "still", 150).stdout)["sleeps"] <= 5


@pytest.mark.parametrize("device, blocks", [("/dev/zero", 200), ("/dev/urandom", 4)])
def test_long_reads_of_a_device_are_whole(filtered, device, blocks):
    copy = ["dd", f"if={device}", "of=/dev/null", "bs=4M", f"count={blocks}"]
    assert f"{blocks}+0 records in" in filtered(*WITHOUT_PERF).run("record", "--", *copy).stderr


def test_signals_and_the_exit_status_pass_through(tracer):
    shell = 'for s in USR1 URG WINCH TRAP CONT; do trap "echo $s" $s; kill -$s $$; done; kill -TERM $$'
    result = tracer.run("record", "--", "sh", "-c", shell, status=128 + signal.SIGTERM)
    assert result.stdout.split() == ["USR1", "URG", "WINCH", "TRAP", "CONT"]
    tracer.run("record", "--", "sh", "-c", "exit 7", status=7)
    assert "command not found" in tracer.run("record", "--", "no-such-program", status=127).stderr


def test_no_sigcont_is_lost_to_sampling(tracer):
    rounds = 10_000
    traps = "trap : URG WINCH; trap 'got=$((got + 1))' CONT"
    shell = f"{traps}; while [ $((sent += 1)) -le {rounds} ]; do kill -CONT $$; done; echo $got"
    assert int(tracer.run("record", "--", "sh", "-c", shell).stdout) == rounds


def start_busy(tracer, program):
    """Three threads, one of which blocks every signal."""
    shell = f"echo $$; exec {program('uneven.c')} threads 100"
    recorder = tracer.start("record", "--", "sh", "-c", shell)
    pid = int(read_line(recorder.stdout))
    wait_until(lambda: status(pid, "Threads") == "3", "its threads have started")
    return recorder, pid


def test_a_suspended_thread_is_blocked(tracer, program):
    shell = f"echo $$; exec {program('stalls.c')} nap 60000 0 1"
    recorder = tracer.start("record", "--wall", "--", "sh", "-c", shell)
    pid = int(read_line(recorder.stdout))
    wait_until(lambda: status(pid, "Name") == "stalls", "it has started")
    os.kill(pid, signal.SIGSTOP)
    wait_until_it_rests(pid)
    time.sleep(0.5)
    os.kill(pid, signal.SIGKILL)
    recording = tracer.recording(result=tracer.finish(recorder, status=128 + signal.SIGKILL))
    assert recording.summary["states"]["blocked"] > 0.4e9


def test_the_states_of_threads_that_share_a_cpu_add_up_to_their_lives(filtered, program):
    rivals = f"for i in 1 2 3; do {program('stalls.c')} nap 1500 0 1 & done; wait"
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    recording = filtered(*WITHOUT_PERF).record("--wall", "--", *pinned, "sh", "-c", rivals)
    assert sum(recording.json("--process", "stalls")["states"].values()) > 0.97 * 3 * 1.5e9


def test_a_wait_that_no_request_can_end_is_seen(filtered, program):
    recording = filtered(*WITHOUT_PERF).record("--wall", "-F", 10000, "--", program("stalls.c"), "vfork", 60)
    pid, life = map(int, recording.result.stdout.split())
    assert sum(recording.json("--thread", pid)["states"].values()) > 0.95 * life


def test_stop_and_continue(tracer, program):
    _, pid = start_busy(tracer, program)
    for _ in range(2):
        os.kill(pid, signal.SIGSTOP)
        wait_until_it_rests(pid)
        os.kill(pid, signal.SIGCONT)
        wait_until_it_runs(pid)
    for round in range(200):
        os.kill(pid, signal.SIGSTOP)
        time.sleep(round % 4 / 5000)
        os.kill(pid, signal.SIGCONT)
    for tid in os.listdir(f"/proc/{pid}/task"):
        wait_until(lambda: status(pid, "State", tid) in "RS", "every thread goes on")


@pytest.mark.slow
def test_a_shell_suspends_and_resumes_the_job(tracer, puppet):
    """The kernel ignores Ctrl-Z for a group that no shell controls, so a parent stands in for that."""
    shell = (
        "import os, subprocess, sys; job = subprocess.Popen(sys.argv[1:], preexec_fn=os.setpgrp);"
        "os.waitpid(job.pid, os.WUNTRACED); print('suspended', flush=True); sys.exit(job.wait())"
    )
    running = Puppet(tracer.start("record", "--", puppet, prefix=[sys.executable, "-c", shell]))
    job = os.getpgid(running.pid)
    try:
        running.send("work 0.5")
        os.killpg(job, signal.SIGTSTP)
        assert read_line(running.answers) == "suspended"
        wait_until_it_rests(running.pid)
    finally:
        os.killpg(job, signal.SIGCONT)
    tracer.finish(running.process)
    assert tracer.recording().seconds("work") == about(0.5)


def test_the_program_runs_on_when_the_recorder_is_killed(tracer, program):
    for round in range(4):
        recorder, pid = start_busy(tracer, program)
        try:
            if round % 2:
                # Frozen, the tracer leaves its last stop unanswered.
                recorder.send_signal(signal.SIGSTOP)
            recorder.kill()
            recorder.wait(TIMEOUT)
            wait_until_it_runs(pid)
            assert status(pid, "TracerPid") == "0"
        finally:
            os.kill(pid, signal.SIGKILL)


@pytest.mark.slow
def test_the_guardian_ends_a_stop_that_a_killed_tracer_left(filtered, puppet):
    """A child that is born while the tracer is frozen waits with the SIGSTOP by which an old kernel attaches it."""
    tracer = filtered(*LINUX_2_6_32)
    running = Puppet(tracer.start("record", "--", puppet))
    running.do("naps 1")
    running.process.send_signal(signal.SIGSTOP)
    wait_until_it_rests(running.process.pid)
    running.send("fork 0.01")
    wait_until_it_rests(running.pid)
    running.process.kill()
    assert read_line(running.answers) == "done"


@pytest.mark.sanitize
def test_attach_and_leave(tracer, puppet):
    target = Puppet(tracer.spawn(puppet))
    target.do("naps 1", "vdso 0.1")
    recorder = tracer.start("record", "-p", target.pid)
    wait_for_samples(tracer.recording(), lambda: target.do("plt 0.01"))
    target.do("work 0.15", "fork 0.15")
    recorder.terminate()
    tracer.finish(recorder)
    assert tracer.recording().seconds("work") == about(0.3) and tracer.recording().total("read_clock") == 0
    target.do("work 0.01")
    assert status(target.pid, "TracerPid") == "0"


@pytest.mark.slow
def test_a_stopped_process_stays_stopped(tracer, puppet):
    target = Puppet(tracer.spawn(puppet))
    target.process.send_signal(signal.SIGSTOP)
    wait_until_it_rests(target.pid)
    tracer.run("record", "-p", target.pid, "-d", 0.1)
    wait_until(lambda: status(target.pid, "State") == "T", "it is stopped as before")
    target.process.send_signal(signal.SIGCONT)
    target.do("work 0.01")


@pytest.mark.slow
def test_attach_misses_no_thread_even_with_few_descriptors(tracer, program):
    relay = tracer.spawn(program("relay.c"), 0.1)
    assert read_line(relay.stdout) == "ready"
    few = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))  # noqa: E731
    recorder = tracer.start("record", "-p", relay.pid, preexec_fn=few)
    wait_for_samples(tracer.recording(), lambda: print(file=relay.stdin, flush=True))
    tids = tracer.finish(relay).stdout.split()
    tracer.finish(recorder)
    for tid in tids:
        rows = tracer.recording().json("--thread", tid)["rows"]
        assert sum(row["self_weight"] for row in rows) / 1e9 == pytest.approx(0.1, rel=0.5)


def test_refusals_name_their_cause(filtered, puppet):
    tracer = filtered(*WITHOUT_PERF)
    running = Puppet(tracer.start("record", "--", puppet))
    taken = tracer.run("record", "-o", "second.wisp", "-p", running.pid, status=125)
    assert f"already traced by process {running.process.pid}" in taken.stderr

    forbidden = filtered(*WITHOUT_PERF, "--no-ptrace").run("record", "--", "touch", "ran", status=125)
    assert "filter or an emulator forbids ptrace" in forbidden.stderr
    assert not (tracer.folder / "ran").exists()


@pytest.mark.root
def test_an_ordinary_user_is_told_what_is_out_of_reach(as_ordinary_user, wisprof, puppet):
    others = Puppet(wisprof.spawn(puppet))
    assert "another user" in as_ordinary_user.run("record", "-p", others.pid, status=125).stderr

    privileged = Path(shutil.copy(puppet, as_ordinary_user.folder))
    privileged.chmod(0o4755)
    try:
        recording = as_ordinary_user.record("--", privileged, input=script("work 0.1"))
    finally:
        privileged.unlink()
    assert "set-user-id" in recording.findings["not-permitted"]["message"]

    secretive = Path(shutil.copy(puppet, as_ordinary_user.folder))
    secretive.chmod(0o711)
    result = as_ordinary_user.run("record", "--", secretive, input=script("work 0.1"))
    assert "keeps its memory from being read" in result.stderr


@pytest.mark.slow
def test_the_perf_event_of_linux_2_6_32(filtered, puppet):
    """It cannot copy stacks, so ptrace goes first where they are wanted."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    old = filtered("--old-perf", "--old-ptrace", "--old-files")
    for flags, source in [((), "ptrace"), (("--source", "clock"), "clock")]:
        recording = old.record(*flags, "--", puppet, input=script("work 0.15", "fork 0.15"))
        assert recording.summary["source"] == source
        assert recording.seconds("work") == about(0.3)
