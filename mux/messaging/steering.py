"""Gives messages to a working agent at its next tool boundary, at most once and without keys.

mux leaves an offer in the run's folder: a file with the hook's reply, named after its messages.
The hook claims it by renaming it, and mux retracts it by removing it, so only one of them succeeds.
An offered message stays `queued`, and must be retracted before it is typed or taken back.
"""

from contextlib import suppress
from pathlib import Path

from mux.agents import prompts
from mux.config.profile import Profile
from mux.messaging.delivery import as_typed
from mux.model import Delivery, Drift, Message, Run
from mux.util.files import write_private
from mux.util.text import LABEL
from mux.workspace import Workspace

_OFFER, _TAKEN = ".offer", ".offer.taken"
_LONGEST_MESSAGE, _LONGEST_OFFER = 4000, 9000  # A hook's context is cut at 10,000 characters.
_MOST_MESSAGES = 10  # Their ids must fit in a file name.
_FROM_USER = f"{LABEL} The user has sent this while you were working. Act on it before you go on:"


def is_possible(ws: Workspace, run: Run) -> bool:
    return _folder(ws, run).is_dir() and Drift.NO_HOOKS not in run.drift


def offer(ws: Workspace, run: Run, agent: Profile) -> None:
    """Make the offer hold the urgent messages, and record those that were taken."""
    folder = _folder(ws, run)
    if _ids(folder, _OFFER) == [*_texts(ws, run)]:
        return
    with ws.board.transaction():  # So that nobody takes a message back meanwhile.
        retract(ws, run)
        if texts := _texts(ws, run):
            reply = prompts.hook_reply(agent, agent.steer_event or "", "\n\n".join(texts.values()))
            write_private(folder / f"{'-'.join(map(str, texts))}{_OFFER}", reply)


def retract(ws: Workspace, run: Run) -> None:
    """Remove the offer. The messages that a hook has taken before that count as delivered."""
    board, folder = ws.board, _folder(ws, run)
    for file in folder.glob(f"*{_OFFER}"):
        with suppress(OSError):  # A hook has taken it just now.
            file.unlink()
    taken = _ids(folder, _TAKEN)
    for message in board.outbox.pending(run.task_id) if taken else ():
        if message.id in taken and board.outbox.advance(message, Delivery.DELIVERED):
            turn = board.turns.last_of(run.task_id)
            if turn and not message.label:
                board.turns.add_prompt(turn.id, as_typed(message.text))


def _folder(ws: Workspace, run: Run) -> Path:
    return ws.run_dir(run.task_id, run.id) / prompts.STEERING_FOLDER


def _ids(folder: Path, suffix: str) -> list[int]:
    names = (file.name.removesuffix(suffix) for file in folder.glob(f"*{suffix}"))
    return [int(word) for name in names for word in name.split("-") if word.isdecimal()]


def _texts(ws: Workspace, run: Run) -> dict[int, str]:
    """The urgent messages by id, as many as one reply can hold."""
    texts: dict[int, str] = {}
    pending = ws.board.outbox.pending(run.task_id)
    for message in [m for m in pending if m.urgent and m.state is Delivery.QUEUED][:_MOST_MESSAGES]:
        text = _worded(ws, message)
        if sum(map(len, texts.values())) + len(text) > _LONGEST_OFFER:
            break
        texts[message.id] = text
    return texts


def _worded(ws: Workspace, message: Message) -> str:
    text = as_typed(message.text)
    if len(text) > _LONGEST_MESSAGE:
        text = prompts.pointer(ws, message.task_id, text)
    return text if message.label else f"{_FROM_USER}\n\n{text}"
