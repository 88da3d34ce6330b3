"""Only a real edit is in the way: not a binary file, and not one that was merely touched."""

import os

import pytest

from mux.errors import MuxError

KINDS = pytest.mark.parametrize(("name", "text"), [("logo.png", "\0PNG"), ("deps.lock", "text")])


@pytest.fixture(autouse=True)
def attributes(box):
    box.commit({".gitattributes": "*.lock -diff\n"})


@KINDS
def test_a_touched_file_does_not_stop_a_merge_but_an_edited_one_does(box, desk, name, text):
    box.commit({name: f"{text} 1"})
    task = desk.task({name: f"{text} 2"})
    box.write(name, f"{text} 3")
    with pytest.raises(MuxError, match=f"in the way: {name}"):
        desk.merge(task)
    os.utime(box.write(name, f"{text} 1"), (1, 1))
    desk.merge(task)
    assert ((box.repo / name).read_text(), desk.status()) == (f"{text} 2", "")


@KINDS
def test_a_sync_changes_a_file_that_git_does_not_diff(box, desk, name, text):
    box.commit({name: f"{text} 1"})
    task = desk.task({"a": "a\n"})
    box.commit({name: f"{text} 2"})
    desk.sync(task)
    assert (desk.folder(task) / name).read_text() == f"{text} 2"


def test_a_sync_merges_into_an_edited_file_that_git_does_not_diff(box, desk):
    box.commit({"deps.lock": "1\n2\n3\n4\n5\n"})
    task = desk.task({"deps.lock": "one\n2\n3\n4\n5\n"})
    box.commit({"deps.lock": "1\n2\n3\n4\nfive\n"})
    desk.sync(task)
    assert (desk.folder(task) / "deps.lock").read_text() == "one\n2\n3\n4\nfive\n"
