"""Every action of the board, declared once. Bindings, footer, help and key reference follow."""

from collections.abc import Callable
from dataclasses import dataclass

from mux.errors import MuxError, Untrusted
from mux.model import CLOSED, UNSTARTED, Operation, State
from mux.tui.state import Item

_KEY_NAMES = {
    "question_mark": "?", "escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn",
    "up": "↑", "down": "↓", "left": "←", "right": "→",
}  # fmt: skip


@dataclass(frozen=True)
class Situation:
    """All that decides whether an action works now. `undo` is what `u` would take back."""

    item: Item | None = None
    problem: MuxError | None = None
    undo: Operation | None = None
    zoomed: bool = False
    dismissable: bool = False


Obstacle = Callable[[Situation], str | None]


@dataclass(frozen=True)
class Action:
    """`run` is a Textual action of the board's screen. `obstacle` says why it cannot run now.

    The footer lists those with a `label` that work and are `likely` to be wanted, in this module's
    order, as far as they fit.
    """

    keys: str
    label: str
    help: str
    run: str
    obstacle: Obstacle = lambda _: None
    likely: Callable[[Situation], bool] = lambda _: True

    @property
    def key_names(self) -> list[str]:
        return [
            _KEY_NAMES.get(key) or (key if len(key) == 1 else key.title().replace("+", "-"))
            for key in self.keys.split(",")
        ]


def _selected(now: Situation) -> str | None:
    return None if now.item else "there is no task yet"


def _on_task(check: Callable[[Item], str | None], *, while_starting: bool = False) -> Obstacle:
    """A busy card takes no action, but a slow `setup` can be watched or called off."""

    def obstacle(now: Situation) -> str | None:
        if now.item is None:
            return _selected(now)
        if while_starting and now.item.busy == "starting" and now.item.running:
            return None
        why = f"is busy {now.item.busy}" if now.item.busy else check(now.item)
        return why and f"task {now.item.id} {why}"

    return obstacle


def _open(item: Item) -> str | None:
    return f"is {item.card.task.state}" if item.card.task.state in CLOSED else None


def _started(item: Item) -> str | None:
    task = item.card.task
    if task.state in UNSTARTED:
        return "has not started"
    return _open(item) or (None if task.worktree else "is with an outside worker")


def _startable(item: Item) -> str | None:
    return item.card.blocked if item.card.task.state in UNSTARTED else "has started already"


def _running(item: Item) -> str | None:
    return _started(item) or (None if item.running else "has no running agent")


def _resumable(item: Item) -> str | None:
    return _started(item) or ("is running" if item.running else None)


def _mergeable(item: Item) -> str | None:
    if item.landing:
        return "is being merged"
    return _open(item) or (None if item.card.task.worktree else "has no work to merge")


def _has_changes(now: Situation) -> str | None:
    task = now.item.card.task if now.item else None
    if task and not task.worktree and task.state not in (State.DONE, State.DISCARDED):
        return f"task {task.id} has no worktree yet"
    return _selected(now)


def _undoable(now: Situation) -> str | None:
    if now.item and now.item.busy:
        return f"task {now.item.id} is busy {now.item.busy}"
    return None if now.undo else "there is no merge or discard to undo"


def _has_work(now: Situation) -> bool:
    return bool(now.item and (now.item.card.task.files or now.item.card.task.state is State.REVIEW))


# fmt: off
ACTIONS = [
    Action("escape", "back", "Close the message, or go back to the columns", "back",
           lambda now: None if now.zoomed or now.dismissable else "there is nothing to close"),
    Action("t", "trust", "Read .mux.toml, and approve it", "command('trust')",
           lambda now: None if isinstance(now.problem, Untrusted) else "nothing asks for approval"),
    Action("e", "explain", "Read all of an error: conflicts, check output, hint", "explain",
           lambda now: None if now.problem else "there is no error to explain",
           lambda now: bool(now.problem and now.problem.output)),
    Action("n", "new", "Write a new task, and start or queue it", "command('new')"),
    Action("enter", "attach", "Attach to the agent's terminal; Ctrl-q comes back",
           "command('attach')", _on_task(_started, while_starting=True)),
    Action("enter,r", "start", "Start a queued task", "command('start')", _on_task(_startable)),
    Action("r", "resume", "Bring a stopped agent back, with its conversation",
           "command('resume')", _on_task(_resumable)),
    Action("d", "diff", "Read the diff on the whole screen", "diff", _has_changes, _has_work),
    Action("m", "merge", "Merge the work into its base, if the check passes",
           "command('merge')", _on_task(_mergeable), _has_work),
    Action("s", "send", "Send the agent a message", "command('send')", _on_task(_started)),
    Action("x", "discard", "Throw the task away; its work is saved", "command('discard')",
           _on_task(_open, while_starting=True)),
    Action("u", "undo", "Take back this task's merge or discard, or else the last one",
           "command('undo')", _undoable),
    Action("p", "stop", "Stop the agent; the card and its worktree stay", "command('stop')",
           _on_task(_running, while_starting=True)),
    Action("c", "compact", "Compact the agent's context at the first safe point",
           "command('compact')", _on_task(_started)),
    TURN := Action("tab", "next", "Show the next of Terminal, Diff, Log and Task", "turn(1)",
                   _selected),
    Action("shift+tab", "", "Show the previous of them", "turn(-1)", _selected),
    ZOOM := Action("z", "zoom", "Give the preview the whole screen, or the columns back", "zoom",
                   _selected),
    Action("up,k", "", "Select the card above; when zoomed, scroll", "move(0, -1)"),
    Action("down,j", "", "Select the card below; when zoomed, scroll", "move(0, 1)"),
    Action("left,h", "", "Select in the column to the left; when zoomed, scroll", "move(-1, 0)"),
    Action("right,l", "", "Select in the column to the right; when zoomed, scroll", "move(1, 0)"),
    Action("pageup", "", "Scroll the preview up a page", "page(-1)"),
    Action("pagedown,space", "", "Scroll the preview down a page", "page(1)"),
    Action("home,g", "", "Go to the top of the preview", "end(-1)"),
    Action("end,G", "", "Go to the end of the preview", "end(1)"),
    HELP := Action("question_mark", "help", "List the keys, and run one", "help"),
    QUIT := Action("q,ctrl+c", "quit", "Close the board; the agents go on", "app.quit"),
]
# fmt: on
KEYS = list(dict.fromkeys(key for action in ACTIONS for key in action.keys.split(",")))


def for_key(key: str, now: Situation) -> Action:
    """Of the actions that share a key, the one that works now; or else the first."""
    bound = [action for action in ACTIONS if key in action.keys.split(",")]
    return next((action for action in bound if not action.obstacle(now)), bound[0])


def reference() -> str:
    """The table of keys in docs/tui.md."""
    rows = (f"| {' '.join(f'`{k}`' for k in a.key_names)} | {a.help} |" for a in ACTIONS)
    return "\n".join(["| Key | Does |", "|---|---|", *rows])
