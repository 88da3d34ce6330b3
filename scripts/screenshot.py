"""Takes the pictures in docs/images from the running demo."""

import asyncio
import io
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.text import Text

from mux.admin.demo import project
from mux.commands.context import Context
from mux.tui import theme
from mux.tui.app import MuxApp
from mux.views import badges
from mux.views.overview import Item
from mux.workspace import Workspace

PICTURES = Path(__file__).resolve().parents[1] / "docs/images"
SIZE = (124, 33)
REVIEWED = "Add discount codes"
FONTS = '"DejaVu Sans Mono", Menlo, Consolas'


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.05)


def is_ready(item: Item) -> bool:
    is_checked = item.card.task.evidence and not item.card.checking
    return bool(is_checked) and badges.badge_of(item) is badges.READY


def hide_interpreter(ws: Workspace) -> None:
    """The merge step shows the check's command, which names this machine's Python."""
    settings = ws.sources.private.read_text(encoding="utf-8")
    shown = re.sub(r"(?m)^check = .*", 'check = "python3 -m unittest -q"', settings)
    ws.sources.private.write_text(shown, encoding="utf-8")


async def photograph(ws: Workspace) -> dict[str, str]:
    """The board once one task has met its conflict and another is ready; a merge; a review."""
    app = MuxApp(Context(ws), project.BANNER)
    async with app.run_test(size=SIZE) as pilot:
        board = app.board
        await until(lambda: any(item.failure for item in board.reading.items.values()))
        await until(lambda: any(map(is_ready, board.reading.items.values())))
        board.select(next(filter(is_ready, board.reading.items.values())).ref)
        await until(lambda: board.preview.page.height > 1)
        await pilot.pause()
        pictures = {"board": app.export_screenshot(simplify=True)}

        task = next(i.ref for i in board.reading.items.values() if i.card.task.title == REVIEWED)
        await until(lambda: is_ready(board.reading.items[task]))
        board.select(task)
        hide_interpreter(ws)
        await pilot.resize_terminal(SIZE[0], 24)
        await pilot.press("m")
        await app.keyboard.settled()
        await pilot.pause()
        pictures["merge"] = app.export_screenshot(simplify=True)
        await pilot.press("escape", "d")
        await until(lambda: board.review.position)
        await pilot.press(*"jjc", *"Read the codes from the settings.", "enter")
        await app.keyboard.settled()
        await pilot.pause()
        return pictures | {"review": app.export_screenshot(simplify=True)}


def photograph_terminal(ws: Workspace) -> str:
    """An agent beside the list. tmux draws that, so it is taken in a terminal that tmux keeps."""
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(ws.root.parent / "terminal")]

    def ask(*words: str) -> str:
        return subprocess.check_output([*tmux, *words], cwd=ws.root, encoding="utf-8")

    def wait_for(text: str) -> None:
        asyncio.run(until(lambda: text in ask("capture-pane", "-p")))

    board = ["env", "-u", "TMUX", "COLORTERM=truecolor", sys.executable, "-P", "-m", "mux"]
    ask("new-session", "-d", "-x", str(SIZE[0]), "-y", "24", *board)
    try:
        for sign, keys in [(REVIEWED, ":"), ("Command or task", REVIEWED), (REVIEWED, "Enter")]:
            wait_for(sign)
            ask("send-keys", keys)
        wait_for("Enter attach")
        ask("send-keys", "Enter")
        wait_for("next agent")
        screen = Text.from_ansi(ask("capture-pane", "-p", "-e", "-N"))
    finally:
        ask("kill-server")
    console = Console(file=io.StringIO(), record=True, width=SIZE[0], color_system="truecolor")
    console.print(screen, no_wrap=True, overflow="crop")
    return console.export_svg(title="mux", theme=theme.terminal_colours(theme.DARK))


def self_contained(svg: str) -> str:
    """Use the reader's fonts instead of fetching one, and keep spaces in every renderer."""
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL).replace("Fira Code", FONTS)
    return re.sub(r"<!--.*?-->", "", svg).replace("<svg ", '<svg xml:space="preserve" ', 1)


if __name__ == "__main__":
    with project.running_demo() as demo:
        taken = asyncio.run(photograph(demo)) | {"terminal": photograph_terminal(demo)}
    for name, picture in taken.items():
        if str(demo.root.parent) in picture or sys.executable in picture:
            raise SystemExit("The screen shows a path of this machine.")
        (PICTURES / f"{name}.svg").write_text(self_contained(picture), encoding="utf-8")
        print(PICTURES / f"{name}.svg")
