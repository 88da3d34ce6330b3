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
