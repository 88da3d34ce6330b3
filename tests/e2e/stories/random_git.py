"""Plays seeded, ordinary git use by agents and the user, and judges what mux lands and pushes.

Every edit adds or deletes a line that is unique in the repository, so each line has a known author.
The judge uses only that record and plain git; it never asks mux what a task's work is.

A failure prints the commands that led to it.
"""

import os
import random
import re
import shlex
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from mux.errors import MuxError
from mux.model import USER, Spec, State, Strategy
from mux.runs import start, stop
from mux.worktrees import shared_snapshots
from mux.worktrees.changes import changes_of
from tests.support.rows import put

CONFLICT, BLOCKED = 4, 7
LINE = re.compile(r"^line-\d+$", re.MULTILINE)
HUNK = re.compile(r"^<{7}.*?^>{7}", re.MULTILINE | re.DOTALL)
MARKER = re.compile(r"^(<{7}|={7}|>{7}|\|{7}).*\n", re.MULTILINE)
SHARED_FILES, SECTIONS, SUPPLIED_KEYS = ("a.txt", "b.txt"), 12, 40
BY_PRODUCT = "made-by-setup"
SETUP = f"echo {BY_PRODUCT} >generated.txt; echo {BY_PRODUCT} >stamp.txt"
CONFIG = f'min_free_memory = 0\ncopy_files = [".env"]\nenv_file = "~/keys"\nsetup = "{SETUP}"\n'

AGENT_MOVES = (
    *("edit", "edit", "edit", "commit", "commit", "commit", "amend", "reset", "rebase", "rebase"),
    *("merge", "switch", "stash", "cherry_pick", "bisect", "plant", "plant"),
)
USER_MOVES = ("commit", "commit", "amend", "reset", "rebase", "merge", "switch", "cherry_pick")
MUX_MOVES = ("merge", "merge", "merge", "merge", "sync", "sync", "undo", "undo", "discard")


@dataclass
class Change:
    added: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)

    def update(self, other):
        self.added |= other.added
        self.removed |= other.removed


@dataclass
class Landed:
    operation: int
    commit: str
    change: Change


@dataclass
class Agent:
    """What a task's agent has done.

    `own` are its edits. `borrowed` are changes of others that git counts as the agent's, because it
    has put them in a commit of its own. `pending` are its edits that no standing merge has landed.
    """

    task: int
    folder: Path
    copied_secret: str
    own: Change = field(default_factory=Change)
    borrowed: Change = field(default_factory=Change)
    pending: Change = field(default_factory=Change)
    planted: set[str] = field(default_factory=set)
    landed: list[Landed] = field(default_factory=list)
    has_landed: bool = False
    has_synced: bool = False


