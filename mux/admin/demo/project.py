"""Creates, starts and removes the demo's scratch project."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mux.admin import shutdown
from mux.admin.demo import script
from mux.errors import GitFailed, MuxError
from mux.git.locate import LOCAL_VARIABLES, ask_git
from mux.model import STARTED, USER, Spec, Status
from mux.tasks import cards
from mux.util import process
from mux.util.text import last_lines
from mux.workspace import Workspace
from mux.worktrees.folders import remove_tree

BANNER = "Demo: the agents are scripted, and the scratch project is removed when you quit."
_COMPACT_AT = 80
_LOG, _EXIT_FILE = "demo.log", "demo.exit"
_GIT_CONFIG = "[user]\n\tname = mux demo\n\temail = demo@example.invalid\n"


@contextmanager
def running_demo() -> Iterator[Workspace]:
    """A project with running agents. It is removed when the block ends or the terminal closes."""
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, _exit_on_signal))
        root = Path(tempfile.mkdtemp(prefix="mux-demo-")).resolve()
        stack.callback(remove_tree, root)
        stack.enter_context(_isolated_settings(root))
        ws = _make_project(root / "shop")
        stack.callback(shutdown.down, ws, USER)
        stack.enter_context(_running_script(ws))
        try:
            yield ws
        finally:
            for number in (signal.SIGTERM, signal.SIGHUP):  # Let cleanup survive a second signal.
                signal.signal(number, signal.SIG_IGN)


def has_finished(ws: Workspace) -> bool:
    """Whether the demo has finished all of its scripted steps."""
    if not (verdict := ws.state / _EXIT_FILE).exists():
        return False
    if verdict.read_bytes() != b"0\n":
        said = (ws.state / _LOG).read_text(encoding="utf-8")
        raise MuxError("the demo went wrong", "`mux doctor` may say why.", output=last_lines(said))
    runs = [card.run for card in ws.board.cards(*STARTED) if card.run and card.run.live]
    return all(run.status is Status.IDLE and (run.percent or 0) < _COMPACT_AT for run in runs)


def _exit_on_signal(number: int, _frame: object) -> None:
    sys.exit(128 + number)


@contextmanager
def _isolated_settings(root: Path) -> Iterator[None]:
    """Hide the user's git and mux settings, such as signing, hooks and the set-up command."""
    (root / "gitconfig").write_text(_GIT_CONFIG, encoding="utf-8")
    before = dict(os.environ)
    for name in LOCAL_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(
        GIT_CONFIG_GLOBAL=str(root / "gitconfig"),
        GIT_CONFIG_NOSYSTEM="1",
        XDG_CONFIG_HOME=str(root),
        XDG_STATE_HOME=str(root / "state"),
    )
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _make_project(folder: Path) -> Workspace:
    for name, text in script.FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Open the shop"]):
        if (answer := ask_git(folder, *command)).returncode:
            raise GitFailed("git cannot make the demo's project", output=answer.stderr)
    ws = Workspace.open(folder)
    agent = [sys.executable, "-P", "-u", "-X", "utf8", "-m", "mux.admin.demo.agent"]
    check = shlex.join([sys.executable, "-m", "unittest", "-q"])
    ws.sources.private.write_text(
        f'agent = "scripted"\ncheck = {_toml(check)}\nbackground_check = "all"\n'
        f"[watchdog]\ncompact_at = {_COMPACT_AT}\n"
        f'[agents.scripted]\ncompact = "/compact"\ninterrupt = ["C-c"]\n'
        f"command = {_toml([*agent, '{prompt}'])}\nresume = {_toml(agent)}\n",
        encoding="utf-8",
    )
    drafts = [cards.Draft(Spec(prompt=prompt)) for prompt in script.TURNS]
    drafts.append(cards.Draft(Spec(prompt=script.QUEUED), follows=[len(drafts) - 1]))
    drafts.append(cards.Draft(Spec(prompt=script.PARKED), backlog=True))
    cards.add(ws, ws.config(), USER, drafts)
    return ws


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


@contextmanager
def _running_script(ws: Workspace) -> Iterator[None]:
    """Run what a user would: start the tasks, then merge the two that conflict."""
    ws.panes.server.start()  # A missing tmux is reported here, and not in the background.
    commands = f"""
        mux() {{ {shlex.quote(sys.executable)} -P -m mux "$@"; }}
        mux start {" ".join(str(number + 1) for number in range(len(script.TURNS)))} &&
            mux wait 1 2 --for review && mux merge 1 && {{ mux merge 2; [ $? = 4 ]; }}
        echo $? >{_EXIT_FILE}.new && mv {_EXIT_FILE}.new {_EXIT_FILE}
    """
    with (ws.state / _LOG).open("wb") as log:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", commands],
            cwd=ws.state,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield
    finally:
        process.end_trees([shell.pid], [])
        shell.wait()
