"""Sanitises, shortens and formats text from users and agents."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

LABEL = "[mux]"
"""The prefix of mux's own text for an agent, since a leading `!` or `/` can run a command."""
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_REORDERING = re.compile(r"[\u202a-\u202e\u2066-\u2069]")
"""Bidirectional controls, which change the order in which text is drawn."""
_JOINER = r"[\u200c\u200d\ufe00-\ufe0f]"
_INVISIBLE = (
    r"[\u00ad\u180e\u200b\u200e\u200f\u2060-\u2064\ufeff\U000e0000-\U000e0fff]"
    rf"|(?<![^\x00-\x7f]){_JOINER}+|(?<={_JOINER}{{2}}){_JOINER}+"
)
"""Characters that draw nothing. Emoji and some scripts need a joiner or two after a character."""
_KEYS = (
    r"(?a)"
    r"(?<![\w-])(?:(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza|npm_|pypi-|hf_)"
    r"(?=[a-z_-]{0,40}[A-Z0-9])[\w-]{20,}|A[KS]IA[A-Z0-9]{16}\b|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)"
    r"|(?<=Bearer )[\w.~+/=-]{20,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s+[\w+/=]{16,}|\s+[\w+/]+=+)*"
)
_PASSWORD_IN_URL = r"(://[^\s:/@]{0,200}:)[^\s/@]{1,200}@"


def plain(text: str) -> str:
    """Drop escape sequences and control characters. Newlines and tabs stay."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def without_invisible(text: str) -> str:
    """Drop what a model reads and a person cannot see, such as Unicode tag characters."""
    return re.sub(_INVISIBLE, "", _REORDERING.sub("", text))


def searchable(text: str) -> str:
    """Plain NFC text, with anything that looks like a key or a password redacted."""
    text = re.sub(_KEYS, "[secret]", unicodedata.normalize("NFC", plain(text)))
    return re.sub(_PASSWORD_IN_URL, r"\1[secret]@", text)


def visible(text: str) -> str:
    """Mark each control character instead of dropping it, for text that is being reviewed."""
    return _REORDERING.sub("\ufffd", _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n")))


def one_line(text: str, limit: int = 200) -> str:
    """Plain text on a single line of at most `limit` characters."""
    line = " ".join(_REORDERING.sub("", plain(text.strip()[: limit * 8])).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def last_lines(text: str, limit: int = 40) -> str:
    """The end of a program's output, as plain text."""
    return "\n".join(plain(text).strip("\n").splitlines()[-limit:]).rstrip()


def quoted(text: str) -> str:
    """Quote untrusted text for an agent, so that no line passes for a command or for mux's."""
    return "\n".join(f"> {line}".rstrip() for line in without_invisible(plain(text)).splitlines())


def count(number: int, noun: str) -> str:
    """For example "1 file" or "3 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[object], limit: int = 10) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(one_line(str(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def key_name(tmux_key: str) -> str:
    """For example "Ctrl-q" for tmux's "C-q"."""
    return tmux_key.replace("C-", "Ctrl-").replace("M-", "Alt-")


def duration(seconds: float) -> str:
    """A length of time in its two largest units, such as "5m07s" or "31h20m"."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def size(amount: float) -> str:
    """A number of bytes, such as "3.4 MB"."""
    for unit, least in (("GB", 10**9), ("MB", 10**6)):
        if amount >= least:
            return f"{amount / least:,.1f} {unit}"
    return f"{amount / 1000:.0f} kB"


def age(seconds: float) -> str:
    """A duration in its largest whole unit, such as "5m"."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"


def in_columns(rows: Sequence[Sequence[str]]) -> str:
    """Align rows in columns. The last column is not padded, and may hold any text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join([*map(str.ljust, row[:-1], widths), row[-1]]).rstrip() for row in rows)
    return "\n".join(lines)


def nearest(word: str, choices: Iterable[str]) -> str:
    import difflib  # Only an error needs it, and `mux ls` loads this module.

    return difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=0)[0]
