"""Observes one run: reads its signals and screen, decides, saves, and delivers its messages."""

import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from mux.agents import briefs, catalog, launch, prompts, sandboxing, secrets
from mux.agents.screen import Box
from mux.agents.spool import Spool
from mux.config.profile import Profile
from mux.config.schema import Config
from mux.errors import BadInput, Busy, TmuxFailed
from mux.messaging import delivery, steering
from mux.messaging.delivery import PaneSender
from mux.model import SUPERVISOR, Delivery, Flag, FlagKind, NoteKind, Purpose, Run, State, Status
from mux.runs import free_memory, stop
from mux.tmux.panes import Pane, Screen
from mux.util import clock, process
from mux.util.files import wake, write_private
from mux.util.text import age
from mux.watchdog import compaction, drift, recovery_policy, screen_status, status, turn_end
from mux.watchdog.interruption import Interrupter
from mux.watchdog.recorder import record
from mux.watchdog.screen_reader import ScreenReader
from mux.watchdog.signal_reader import SignalReader
from mux.watchdog.watch import BecameIdle, Compacted, Memory, Phase, TurnBegan, View, Watch
from mux.workspace import Workspace

_KEEP_SCREEN_EVERY, _KEEP_SCREEN_AMONG_MANY = 30.0, 120.0
_EXIT_CODE_TIMEOUT = 3.0
_FLAG_HELD_AFTER = {NoteKind.NO_BOX: 6.0, NoteKind.DRAFT: 60.0, None: math.inf}
"""Seconds after which a message held for one of these reasons flags the card for attention."""
_AFTER_A_DRAFT = 3.0
"""Delay delivery this long after a draft leaves the box: its turn may not have signalled yet."""
_HALT = json.dumps({"continue": False, "stopReason": "mux pauses to compact the context"})


@dataclass(frozen=True)
class PaneCapture:
    """A pane and its screen at one moment. If tmux could not be reached, `trouble` says why."""

    at: float
    pane: Pane | None = None
    screen: Screen | None = None
    trouble: str = ""


