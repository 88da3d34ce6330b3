"""A fleet lands many tasks while its agents, the supervisor, the TUI and tmux are killed at random.

`make soak` runs this at full size. In the last part only agents are killed, so that one supervisor
and one TUI live long enough to show a leak. The user's part is scripted too: whenever `mux run`
has ended, they see to the blockers and nudge the rest of what it has left, and run it again.
"""

import argparse
import contextlib
import json
import random
import re
import shlex
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import psutil
import pytest

from mux.model import STARTED, State
from mux.workspace import Workspace
from tests.support.box import Box
from tests.support.waiting import until

CHECK = (
    "! ls broken/* 2>/dev/null && ! grep -rs '^<<<<<<<' shared"
    ' && [ -z "$(ls names 2>/dev/null | cut -d- -f1 | uniq -d)" ]'
)
GIT_KINDS = ["reset", "switch", "stash", "cherry-pick", "amend", "rebase", "merge", "bisect"]
KINDS = ["plain", "clash", "clash", "twin", "twin", "sloppy", "plain", *GIT_KINDS]
KINDS += ["leaky", "careless", "stubborn", "plain", "plain"]
SECRETS = {name: f"{name}-made-up-for-the-soak" for name in ("copied", "given", "committed", "own")}
NUDGE = "The check failed, or a secret or a bisect is in the way. Go on."
VICTIMS = {"agent": 12, "supervisor": 4, "TUI": 2, "tmux": 1}
STORMY_SHARE, STANDSTILL, MOST_HITS = 0.6, 150, 4
MORE_DESCRIPTORS, MORE_MEMORY = 10, 1.1


