"""Marks for single cases of a test."""

import pytest


def exhaustive(*values):
    """A case that repeats what others check, so that only `./dev test --all` runs it."""
    return pytest.param(*values, marks=pytest.mark.exhaustive)
