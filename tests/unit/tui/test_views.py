import subprocess
import sys
from collections import Counter

import pytest
from rich.color import Color, ColorSystem

from mux.config.schema import Config
from mux.errors import BadInput
from mux.tui import actions, theme
from mux.tui.keymap import Keymap
from mux.tui.ui_state import View


@pytest.mark.parametrize(
    ("keys", "said"), [({"merg": "M"}, "Did you mean `merge`"), ({"merge": "hyper+m"}, "such as")]
)
def test_a_mistake_in_the_keys_is_named(keys, said):
    with pytest.raises(BadInput) as raised:
        Keymap(actions.ACTIONS, keys, Config().back_keys)
    assert said in raised.value.hint


def test_each_action_has_a_name_of_its_own():
    assert len({action.name for action in actions.ACTIONS}) == len(actions.ACTIONS)


@pytest.mark.parametrize("view", View)
def test_a_key_has_one_meaning_in_a_view(view):
    keys = Counter(key for a in actions.ACTIONS if view in a.where for key in a.keys.split())
    assert [key for key, uses in keys.items() if uses > 1] == []


def test_with_256_colours_no_background_is_rounded_to_another_hue():
    for each in theme.pair_for("256"):
        for colour in (each.background, each.surface, each.panel, *each.variables.values()):
            exact = Color.parse(colour)
            shown = exact.downgrade(ColorSystem.EIGHT_BIT).get_truecolor()
            are_grey = len({*shown}) == len({*exact.triplet}) == 1
            assert are_grey or shown == exact.triplet, colour


def test_the_first_frame_loads_no_form_and_no_command_that_it_does_not_need():
    program = "import sys, mux.tui.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    dialogs = {name for name in loaded if name.startswith("mux.tui.dialogs.")}
    assert dialogs == {"mux.tui.dialogs.basic"}
    assert not loaded & {"mux.merge.queue", "mux.merge.recovery", "rich.syntax"}