class Soak:
    def __init__(self, box, *, agents, tasks, seed, kill_every):
        self.box, self.agents, self.kill_every = box, agents, kill_every
        self.dice, self.folder = random.Random(seed), box.root / "soak"
        self.kills, self.nudges, self.samples, self.most_live = Counter(), Counter(), [], 0
        self.hits, self.blockers = Counter(), Counter()
        self.kinds = {n + 1: (KINDS[n % len(KINDS)], n // len(KINDS)) for n in range(tasks)}
        self.hopeless = {*range(7, tasks + 1, 100)}
        self.kinds |= dict.fromkeys(self.hopeless, ("hopeless", 0))
        plan = {"tasks": self.kinds, "thinking": agents / 2, "own secret": f"KEY={SECRETS['own']}"}
        box.write(self.folder / "plan.json", json.dumps(plan))
        self.prepare_repository()
        worker = [sys.executable, "-I", "-S", Path(__file__).with_name("worker.py"), self.folder]
        box.program("worker", f'exec {shlex.join(map(str, worker))} "$1"')
        box.config(
            f'agent = "worker"\ncheck = {json.dumps(CHECK)}\nmin_free_memory = 0\n'
            'copy_files = [".env"]\nenv_file = "~/keys"\n'
            'watchdog.restart_after = 1\n[agents.worker]\ncommand = ["worker", "{prompt}"]\n'
        )
        box.mux("import", "-", input="".join(f"- Task {task}\n" for task in self.kinds))
        self.ws = Workspace.open(box.repo)

    def prepare_repository(self):
        """`origin/main` lacks the user's newest commit, and has one that they have dropped."""
        box = self.box
        box.write(".env", f"PASSWORD={SECRETS['copied']}\n")
        keys = f"API_KEY={SECRETS['given']}\nCOMMITTED_KEY={SECRETS['committed']}\n"
        box.write(box.home / "keys", keys)
        box.commit({".gitignore": ".env\n"}, "Ignore .env")
        box.commit({"dropped": "x\n"}, "Add a mistake")
        box.git("init", "--quiet", "--bare", origin := box.root / "origin.git")
        box.git("remote", "add", "origin", origin)
        box.git("push", "--quiet", "--set-upstream", "origin", "main")
        box.git("reset", "--hard", "HEAD^")
        box.commit({"work/user": "the user's line\n"}, "Add the user's work")

    def open_tui(self):
        self.tui = self.box.terminal("mux")
        until(self.tui_pid)

    def open_cards(self):
        cards = self.ws.board.cards(State.TODO, State.BACKLOG, *STARTED)
        return [card for card in cards if card.task.id not in self.hopeless]

    def run(self, say=print):
        self.open_tui()
        runner, left, moved_at = None, None, time.monotonic()
        # Each kind of victim is hit once, early, however short the run.
        due, kill_at = [*VICTIMS], time.monotonic() + self.kill_every
        while (cards := self.open_cards()) or runner.poll() is None:
            now = time.monotonic()
            if len(cards) != left:
                if left and left // 50 != len(cards) // 50:
                    say(f"{len(cards)} tasks left; kills so far: {dict(self.kills)}")
                left, moved_at = len(cards), now
            assert now - moved_at < STANDSTILL, self.account()
            if runner is None or runner.poll() is not None:
                self.nudge([card.task.id for card in cards] if runner else [])
                log = (self.folder / "run.log").open("a")
                runner = self.box.popen("run", "--merge", "-j", self.agents, stdout=log, stderr=log)
                log.close()
            live = self.ws.board.runs.live()
            self.most_live = max(self.most_live, len(live))
            is_stormy = due or left > len(self.kinds) * (1 - STORMY_SHARE)
            if now > kill_at and live:
                drawn = self.dice.choices([*VICTIMS], VICTIMS.values())[0] if is_stormy else "agent"
                self.kill(due[0] if due else drawn, live)
                due = [victim for victim in due if not self.kills[victim]]  # It may not be up yet.
                kill_at = now + self.dice.expovariate(1 / self.kill_every)
            elif not is_stormy and left:
                self.sample()
            time.sleep(0.5)

    def account(self):
        """What the queue and the supervisor did last, for a run that has come to a standstill."""
        events, queued = self.ws.board.events, self.ws.board.landings.queued()
        lines = [
            f"{time.ctime()}: nothing lands any more; queued: {[row.task_id for row in queued]}",
            *(
                f"{time.ctime(event.at)} {event.task_id} {event.kind} {event.text[:120]}"
                for event in events.since(events.cursor() - 300)
            ),
        ]
        return "\n".join([*lines, self.box.supervisor_log()[-4000:]])

    def nudge(self, tasks):
        # Each card is read at its turn, since `mux resume` would reopen one that has landed.
        for card in map(self.ws.board.card, tasks):
            if self.is_stuck(card) and not (card.merge_blockers and self.leave_out_secrets(card)):
                self.nudges[re.sub(r"\d+", "N", card.attention or "nothing said")[:70]] += 1
                self.wake(card.task.id)

    def wake(self, task):
        """Give the agent one more turn. After two, the first might land without the second."""
        turns = len(self.ws.board.turns.of_task(task))
        self.box.mux("resume", task, code=None)
        card = self.ws.board.card(task)
        if len(self.ws.board.turns.of_task(task)) == turns and self.is_stuck(card):
            self.box.mux("send", task, NUDGE, code=None)

    def is_stuck(self, card):
        """A message to a task on its way to land would make it write more, and land again."""
        is_working = card.run and card.run.live and (card.run.turn_id or card.queued)
        is_queued = self.ws.board.landings.queued_for(card.task.id)
        return card.task.state in STARTED and not (is_working or is_queued)

    def leave_out_secrets(self, card):
        """Land a task that only secrets hold up, without their files. Never with `--anyway`."""
        blockers = self.box.show(task := card.task.id)["merge_blockers"]
        self.blockers.update(blocker["kind"] for blocker in blockers)
        if {blocker["kind"] for blocker in blockers} != {"secret"}:
            return False
        flags = [f"--exclude={path}" for blocker in blockers for path in blocker["paths"]]
        return self.box.mux("merge", task, *flags, code=None).returncode == 0

    def tui_pid(self):
        (child,) = psutil.Process(int(self.tui.format("#{pane_pid}"))).children() or [None]
        return child and child.pid

    def agent_to_kill(self, live):
        """Often enough to use up a task's restarts, but not for ever."""
        run = self.dice.choice(live)
        self.hits[run.task_id] += 1
        return run.pid if self.hits[run.task_id] <= MOST_HITS else None

    def kill(self, victim, live):
        server = self.ws.panes.server.record()
        pid = {
            "agent": lambda: self.agent_to_kill(live),
            "supervisor": self.box.supervisor_pid,
            "TUI": self.tui_pid,
            "tmux": lambda: server and server.pid,
        }[victim]()
        for process in self.box.processes():  # Never one that has taken over the number.
            if process.pid == pid:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
                    self.kills[victim] += 1
        if victim == "TUI":
            assert pid, f"the TUI has ended by itself:\n{self.tui.screen()}"
            self.tui.tmux("kill-server")
            self.open_tui()
        elif victim == "tmux":
            self.box.mux("resume", code=None)

    def sample(self):
        for name, pid in (("supervisor", self.box.supervisor_pid()), ("TUI", self.tui_pid())):
            with contextlib.suppress(psutil.NoSuchProcess):
                if pid:
                    process = psutil.Process(pid)
                    self.samples.append((name, pid, process.num_fds(), process.memory_info().rss))

    def growth(self, name):
        """Descriptors and megabytes, each in the second and in the last quarter of the calm."""
        pid = Counter(pid for who, pid, *_ in self.samples if who == name).most_common(1)[0][0]
        rows = [(fds, rss / 1e6) for _, each, fds, rss in self.samples if each == pid]
        parts = rows[len(rows) // 4 : len(rows) // 2], rows[-len(rows) // 4 :]
        return [[median(row[column] for row in part) for part in parts] for column in (0, 1)]

    def growing(self):
        """The processes whose descriptors or memory have grown too much."""
        return [
            name
            for name in ("supervisor", "TUI")
            for (fds, fds_later), (size, size_later) in [self.growth(name)]
            if fds_later > fds + MORE_DESCRIPTORS or size_later > size * MORE_MEMORY
        ]

    def shut_down(self):
        assert self.tui_pid(), f"the TUI has ended by itself:\n{self.tui.screen()}"
        self.tui.tmux("kill-server")
        self.box.mux("down")
        with contextlib.suppress(AssertionError):
            until(lambda: not self.box.processes())

    def faults(self):
        """Each fault, by its kind. Call this after `shut_down`."""
        box = self.box
        merges = Counter(box.git("log", "--format=%s", "main").split("\n"))
        return {
            "lost work": self.lost_work(),
            "double claims": self.noted("double-claims"),
            "double merges": [subject for subject, times in merges.items() if times > 1],
            "broken targets": self.broken_targets(),
            "rollbacks": self.rollbacks(),
            "leaked secrets": self.leaked_secrets(),
            "leftover processes": [process.cmdline() for process in box.processes()],
            "tracebacks": box.supervisor_log().split("Traceback")[1:],
        }

    def explain(self, faults):
        """Print the evidence, which is about to go with the box."""
        for subject in faults["double merges"]:
            print(self.box.git("log", "--patch", f"--grep=^{subject}$", "main"))
            print(self.box.mux("log", subject.split()[-1], code=None).stdout)
        for commit in faults["rollbacks"]:
            print(self.box.git("show", commit))

    def noted(self, name):
        """The lines that the agents have written to one of their common files."""
        file = self.folder / name
        return file.read_text().splitlines() if file.exists() else []

    def lost_work(self):
        repo, tasks = self.box.repo, self.ws.board.tasks
        # An open worktree also has old copies of the target's files, which prove nothing.
        unmerged = (Path(tasks.get(task).worktree, "work", str(task)) for task in self.hopeless)
        files = (*repo.glob("work/*"), *repo.glob("shared/*"), *unmerged)
        kept = {line for file in files for line in file.read_text().splitlines()}
        written = self.noted("ledger")
        written += [f"task {task}" for task, (kind, _) in self.kinds.items() if kind == "clash"]
        return [line for line in written if line not in kept]

    def rollbacks(self):
        """The commits that take a line off the target, as no task does, or undo the user's drop."""
        git = self.box.git
        found = git("log", "--format=%H", "--diff-filter=A", "main", "--", "dropped").split()
        for entry in git("log", "--patch", "--format=%x00%H", "main").split("\0")[1:]:
            added, removed = (re.findall(rf"^[{sign}](\w.*)", entry, re.M) for sign in "+-")
            if set(removed) - set(added):
                found.append(entry.split()[0])
        return found

    def leaked_secrets(self):
        """Those in the target's history, and those in a mirror that no agent has committed."""
        git, mirror = self.box.git, tempfile.mkdtemp()
        git("init", "--quiet", "--bare", mirror)
        git("push", "--quiet", "--mirror", mirror)
        landed = git("log", "--patch", "-m", "main")
        pushed = git("cat-file", "--batch-all-objects", "--batch", cwd=mirror)
        return [
            name
            for name, secret in SECRETS.items()
            if secret in landed or (secret in pushed and name != "committed")
        ]

    def broken_targets(self):
        """The check is run afresh on every commit at which the target has stood."""
        box, judge = self.box, tempfile.mkdtemp()
        box.git("clone", "--quiet", "--shared", box.repo, judge)
        script = f'git checkout --quiet "$1" && {CHECK}'
        return [
            commit
            for commit in dict.fromkeys(box.git("reflog", "--format=%H", "main").split())
            if box.run("sh", "-c", script, "sh", commit, cwd=judge, code=None).returncode
        ]


def main():
    parser = argparse.ArgumentParser("make soak ARGS=", description=__doc__)
    for name, default in (("agents", 50), ("tasks", 500), ("seed", 1), ("kill-every", 4)):
        parser.add_argument(f"--{name}", type=int, default=default)
    began = time.monotonic()
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(Box(patch)) as box:
        soak = Soak(box, **vars(parser.parse_args()))
        soak.run()
        soak.shut_down()
        faults = soak.faults()
        soak.explain(faults)
        print(f"{len(soak.kinds) - len(soak.hopeless)} tasks landed", end=" ")
        print(f"in {time.monotonic() - began:.0f} s, with up to {soak.most_live} agents alive")
        print(f"uses of git: {dict(Counter(soak.noted('git-use')))}")
    print(f"blockers that the user met: {dict(soak.blockers)}")
    print(f"kills: {dict(soak.kills)}\nnudges by the user: {dict(soak.nudges)}")
    for kind, found in faults.items():
        print(f"{kind}: {len(found)}", *found[:5])
    for name in ("supervisor", "TUI"):
        (fds, fds_later), (size, size_later) = soak.growth(name)
        print(f"{name}: {fds:.0f} then {fds_later:.0f} descriptors,", end=" ")
        print(f"{size:.1f} then {size_later:.1f} MB")
    return int(any(faults.values()) or bool(soak.growing()))


if __name__ == "__main__":
    sys.exit(main())
