"""The background poll of a widget, which runs only while the widget needs it."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from textual.message_pump import MessagePump

from mux.errors import MuxError
from mux.views.background import Poll
from mux.views.repositories import Repository

T = TypeVar("T")


class Feed:
    """Hands readings to a widget in the UI's thread. None arrives after `stop`."""

    def __init__(self, widget: MessagePump) -> None:
        self._widget = widget
        self._poll: Poll[Any] | None = None

    @property
    def is_on(self) -> bool:
        return self._poll is not None

    def start(
        self,
        ws: Repository | None,
        read: Callable[[], T],
        receive: Callable[[T | MuxError], None],
        pauses: tuple[float, float],
    ) -> None:
        def if_current(reading: T | MuxError) -> None:
            if poll is self._poll:
                receive(reading)

        if not self.is_on:
            deliver = partial(self._widget.call_later, if_current)
            poll = self._poll = Poll(ws, read, deliver, *pauses)

    def poke(self) -> None:
        if self._poll:
            self._poll.poke()

    def stop(self) -> None:
        if self._poll:
            self._poll.stop()
        self._poll = None
