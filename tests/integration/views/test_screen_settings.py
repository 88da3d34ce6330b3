"""The settings that the first frame uses are saved, and are never out of date."""

import pytest

from mux.errors import BadInput
from mux.views import screen_settings


def test_they_are_validated_once_for_each_version_of_the_files(box, desk, mocker):
    validating = mocker.spy(screen_settings, "config_of")
    for theme in ("light", "dark"):
        box.write(box.user_config, f'theme = "{theme}"\n')
        first = screen_settings.load(desk.ws)
        assert first.theme == theme
        assert screen_settings.load(desk.ws) == first == screen_settings.of(desk.ws.settings())
    assert validating.call_count == 2


def test_a_mistake_is_reported_although_earlier_settings_are_saved(box, desk):
    screen_settings.load(desk.ws)
    box.write(box.user_config, 'theme = "purple"\n')
    with pytest.raises(BadInput, match="theme"):
        screen_settings.load(desk.ws)


@pytest.mark.parametrize("text", ["", '["e6'])
def test_a_damaged_copy_is_made_again(box, desk, text):
    first = screen_settings.load(desk.ws)
    (box.state / "screen-settings.json").write_text(text)
    assert screen_settings.load(desk.ws) == first
