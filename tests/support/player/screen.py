"""What the player shows. Claude's layout follows the real CLI's, which mux reads."""

import re
import time
from dataclasses import dataclass, field

SPINNER = ["✻ Pondering…", "✶ Spelunking…", "✽ Brewing…", "· Whittling…"]
FRAMES_PER_SECOND = 8


@dataclass
class Dialog:
    kind: str
    text: str
    selected: int = 0
    accepted: bool | None = None

    @property
    def choices(self):
        if self.kind == "trust":
            return ["No, exit", "Yes, I trust this folder"]
        return ["1. Yes", "2. No"]

    def lines(self, width):
        heading, question, footer = {
            "trust": ("Trust this repository?", "", "enter to confirm"),
            "permission": ("Bash command", "Do you want to proceed?", "tab to amend"),
            "question": ("Ask", "", "esc to interrupt · enter to select"),
        }[self.kind]
        choices = [
            f" {'❯' if index == self.selected else ' '} {choice}"
            for index, choice in enumerate(self.choices)
        ]
        body = [f" {line}" for line in (heading, "", *wrap(self.text, width - 1), "", question)]
        return ["─" * width, *body, *choices, "", f" {footer} · esc to cancel"]


@dataclass
class Draft:
    """The input box: what would be sent, and what is shown for it."""

    text: str = ""
    shown: str = ""
    collapsed: bool = False

    def add(self, text, shown=None):
        self.text += text
        self.shown += shown or text
        self.collapsed |= bool(shown)


@dataclass
class Screen:
    boxed: bool
    history: list = field(default_factory=lambda: ["Stand-in agent", ""])
    draft: Draft = field(default_factory=Draft)
    dialog: Dialog | None = None
    compacting: bool = False

    def print(self, text):
        self.history = [*self.history, *text[-4000:].split("\n"), ""][-200:]

    def lines(self, width, options, *, busy):
        lines = wrap("\n".join(self.history), width)
        if self.dialog:
            return lines + self.dialog.lines(width)

        frame = int(time.monotonic() * FRAMES_PER_SECOND)
        spinner = SPINNER[frame % len(SPINNER)] if busy else ""
        if self.compacting:
            spinner = "✶ Compacting conversation…"
        elif options.flicker and frame % 3 == 0:
            spinner = ""

        first, *rest = wrap(self.draft.shown[-2000:], width - 3)
        typed = [first, *(f"  {line}" for line in rest)]
        if options.hint and not self.draft.text:
            typed = [f"\x1b[7m{options.hint[0]}\x1b[0m\x1b[2m{options.hint[1:]}\x1b[0m"]
        else:
            typed[-1] += "\x1b[7m \x1b[0m"
        if not self.boxed:
            return [*lines, spinner, f"> {typed[0]}", *typed[1:]]
        rule = f"\x1b[38;5;244m{'─' * width}\x1b[0m"
        footer = "  ⏵⏵ accept edits on" + (" · esc to interrupt" if spinner else "")
        return [*lines, spinner, rule, f"❯\u00a0{typed[0]}", *typed[1:], rule, "", footer]


def wrap(text, width):
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", " ", text)
    width = max(width, 1)
    return [
        line[start : start + width]
        for line in text.split("\n")
        for start in range(0, len(line) or 1, width)
    ]
