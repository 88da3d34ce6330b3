"""The scripted `claude` of the benchmarks: agent.py FOLDER [ARGUMENTS].

It has the hooks, the transcript and the screen of the tests' stand-in, but does nothing at all
until a word comes through its FIFO: `busy`, `ask`, `done`, `redraw`, or `churn` to print and edit
for good.
"""

import time

STARTED = time.time()

import os  # noqa: E402
import random  # noqa: E402
import select  # noqa: E402
import sys  # noqa: E402
from pathlib import Path  # noqa: E402

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.player.console import Console  # noqa: E402
from tests.support.player.scenario import Scenario  # noqa: E402
from tests.support.player.screen import Dialog, Screen  # noqa: E402
from tests.support.player.voices import Claude  # noqa: E402

LINE_EVERY, LINES_PER_EDIT = 0.25, 20
CALL = {"tool_name": "Write", "tool_input": {"file_path": "work.txt"}}


class Agent:
    def __init__(self, folder, arguments):
        self.name = Path.cwd().name
        self.scenario = Scenario(folder)
        self.voice = Claude(self.scenario, arguments)
        self.console, self.screen = Console(), Screen(boxed=True)
        os.mkfifo(fifo := folder / f"{self.name}-{os.getpid()}.fifo")  # Sandboxes repeat pids.
        self.orders = os.open(fifo, os.O_RDWR)
        self.is_busy = self.churns = False
        self.lines = random.Random(self.name).randrange(LINES_PER_EDIT)

    def run(self):
        self.console.open()
        self.draw()
        self.voice.started()
        self.scenario.log("ready", started=STARTED, worktree=str(Path.cwd()))
        while True:
            ready = select.select([0, self.orders], [], [], LINE_EVERY if self.churns else None)[0]
            if 0 in ready and not os.read(0, 4096):
                return
            if self.orders in ready:
                for order in os.read(self.orders, 4096).decode().split():
                    getattr(self, order)()
            elif not ready:
                self.say("Reading the code")
                if self.lines % LINES_PER_EDIT == 0:
                    self.use_tool()

    def draw(self):
        width, options = self.console.width, self.scenario.options
        self.console.draw(self.screen.lines(width, options, busy=self.is_busy))

    def redraw(self):
        self.console.draw([])
        self.draw()

    def say(self, text):
        self.lines += 1
        self.screen.print(f"● {text}, line {self.lines}")
        self.draw()

    def edit(self):
        with Path(f"{self.name}.txt").open("a") as file:
            file.write(f"line {self.lines}\n")

    def use_tool(self):
        self.voice.tokens += 100
        self.voice.tool_begins(CALL)
        self.edit()
        self.voice.tool_ended(CALL)

    def busy(self):
        self.is_busy = True
        self.say("Going on")
        self.voice.prompted("Go on", collapsed=False)
        self.edit()

    def ask(self):
        self.screen.dialog = Dialog("permission", "touch notes.txt")
        self.draw()
        # mux listens to the one and lazyagent to the other; Claude Code fires both.
        self.voice.asking(CALL)
        self.voice._hook("Notification", notification_type="permission_prompt")

    def done(self):
        self.is_busy, self.churns, self.screen.dialog = False, False, None
        self.say("Done")
        self.voice.finished("Done.", background=False)

    def churn(self):
        self.busy()
        self.churns = True


if sys.argv[2:] == ["--version"]:
    print("2.1.358 (Claude Code)")
else:
    Agent(Path(sys.argv[1]), sys.argv[2:]).run()
