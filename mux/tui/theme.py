"""The dark and light themes, and the 16 ANSI colours in which an agent's output is drawn.

A terminal with 256 colours has no dark tints: it rounds a dark blue to teal. So it gets themes of
its own, whose colours are all in its palette.
"""

from collections.abc import Mapping
from dataclasses import replace

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme


def _tinted(theme: Theme) -> Theme:
    """Add the backgrounds that mark a line, as tints of the theme's colours."""
    tints = {
        "selected": (theme.primary, 0.24),
        "cursor": (theme.primary, 0.16),
        "notice": (theme.primary, 0.12),
        "needs-you": (theme.warning, 0.14),
        "fails": (theme.error, 0.14),
        "added": (theme.success, 0.11),
        "removed": (theme.error, 0.11),
        "added-word": (theme.success, 0.28),
        "removed-word": (theme.error, 0.28),
    }
    named = {name: Color.parse(of or "").with_alpha(part).hex for name, (of, part) in tints.items()}
    return replace(theme, variables=named)


DARK = _tinted(
    Theme(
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
)
LIGHT = _tinted(
    Theme(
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
)
# fmt: off
_DARK_256 = Theme(
    DARK.name, primary="#5fafff", secondary="#af87ff", accent="#5fd7d7", warning="#ffd75f",
    error="#ff8787", success="#87d787", foreground="#dadada", background="#121212",
    surface="#1c1c1c", panel="#303030",
    variables={
        "selected": "#3a3a3a", "cursor": "#3a3a3a", "notice": "#262626", "needs-you": "#262626",
        "fails": "#262626", "added": "#005f00", "removed": "#5f0000", "added-word": "#008700",
        "removed-word": "#870000",
    },
)
_LIGHT_256 = Theme(
    LIGHT.name, primary="#005faf", secondary="#5f00d7", accent="#005f87", warning="#875f00",
    error="#af0000", success="#005f00", foreground="#121212", background="#ffffff",
    surface="#eeeeee", panel="#dadada", dark=False,
    variables={
        "selected": "#afd7ff", "cursor": "#d7d7ff", "notice": "#eeeeee", "needs-you": "#ffffd7",
        "fails": "#ffd7d7", "added": "#d7ffd7", "removed": "#ffd7d7", "added-word": "#afffaf",
        "removed-word": "#ffafaf",
    },
)
# fmt: on


def pair_for(colour_system: str | None) -> tuple[Theme, Theme]:
    """Return the dark and the light theme for a terminal, given Rich's name for its colours."""
    return (_DARK_256, _LIGHT_256) if colour_system == "256" else (DARK, LIGHT)


def chosen(setting: str, env: Mapping[str, str]) -> str:
    """Return the theme's name. `auto` reads the background colour from $COLORFGBG."""
    is_light = env.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return (LIGHT if setting == "light" or (setting == "auto" and is_light) else DARK).name


def terminal_colours(theme: Theme) -> TerminalTheme:
    def rgb(colour: str | None) -> tuple[int, int, int]:
        return Color.parse(colour or "gray").rgb

    ansi = [theme.error, theme.success, theme.warning, theme.primary, theme.secondary, theme.accent]
    black = theme.panel if theme.dark else theme.foreground
    normal = [rgb(colour) for colour in (black, *ansi, theme.foreground)]
    bright = [rgb(colour) for colour in ("gray", *ansi, theme.foreground)]
    return TerminalTheme(rgb(theme.background), rgb(theme.foreground), normal, bright)
