"""`core` calls mux's features in this process, with a tiny agent that records its start."""

import json
import os

import pytest

from mux.agents.spool import REPORT
from mux.model import USER, Spec
from mux.runs import start, stop
from mux.tasks import cards
from mux.views import schema
from mux.workspace import Workspace
from tests.support.waiting import until

# It signals as `mux report idle` would, without the cost of starting Python.
PROBE = r"""
out=$HOME/probe/$MUX_TASK; mkdir -p "$out"
printf '%s\0' "$@" >"$out/args"; env -0 >"$out/env"; echo $$ >>"$out/pids"
[ ! -e "$HOME/probe.sh" ] || . "$HOME/probe.sh"
echo '{"status": "idle"}' >"$MUX_RUN/spool/probe"; echo "REPORT probe" >>"$MUX_RUN/spool/index"
echo "agent $MUX_TASK is up"
exec cat
"""


class Core:
    def __init__(self, box):
        self.box = box
        box.program("probe", PROBE.replace("REPORT", REPORT))
        self.configure()

    @property
    def ws(self):
        if getattr(self, "_repo", None) != self.box.repo:
            self._repo, self._ws = self.box.repo, Workspace.open(self.box.repo)
        return self._ws

    def configure(self, table='command = ["probe", "{prompt}"]', **settings):
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        lines += ['agent = "probe"', "[agents.probe]", table]
        self.box.write(self.box.user_config, "\n".join(lines))

    def script(self, text):
        """Have the agent run this before it signals."""
        self.box.write(self.box.home / "probe.sh", text)

    def new(self, prompt="Work", *, actor=USER, env=None, **spec):
        spec, env = Spec(prompt=prompt, **spec), {**os.environ, **(env or {})}
        return start.new(self.ws, self.ws.config(), actor, spec, env).id

    def add(self, prompt="Work", *, after=(), **spec):
        draft = cards.Draft(Spec(prompt=prompt, **spec), after)
        return cards.add(self.ws, self.ws.config(), USER, [draft])[0].id

    def start(self, task):
        return start.start(self.ws, self.ws.config(), USER, task, os.environ)

    def resume(self, task):
        return start.resume(self.ws, self.ws.config(), USER, task, os.environ)

    def stop(self, task):
        return stop.stop(self.ws, USER, task)

    def card(self, task):
        return self.ws.board.card(task)

    def pane(self, task):
        return self.ws.panes.all().get(self.card(task).run.token)

    def wait(self, task, **fields):
        def shown():
            return schema.Task.of(self.card(task))

        until(lambda: fields.items() <= shown().items(), f"task {task}: {fields}", explain=shown)

    def _record(self, task, name):
        folder = self.box.home / "probe" / str(task)
        until((folder / "pids").exists)
        return os.fsdecode((folder / name).read_bytes())

    def args(self, task):
        return self._record(task, "args").split("\0")[:-1]

    def env(self, task):
        return dict(pair.split("=", 1) for pair in self._record(task, "env").split("\0")[:-1])

    def pids(self, task):
        return [int(pid) for pid in self._record(task, "pids").split()]

    def noted_pid(self, name):
        """The pid that a script has written to that file of the home folder."""
        path = self.box.home / name
        return int(until(lambda: path.exists() and path.read_text()))

    def traces(self):
        """Whatever a start has made, outside the board's cards and log."""
        box, ws = self.box, self.ws
        refs = box.git("for-each-ref", "--format=%(refname)", "refs/heads/mux", "refs/mux").split()
        folders = [*ws.location.common.glob("worktrees/*"), *ws.state.glob("tasks/*")]
        area = [ws.area] if ws.area.exists() else []
        rows = [*ws.board.runs.live(), *ws.board.operations.open()]
        return [*refs, *folders, *area, *rows, *ws.panes.all()]


@pytest.fixture
def core(box):
    return Core(box)
