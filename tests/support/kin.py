"""The `kin` fixture: parents and subtasks."""

import os

import pytest

from mux.git.repository import check_out
from mux.model import USER, Actor, Outcome, Source, Spec, State, Status
from mux.subtasks import collect
from mux.tasks import cards, turns
from mux.workspace import Workspace
from mux.worktrees import folders, naming, snapshot
from tests.support.desk import Desk
from tests.support.rows import put

AGENTS = """
agent = "a"
agents.a = { command = ["true"], read_only_args = ["-r"], yolo_args = ["-y"], model_args = ["-m"] }
agents.b = { command = ["true"], read_only_args = ["-r"], yolo_args = ["-y"], model_args = ["-m"] }
"""


class Kin(Desk):
    """Families with real worktrees. Their agents are rows, and the test is the supervisor."""

    def settings(self, toml):
        self.box.config(f"{AGENTS}\n{toml}")

    def actor(self, task):
        return Actor(f"task {task}", task)

    def add(self, by=None, after=(), backlog=False, **spec):
        """A card, added by the user or by the agent of the task `by`."""
        draft = cards.Draft(Spec(**{"prompt": "Help"} | spec), after, backlog=backlog)
        return cards.add(self.ws, self.ws.config(), self.actor(by) if by else USER, [draft])[0]

    def parent(self, files=None, status=Status.IDLE, **spec):
        task = self.task(files, **{"agent": "a", "prompt": "Lead"} | spec)
        put(self.ws.board, task, State.DOING)
        self.run(task, status)
        return task

    def child(self, parent, files=None, *, says="Done.", **spec):
        """A subtask whose agent has completed a turn with these words; with None, one at work."""
        ws, task = self.ws, self.add(parent, **spec)
        fork = snapshot.of_parent(ws, task).shareable
        branch, path = naming.free_names(ws, task)
        git = folders.add(ws, path, fork, branch)
        check_out(git)
        places = {"branch": branch, "worktree": str(path), "git_dir": str(git.git_dir)}
        put(ws.board, task.id, State.DOING, fork=fork, **places)
        self.run(task.id, Status.WORKING)
        self.edit(task.id, files or {})
        if says is not None:
            self.rest(task.id, says)
        return task.id

    def run(self, task, status):
        board, facts = self.ws.board, {"host": "here", "started_at": 0, "status_at": 0}
        agent, token = self.get(task).agent, os.urandom(8).hex()
        run = board.runs.insert(task_id=task, agent=agent, token=token, status=status, **facts)
        board.tasks.update(task, run_id=run.id)

    def set_status(self, task, status):
        self.ws.board.runs.update(self.get(task).run_id, status=status)

    def rest(self, task, says="Done.", evidence=Source.HOOKS):
        board, outcome = self.ws.board, Outcome.COMPLETED
        turn = board.turns.begin(board.card(task).run)
        board.turns.end(turn.id, outcome, evidence=evidence, last_message=says)
        self.set_status(task, Status.IDLE)
        has_work = snapshot.measure(self.ws, task).has_work
        turns.on_idle(self.ws, task, outcome, has_work=has_work, message=says, why="")

    def collect(self):
        collect.advance(self.ws)

    def wait(self, parent, *tasks, timeout=0, **options):
        return collect.wait(self.ws, self.actor(parent), tasks, timeout, **options)

    def mail(self, task):
        """Takes the queued messages, as their delivery would."""
        outbox = self.ws.board.outbox
        pending = outbox.pending(task)
        for message in pending:
            outbox.update(message.id, state="delivered")
        return [message.text for message in pending]

    def texts(self, task):
        """The files in its worktree, but for the README that every box has."""
        files = self.picture(self.folder(task))[0]
        return {name: data.decode() for name, (data, _) in files.items() if name != "README.md"}

    def states(self, *tasks):
        return [self.get(task).state for task in tasks]


@pytest.fixture
def kin(box, mocker):
    mocker.patch.object(Workspace, "wake_supervisor")
    made = Kin(box)
    made.settings("")
    yield made
    made.ws.board.close()
