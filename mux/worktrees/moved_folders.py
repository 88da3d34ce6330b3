"""Finds where a task's new files were before it moved their folder.

A move takes along what set-up made there, and what the rules ignore under the old name.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path, PurePosixPath

_MOST_COMPARED = 20


def former_paths(folder: Path, deleted: Collection[str], new: Collection[str]) -> dict[str, str]:
    """The former path of each new file in a moved folder, other than those that git tracked.

    A folder has moved if it is gone, and most of its tracked files are new in one other place.
    """
    by_name = defaultdict(list)
    for path in new if deleted else ():
        by_name[path.rpartition("/")[2]].append(f"/{path}")
    former: dict[str, str] = {}
    for source, inside in _gone_folders(folder, deleted).items() if new else ():
        compared = inside[:_MOST_COMPARED]
        places = Counter(
            path.removesuffix(rest)
            for rest in compared
            for path in by_name[rest.rpartition("/")[2]]
            if path.endswith(rest)
        )
        for place, found in places.most_common(1):
            if 2 * found > len(compared):
                moved = (path for path in new if f"/{path}".startswith(f"{place}/"))
                former |= {path: f"{source}/{path[len(place) :]}" for path in moved}
    return {path: old for path, old in former.items() if old not in deleted}


def _gone_folders(folder: Path, deleted: Collection[str]) -> dict[str, list[str]]:
    """The outermost folders that are gone, each with its deleted files' paths below it."""
    gone = defaultdict(list)
    for path in sorted(deleted):
        above = (str(parent) for parent in reversed(PurePosixPath(path).parents[:-1]))
        if source := next((name for name in above if not os.path.lexists(folder / name)), None):
            gone[source].append(path.removeprefix(source))
    return gone
