"""Reads a run's hook signals and its log, and applies them in the order in which they happened."""

import time
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path

from mux.agents import logs, signals
from mux.agents.signals import Signal
from mux.agents.spool import Spool
from mux.config.profile import Profile
from mux.model import Source
from mux.sandbox import logins
from mux.watchdog import compaction, status
from mux.watchdog.watch import Watch

_SEEK_LOG_EVERY = 1.0
_ROUTINE_KINDS = ("usage", "tool", "boundary")
_IDLE_KINDS = ("usage", "idle", "ready", "ended")


class SignalReader:
    def __init__(self, run_dir: Path) -> None:
        self._run_dir = run_dir
        self._spool = Spool(run_dir)
        self._saved_offset = self._routine_until = -1
        self._log: tuple[Path, logs.LogPosition] | None = None
        self._side_logs: dict[Path, logs.LogPosition] = {}
        self._sought_at = 0.0
        self._quiet: set[str] | None = None

    def set_quiet(self, agent: Profile | None) -> None:
        """Let that agent's tool calls and usage wait for the next poll; with None, nothing."""
        rules = agent.hooks if agent else []
        urgent = {r.event for r in rules if r.signal not in (None, *_ROUTINE_KINDS)}
        quiet = set() if None in urgent else {r.event for r in rules if r.event} - urgent
        if quiet != self._quiet:
            with suppress(OSError):  # The disk is full. Then the hooks go on as before.
                self._spool.set_quiet(sorted(quiet))
                self._quiet = quiet

    def has_news(self) -> bool:
        grown = self._log is not None and logs.has_grown(*self._log)
        return grown or self.has_new_signals()

    def has_new_signals(self) -> bool:
        return self._spool.size() != self._saved_offset

    def has_non_routine_signals(self, agent: Profile) -> bool:
        """Whether the spool has new signals other than tool calls and usage."""
        offset = max(0, self._saved_offset, self._routine_until)
        entries, end = self._spool.read(offset, but=self._quiet or ())
        heard = (signals.translate(entry, agent) for entry in entries)
        if any(signal and signal.kind not in _ROUTINE_KINDS for signal in heard):
            return True
        self._routine_until = end
        return False

    def listen(self, watch: Watch) -> None:
        # Read the spool first, so that whatever the CLI logged before a hook is read along with it.
        entries, watch.memory.offset = self._spool.read(watch.memory.offset)
        heard = [signal for entry in entries if (signal := signals.translate(entry, watch.agent))]
        for signal in heard:
            status.identify(watch, self._with_real_transcript(watch, signal))
        if watch.agent.log_lag and any(signal.kind == "completed" for signal in heard):
            time.sleep(watch.agent.log_lag)  # The turn's last message is known from the log alone.
        logged = self._read_log(watch)
        watch.memory.log_read |= any(signal.used for signal in logged)
        while heard or logged:
            log_first = logged and (not heard or logged[0].at <= heard[0].at + status.CLOCK_LAG)
            signal = (logged if log_first else heard).pop(0)
            if signal.source is not Source.REPORT and _has_valid_usage(watch, signal):
                compaction.read(watch, signal.used or 0, signal.at, estimate=signal.estimate)
            status.apply_signal(watch, signal)

    def forget(self, start: int, end: int) -> None:
        """Discard the spool entries from `start` to `end`, once their effects are saved."""
        self._saved_offset = end
        self._spool.forget(start, end)

    def disturbed(self, watch: Watch) -> bool:
        """Whether the agent has signalled any activity since this observation began."""
        return any(kind not in _IDLE_KINDS for kind in self._kinds_since(watch))

    def has_moved_on(self, watch: Watch) -> bool:
        """Whether the turn may have ended, or a dialog opened, since this observation began."""
        return any(kind not in _ROUTINE_KINDS for kind in self._kinds_since(watch))

    def _with_real_transcript(self, watch: Watch, signal: Signal) -> Signal:
        """The path that a hook gives holds only inside its sandbox."""
        if not (signal.transcript and logins.is_sandboxed(self._run_dir)):
            return signal
        conversation = signal.conversation or watch.run.conversation
        if not conversation or (watch.run.transcript and conversation == watch.run.conversation):
            return replace(signal, transcript=None)
        found = logs.find(logs.load_pattern(self._run_dir), conversation)
        return replace(signal, transcript=str(found) if found else None)

    def _kinds_since(self, watch: Watch) -> list[str]:
        entries = self._spool.read(watch.memory.offset)[0]
        return [heard.kind for entry in entries if (heard := signals.translate(entry, watch.agent))]

    def _read_log(self, watch: Watch) -> list[Signal]:
        run, memory = watch.run, watch.memory
        if run.conversation and not run.transcript and self._is_time_to_seek(watch):
            found = logs.find(logs.load_pattern(self._run_dir), run.conversation)
            run.transcript = str(found) if found else None
        if not (run.transcript and watch.agent.log):
            return []
        path = Path(run.transcript)
        place = logs.LogPosition(*(memory.log_place or [run.started_at]))
        found_signals, place = logs.follow(path, place, watch.agent)
        memory.log_place = list(astuple(place))
        self._log = path, place
        return [*self._read_side_logs(watch, path), *found_signals]

    def _read_side_logs(self, watch: Watch, transcript: Path) -> list[Signal]:
        """Read what subagents have spent from their logs. Reading an entry twice does no harm."""
        pattern, spending = watch.agent.side_logs, []
        for path in transcript.with_suffix("").glob(pattern) if pattern else ():
            place = self._side_logs.get(path, logs.LogPosition(0))
            found, self._side_logs[path] = logs.follow(path, place, watch.agent)
            spending += [Signal("usage", 0, Source.LOG, spent=s.spent) for s in found if s.spent]
        return spending

    def _is_time_to_seek(self, watch: Watch) -> bool:
        first, due = not self._sought_at, watch.now - self._sought_at > _SEEK_LOG_EVERY
        if watch.agent.log and (first or (watch.in_turn and (due or self.has_news()))):
            self._sought_at = watch.now
            return True
        return False


def _has_valid_usage(watch: Watch, signal: Signal) -> bool:
    """Whether to trust a signal's usage. The log wins: a hook can be stale after a compaction."""
    memory = watch.memory
    stale = memory.unconfirmed and signal.used == memory.used_before
    return bool(signal.used) and (signal.source is Source.LOG or not (memory.log_read or stale))
