"""Rows in which most of the time is git's."""

import itertools
import os
import shlex
import time
from functools import partial

from benchmarks.figures import Figure, in_turns
from benchmarks.programs import PEERS, Mux
from benchmarks.stage import PATIENCE, stage
from mux.merge import radar as mux_radar
from mux.workspace import Workspace
from tests.support.confinement import confine
from tests.support.waiting import until

_BARE = "`git worktree add` and `tmux new-session`"
_names = (f"bare{number}" for number in itertools.count())


def _bare_script(box, number):
    lines = []
    for name in itertools.islice(_names, number):
        folder = box.root / name
        tmux = ("tmux", "-S", box.root / "bare", "-f", "/dev/null", "new-session", "-d")
        lines += [
            ("git", "worktree", "add", "-q", "-b", name, folder),
            (*tmux, "-c", folder, "claude"),
        ]
    return _as_script(lines)


def _as_script(commands):
    return " && ".join(shlex.join(map(str, command)) for command in commands)


def _settle(box, spares=1):
    """Wait for mux's work in the background and for the disk, which would slow whoever is next."""
    state, area = box.state, Workspace.open(box.repo).area
    until(lambda: not any(state.glob("to-slim/*")), timeout=PATIENCE)
    if (state / "spare.json").exists():
        until(lambda: len([*area.glob(".spare/ready-*")]) >= spares, timeout=PATIENCE)
    os.sync()


def _settled(box, measure):
    return lambda: _settle(box) or measure()


def _bare_start(box, number=1):
    """As for mux, the time ends when the last agent's process runs."""
    return _until_running(box, number, "sh", "-c", _bare_script(box, number))


def _until_running(box, number, *command):
    before, began = len(box.agents.events("ready")), time.time()
    box.run(*command, timeout=None)
    return max(agent["started"] for agent in box.ready(before + number)) - began


def _by_keys(program):
    numbers = itertools.count()
    return lambda: program.new_task(next(numbers))


def start(size):
    files = size(2000)
    with stage(files) as box, stage(files) as one, stage(files) as two:
        peers = [_by_keys(peer(place)) for peer, place in zip(PEERS, (one, two), strict=False)]
        measures = _by_keys(Mux(box)), lambda: _bare_start(box), *peers
        ours, bare, *theirs = in_turns(9, *(_settled(box, each) for each in measures))
        what = f"Key press to agent running, {files:,} files"
        yield Figure(what, ours, 1.3, _BARE, bare)
        for peer, taken in zip(PEERS, theirs, strict=True):
            yield Figure(what, ours, 1, peer.name, taken)


def sandbox(size):
    """The home folder has keys to hide and settings to show, since each is a mount."""
    with stage(size(200)) as box:
        for name in (".ssh", ".gnupg", ".aws", ".docker", ".config/gh", ".mozilla", ".codex"):
            box.write(box.home / name / "key")
        for name in ("agents", "commands", "hooks", "plugins", "skills"):
            box.write(box.home / ".claude" / name / "one")
        for name in (".claude.json", ".claude/settings.json", ".claude/.credentials.json"):
            box.write(box.home / name, "{}")
        confine(box, default=False)

        def started(option):
            """From the card to the agent. Python's own start varies by more than is added."""
            task = box.json("new", option, "--title", "Work")
            agent = box.ready(task["id"])[-1]
            box.mux("wait", task["id"], "--for", "idle")
            return agent["started"] - tasks.get(task["id"]).created_at

        tasks = Workspace.open(box.repo).board.tasks
        inside, outside = in_turns(50, *(partial(started, f"--{no}sandbox") for no in ("", "no-")))
        what = f"What the sandbox adds to the {outside * 1000:,.0f} ms from card to agent"
        yield Figure(what, inside - outside, 0.05)


