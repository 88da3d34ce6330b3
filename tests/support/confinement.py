"""Running a box's tasks in mux's sandbox."""

import json
import shutil
import sys

import pytest

from tests.support.box import PROJECT

BWRAP = shutil.which("bwrap")
needs_bubblewrap = pytest.mark.skipif(
    not BWRAP or sys.platform != "linux", reason="bubblewrap is not installed"
)


def confine(box, *writable, default=True):
    """Turn the sandbox on in the user's settings. Stand-ins and gates go on working inside."""
    (box.bin / "bwrap").unlink(missing_ok=True)
    (box.bin / "bwrap").symlink_to(BWRAP)
    paths = [*map(str, (box.gates, *box.root.glob("standin-*"), *writable))]
    old = box.user_config.read_text() if box.user_config.exists() else ""
    lines = [f"sandbox_writable = {json.dumps(paths)}", f'sandbox_readable = ["{PROJECT}"]']
    box.write(box.user_config, "\n".join([*["sandbox = true"] * default, *lines, old]))
