"""What the board remembers of an imported list."""

from typing import NamedTuple


class ImportedItem(NamedTuple):
    """An item of a list. `title` and `text` are digests, and a closed item has no task.

    Versions of one list share a `list_id`. `name` is the item's id in its file, and `key` an id
    that holds in every file. `owner` is the task whose agent imported it. `feature` is what
    the list says that it is about, if its format has that.
    """

    id: int
    list_id: int
    task_id: int | None
    operation_id: int | None
    owner: int | None
    file: str
    key: str
    name: str
    title: str
    text: str
    feature: str
