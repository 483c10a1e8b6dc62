"""What the tests of --wall share."""

from support import folded

NAP_CHAIN = ("main", "alternate", "nap")


def blocked_share(recording, chain=NAP_CHAIN):
    """Of all the wall-clock time, that which was blocked under these calls."""
    stacks = recording.stacks("--no-inline")
    return folded.share(stacks, lambda stack: stack[-1] == "[blocked]" and ";".join(chain) in ";".join(stack))


def longest_waits(recording, *filters):
    return recording.json("--waits", *filters)["waits"]


def measured_stalls(output):
    """What stalls.c printed: nanoseconds by the kind of stall."""
    return {kind: int(length) for kind, length in map(str.split, output.splitlines())}


def marker_times(recording):
    return {marker["text"]: marker["time"] for marker in recording.json(status=None)["markers"]}
