import subprocess

import psutil

from mux.util import process
from tests.support.waiting import until


def test_a_zombie_is_not_alive():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        started = process.started_at(child.pid)
        assert process.is_alive(child.pid, started)
        child.kill()
        until(lambda: psutil.Process(child.pid).status() == psutil.STATUS_ZOMBIE)
        assert not process.is_alive(child.pid, started)