def large(size):
    with stage(files := size(50_000)) as box:
        mux = Mux(box)
        by_keys, what = _settled(box, _by_keys(mux)), f"Key press to agent running, {files:,} files"
        first = by_keys()
        ours, bare = in_turns(3, by_keys, _settled(box, lambda: _bare_start(box)))
        yield Figure(what, ours, 0.25, _BARE, bare)
        yield Figure(f"{what}, with no spare checkout yet", first, None, _BARE, bare)
        mux.close()
        tasks, folders = itertools.count(1), iter(sorted(box.root.glob("bare?*")))
        ours, bare = in_turns(
            2,
            _settled(box, lambda: box.timed("mux", "discard", next(tasks))),
            _settled(box, lambda: box.timed("git", "worktree", "remove", next(folders))),
        )
        yield Figure(f"`mux discard`, {files:,} files", ours, 0.25, "`git worktree remove`", bare)


def batch(size):
    """Each turn has a new repository, in which one agent runs already."""
    number = size(20)

    def ours(*, is_first=False):
        with stage(size(2000)) as box:
            if not is_first:
                _until_running(box, 1, "mux", "start", *box.cards(1))
            cards = box.cards(number)
            _settle(box, spares=number)
            return _until_running(box, number, "mux", "start", *cards)

    def bare():
        with stage(size(2000)) as box:
            _bare_start(box)
            _settle(box)
            return _bare_start(box, number)

    first, (mux, by_hand) = ours(is_first=True), in_turns(9, ours, bare)
    what, loop = f"Starting {number} tasks", f"a loop of {_BARE}"
    yield Figure(what, mux, 1.2, loop, by_hand)
    yield Figure(f"{what}, with no supervisor or spare checkout yet", first, None, loop, by_hand)


def radar(size):
    """Every task edits one of five files, at a line of its own."""
    with stage(size(2000)) as box:
        mux = Mux(box).fleet(number := size(50))
        mux.close()
        box.mux("down")
        ws, edits = Workspace.open(box.repo), itertools.count()
        tasks = ws.board.tasks.with_worktree()

        def edit(task):
            file = box.repo / task.worktree / f"src/part0/file{task.id % 5}.txt"
            lines = file.read_text().split("\n")
            lines[task.id] = f"edit {next(edits)}"
            file.write_text("\n".join(lines))

        def after_one_edit():
            edit(tasks[0])
            began = time.perf_counter()
            mux_radar.sweep(ws, [tasks[0].id])
            return time.perf_counter() - began

        for task in tasks:
            edit(task)
        mux_radar.sweep(ws)
        (ours,) = in_turns(5, after_one_edit)
        pairs = itertools.combinations(ws.board.tasks.with_worktree(), 2)
        merges = "".join(
            f"git merge-tree --write-tree {a.snapshot} {b.snapshot}\n" for a, b in pairs
        )
        bare = box.timed("sh", input=merges, code=None)
        what = f"Radar over {number} tasks after one edit"
        yield Figure(what, ours, 0.1, "`git merge-tree` on all pairs", bare)


def landing(size):
    """Each task has written one file, and committed nothing."""
    number = size(20)

    def ours():
        with stage(size(2000)) as box:
            Mux(box).fleet(number).close()
            _settle(box)
            taken = box.timed("mux", "merge", "--all")
            assert int(box.git("rev-list", "--count", "main")) == 2 + number
            return taken

    def bare():
        with stage(size(2000)) as box:
            steps = []
            for name in Mux(box).worktrees(number):
                box.write(f"{name}.txt", "work\n", cwd=(folder := box.root / name))
                steps += [
                    ("git", "-C", folder, "add", "--all"),
                    ("git", "-C", folder, "commit", "-qm", name),
                    ("git", "merge", "-q", "--squash", name),
                    ("git", "commit", "-qm", name),
                    ("git", "worktree", "remove", folder),
                ]
            _settle(box)
            return box.timed("sh", "-c", _as_script(steps))

    loop = "a loop of commit, squash merge and `git worktree remove`"
    mux, by_hand = in_turns(2, ours, bare)
    yield Figure(f"Landing {number} finished tasks", mux, 1, loop, by_hand)
