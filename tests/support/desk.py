"""The `desk` fixture: tasks with real worktrees but no agents, driven through the core."""

import json
import os
from pathlib import Path

import pytest

from mux.commands.sync import sync as sync_command
from mux.commands.undo import last_operation
from mux.git.repository import check_out
from mux.merge import discards, queue, submit
from mux.model import USER, WARNING, Spec, State
from mux.model.merge_options import Options
from mux.tasks import cards
from mux.workspace import Workspace
from mux.worktrees import bases, folders, naming
from mux.worktrees.changes import changes_of
from tests.support.commands import context
from tests.support.rows import put


class Desk:
    def __init__(self, box):
        self.box = box
        self.ws = Workspace.open(box.repo)

    def task(self, files=None, title="Some work", **spec):
        """A task in review, whose worktree holds these files uncommitted. None deletes one."""
        ws = self.ws
        (task,) = cards.add(ws, ws.sources.load(), USER, [cards.Draft(Spec(title=title, **spec))])
        fork = bases.tip_of(ws, task.base)
        branch, path = naming.free_names(ws, task)
        git = folders.add(ws, path, fork, branch)
        check_out(git)
        places = {"branch": branch, "worktree": str(path), "git_dir": str(git.git_dir)}
        put(ws.board, task.id, State.REVIEW, fork=fork, **places)
        self.edit(task.id, files or {})
        return task.id

    def get(self, task):
        return self.ws.board.tasks.get(task)

    def folder(self, task):
        return Path(self.get(task).worktree)

    def edit(self, task, files):
        for name, text in files.items():
            if text is None:
                (self.folder(task) / name).unlink()
            else:
                self.box.write(name, text, cwd=self.folder(task))

    def git(self, task, *args, **options):
        return self.box.git(*args, cwd=self.folder(task), **options)

    def commit(self, task, files=None, message="Agent's commit"):
        return self.box.commit(files, message, cwd=self.folder(task))

    def changed(self, task):
        changes = changes_of(self.ws, task)
        return sorted(self.ws.git.changed(changes.old, changes.new))

    def request(self, task, **options):
        ws = self.ws
        return submit.request(ws, ws.config(), USER, task, os.environ, Options(**options))

    def merge(self, task, **options):
        """Returns the finished row of the queue, or raises its failure."""
        (landing,) = queue.wait_for(self.ws, [self.request(task, **options)])
        if failure := landing.failure:
            raise failure
        return landing

    def merge_all(self, tasks, **options):
        """Returns the finished rows, by task."""
        rows = [self.request(task, **options) for task in tasks]
        return {row.task_id: row for row in queue.wait_for(self.ws, rows)}

    def sync(self, task):
        return sync_command.run(context(self.ws), task)

    def counted(self, check):
        """Configure this check. Returns a function that says how often it has run."""
        tally = self.box.write(self.box.root / "tally")
        self.configure(check=f"echo >>{tally}; {check}")
        return lambda: len(tally.read_text())

    def positions(self, branch="main"):
        """Every commit at which the branch has stood, oldest first."""
        return self.box.git("reflog", "--format=%H", branch).split()[::-1]

    def subjects(self, commits="main"):
        return self.box.git("log", "--reverse", "--topo-order", "--format=%s", commits).split("\n")

    def verdict(self, task):
        verdict = self.ws.board.card(task).verdict
        return verdict and verdict.result

    def discard(self, task):
        return discards.discard(self.ws, USER, task)

    def undo(self, operation=None, **options):
        operation = operation or last_operation(self.ws)
        return queue.undo(self.ws, USER, operation, os.environ, **options)

    def configure(self, **keys):
        self.box.config("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))

    def hook(self, name, script, folder=".git/hooks"):
        self.box.write(f"{folder}/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def tip(self, branch="main"):
        return self.ws.git.tip(branch)

    def files(self, commit="main"):
        """The files of a commit, but for the README that every box has."""
        names = self.ws.git.fields("ls-tree", "-r", "-z", "--name-only", commit)
        return {
            name: self.ws.git.ask("cat-file", "blob", f"{commit}:{name}").out
            for name in names
            if name != "README.md"
        }

    def status(self, folder=None):
        return self.box.git("status", "--porcelain", "--untracked-files=all", cwd=folder)

    def picture(self, folder):
        """All of a checkout that its owner would miss: files, index, HEAD and branch."""
        files = {
            str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode)
            for path in folder.rglob("*")
            if path.is_file() and path.relative_to(folder).parts[0] != ".git"
        }
        asked = (("ls-files", "--stage"), ("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"))
        return files, [self.box.git(*args, cwd=folder) for args in asked]


@pytest.fixture
def desk(box):
    made = Desk(box)
    yield made
    made.ws.board.close()


@pytest.fixture
def warnings(desk):
    return lambda: [event.text for event in desk.ws.board.events.since() if event.kind == WARNING]
