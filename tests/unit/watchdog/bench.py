"""Drives the watchdog's decisions with a clock of its own, and with no board, tmux or agent."""

from mux.agents import catalog
from mux.agents.screen import Box, ScreenState
from mux.agents.signals import Signal
from mux.config.profile import Profile
from mux.config.schema import Config, Watchdog
from mux.model import Delivery, Message, Purpose, Run, Source, Status
from mux.watchdog import compaction, drift, recovery_policy, screen_status, status, turn_end
from mux.watchdog.watch import BecameIdle, Flagged, Memory, Queued, View, Watch, Withdrawn

CLAUDE = catalog.profile(Config(), "claude")
CUSTOM = Profile(command=["mine"], compact="/compact")
EMPTY, DRAFT = ScreenState(Box.EMPTY), ScreenState(Box.DRAFT, draft="half a")
BUSY, DIALOG = ScreenState(Box.EMPTY, busy=True), ScreenState(dialog="do you want to")
NO_BOX, BARE = ScreenState(), ScreenState(bare=True)


class Bench:
    """One run, launched with a prompt unless `in_turn` is false."""

    def __init__(self, agent=CLAUDE, *, in_turn=True, threshold=80, **settings):
        self.run = Run(
            id=1, task_id=1, agent="x", host="h", token="t",
            started_at=1000, status=Status.STARTING, status_at=1000,
        )  # fmt: skip
        self.watch = Watch(
            self.run, Memory(), agent, Watchdog(**settings), threshold, now=1000, in_turn=in_turn
        )
        self.effects = []
        self.has_child = False
        self._look, self._changed_at = EMPTY, 1000

    def hook(self, kind, text="", source="hooks", **fields):
        return self._hear(kind, Source(source), text, fields)

    def report(self, kind, text="", **fields):
        return self._hear(kind, Source.REPORT, text, fields)

    def _hear(self, kind, source, text, fields):
        self.watch.now += 0.1
        status.apply_signal(self.watch, Signal(kind, self.watch.now, source, text, **fields))
        return self.show(seconds=0)

    def log(self, used, *, age=0):
        """The agent's log gives a reading that is `age` seconds old."""
        compaction.read(self.watch, used, self.watch.now - age)
        return self.show(seconds=0)

    def show(self, look=None, seconds=0.5, *, moving=False, reading=False):
        """Look twice a second. The screen stands still after its first change, unless `moving`."""
        changed = look not in (None, self._look)
        self._look = look or self._look
        for _ in range(max(1, int(seconds * 2))):
            self.watch.now += min(seconds, 0.5)
            if changed := changed or moving:
                self._changed_at = self.watch.now
            still_for = self.watch.now - self._changed_at
            view = View(self._look, still_for, changed, reading, still_for)
            self.watch.halt = False
            turn_end.decide(self.watch, view, lambda _: self.has_child)
            screen_status.apply_screen(self.watch, view)
            compaction.decide(self.watch, view)
            recovery_policy.follow_limit(self.watch, view)
            recovery_policy.follow_stall(self.watch, view, lambda: self.has_child)
            drift.check(self.watch)
            self.save()
            changed = False
        return self

    def exit(self, code, *, pane_gone=False, attached=False):
        status.exited(self.watch, code, pane_gone=pane_gone, attached=attached)
        return self.save()

    def enter(self, text=None):
        """Enter is pressed on the user's text, or else on the first message that is queued."""
        if text:
            self._queue(Purpose.TEXT, text)
        message = self.watch.pending[-1 if text else 0]
        message.state, message.entered_at = Delivery.SENDING, self.watch.now
        return self

    def save(self):
        watch = self.watch
        for effect in watch.effects:
            if isinstance(effect, Queued):
                self._queue(effect.purpose, str(effect.purpose))
            elif isinstance(effect, Withdrawn):
                own = (Purpose.COMPACT, Purpose.CONTINUE)
                watch.pending = [m for m in watch.pending if m.purpose not in own or m.entered_at]
        self.effects += watch.effects
        watch.effects = []
        return self

    def _queue(self, purpose, text):
        self.watch.pending.append(
            Message(
                id=len(self.effects), task_id=1, sender="x", purpose=purpose, text=text,
                state=Delivery.QUEUED, created_at=self.watch.now,
            )
        )  # fmt: skip

    def of(self, kind):
        return [effect for effect in self.effects if isinstance(effect, kind)]

    @property
    def status(self):
        return self.run.status

    @property
    def outcomes(self):
        return [effect.outcome for effect in self.of(BecameIdle)]

    @property
    def asked(self):
        """The purposes of all the messages that mux has queued."""
        return [effect.purpose for effect in self.of(Queued)]

    @property
    def flags(self):
        return [effect.why for effect in self.of(Flagged | BecameIdle) if effect.why]
