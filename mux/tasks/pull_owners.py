"""Keeps each pull request with one open task, so that no two push to it or take its feedback."""

from mux.errors import MuxError
from mux.model import OPEN, Card
from mux.workspace import Workspace


def by_url(ws: Workspace) -> dict[str, int]:
    return {url: card.task.id for card in ws.board.cards(*OPEN) if (url := _url_of(card))}


def require_unadopted(ws: Workspace, task_id: int) -> None:
    """Refuse to bring a closed task back once another has adopted its pull request."""
    url = _url_of(ws.board.card(task_id))
    if url and (other := by_url(ws).get(url, task_id)) != task_id:
        raise MuxError(
            f"{url} is task {other} now",
            f"Go on there, or give it back with `mux discard {other}`.",
        )


def _url_of(card: Card) -> str | None:
    return card.pull.url if card.pull else card.task.pull_url
