"""Looks after one run: reads its signals and its screen, decides, saves, and delivers its mail."""

import time
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path

from mux.agents import catalog, prompts, signals
from mux.agents.adapter import adapter_of
from mux.agents.screen import Box, Look, look_at
from mux.agents.spool import Spool
from mux.config.schema import Config, Profile
from mux.errors import BadInput, GitFailed, Taken
from mux.files import write_private
from mux.messaging import delivery
from mux.model import SUPERVISOR, Delivery, Purpose, Run, Source, State, Status
from mux.tasks import stopping
from mux.text import age
from mux.tmux.panes import Pane, Screen
from mux.watchdog import compaction, status
from mux.watchdog.recorder import record
from mux.watchdog.watch import Memory, Phase, TurnBegan, Watch
from mux.workspace import Workspace
from mux.worktrees import snapshot

_MEASURE_EVERY = 5.0
_EXIT_CODE_PATIENCE = 3.0
_FRESH_LOG = 3.0
"""A CLI writes its log a little after it has signalled, so the log is read for this long."""


@dataclass(frozen=True)
class Sight:
    """What tmux said. `trouble` is set if it could not be asked, and then nothing else is."""

    at: float
    pane: Pane | None = None
    screen: Screen | None = None
    trouble: str = ""


class Observer:
    """Keeps the little that is not worth saving: mostly, how long the screen has stood still."""

    def __init__(self, ws: Workspace, run: Run) -> None:
        self.ws = ws
        self._folder = ws.run_dir(run.task_id, run.id)
        self.spool = Spool(self._folder)
        self.offset = -1
        self.seen_at = 0.0
        """When the screen was last captured."""
        self._look: Look | None = None
        self._changed_at = self._measured_at = self._signalled_at = time.time()
        self._resized_at = 0.0
        self._dead_since: float | None = None
        self._before_enter: Look | None = None
        self._agent: tuple[Config, Profile] | None = None

    def attend(self, run_id: int, sight: Sight, config: Config) -> None:
        board = self.ws.board
        run = board.runs.find(run_id)
        if run is None or not run.live or run.stopped:
            return
        agent = self._profile(config, run)
        known = {field.name for field in fields(Memory)}
        watch = Watch(
            run=replace(run),
            memory=Memory(**{key: value for key, value in run.watch.items() if key in known}),
            agent=agent,
            settings=config.watchdog,
            threshold=config.compact_at(agent),
            now=time.time(),
            in_turn=run.turn_id is not None,
            pending=board.outbox.pending(run.task_id),
        )
        start = watch.memory.offset
        self._listen(watch)
        courier = None
        if sight.trouble:
            status.cannot_ask(watch, sight.trouble)
        elif sight.pane is None or sight.pane.dead:
            self._see_the_end(watch, sight.pane)
        else:
            courier = delivery.Courier(self.ws, agent, sight.pane, lambda: self._disturbed(watch))
            self._see(watch, sight, courier)
        if not record(self.ws, run, watch):
            return
        self.offset = watch.memory.offset
        self.spool.forget(start, self.offset)
        self._answer_hooks(watch, config)
        if courier and self._look:
            self._deliver(watch, courier, config, self._look)
            self._keep_house(watch, courier.pane, self._look)
        elif sight.trouble:
            self._hold(run, sight.trouble)

    def _profile(self, config: Config, run: Run) -> Profile:
        if self._agent is None or self._agent[0] is not config:
            try:
                self._agent = config, catalog.profile(config, run.agent)
            except BadInput:  # Its table has left the configuration while it runs.
                self._agent = config, self._agent[1] if self._agent else Profile()
        return self._agent[1]

    def _listen(self, watch: Watch) -> None:
        entries, watch.memory.offset = self.spool.read(watch.memory.offset)
        adapter = adapter_of(watch.agent)
        shown = None
        for entry in entries:
            if signal := signals.translate(entry, watch.agent):
                self._signalled_at = watch.now
                if signal.kind == "compacting":
                    self._read_log(watch)  # The use that set it off.
                status.hear(watch, signal)
                if signal.source is Source.HOOKS and signal.used:
                    shown = signals.Reading(signal.used, signal.at)
        fresh = watch.now - self._signalled_at < _FRESH_LOG
        # The status line is the second source: it can show the old use again after a compaction.
        stale = shown and watch.memory.unconfirmed and shown.used == watch.memory.used_before
        if adapter and fresh and not self._read_log(watch) and shown and not stale:
            compaction.read(watch, shown)

    def _read_log(self, watch: Watch) -> bool:
        adapter, log = adapter_of(watch.agent), watch.run.transcript
        if adapter and log and (reading := adapter.read_usage(Path(log))):
            compaction.read(watch, reading)
            return True
        return False

    def _disturbed(self, watch: Watch) -> bool:
        """Whether the agent has signalled anything but rest since the look began."""
        heard = (signals.translate(e, watch.agent) for e in self.spool.read(watch.memory.offset)[0])
        return any(signal and signal.kind not in ("usage", "idle", "ready") for signal in heard)

    def _see_the_end(self, watch: Watch, pane: Pane | None) -> None:
        self._dead_since = self._dead_since or watch.now
        if pane and pane.exit_code is None and watch.now - self._dead_since < _EXIT_CODE_PATIENCE:
            return
        status.exited(watch, pane.exit_code if pane else None, pane_gone=pane is None)

    def _see(self, watch: Watch, sight: Sight, courier: delivery.Courier) -> None:
        changed = False
        if sight.screen:
            old, self._look = self._look, look_at(sight.screen, watch.agent.screen)
            self.seen_at = sight.at
            if old and old.width != self._look.width:
                self._resized_at = watch.now
            # A redraw after an attach, and the user's typing, are not the agent's work.
            if old is None or old.output != self._look.output:
                self._changed_at = watch.now
                typing = self._look.box is Box.DRAFT and watch.run.status is Status.IDLE
                redrawn = watch.now - self._resized_at < status.SETTLED
                changed = old is not None and not (typing or redrawn)
        if self._look is None:
            return
        sending = watch.pending[0] if watch.pending else None
        if sending and sending.state is Delivery.SENDING:
            if courier.follow_up(watch.run, sending, self._before_enter):
                status.receipt(watch)
            elif watch.pending[0].state is Delivery.IN_DOUBT:
                self._doubt(watch.run, watch.pending.pop(0).note)
            changed = False
        still_for = watch.now - self._changed_at
        status.see(watch, self._look, still_for, changed=changed)
        compaction.decide(watch, self._look, still_for)

    def _answer_hooks(self, watch: Watch, config: Config) -> None:
        """Leave what the hooks are to reply with, since they cannot ask."""
        if not (adapter := adapter_of(watch.agent)):
            return
        halt = self._folder / "halt"
        if not watch.halt:
            halt.unlink(missing_ok=True)
        elif not halt.exists() and not self._halt_is_unread(watch):
            write_private(halt, adapter.halt_reply())
        if watch.effects and (
            watch.memory.phase == Phase.ASKED
            or any(isinstance(effect, TurnBegan) for effect in watch.effects)
        ):
            write_private(
                self._folder / "restate", adapter.restate_reply(self._task(watch, config))
            )

    def _halt_is_unread(self, watch: Watch) -> bool:
        return any(entry.event == "Halted" for entry in self.spool.read(watch.memory.offset)[0])

    def _task(self, watch: Watch, config: Config) -> str:
        task = self.ws.board.tasks.get(watch.run.task_id)
        return prompts.restatement(self.ws, task, prompts.brief(task, config, watch.agent))

    def _deliver(self, watch: Watch, courier: delivery.Courier, config: Config, look: Look) -> None:
        run, outbox = watch.run, self.ws.board.outbox
        message = next(iter(outbox.pending(run.task_id)), None)
        if message is None or message.state is not Delivery.QUEUED:
            return
        why = delivery.obstacle(run, look, message, watch.agent)
        if watch.memory.phase == Phase.RUNNING and not why:
            why = "the agent is compacting"
        if why:
            self._hold(run, why)
            stuck = why == delivery.NO_BOX and watch.now - self._changed_at > status.SETTLED * 4
            flag = f"a message is held: {why}"
            if stuck and self.ws.board.tasks.get(run.task_id).attention != flag:
                self.ws.board.tasks.flag(run.task_id, SUPERVISOR, flag)
            return
        prose = message.purpose is Purpose.TEXT and not delivery.is_command(message.text)
        postscript = f"\n\n{self._task(watch, config)}" if watch.memory.restate and prose else ""
        self._before_enter = courier.send(run, message, postscript)
        if outbox.get(message.id).state is Delivery.IN_DOUBT:
            self._doubt(run, message.note)

    def _hold(self, run: Run, why: str) -> None:
        for message in self.ws.board.outbox.pending(run.task_id):
            if message.state is Delivery.QUEUED and message.note != why:
                self.ws.board.outbox.update(message.id, note=why)

    def _doubt(self, run: Run, why: str) -> None:
        self.ws.board.tasks.flag(run.task_id, SUPERVISOR, f"a message may not have arrived: {why}")

    def _keep_house(self, watch: Watch, pane: Pane, look: Look) -> None:
        """Keep the card's size current, and stop an agent that has long been idle in `review`."""
        run = watch.run
        active = max(self._changed_at, self._signalled_at) > self._measured_at - _MEASURE_EVERY
        if watch.in_turn and active and watch.now - self._measured_at > _MEASURE_EVERY:
            with suppress(GitFailed):  # Files can vanish under git while the agent works.
                snapshot.measure(self.ws, run.task_id)
            # A large worktree is measured less often: for at most a fiftieth of the time.
            self._measured_at = time.time() + 50 * (time.time() - watch.now) - _MEASURE_EVERY / 2
        rested = watch.now - max(run.status_at, self._changed_at)
        resumable = (watch.agent.resume or watch.agent.resume_args) and not watch.agent.unrestricted
        if (
            resumable
            and run.status is Status.IDLE
            and rested > watch.settings.stop_idle_after
            and not (pane.attached or watch.pending or run.reason or look.box is Box.DRAFT)
            and self.ws.board.tasks.get(run.task_id).state is State.REVIEW
        ):
            with suppress(Taken):  # It is being merged or discarded.
                stopping.stop(self.ws, SUPERVISOR, run.task_id, f"stopped after {age(rested)} idle")