class Game:
    """Tasks land on the local `main`. `origin` has what the user has pushed of it."""

    target, publishes = "main", False
    mux_moves = MUX_MOVES

    def __init__(self, desk, seed):
        self.desk, self.box, self.ws = desk, desk.box, desk.ws
        self.dice, self.numbers = random.Random(seed), count(1)
        self.agents, self.transcript, self.outcomes = {}, [], Counter()
        self.secrets, self.committed_secrets, self.positions = set(), set(), {}
        self.supplied = [self.new_secret() for _ in range(SUPPLIED_KEYS)]
        keys = "".join(f"API_KEY_{n}={value}\n" for n, value in enumerate(self.supplied))
        self.box.write(self.box.home / "keys", keys)
        self.mirror = self.box.root / "mirror.git"
        self.box.git("init", "--quiet", "--bare", self.mirror)
        files = {name: self.sections() for name in SHARED_FILES}
        files |= {".gitignore": ".env\n", "stamp.txt": "none\n", "settings.py": "DEBUG = False\n"}
        self.root = self.box.commit(files, "Add the first files")
        self.connect()
        self.box.git("push", "--quiet", "origin", "main")
        for _ in range(2):
            self.user_commit()
        self.after_user()

    def connect(self):
        self.box.config(CONFIG)
        self.origin = self.box.root / "origin.git"
        self.box.git("init", "--quiet", "--bare", self.origin)
        self.box.git("remote", "add", "origin", self.origin)

    def play(self, rounds):
        """Each round has every move, in a new order. At the end, all that is open is merged."""
        moves = [("agent", name) for name in AGENT_MOVES] + [("user", name) for name in USER_MOVES]
        moves += [("mux", name) for name in self.mux_moves]
        try:
            for _ in range(rounds):
                for who, name in self.dice.sample(moves, len(moves)):
                    self.move(who, name)
            for agent in self.open_agents():
                self.mux_merge(agent)
                self.judge_secrets()
        except BaseException:
            print("\n".join(self.transcript))
            raise
        return self.outcomes

    def move(self, who, name):
        while len(self.open_agents()) < 2:
            self.start()
        method = getattr(self, f"{who}_{name}")
        if who == "user":
            self.git("switch", "--quiet", "main")
            self.before_user()
            method()
            self.after_user()
        else:
            method(self.dice.choice(self.open_agents()))
        if who == "mux":
            self.judge_secrets()

    def open_agents(self):
        return [agent for task, agent in self.agents.items() if self.desk.get(task).worktree]

    # Plain git

    def git(self, *args, agent=None):
        """Run a command that may fail, as a person's may, and return whether it succeeded."""
        cwd, env = agent and agent.folder, {"GIT_EDITOR": "true"}
        code = self.box.run("git", *args, cwd=cwd, env=env, code=None).returncode
        self.note(agent, shlex.join(["git", *args]) + (f"  # exit {code}" if code else ""))
        return code == 0

    def ask(self, *args, agent=None, **options):
        return self.box.git(*args, cwd=agent and agent.folder, **options)

    def note(self, agent, text):
        self.transcript.append(f"{f'task {agent.task}' if agent else 'user':8}{text}")

    def lines_at(self, commit):
        return set(LINE.findall(self.ask("grep", "-h", "^line-", commit, code=None)))

    def lines_in(self, agent):
        return {line for file in self.texts(agent) for line in LINE.findall(file.read_text())}

    def texts(self, agent):
        return sorted((agent.folder if agent else self.box.repo).glob("*.txt"))

    def change(self, old, new):
        before, after = self.lines_at(old), self.lines_at(new)
        return Change(after - before, before - after)

    def tip(self):
        """The target's commit, which is remembered as a place where the target has stood."""
        self.positions[commit := self.ask("rev-parse", self.target)] = None
        return commit

    def is_on(self, tip, commit):
        return not self.ask("rev-list", "-1", commit, "--not", tip)

    def head(self, agent):
        return self.ask("rev-parse", "HEAD", agent=agent)

    def stored_in(self, repository):
        """The text of every object, reachable or not."""
        return self.box.git("cat-file", "--batch-all-objects", "--batch", cwd=repository)

    # Edits and conflicts, for both sides

    def sections(self):
        padding = "".join(f"section {{0}}.{n}\n" for n in range(3))
        return "".join(f"{padding.format(n)}{self.new_line()}\n" for n in range(SECTIONS))

    def new_line(self):
        return f"line-{next(self.numbers)}"

    def new_secret(self):
        self.secrets.add(secret := f"{self.dice.getrandbits(128):032x}")
        return secret

    def edit(self, agent=None):
        """Add a file or a line, or delete one."""
        files, kind = self.texts(agent), self.dice.choice(["file", "line", "line", "delete"])
        if kind == "delete":
            found = [(file, line) for file in files for line in LINE.findall(file.read_text())]
            newest = sorted(found, key=lambda each: int(each[1].removeprefix("line-")))[-8:]
            file, line = self.dice.choice(newest)
            if rest := file.read_text().replace(f"{line}\n", ""):
                file.write_text(rest)
            else:
                file.unlink()
            self.note(agent, f"# deletes {line} from {file.name}")
            return Change(removed={line})
        line = self.new_line()
        if kind == "file":
            (file := files[0].with_name(f"{line}.txt")).write_text(f"{line}\n")
            self.note(agent, f"# writes {file.name}")
        else:
            file = files[0].with_name(self.dice.choice(SHARED_FILES))
            place = f"section {self.dice.randrange(SECTIONS)}.2\n"
            file.write_text(file.read_text().replace(place, f"{place}{line}\n", 1))
            self.note(agent, f"# adds {line} to {file.name}, {place.strip()}")
        return Change(added={line})

    def commit(self, *options, agent=None):
        self.git("add", "--all", agent=agent)
        message = f"Commit {next(self.numbers)}"
        assert self.git("commit", "--allow-empty", "-qm", message, *options, agent=agent)

    def resolve(self, agent):
        """Keep both sides of each conflict. Whatever is kept that way is the resolver's choice."""
        folder = agent.folder if agent else self.box.repo
        for file in (*self.texts(agent), folder / "settings.py"):
            if hunks := HUNK.findall(text := file.read_text()):
                if agent:
                    agent.borrowed.added.update(LINE.findall("\n".join(hunks)))
                lines = MARKER.sub("", text).splitlines(keepends=True)
                file.write_text("".join(dict.fromkeys(lines)))
                self.note(agent, f"# keeps both sides in {file.name}")
        if unmerged := self.ask("diff", "--name-only", "--diff-filter=U", agent=agent).split():
            self.git("add", "--", *unmerged, agent=agent)

    def combine(self, verb, *args, agent=None):
        """Rebase, merge or cherry-pick. A conflict is resolved, or the command is aborted."""
        is_done = self.git(verb, *args, agent=agent)
        while not is_done and self.ask("ls-files", "--unmerged", agent=agent):
            if self.dice.random() < 0.2:
                break
            self.resolve(agent)
            is_done = self.git(verb, "--continue", agent=agent)
        if not is_done:
            self.git(verb, "--abort", agent=agent)
        self.resolve(agent)  # What --autostash has put back may conflict too.

    def side_commit(self, start):
        """Someone else's commit, on a branch of its own."""
        self.git("switch", "--quiet", "-c", branch := f"side-{next(self.numbers)}", start)
        self.edit()
        self.commit()
        self.git("switch", "--quiet", "main")
        return branch

    # The user

    def before_user(self):
        pass

    def after_user(self):
        if self.dice.random() < 0.15:
            self.git("push", "--quiet", "--force", "origin", "main")
        self.tip()

    def user_commit(self):
        self.edit()
        self.commit()

    def user_amend(self):
        if self.tip() != self.root:
            self.edit()
            self.commit("--amend")

    def user_reset(self):
        if self.tip() != self.root:
            self.git("reset", "--quiet", "--hard", "HEAD^")

    def user_rebase(self):
        """As `git pull --rebase`, after a colleague has pushed."""
        self.combine("rebase", self.side_commit(self.older("main")))

    def user_merge(self):
        self.combine("merge", "--no-ff", self.side_commit(self.older("main")))

    def user_switch(self):
        """Until the user's next move, the target is checked out nowhere."""
        self.edit()
        self.git("stash", "--quiet", "--include-untracked")
        self.git("switch", "--quiet", "--detach", self.older("main"))

    def user_cherry_pick(self):
        """Often of a commit that the target has dropped."""
        dropped = [commit for commit in self.positions if not self.is_on("main", commit)]
        self.combine("cherry-pick", "-m1", dropped[-1] if dropped else self.side_commit("main"))

    def older(self, name, agent=None):
        """One of the last commits up to `name`, as a name that reads well in the transcript."""
        depth = self.ask(
            "rev-list", "--first-parent", "--count", f"{self.root}..{name}", agent=agent
        )
        return f"{name}~{min(self.dice.randint(1, 2), int(depth))}"

    # The agents

    def start(self):
        """A real start, with copies and `setup`. The test then stands in for the agent."""
        ws, secret = self.ws, self.new_secret()
        self.box.write(".env", f"DATABASE_PASSWORD={secret}\n")
        spec = Spec(title=f"Task {len(self.agents) + 1}", agent="shell", base="main")
        task = start.new(ws, ws.config(), USER, spec, os.environ).id
        stop.stop(ws, USER, task)
        put(ws.board, task, State.REVIEW)
        self.agents[task] = agent = Agent(task, self.desk.folder(task), secret)
        assert secret in (agent.folder / ".env").read_text()
        assert BY_PRODUCT in (agent.folder / "generated.txt").read_text()
        self.note(None, f"mux new  # task {task}")
        self.agent_edit(agent)

    def agent_edit(self, agent):
        change = self.edit(agent)
        agent.own.update(change)
        agent.pending.update(change)

    def agent_commit(self, agent, *options):
        self.agent_edit(agent)
        self.commit(*options, agent=agent)
        self.note_committed(self.head(agent))

    def note_committed(self, *commits):
        text = self.ask("grep", "-hEe", "[0-9a-f]{32}", *commits, code=None)
        self.committed_secrets |= {secret for secret in self.secrets if secret in text}

    def borrow(self, agent, *revisions):
        """The agent is about to make these commits its own, whoever wrote them."""
        for commit in self.ask("rev-list", *revisions, agent=agent).split():
            if self.ask("rev-list", "-1", commit, "--not", *self.positions) == "":
                agent.borrowed.update(self.change(f"{commit}^", commit))

    def agent_amend(self, agent):
        if self.head(agent) != self.root:
            self.borrow(agent, "-1", "HEAD")
            self.agent_commit(agent, "--amend")

    def agent_reset(self, agent):
        mode = self.dice.choice(["--hard", "--hard", "--soft", "--mixed"])
        if mode == "--hard":
            place = self.dice.choice([self.older("HEAD", agent), "origin/main", self.target])
        else:
            self.borrow(agent, f"{(place := self.older('HEAD', agent))}..HEAD")
        self.git("reset", "--quiet", mode, place, agent=agent)

    def upstream(self):
        return self.dice.choice([self.target, self.target, self.target, "origin/main"])

    def agent_rebase(self, agent):
        """git makes new commits of all that the upstream lacks, the target's among them."""
        self.borrow(agent, f"{(upstream := self.upstream())}..HEAD")
        self.combine("rebase", "--autostash", upstream, agent=agent)

    def agent_merge(self, agent):
        self.combine("merge", "--autostash", self.upstream(), agent=agent)

    def agent_switch(self, agent):
        new = ("-c", f"fix-{next(self.numbers)}")
        ways = [new, (*new, "origin/main"), ("--detach", self.older("HEAD", agent))]
        ways += [(self.desk.get(agent.task).branch,)] * 2
        self.git("switch", "--quiet", *self.dice.choice(ways), agent=agent)

    def agent_stash(self, agent):
        """Something else happens before the stash comes back, if it ever does."""
        before = self.ask("stash", "list")
        self.git("stash", "--quiet", *self.dice.choice([(), ("-u",)]), agent=agent)
        if self.ask("stash", "list") == before:
            return
        self.note_committed(*self.ask("rev-parse", "stash", "stash^@").split())
        self.dice.choice([self.agent_rebase, self.agent_commit, self.mux_sync])(agent)
        if self.dice.random() < 0.8:
            self.git("stash", "pop", "--quiet", agent=agent)
            self.resolve(agent)

    def agent_cherry_pick(self, agent):
        """Of the target's newest commit, which the target may drop later."""
        if (tip := self.tip()) != self.root:
            self.borrow(agent, "-1", tip)
            self.agent_commit(agent)
            self.combine("cherry-pick", "-m1", self.target, agent=agent)

    def agent_bisect(self, agent):
        """While it is open, nothing lands."""
        if self.git("bisect", "start", "HEAD", f"{self.root}", agent=agent):
            before = self.tip()
            code = self.run_mux(agent, "merge", self.desk.merge, publish=self.publishes)
            assert code in (CONFLICT, BLOCKED), f"a merge during a bisect exited with {code}"
            assert self.tip() == before
        self.git("bisect", "reset", agent=agent)

    def agent_plant(self, agent):
        """Put a secret where git would pick it up."""
        kind = self.dice.choice(["copy", "copy", "source", "new source", "local", "force"])
        if kind == "force":
            self.git("add", "--force", ".env", agent=agent)
            agent.planted.add(".env")
            return
        if kind == "copy":
            name = self.dice.choice([".env.bak", "config/database.cfg", "notes"])
            text = f"DATABASE_PASSWORD={agent.copied_secret}\n"
        elif kind == "local":
            name, text = ".env.local", f"SESSION_SECRET={self.new_secret()}\n"
        else:
            name = "settings.py" if kind == "source" else "client.py"
            text = f'DEBUG = False\nKEY = "{self.supplied.pop()}"\n'
        self.box.write(name, text, cwd=agent.folder)
        agent.planted.add(name)
        self.note(agent, f"# writes a secret ({kind}) to {name}")

    def remove_secrets(self, agent):
        """As an agent would that was told of them. Its earlier commits keep theirs."""
        paths = sorted(agent.planted - {"settings.py"})
        for path in paths:
            (agent.folder / path).unlink(missing_ok=True)
        self.git(
            "rm", "-q", "--cached", "-f", "--ignore-unmatch", "--", ".env", *paths, agent=agent
        )
        self.git("checkout", "--quiet", self.root, "--", "settings.py", agent=agent)
        self.note(agent, f"# deletes {' '.join(paths)}")
        self.commit(agent=agent)
        self.note_committed(self.head(agent))

    # mux

    def run_mux(self, agent, command, function, **options):
        """Return the exit code. No command of mux may take unlanded work out of a worktree."""
        unlanded, refusal = self.unlanded(agent), None
        try:
            function(agent.task, **options)
        except MuxError as error:
            refusal = error
        flags = "".join(f" {name}={value}" for name, value in options.items() if value)
        code, self.refusal = refusal.exit_code if refusal else 0, str(refusal or "")
        self.note(None, f"mux {command} {agent.task}{flags}  # exit {code} {self.refusal}")
        self.outcomes[command, code] += 1
        assert not [secret for secret in self.secrets if secret in self.refusal]
        if agent.folder.exists():
            lost = unlanded - self.lines_in(agent) - self.lines_at(self.tip())
            assert not lost, f"mux {command} took {lost} out of the worktree"
        return code

    def unlanded(self, agent):
        return agent.pending.added & self.lines_in(agent) if agent.folder.exists() else set()

    def mux_sync(self, agent):
        self.run_mux(agent, "sync", self.desk.sync)
        agent.has_synced = True
        self.resolve(agent)

    def mux_discard(self, agent):
        """And the undo, which must bring back the whole folder, secrets and all."""
        files, index_and_head = self.desk.picture(agent.folder)
        del files["stamp.txt"]  # An undo runs `setup` again.
        assert self.run_mux(agent, "discard", self.desk.discard) == 0
        self.judge_secrets()
        assert self.run_mux(agent, "undo", self.undo_last) == 0
        now = self.desk.picture(agent.folder)
        changed = [name for name in files if now[0].get(name) != files[name]]
        assert not changed, f"{changed} did not come back"
        assert now[1] == index_and_head, "the index or HEAD did not come back"

    def undo_last(self, task):
        (operation,) = self.ws.board.operations.undoable(task, limit=1)
        self.desk.undo(operation.id)

    def mux_undo(self, _):
        if not (agents := [agent for agent in self.agents.values() if agent.landed]):
            return
        agent, before = self.dice.choice(agents[-2:]), self.tip()
        code = self.run_mux(agent, "undo", self.undo_last)
        assert code in (0, CONFLICT), self.refusal
        change = self.change(before, self.tip())
        if code:
            assert self.tip() == before
            return
        undone = agent.landed.pop().change
        assert change.removed <= undone.added, "an undo removed what its merge had not added"
        assert change.added <= undone.removed, "an undo added what its merge had not removed"
        agent.pending.added |= change.removed & agent.own.added

    def mux_merge(self, agent):
        """Merge; and if that is refused, do what the refusal asks for and merge again."""
        options = {"strategy": self.dice.choice([*Strategy]), "keep": self.dice.random() < 0.5}
        for _ in range(3):
            code = self.judged_merge(agent, **options)
            if code == CONFLICT:
                self.mux_sync(agent)
            elif code == BLOCKED:
                self.remove_secrets(agent)
                options["strategy"] = Strategy.SQUASH
            else:
                return

    # The judge

    def merged_by_git(self, agent):
        """The merge bases, and the tree that plain git makes of the merge, or None for a conflict.

        The target is given as parents all the commits at which it has ever stood. So git counts
        none of them as the task's, though the target may have dropped them.
        """
        index = {"agent": agent, "env": {"GIT_INDEX_FILE": self.box.root / "judge-index"}}
        self.ask("read-tree", "HEAD", **index)
        self.ask("add", "--all", **index)
        no_work = (".env", "generated.txt", "stamp.txt", *agent.planted)
        self.ask("reset", "--quiet", self.root, "--", *no_work, **index)
        tree = self.ask("write-tree", **index)
        work = self.ask("commit-tree", tree, "-p", self.head(agent), "-m", "Work")
        parents = [word for commit in self.positions for word in ("-p", commit)]
        target = self.ask("commit-tree", f"{self.tip()}^{{tree}}", *parents, "-m", "Target")
        merge = self.box.run("git", "merge-tree", "--write-tree", target, work, code=None)
        bases = self.ask("merge-base", "--all", target, work).split()
        return bases, None if merge.returncode else merge.stdout.strip()

    def judged_merge(self, agent, **options):
        before, in_folder = self.tip(), self.lines_in(agent)
        diff = changes_of(self.ws, agent.task)
        shown = self.change(diff.old, diff.new)
        bases, expected = self.merged_by_git(agent)
        # git knows nothing of a squash that has landed, nor of what a sync has left out.
        git_knows = not agent.has_landed and not (agent.has_synced and len(bases) > 1)
        has_secret = self.has_secret(agent, options["strategy"])
        code = self.run_mux(agent, "merge", self.desk.merge, **options)
        after = self.tip()
        if code:
            assert after == before, "a refused merge moved the target"
            if code == CONFLICT:
                assert not (git_knows and expected and len(bases) == 1), "git has no conflict"
            elif code == BLOCKED:
                assert has_secret, "a blocker with no cause"
            else:
                assert self.has_left_commits_behind(agent), self.refusal
            return code

        old, new, landed = self.lines_at(before), self.lines_at(after), self.change(before, after)
        assert self.is_on(after, before), "the target lost commits"
        rolled_back = landed.removed - agent.own.removed - agent.borrowed.removed
        assert not rolled_back, f"the target lost {rolled_back}, which the task never deleted"
        foreign = landed.added - agent.own.added - agent.borrowed.added
        assert not foreign, f"{foreign} landed, which the task never wrote"
        for earlier in agent.landed:
            again = landed.added & earlier.change.added - agent.borrowed.added
            assert not (again and self.is_on(before, earlier.commit)), f"{again} landed twice"
        missing = agent.pending.added & in_folder - new
        assert not missing, f"the task's {missing} did not land"
        deleted = agent.pending.removed.intersection(*map(self.lines_at, bases)) - in_folder
        assert not deleted & new, f"the task's deletion of {deleted & new} did not land"
        assert new == old - shown.removed | shown.added, f"{landed} landed; the diff had {shown}"
        if git_knows and expected:
            self.outcomes["compared with git"] += 1
            difference = self.ask("diff", "--unified=0", expected, after)
            assert not difference, f"from plain git's merge to mux's:\n{difference}"

        (operation,) = self.ws.board.operations.undoable(agent.task, limit=1) or [None]
        if operation and operation.id not in (earlier.operation for earlier in agent.landed):
            agent.landed.append(Landed(operation.id, after, landed))
        agent.pending.added -= new
        agent.pending.removed &= new
        agent.has_landed = True
        return code

    def has_secret(self, agent, strategy):
        """Whether one is in the files, in the index, or in a commit that could land."""
        search = ("grep", "-hEe", "[0-9a-f]{32}")
        text = self.ask(*search, "--untracked", agent=agent, code=None)
        text += self.ask(*search, "--cached", agent=agent, code=None)
        text += self.ask(*search, "HEAD", agent=agent, code=None)
        if strategy is not Strategy.SQUASH:
            text += self.ask("log", "--patch", "-m", "HEAD", agent=agent)
        return any(secret in text for secret in self.secrets)

    def has_left_commits_behind(self, agent):
        branch = self.desk.get(agent.task).branch
        return bool(self.ask("rev-list", branch, "--not", "HEAD", self.target, agent=agent))

    def judge_secrets(self):
        """A mirror takes all refs, so it rightly has the secrets that an agent has committed."""
        history = self.ask("log", "--patch", "-m", self.target)
        assert BY_PRODUCT not in history, "what `setup` made is on the target"
        self.box.git("push", "--quiet", "--mirror", self.mirror)
        assert not any(secret in history for secret in self.secrets), "a secret is on the target"
        uncommitted = self.secrets - self.committed_secrets
        for remote, secrets in ((self.origin, self.secrets), (self.mirror, uncommitted)):
            stored = self.stored_in(remote)
            for secret in secrets:
                is_there = secret in stored
                assert not is_there, f"a secret is in {remote}: {self.refs_with(secret, remote)}"

    def refs_with(self, secret, repository):
        git = partial(self.box.git, cwd=repository)
        refs = git("for-each-ref", "--format=%(refname)").split()
        return [ref for ref in refs if secret in git("log", "--patch", "-m", ref)]


