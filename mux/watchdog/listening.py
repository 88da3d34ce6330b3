"""Hears a run: its signals, and its log."""

import time
from pathlib import Path

from mux.agents import signals
from mux.agents.adapter import adapter_of
from mux.agents.spool import Spool
from mux.model import Source
from mux.watchdog import compaction, status
from mux.watchdog.watch import Watch

_FRESH_LOG = 3.0
"""A CLI writes its log a little after it has signalled, so the log is read for this long."""


class Ear:
    def __init__(self, run_dir: Path) -> None:
        self._spool = Spool(run_dir)
        self._saved_offset = -1
        self.signalled_at = time.time()

    def has_news(self) -> bool:
        return self._spool.size() != self._saved_offset

    def listen(self, watch: Watch) -> None:
        """Take in the new signals, and the use of the context that goes with them."""
        entries, watch.memory.offset = self._spool.read(watch.memory.offset)
        shown = None
        for entry in entries:
            if signal := signals.translate(entry, watch.agent):
                self.signalled_at = watch.now
                if signal.kind == "compacting":
                    self._read_log(watch)  # The use that set it off.
                status.hear(watch, signal)
                if signal.source is Source.HOOKS and signal.used:
                    shown = signals.Reading(signal.used, signal.at)
        if watch.now - self.signalled_at >= _FRESH_LOG or self._read_log(watch) or not shown:
            return
        # The status line is the second source: it can show the old use again after a compaction.
        if not (watch.memory.unconfirmed and shown.used == watch.memory.used_before):
            compaction.read(watch, shown)

    def forget(self, start: int, end: int) -> None:
        """The effects of these entries are saved."""
        self._saved_offset = end
        self._spool.forget(start, end)

    def disturbed(self, watch: Watch) -> bool:
        """Whether the agent has signalled anything but rest since the look began."""
        entries = self._spool.read(watch.memory.offset)[0]
        heard = (signals.translate(entry, watch.agent) for entry in entries)
        return any(signal and signal.kind not in ("usage", "idle", "ready") for signal in heard)

    def _read_log(self, watch: Watch) -> bool:
        adapter, log = adapter_of(watch.agent), watch.run.transcript
        if adapter and log and (reading := adapter.read_usage(Path(log))):
            compaction.read(watch, reading)
            return True
        return False
