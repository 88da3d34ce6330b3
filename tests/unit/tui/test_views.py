import subprocess
import sys

import pytest

from mux.config.schema import Config
from mux.errors import BadInput
from mux.tui import actions
from mux.tui.keymap import Keymap


@pytest.mark.parametrize(
    ("keys", "said"), [({"merg": "M"}, "Did you mean `merge`"), ({"merge": "hyper+m"}, "such as")]
)
def test_a_mistake_in_the_keys_is_named(keys, said):
    with pytest.raises(BadInput) as raised:
        Keymap(actions.ACTIONS, keys, Config().detach_key)
    assert said in raised.value.hint


def test_each_action_has_a_name_of_its_own():
    assert len({action.name for action in actions.ACTIONS}) == len(actions.ACTIONS)


def test_the_first_frame_loads_no_form_and_no_command_that_it_does_not_need():
    program = "import sys, mux.tui.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    dialogs = {name for name in loaded if name.startswith("mux.tui.dialogs.")}
    assert dialogs == {"mux.tui.dialogs.basic"}
    assert not loaded & {"mux.merge.queue", "mux.merge.recovery", "rich.syntax"}
