"""The `mux` fixture: the command line, called in the process of the test."""

import io
import json
import sys
from dataclasses import dataclass

import pytest

from mux.cli import main


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refusal(self):
        """The one message, which has a next step and leaves stdout empty."""
        lines = [line for line in self.err.splitlines() if not line.startswith("  ")]
        assert self.out == ""
        assert [line.partition(":")[0] for line in lines] == ["error", "hint"], self.err
        return self.err


@pytest.fixture
def mux(box, monkeypatch, capsys):
    """The command line, in this process: far cheaper than `box.mux`, for commands with no pane."""

    def run(*args, code=0, input=b""):
        monkeypatch.setattr(sys, "argv", ["mux", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input)))
        with pytest.raises(SystemExit) as ended:
            main()
        ran = Ran(ended.value.code, *capsys.readouterr())
        assert code in (None, ran.code), ran
        return ran

    return run
