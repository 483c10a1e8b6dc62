"""Reads the output of `wisprof export --format folded`."""

from collections import Counter

TRUNCATED = "[truncated]"
JOINED = "[joined]"


def parse(text):
    """Returns a Counter of stacks, each a tuple of names with the root first."""
    stacks = Counter()
    for line in filter(None, text.split("\n")):
        names, count = line.rsplit(" ", 1)
        stacks[tuple(names.split(";"))] += int(count)
    return stacks


def count(stacks, holds):
    return sum(samples for stack, samples in stacks.items() if holds(stack))


def share(stacks, holds):
    """The share of samples, from 0 to 1, whose stack `holds` accepts."""
    assert stacks, "there are no samples to take a share of"
    return count(stacks, holds) / sum(stacks.values())


def through(stacks, name):
    """The stacks that have a frame called `name`."""
    return Counter({stack: samples for stack, samples in stacks.items() if name in stack})


def describe(stacks, limit=8):
    """The commonest stacks, short enough for a failure's message."""
    lines = []
    for stack, samples in stacks.most_common(limit):
        shown = stack if len(stack) <= 24 else (*stack[:10], f"({len(stack) - 20} more)", *stack[-10:])
        lines.append(f"{samples:7} {';'.join(shown)}")
    return "\n".join(lines)
