"""`mux demo`: what it shows, and that it leaves nothing behind."""

import signal
import tempfile
from pathlib import Path

import pytest

from mux.admin.demo.project import running_demo
from tests.support.waiting import until


def leftovers(box):
    return box.processes() + list(Path(tempfile.gettempdir()).glob("mux-demo-*"))


def test_it_shows_parallel_work_a_question_a_compaction_and_a_conflict(box):
    # Outside any repository, and with settings that would fail every step if they applied.
    box.write(box.user_config, 'setup = "false"\n[watchdog]\ncompact_at = "off"\n')
    box.write(box.home / ".gitconfig", "[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")

    played = box.mux("demo", cwd=box.home)

    assert "the agents are scripted" in played.stderr
    log = " ".join(played.stdout.split())
    assert log.index("task 5 status working") < log.index("task 4 state review")
    assert log.index("task 4 status working") < log.index("task 5 state review")
    assert "task 3 attention asks: Which tax rate applies?" in log
    assert log.count("usage fell: from 174,000 to 18,000 tokens") == 1
    assert "task 1 done merged into main" in log
    assert "conflicts with `main` in shop/prices.py" in log
    assert leftovers(box) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_it_cleans_up_when_it_is_cut_short(box, number):
    demo = box.popen("demo")
    next(line for line in demo.stdout if "starting scripted" in line)
    demo.send_signal(number)

    assert "Traceback" not in demo.communicate()[1]
    assert demo.returncode == 128 + number
    assert until(lambda: not leftovers(box), explain=lambda: leftovers(box))


def test_its_agents_take_an_answer_and_a_task_of_the_users_own(box):
    with running_demo() as ws:
        box.repo = ws.root
        own = box.new("Paint it blue")
        box.wait(3, attention="asks: Which tax rate applies?")
        box.mux("send", 3, "20 percent")
        box.wait(3, state="review")
        box.wait(own, state="review")
        box.mux("merge", 3, own)

        assert "RATE" in (ws.root / "shop/tax.py").read_text()
        assert (ws.root / f"notes/task-{own}.md").read_text() == "- Paint it blue\n"
    assert leftovers(box) == []


def test_without_tmux_it_says_so_and_leaves_nothing(box):
    box.program("tmux", "echo 'tmux: broken' >&2; exit 1")
    assert "tmux" in box.mux("demo", code=1).stderr
    assert leftovers(box) == []
