"""The colours: the board's own, and those that an agent's sixteen are drawn in."""

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

THEME = Theme(
    "mux",
    primary="#6cb0f5",
    secondary="#b79cf2",
    accent="#6cb0f5",
    warning="#f2c05c",
    error="#f57d85",
    success="#85d18c",
    foreground="#d8dee9",
    background="#14171d",
    surface="#1b1f27",
    panel="#252b36",
)


def terminal_colours(theme: Theme) -> TerminalTheme:
    def rgb(colour: str | None) -> tuple[int, int, int]:
        return Color.parse(colour or "gray").rgb

    hues = [theme.error, theme.success, theme.warning, theme.primary, theme.secondary, "#6fd0d6"]
    normal = [rgb(colour) for colour in (theme.panel, *hues, theme.foreground)]
    bright = [rgb(colour) for colour in ("gray", *hues, "white")]
    return TerminalTheme(rgb(theme.background), rgb(theme.foreground), normal, bright)
