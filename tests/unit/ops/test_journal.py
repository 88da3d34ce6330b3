import re
from pathlib import Path

import mux
from mux.merge.recovery import handler_of
from mux.model.operations import KINDS, Closing, Drop, Import, Rescue, Rewind, Takeover
from mux.ops.journal import Handler


def test_each_kind_that_can_be_left_open_recovers_and_each_listed_one_undoes():
    for kind in set(KINDS.values()) - {Drop, Import, Takeover, Rescue}:
        handler = type(handler_of(None, None, kind.__new__(kind)))
        assert callable(handler.apply)
        assert handler.recover is not Handler.recover
        assert (handler.undo is not Handler.undo) == issubclass(kind, Closing | Rewind)


def test_only_the_lock_hands_out_a_locked_task():
    made = re.compile(r"\bLocked(Task|Subtask)\(|cast\(.?Locked")
    files = Path(mux.__file__).parent.rglob("*.py")
    assert [file.name for file in files if made.search(file.read_text())] == ["task_locks.py"]
