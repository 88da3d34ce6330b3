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


def test_a_process_is_told_to_end_before_its_children(monkeypatch):
    """Otherwise an agent behind a wrapper sees its child fail, and exits without saving."""
    nest = 'if [ "$1" = 0 ]; then exec cat; fi; sh -c "$0" "$0" $(($1 - 1)); :'
    with subprocess.Popen(["sh", "-c", nest, nest, "7"], stdin=subprocess.PIPE) as top:
        root = psutil.Process(top.pid)
        until(lambda: "cat" in [each.name() for each in root.children(recursive=True)])
        chain = [root, *root.children(recursive=True)]
        told, send = [], psutil.Process.send_signal
        monkeypatch.setattr(
            psutil.Process, "send_signal", lambda each, how: (told.append(each), send(each, how))
        )
        process.end_trees([top.pid], [])
    assert list(dict.fromkeys(told)) == chain
