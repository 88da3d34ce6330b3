"""A task's dev server."""

from dataclasses import dataclass

PAGE_PORT = 7680
"""The usual port of `mux serve`. A dev server there would share the page's origin."""


@dataclass(frozen=True)
class DevServer:
    """It was asked to use `port`, and answers at `url`. `ended` says how it ended."""

    started_at: float
    port: int
    url: str | None = None
    ended: str = ""

    def __str__(self) -> str:
        return self.ended or self.url or "runs, and listens on no port yet"
