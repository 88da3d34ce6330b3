"""Finds the conflict markers that a change adds."""

import re
from dataclasses import replace
from pathlib import Path

from mux.git.runner import Git

_USUAL_SIZE = 7


def added(git: Git, old: str, new: str, attributes: Path | None) -> list[str]:
    """The files with more markers than before. The attribute `conflict-marker-size` counts."""
    search = ("-G", "^(<<<|>>>)", "--no-textconv", "--diff-filter=AMR", "--ignore-submodules")
    fields = iter(git.fields("diff-tree", "-r", "-z", "-M", *search, old, new))
    found = []
    for header in fields:
        *_, before, after, how = header.split()
        path = [next(fields) for _ in range(2 if how[0] == "R" else 1)][-1]
        asked = ("check-attr", "-z", "--stdin", "conflict-marker-size")
        size = replace(git, work_tree=attributes).fields(*asked, paths=[path])[2]
        length = int(size) if size.isdecimal() else _USUAL_SIZE
        marker = re.compile(rf"^(?:<{{{length}}}|>{{{length}}})(?: |\r?$)", re.MULTILINE)
        was, now = (
            len(marker.findall(git.ask("cat-file", "blob", blob).out)) if blob.strip("0") else 0
            for blob in (before, after)
        )
        if now > was:
            found.append(path)
    return found
