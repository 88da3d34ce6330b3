from itertools import chain, repeat

import pytest

from mux.agents import catalog
from mux.agents.screen import Box, ScreenState
from mux.config.schema import Config
from mux.messaging.delivery import PaneSender
from mux.model import Status

EMPTY, LOADING, DRAFT = (
    ScreenState(Box.EMPTY),
    ScreenState(busy=True),
    ScreenState(Box.DRAFT, draft="Go on"),
)


@pytest.mark.parametrize(
    ("after_loading", "signals", "pastes", "enters"),
    [(EMPTY, False, 2, 1), (DRAFT, False, 1, 1), (EMPTY, True, 1, 0), (LOADING, False, 1, 0)],
)
def test_a_text_that_a_cli_drops_while_it_loads_a_conversation_is_pasted_again(
    mocker, after_loading, signals, pastes, enters
):
    ws = mocker.Mock()
    panes, looks = ws.panes, chain([EMPTY, LOADING, LOADING], repeat(after_loading))
    mocker.patch.object(
        PaneSender, "_look", lambda _: DRAFT if panes.paste.call_count > 1 else next(looks)
    )
    mocker.patch("mux.messaging.delivery._ECHO_TIMEOUT", 1)
    doubt = mocker.patch.object(PaneSender, "_doubt")
    run, gemini = mocker.Mock(status=Status.IDLE, turn_id=None), catalog.profile(Config(), "gemini")
    courier = PaneSender(ws, run, gemini, mocker.Mock(), lambda: signals and panes.paste.called)
    courier.send(mocker.Mock(text="Go on", enters=0))
    assert (panes.paste.call_count, panes.press.call_count) == (pastes, enters)
    assert doubt.called is not bool(enters)