class Observer:
    """Observes one run. It must be replaced if the clock jumps after the reading `began`."""

    def __init__(self, ws: Workspace, run: Run, began: list[float]) -> None:
        self._ws, self._began = ws, began
        self._run_id = run.id
        self._folder = ws.run_dir(run.task_id, run.id)
        self.signal_reader, self.screen_reader = SignalReader(self._folder), ScreenReader()
        self._kept_at, self._keep_every = time.time(), _KEEP_SCREEN_EVERY
        self.expects_turn_end = False
        """A turn is about to end, which no hook will announce."""
        self._dead_since: float | None = None
        self._agent: tuple[Config, Profile] | None = None
        self._quiet: object = None
        self._secrets = secrets.of_run(ws, run)
        launch.update_hook_script(self._folder)

    def set_quiet(self, *, wanted: bool) -> None:
        """Do less for this run, which is one of many at work."""
        self._keep_every = _KEEP_SCREEN_AMONG_MANY if wanted else _KEEP_SCREEN_EVERY
        if (state := (wanted, self._agent)) != self._quiet:
            self._quiet = state
            self.signal_reader.set_quiet(self._agent[1] if wanted and self._agent else None)

    def has_non_routine_signals(self) -> bool:
        return self._agent is None or self.signal_reader.has_non_routine_signals(self._agent[1])

    def observe(self, capture: PaneCapture, config: Config) -> None:
        self.expects_turn_end = False
        run = self._ws.board.runs.find(self._run_id)
        if run is None or not run.live or run.stopped:
            return
        watch = self._watch(run, config)
        if clock.jump_since(self._began):
            return  # Its timestamps are invalid, and the supervisor is about to replace it.
        if jump := clock.jump_since(watch.memory.clock or self._began):
            watch.memory.shift(jump)
        if jump or not watch.memory.clock:
            watch.memory.clock = self._began
        start = watch.memory.offset
        status.restore_status(watch)
        self.signal_reader.listen(watch)
        pane, view = capture.pane, None
        if capture.trouble:
            status.tmux_unreachable(watch, capture.trouble)
            if run.status is Status.UNKNOWN:
                watch.run.status_at = run.status_at
        elif pane is None or pane.dead:
            self._handle_exit(watch, pane)
        elif view := self.screen_reader.view(watch, pane, capture.screen, capture.at):
            self._decide(watch, pane, view)
        screen = self._keep_screen(watch, pane) if pane else ""
        if not record(self._ws, run, watch, screen):
            return
        self.signal_reader.forget(start, watch.memory.offset)
        self._answer_hooks(watch, config)
        if pane and view:
            self._deliver(watch, pane, view, config)
            self._stop_if_long_idle(watch, pane, view, config)
        elif capture.trouble:
            self._ws.board.outbox.hold(run.task_id, capture.trouble)
        if view and (pause := turn_end.look_again_in(watch)) is not None:
            time.sleep(pause)
            self.expects_turn_end = True
            wake(self._ws.wakeup_fifo)

    def _watch(self, run: Run, config: Config) -> Watch:
        if self._agent is None or self._agent[0] is not config:
            try:
                self._agent = config, catalog.profile(config, run.agent)
            except BadInput:  # The agent was removed from the configuration while it ran.
                self._agent = config, self._agent[1] if self._agent else Profile()
        return Watch(
            run=replace(run),
            memory=Memory.of(run),
            agent=self._agent[1],
            settings=config.watchdog,
            threshold=config.compact_at(self._agent[1]),
            now=time.time(),
            in_turn=run.turn_id is not None,
            secrets=self._secrets,
            remedies=self._ws.board.tasks.remedies(run.task_id),
            pending=self._ws.board.outbox.pending(run.task_id),
            free_again=self._ws.board.runs.free_again(run)
            if run.status is Status.LIMITED
            else None,
        )

    def _sender(self, watch: Watch, pane: Pane) -> PaneSender:
        return PaneSender(
            self._ws, watch.run, watch.agent, pane, lambda: self.signal_reader.disturbed(watch)
        )

    def _handle_exit(self, watch: Watch, pane: Pane | None) -> None:
        self._dead_since = self._dead_since or watch.now
        if pane and pane.exit_code is None and watch.now - self._dead_since < _EXIT_CODE_TIMEOUT:
            return
        code, attached = (pane.exit_code, pane.attached) if pane else (None, False)
        status.exited(watch, code, pane_gone=pane is None, attached=attached)

    def _decide(self, watch: Watch, pane: Pane, view: View) -> None:
        if message := watch.sending:
            if self._sender(watch, pane).follow_up(message):
                status.receipt(watch)
            watch.pending = [m for m in watch.pending if m.state is not Delivery.IN_DOUBT]
            view = replace(view, changed=False)  # The change was mux's own typing.
        turn_end.decide(watch, view, partial(process.has_child_since, pane.pid))
        screen_status.apply_screen(watch, view)
        if watch.run.interrupt_turn or watch.memory.interrupt_asked_at:
            Interrupter(self._ws, watch, pane, self.signal_reader).attend()
        compaction.decide(watch, view)
        recovery_policy.follow_limit(watch, view)
        since = watch.memory.children_since

        def is_occupied() -> bool:
            awaits_others = self._ws.board.card(watch.run.task_id).lends_slot
            return awaits_others or process.has_child_since(pane.pid, since)

        recovery_policy.follow_stall(watch, view, is_occupied)
        drift.check(watch)

    def _answer_hooks(self, watch: Watch, config: Config) -> None:
        """Write the files that hold the hooks' replies, since hooks cannot call back into mux."""
        if not watch.agent.hooks:
            return
        if not (spool := Spool(self._folder).folder).is_dir():
            return
        halt = spool / "halt"  # Makes a hook stop the turn at the next tool boundary.
        if not watch.halt:
            halt.unlink(missing_ok=True)
        # The hook may have just halted the turn.
        elif not self.signal_reader.disturbed(watch) and not halt.exists():
            write_private(halt, _HALT)
        turn_began = any(isinstance(effect, TurnBegan) for effect in watch.effects)
        if turn_began or (watch.effects and watch.memory.phase == Phase.ASKED):
            prompts.save_for_hook(self._folder, watch.agent, self._restatement(watch, config))
        if Compacted() in watch.effects:
            # Makes the next hook restate the task, for a CLI that has no hook after a compaction.
            write_private(spool / "remind", "")

    def _restatement(self, watch: Watch, config: Config) -> str:
        task = self._ws.board.tasks.get(watch.run.task_id)
        brief = briefs.brief(self._ws, task, config, watch.agent)
        return prompts.restatement(self._ws, task, brief)

    def _deliver(self, watch: Watch, pane: Pane, view: View, config: Config) -> None:
        board, task_id = self._ws.board, watch.run.task_id
        if any(message.urgent for message in watch.pending):
            self._steer(watch)
        message = next(iter(board.outbox.pending(task_id)), None)
        if message is None or message.state is not Delivery.QUEUED:
            return
        if board.operations.open_on(task_id):  # A subtask may be merging into its worktree.
            return
        sender = self._sender(watch, pane)
        compacting = (
            delivery.Obstacle("the agent is compacting") if watch.memory.compacting else None
        )
        if why := sender.obstacle(view.look, message) or compacting:
            board.outbox.hold(task_id, why.text, why.kind, urgent=False if watch.in_turn else None)
            flag = Flag(FlagKind.MESSAGE, f"a message is held: {why.text}")
            stuck = not pane.attached and view.still_for > _FLAG_HELD_AFTER[why.kind]
            if stuck and flag not in board.tasks.get(task_id).flags:
                board.tasks.flag(task_id, SUPERVISOR, flag.kind, flag.text)
            return
        if watch.now - self.screen_reader.drafted_at < _AFTER_A_DRAFT:
            return
        prose = message.purpose is not Purpose.COMPACT and not delivery.is_command(message.text)
        more = []
        if prose:
            more = [self._postscript(watch, config), sandboxing.pending_notice(self._ws, task_id)]
        if sender.send(message, "\n\n".join(filter(None, more))) and prose:
            sandboxing.forget_notice(self._ws, task_id)

    def _steer(self, watch: Watch) -> None:
        """Offer the urgent messages during a turn. Between turns they are typed like the rest."""
        ws, run = self._ws, watch.run
        hold = partial(ws.board.outbox.hold, run.task_id, urgent=True)
        if watch.in_turn and steering.is_possible(ws, run):
            steering.offer(ws, run, watch.agent)
            after = "its dialog is answered" if run.shows_dialog else "a tool call ends"
            hold(f"it arrives when {after}", NoteKind.OFFERED)
            return
        steering.retract(ws, run)
        if watch.in_turn:
            hold(f"{run.agent} takes no message during a turn", NoteKind.NO_STEERING)

    def _postscript(self, watch: Watch, config: Config) -> str:
        """The task or the last prompt, for an agent that no longer has it in its context."""
        memory, brief = watch.memory, ""
        if memory.lacks_brief:
            task = self._ws.board.tasks.get(watch.run.task_id)
            brief = briefs.brief(self._ws, task, config, watch.agent)
        elif memory.restate:
            return self._restatement(watch, config)
        return prompts.interrupted(brief, memory.forgotten)

    def _keep_screen(self, watch: Watch, pane: Pane) -> str:
        """Index the screen for search when a turn ends, and periodically during one."""
        moved = watch.in_turn and self.screen_reader.changed_at > self._kept_at + self._keep_every
        if moved or any(isinstance(effect, BecameIdle) for effect in watch.effects):
            self._kept_at = watch.now
            with suppress(TmuxFailed):  # The next capture saves whatever is still there.
                return stop.save_screen(self._ws, watch.run, pane, self._secrets)
        return ""

    def _stop_if_long_idle(self, watch: Watch, pane: Pane, view: View, config: Config) -> None:
        run, agent = watch.run, watch.agent
        idle_for = min(watch.now - run.status_at, view.still_for)
        if (
            agent.can_resume
            and not agent.unrestricted
            and run.status is Status.IDLE
            and free_memory.should_stop_idle(config, idle_for)
            and not (pane.attached or watch.pending or run.reason or view.look.box is Box.DRAFT)
            and self._ws.board.tasks.get(run.task_id).state is State.REVIEW
        ):
            with suppress(Busy):  # It is being merged or discarded.
                stop.stop_unless_messages_pending(
                    self._ws, run, f"stopped after {age(idle_for)} idle"
                )
