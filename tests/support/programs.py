"""Programs that only some tests need. `.ci/run` installs them all, and there a skip fails."""

import shutil

import pytest


def need(name):
    """The path of a program on the box's PATH. Without it, the test is skipped."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")
