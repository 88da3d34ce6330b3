"""Finds the items of a list that an earlier import has made cards of."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from mux.importing.items import Item, TaskList
from mux.model import ImportedItem
from mux.model.commit_messages import title_from


class Match(NamedTuple):
    """`list_id` is the earlier list that this one is a version of, if any."""

    earlier: dict[Item, ImportedItem]
    list_id: int | None


def record_of(item: Item, found: TaskList, file: str) -> ImportedItem:
    """What is remembered of an item. Its ticks, spacing and letter case do not count."""
    spec = item.spec
    text = "\n".join(
        [spec.title, spec.prompt.replace("[x]", "[ ]").replace("[X]", "[ ]"), *spec.accept]
    )
    key = (spec.issue or item.name) if found.has_global_ids and item.name else ""
    digests = _digest(_title_of(item)), _digest(text), found.feature and _digest(found.feature)
    return ImportedItem(0, 0, None, None, None, file, key, item.name, *digests)


def _title_of(item: Item) -> str:
    return item.spec.title or item.spec.prompt.partition("\n")[0] or title_from(item.spec.prompt)


def _digest(text: str) -> str:
    words = " ".join(text.casefold().replace("**", "").split())
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:24]


def match(
    now: dict[Item, ImportedItem],
    before: Sequence[ImportedItem],
    title_of_card: Callable[[int], str],
) -> Match:
    """Pair items with earlier records, each at most once.

    A tracker's key holds in every file. An id such as T001 recurs in every feature, and so do
    some titles, so these count only within versions of one list.
    """
    list_id = _same_list(list(now.values()), before)
    files = {record.file for record in now.values()}
    cards = [record for record in before if record.task_id]
    in_list = [record for record in cards if record.list_id == list_id]
    nearby = [it for it in cards if it.list_id == list_id or it.file in files or not it.name]
    earlier: dict[Item, ImportedItem] = {}

    def pair(records: Sequence[ImportedItem], by: Callable[[ImportedItem], Hashable]) -> None:
        taken = set(earlier.values())
        free = defaultdict(list)
        for record in (record for record in reversed(records) if record not in taken):
            free[by(record)].append(record)
        for item, record in now.items():
            if item not in earlier and by(record) and (same := free[by(record)]):
                earlier[item] = same.pop()

    pair(cards, lambda it: it.key)
    # An issue is known by its address or, from an export that lacks it, by its number.
    pair([it for it in cards if it.key.startswith("#")], lambda it: it.key and it.name)
    pair([it for it in cards if it.key], lambda it: it.key and (it.name, it.title))
    pair([it for it in nearby if not it.key], lambda it: not it.key and it.text)
    pair([it for it in in_list if not it.key], lambda it: not it.key and (it.name, it.title))
    pair([it for it in in_list if not it.key], lambda it: not it.key and it.title)
    known = set(earlier)
    pair([it for it in in_list if not it.key], lambda it: not it.key and it.name)
    for item in earlier.keys() - known:  # Under the same id there may be another task by now.
        old = title_of_card(earlier[item].task_id or 0).casefold()
        new = (item.spec.title or title_from(item.spec.prompt)).casefold()
        if SequenceMatcher(None, old[:200], new[:200]).ratio() < 0.5:
            del earlier[item]
    return Match(earlier, list_id)


def _same_list(now: Sequence[ImportedItem], before: Sequence[ImportedItem]) -> int | None:
    """The earlier list that shares most titles: over half or, if it had the same file, half."""
    titles, files = {record.title for record in now}, {record.file for record in now}
    lists: dict[int, set[str]] = defaultdict(set)
    for record in before:
        lists[record.list_id].add(record.title)
    in_same_file = {record.list_id for record in before if record.file in files}
    shares = [
        (len(titles & others) / min(len(titles), len(others)), list_id in in_same_file, list_id)
        for list_id, others in lists.items()
    ]
    features = {record.feature for record in now if record.feature}
    unlike = {it.list_id for it in before if features and it.feature not in ("", *features)}
    # Two features share many stock tasks. A list that was only renamed still has all of its own.
    shares = [share for share in shares if share[2] not in unlike or share[0] == 1]
    best = max(shares, default=None) if titles else None
    return best[2] if best and best[:2] > (0.5, False) else None
