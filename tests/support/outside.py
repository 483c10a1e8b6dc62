"""Files from other projects, which are kept beside the repository and not in it."""

import pytest

from support.wisprof import REPOSITORY


def outside_file(name):
    """The path of ../shared/NAME. Skips the test if it is not there."""
    path = REPOSITORY.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"needs ../shared/{name}")
    return path
