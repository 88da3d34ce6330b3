"""The globs of `--path` and `protected`.

`*` stays within a folder and `**` crosses folders. A folder stands for all that is in it, and
letter case is ignored, as some file systems ignore it.
"""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase, translate
from functools import lru_cache

_WILD = re.compile(r"[*?]|\[.+?\]")


def matching(globs: Iterable[str], paths: Iterable[str]) -> list[str]:
    """The paths that a glob names. As in `.gitignore`, a bare name counts at any depth."""
    split = [_parts(glob, anywhere=True) for glob in globs]
    names = [parts[1] for parts in split if len(parts) == 2 and parts[0] == "**"]
    is_named = re.compile("|".join(f"{translate(n)}|{re.escape(n)}" for n in names) or "(?!)")
    patterns = [(*parts, "**") for parts in split if len(parts) != 2 or parts[0] != "**"]

    def matches(parts: list[str]) -> bool:
        is_below_name = any(map(is_named.fullmatch, parts))
        return is_below_name or any(_intersect(each, parts, literal=True) for each in patterns)

    return [path for path in paths if matches(path.lower().split("/"))]


def overlap(ours: Iterable[str], theirs: Sequence[str]) -> bool:
    """Whether some path may match both lists. A bare name with no wildcard is top-level only."""
    return any(_overlap(one, other) for one in ours for other in theirs)


@lru_cache(4096)
def _overlap(one: str, other: str) -> bool:
    def area(glob: str) -> tuple[str, ...]:
        parts = _parts(glob, anywhere=bool(_WILD.search(glob)))
        is_file = "." in parts[-1][1:] and not glob.endswith("/")
        return parts if is_file else (*parts, "**")

    return _intersect(area(one), area(other), literal=False)


def _parts(glob: str, *, anywhere: bool) -> tuple[str, ...]:
    parts = [part for part in glob.strip().lower().split("/") if part not in ("", ".")] or ["**"]
    return ("**", *parts) if anywhere and "/" not in glob.rstrip("/") else tuple(parts)


def _intersect(ours: Sequence[str], theirs: Sequence[str], *, literal: bool) -> bool:
    """Whether two split globs can match one path. With `literal`, `theirs` is a plain path."""
    reached = {(0, 0)}
    for i in range(len(ours) + 1):
        for j in range(len(theirs) + 1):
            if (i, j) not in reached:
                continue
            one, other = (p[k] if k < len(p) else None for p, k in ((ours, i), (theirs, j)))
            if one == "**" or (other == "**" and not literal):
                reached |= {(i + 1, j), (i, j + 1)}
            elif one and other and _names_intersect(one, other, literal):
                reached.add((i + 1, j + 1))
    return (len(ours), len(theirs)) in reached


def _names_intersect(one: str, other: str, literal: bool) -> bool:
    if one == other or fnmatchcase(other, one):
        return True
    if literal:
        return False
    ours, theirs = _WILD.split(one), _WILD.split(other)
    if len(ours) == 1 or len(theirs) == 1:
        return fnmatchcase(one, other)
    # Two patterns can match one name unless their fixed prefixes or suffixes differ.
    starts, ends = (sorted((ours[at], theirs[at]), key=len) for at in (0, -1))
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])
