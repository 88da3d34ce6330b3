"""mux and its two peers, each driven by its keys as a user would."""

import time

from benchmarks.stage import PATIENCE, Screen
from tests.support.box import PROJECT
from tests.support.waiting import until

_A_MOMENT = 0.15
"""The peers draw a step before they take keys for it."""


class Program:
    """`fleet` leaves the screen open, on agents that have each finished one turn with an edit."""

    def __init__(self, box):
        self.box, self.screen, self.agents = box, None, []

    def open(self):
        self.close()
        self.screen = Screen(self.box, self.command)
        return self.screen

    def close(self):
        if self.screen:
            self.screen.close()
        self.screen = None

    def fleet(self, number):
        self.launch(number)
        self.agents = self.box.ready(number)
        for agent in self.agents:
            self.box.order(agent, "busy done")
            time.sleep(0.1)
        self.screen.shows(self.sign_of("done"))
        return self

    def processes(self):
        return self.box.own_processes(self.screen)

    def worktrees(self, number):
        names = [f"t{n:03}" for n in range(number)]
        for name in names:
            self.box.git("worktree", "add", "--quiet", "-b", name, self.box.root / name)
        return names

    def step(self, keys, then):
        time.sleep(_A_MOMENT)
        began = self.screen.press(*keys.split())
        return self.screen.shows(then) - began

    def agent_after(self, key):
        """Seconds from the key until the agent's process runs."""
        before = len(self.box.agents.events("ready"))
        time.sleep(_A_MOMENT)
        began = self.screen.press(key)
        return self.box.ready(before + 1)[-1]["started"] - began


class Mux(Program):
    name = command = "mux"
    signaller = -1

    def launch(self, number):
        self.box.mux("start", *self.box.cards(number))
        self.open().shows("Task 0")

    def sign_of(self, order):
        done = f"{len(self.agents)} to review"
        return {"busy": " 1 working", "ask": " 1 for you", "done": done}[order]

    def new_task(self, number):
        if not self.screen:
            self.open().shows("No tasks yet")
        self.step("n", "New task")
        self.step(f"Work{number}", f"Work{number}")
        time.sleep(1)  # Nobody types a prompt faster.
        taken = self.agent_after("Enter")
        self.screen.shows(lambda text: "starting" not in text)
        return taken


class Ccmanager(Program):
    name = "ccmanager"
    command = next(PROJECT.glob(".tools/ccmanager/node_modules/@*/*/bin/ccmanager"), None)
    signaller = 0
    _MENU = "❯ main (main)"

    def launch(self, number):
        names = self.worktrees(number)
        self.open().shows(self._MENU)
        for name in names:
            self._start(name)

    def _start(self, name):
        self.step("/", "Search:")
        self.step(name, f"Search: {name}")
        self.step("Enter", "Filtered:")
        taken = self.agent_after("Enter")
        self.screen.shows(self._shows_new_agent)
        self.step("C-e", self._MENU)
        return taken

    def _shows_new_agent(self, text):
        """Now and then it stays blank after it has attached, so the agent draws again."""
        if not text.strip():
            self.box.order(self.box.agents.events("ready")[-1], "redraw")
        return "Stand-in agent" in text

    def sign_of(self, order):
        words = {"busy": "[● Busy]", "ask": "[◐ Waiting]"}
        return words.get(order) or (lambda text: not any(w in text for w in words.values()))

    def new_task(self, number):
        name = f"t{number:03}"
        if not self.screen:
            self.open().shows(self._MENU)
        for keys, then in (
            ("n", "Enter worktree path"),
            (f"../{name}", f"../{name}"),
            ("Enter", "Select base branch"),
            ("Enter", "How do you want"),
            ("Enter", "branch creation strategy"),
            ("Enter", "Enter new branch name"),
            (name, f"> {name}"),
            ("Enter", "Copy .claude directory"),
            ("Enter", "Copy Claude Code session"),
        ):
            self.step(keys, then)
        return self.step("Enter", f"❯ {name}") + self._start(name)


class Lazyagent(Program):
    name = "lazyagent"
    command = next(PROJECT.glob(".tools/lazyagent/bin/lazyagent"), None)
    signaller = -1

    def open(self):
        self.box.write(".lazyagent.toml", 'default_branch = "main"\n')
        return super().open()

    def launch(self, number):
        names = self.worktrees(number)
        self._open_at_main()
        for name in names:
            self._down_to(name)
            self._start(name)

    def _open_at_main(self):
        self.open().shows("(main)")
        self._down_to("main")

    def _down_to(self, name):
        """Its keys go to a terminal until the sidebar has the focus, and are lost meanwhile."""

        def is_there():
            if f"│ {name}  Change files" in self.screen.text().replace("▎", "│"):
                return True
            self.screen.press("C-k")
            time.sleep(_A_MOMENT)
            before = self._selected()
            self.screen.press("j")
            end = time.monotonic() + 3
            self.screen.shows(lambda _: self._selected() != before or time.monotonic() > end)
            return False

        until(is_there, timeout=PATIENCE / 5, explain=self.screen.text)

    def _selected(self):
        return self.screen.text().split("\n")[1][38:48]

    def _start(self, name):
        self.screen.shows("Press s or")
        self.step("C-k", name)
        self.step("s", "Spawn agent in")
        taken = self.agent_after("n")
        self.screen.shows("Agent 1")  # Its terminal is at times one column wide.
        return taken

    def sign_of(self, order):
        words = {"busy": " running ", "ask": " approving "}
        return words.get(order) or (lambda text: not any(w in text for w in words.values()))

    def new_task(self, number):
        name = f"t{number:03}"
        self._open_at_main()
        self.step("C-k", "main")
        self.step("c", "Branch name")
        self.step(name, name)
        self.step("Enter", name)
        made = self.step("Enter", "Created worktree")
        self._open_at_main()  # It has no selection until it is opened again.
        self._down_to(name)
        return made + self._start(name)


PEERS = [peer for peer in (Ccmanager, Lazyagent) if peer.command]
