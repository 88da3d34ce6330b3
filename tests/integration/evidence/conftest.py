"""A project whose tests are shell scripts, and whose check logs each run."""

import json

import pytest

from tests.support.steps import waiting_at

FILES = {
    "calc.sh": "add() { echo $(($1 + $2)); }\n",
    "tests/add.sh": 'assert() { test "$@" || exit 1; }\nassert "$(add 2 2)" = 4\n',
}
CHECK = 'for each in tests/*.sh; do sh -c ". ./calc.sh; . ./$each" || exit 1; done'
BROKEN = {"calc.sh": "add() { echo 0; }\n"}
WEAKENED = BROKEN | {"tests/add.sh": FILES["tests/add.sh"].replace("= 4", "!= ''")}
FEATURE = {
    "calc.sh": f"{FILES['calc.sh']}neg() {{ echo -$1; }}\n",
    "tests/neg.sh": 'test "$(neg 2)" = -2\n',
}


class Project:
    def __init__(self, box):
        self.box, self._tally = box, box.write(box.gates / "runs")
        box.commit(FILES)
        self.configure()

    def configure(self, *, gate=None, **keys):
        """With a gate, each run in a tree that has the file `slow` waits there."""
        wait = f"if test -e slow; then {waiting_at(gate)}; fi; " if gate else ""
        self.check = f'echo "$MUX_TASK" >>{self._tally}; {wait}{CHECK}'
        keys = {"check": self.check} | keys
        self.box.config("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))

    @property
    def runs(self):
        """The task of each run so far."""
        return [*map(int, self._tally.read_text().split())]


@pytest.fixture
def project(box):
    return Project(box)