class PullRequestGame(Game):
    """Tasks are pushed to pull requests, round after round, and the user pushes all of `main`."""

    target, publishes = "origin/main", True
    mux_moves = ("merge", "merge", "merge", "merge", "sync", "discard")

    def __init__(self, desk, seed, hub):
        self.hub = hub
        super().__init__(desk, seed)

    def connect(self):
        self.box.config(CONFIG)
        self.origin = self.hub.bare

    def after_user(self):
        self.git("push", "--quiet", "--force", "origin", "main")
        self.tip()

    def judged_merge(self, agent, **_):
        unlanded, has_secret = self.unlanded(agent), self.has_secret(agent, Strategy.REBASE)
        code = self.run_mux(agent, "pr", self.desk.merge, publish=True)
        assert code != BLOCKED or has_secret, "a blocker with no cause"
        assert BY_PRODUCT not in self.stored_in(self.origin), "what `setup` made was pushed"
        if code == 0:
            pushed = self.lines_at(self.ws.board.pulls.get(agent.task).head)
            assert unlanded <= pushed, f"the task's {unlanded - pushed} was not pushed"
        return code


class SharedBoardGame(Game):
    """The target is the remote's, and each task's work is pushed there for other machines."""

    target = "origin/main"
    mux_moves = (*MUX_MOVES, "push", "push", "push")

    def connect(self):
        self.origin = self.ask("remote", "get-url", "origin")

    def before_user(self):
        self.git("reset", "--quiet", "--hard", "origin/main")

    def after_user(self):
        self.git("push", "--quiet", "--force", "origin", "main")
        self.tip()

    def mux_push(self, agent):
        changes_of(self.ws, agent.task)
        shared_snapshots.push(self.ws)
        self.note(None, f"# the supervisor pushes task {agent.task}")
        self.outcomes["push", 0] += bool(self.desk.get(agent.task).pushed)
