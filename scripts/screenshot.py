"""Takes docs/images/board.svg from the running demo."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path

from mux.demo import project
from mux.tui import cards
from mux.tui.app import MuxApp
from mux.tui.state import Item
from mux.workspace import Workspace

PICTURE = Path(__file__).resolve().parents[1] / "docs/images/board.svg"
SIZE = (124, 33)
FONTS = '"DejaVu Sans Mono", Menlo, Consolas'


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.05)


def is_ready(item: Item) -> bool:
    return cards.look_of(item) is cards.READY


async def photograph(ws: Workspace) -> str:
    """The moment at which one task has met its conflict, and the next is ready for review."""
    app = MuxApp(ws, project.BANNER)
    async with app.run_test(size=SIZE) as pilot:
        board = app.board
        await until(lambda: any(item.failure for item in board.reading.items.values()))
        await until(lambda: any(map(is_ready, board.reading.items.values())))
        board.select(next(filter(is_ready, board.reading.items.values())).id)
        await until(lambda: board.preview.page.height > 1)
        await pilot.pause()
        return app.export_screenshot(simplify=True)


def self_contained(svg: str) -> str:
    """Use the reader's fonts instead of fetching one, and keep spaces in every renderer."""
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL).replace("Fira Code", FONTS)
    return re.sub(r"<!--.*?-->", "", svg).replace("<svg ", '<svg xml:space="preserve" ', 1)


if __name__ == "__main__":
    with project.running_demo() as demo:
        picture = self_contained(asyncio.run(photograph(demo)))
        if str(demo.root.parent) in picture:
            raise SystemExit("The screen shows a path of this machine.")
    PICTURE.write_text(picture, encoding="utf-8")
    print(PICTURE)
