"""What the tests of the ptrace source share, on the host and in the lab."""

import pytest

# Options of tests/programs/old_kernel.c.
WITHOUT_PERF = ("--no-perf", "--new-calls")
LINUX_2_6_32 = ("--no-perf", "--old-ptrace", "--old-files")


def numbers(text):
    """From lines of "NAME NUMBER"."""
    return {name: float(number) for name, number in map(str.split, text.splitlines())}


def assert_true_shares(recording, points):
    """Against the seconds that the program printed for each of its functions."""
    assert recording.summary["source"] == "ptrace"
    truth = numbers(recording.result.stdout)
    sampled = {name: recording.seconds(name) for name in truth}

    def shares(seconds):
        return {name: 100 * value / sum(seconds.values()) for name, value in seconds.items()}

    assert shares(sampled) == pytest.approx(shares(truth), abs=points)
    assert sum(sampled.values()) == pytest.approx(sum(truth.values()), rel=0.15)


def undisturbed(mode, count):
    """What tests/programs/sleeper.c prints when nothing traces it."""
    signals = count if mode == "handled" else 0
    return {"interrupted": signals, "failed": 0, "handled": signals}
