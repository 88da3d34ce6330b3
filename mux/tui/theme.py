"""The dark and light themes, and the 16 ANSI colours in which an agent's output is drawn."""

from collections.abc import Mapping

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    "mux-dark",
    primary="#6cb0f5",
    secondary="#b79cf2",
    accent="#6fd0d6",
    warning="#f2c05c",
    error="#f57d85",
    success="#85d18c",
    foreground="#d8dee9",
    background="#14171d",
    surface="#1b1f27",
    panel="#252b36",
)
LIGHT = Theme(
    "mux-light",
    primary="#1560b8",
    secondary="#7340c4",
    accent="#0a7078",
    warning="#9a5d00",
    error="#c22836",
    success="#1a7431",
    foreground="#14181e",
    background="#fcfcfa",
    surface="#f3f4f5",
    panel="#e4e7eb",
    dark=False,
)


def chosen(setting: str, env: Mapping[str, str]) -> Theme:
    """Return the theme for the setting. `auto` reads the background colour from $COLORFGBG."""
    is_light = env.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return LIGHT if setting == "light" or (setting == "auto" and is_light) else DARK


def terminal_colours(theme: Theme) -> TerminalTheme:
    def rgb(colour: str | None) -> tuple[int, int, int]:
        return Color.parse(colour or "gray").rgb

    ansi = [theme.error, theme.success, theme.warning, theme.primary, theme.secondary, theme.accent]
    black = theme.panel if theme.dark else theme.foreground
    normal = [rgb(colour) for colour in (black, *ansi, theme.foreground)]
    bright = [rgb(colour) for colour in ("gray", *ansi, theme.foreground)]
    return TerminalTheme(rgb(theme.background), rgb(theme.foreground), normal, bright)
