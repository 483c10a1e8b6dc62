"""Some checks of the project's frame make a recording on this machine."""

import os

import pytest

from support.wisprof import paranoid_level


@pytest.fixture
def perf_event_allowed():
    if os.geteuid() != 0 and paranoid_level() > 2:
        pytest.skip("needs root, or kernel.perf_event_paranoid at 2 or less")
