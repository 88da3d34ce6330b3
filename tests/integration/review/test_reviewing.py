"""Reading a task's files, marking and commenting on them, and dropping one."""

import os
from functools import partial

import pytest

from mux.commands.comments import comment, drop_file, listed, send_comments
from mux.commands.diff import current, mark_file, mark_seen
from mux.commands.merge import Merge, merge
from mux.commands.undo import undo
from mux.errors import MuxError, NotAllowed
from mux.git.patch import files_between
from mux.model import Actor, Status
from mux.model.diffs import message_of
from mux.review import drop
from mux.views import diff_reader
from mux.worktrees import snapshot
from tests.support.commands import context
from tests.support.rows import worked_on

ODD = 'sp ace "q" b/\tdiff --git\n' + os.fsdecode(b"\xff")


def read(ws, task):
    return diff_reader.Reader(ws, task, partial(current, context(ws)))()


def by_path(ws, task):
    return {file.path: file for file in read(ws, task).files}


def notes(ws, task):
    return diff_reader.notes_on(ws, read(ws, task))


def test_each_kind_of_change_is_told_apart(box, ws):
    old = {"edit": "one\n-- two\n\n", "old": "same\n" * 9, "gone": "y\n", "kind": "a\n", "run": ""}
    before = box.commit(old)
    box.git("mv", "old", "new")
    box.git("rm", "gone", "kind")
    (box.repo / "kind").symlink_to("edit")
    (box.repo / "run").chmod(0o755)
    for path, text in {
        "edit": "one\n++ two\r\n\ndiff --git a b",
        "image": "\0",
        ODD: "x\n",
    }.items():
        box.write(path, text)
    box.write("web/package-lock.json", "{}\n")
    box.git("add", "-A")
    box.git("commit", "-qm", "Change")
    files = {file.path: file for file in files_between(ws.git, before, "HEAD")}
    assert {path: (file.remarks, file.added, file.removed) for path, file in files.items()} == {
        "edit": (["␍ marks a CRLF line end"], 2, 1),
        "gone": (["deleted"], 0, 1),
        "image": (["new", "binary"], 0, 0),
        "kind": (["now a link"], 1, 1),
        "new": (["renamed from old"], 0, 0),
        "run": (["now executable"], 0, 0),
        ODD: (["new"], 1, 0),
        "web/package-lock.json": (["new", "lock file"], 1, 0),
    }
    assert [tuple(line) for line in files["edit"].lines[1:]] == [
        (" ", 1, 1, "one"),
        ("-", 2, 0, "-- two"),
        ("+", 0, 2, "++ two␍"),
        (" ", 3, 3, ""),
        ("+", 0, 4, "diff --git a b"),
        ("\\", 0, 0, " No newline at end of file"),
    ]


def test_a_mark_lapses_with_its_file_and_the_next_look_knows_what_is_new(box, ws):
    task = worked_on(ws, box, "Two", {"a": "1\n", "b": "1\n"})
    first = read(ws, task)
    assert first.fresh is None
    mark_seen(context(ws), task, first.changes.new)
    for file in first.files:
        mark_file(context(ws), task, file.digest, seen=True)

    box.write("b", "1\n2\n", cwd=ws.area / str(task))
    second, seen = read(ws, task), notes(ws, task).seen
    assert [file.path for file in second.files if file.digest in seen] == ["a"]
    assert [(file.path, file.added) for file in second.fresh] == [("b", 1)]
    merge(context(ws), [Merge(task_id=task, read=second.changes.new, into="nowhere")])
    assert ws.board.tasks.get(task).seen == second.changes.new
    with pytest.raises(MuxError, match="has changed since you read it"):
        merge(context(ws), [Merge(task_id=task, read=first.changes.new)])


def test_what_came_with_the_base_is_not_new_work(box, ws):
    task = worked_on(ws, box, "One", {"a": "1\n"})
    mark_seen(context(ws), task, read(ws, task).changes.new)
    box.commit({"theirs": "x\n"})
    box.git("merge", "main", cwd=ws.area / str(task))
    assert read(ws, task).fresh == []


def test_comments_make_one_message_and_outlive_a_failed_send(box, ws):
    box.commit({"a.py": "old = 1\n"})
    task = worked_on(ws, box, "One", {"a.py": "new = 1\n", ODD: "x\n"})
    _, removed, added = by_path(ws, task)["a.py"].lines
    for path, line, text in [("a.py", removed, "Keep"), ("a.py", added, "Typo"), (ODD, None, "No")]:
        comment(context(ws), task, path, line, text)
    _, typo, odd = notes(ws, task).comments
    comment(context(ws), task, "a.py", added, "Why?", old=typo)
    comment(context(ws), task, ODD, None, " ", old=odd)
    with pytest.raises(NotAllowed):
        comment(context(ws, Actor("task 1", task)), task, "a.py", None, "Looks good")
    with pytest.raises(MuxError, match="not running"):
        send_comments(context(ws), task)
    assert message_of(notes(ws, task).comments, "Nearly.") == (
        "Nearly.\n\nPlease address these review comments.\n\n"
        "a.py:1 (a line that you removed)\n> old = 1\nKeep\n\na.py:1\n> new = 1\nWhy?"
    )


@pytest.mark.parametrize("committed", [False, True])
def test_any_kind_of_change_is_dropped_and_put_back(box, ws, committed):
    box.commit({"edit": "1\n", "gone": "2\n", "old": "same\n" * 9, "*": "3\n"})
    work = {"edit": "9\n", "gone": None, "old": None, "d/new": "same\n" * 9, "*": "4\n", ODD: "x"}
    task = worked_on(ws, box, "All", work)
    if committed:
        box.commit(cwd=ws.area / str(task))
    whole = by_path(ws, task)
    assert len(whole) == 5
    for path, file in whole.items():
        operation = drop_file(context(ws), task, file)
        assert by_path(ws, task).keys() == whole.keys() - {path}
        assert [comment.text for comment in notes(ws, task).comments] == [drop.NOTE]
        undo(context(ws), operation.id)
        assert (by_path(ws, task), notes(ws, task).comments) == (whole, ())


def test_a_drop_never_overwrites_or_disturbs(box, ws):
    task = worked_on(ws, box, "One", {"a": "first\n"})
    file, path = by_path(ws, task)["a"], ws.area / str(task) / "a"
    operation = drop_file(context(ws), task, file)
    path.write_text("second\n")
    with pytest.raises(MuxError, match="has changed since it was dropped"):
        undo(context(ws), operation.id)
    assert box.git("show", f"refs/mux/operations/{operation.id}/work@{{1}}:a") == "first"

    ws.board.runs.update(ws.board.tasks.get(task).run_id, ended_at=None, status=Status.WORKING)
    with pytest.raises(MuxError, match="not at rest"):
        drop_file(context(ws), task, file)
    assert path.read_text() == "second\n"


def test_dropping_a_file_that_replaced_a_folder_brings_the_folder_back(box, desk):
    box.commit({"a/b": "old\n"})
    ws, task = desk.ws, desk.task({"a/b": None})
    (desk.folder(task) / "a").rmdir()
    desk.edit(task, {"a": "new\n"})
    taken = snapshot.measure(ws, task)
    (file,) = (f for f in files_between(ws.git, taken.fork, taken.commit) if f.path == "a")
    operation = drop_file(context(ws), task, file)
    assert desk.changed(task) == []
    undo(context(ws), operation.id)
    assert desk.changed(task) == ["a", "a/b"]


@pytest.mark.parametrize(
    ("later", "place"),
    [
        ({"a": "0\n0\n1\n2\n3\n4\n5\n"}, "a:5\n"),
        ({"a": "3\n4\n5\n6\n"}, "a:1\n"),
        ({"a": "one\n1.5\n2\n3\n3.5\n4\n"}, "a:4\n"),
        ({"a": None, "b": "0\n1\n2\n3\n4\n5\n"}, "b:4\n"),
        ({"a": "1\n2\nthree\n4\n5\n"}, "a (a line that has changed since)\n"),
        ({"a": None}, "a (a line that has changed since)\n"),
    ],
)
def test_a_comment_follows_its_line_or_is_outdated(desk, later, place):
    ws, task = desk.ws, desk.task({"a": "1\n2\n3\n4\n5\n"})
    diff = read(ws, task)
    line = next(line for line in diff.files[0].lines if line.text == "3")
    comment(context(ws), task, "a", line, "Why?", written_on=diff.changes.new)
    desk.edit(task, later)
    assert message_of(listed(context(ws), task)).endswith(f"\n{place}> 3\nWhy?")


def test_comments_are_not_sent_to_a_shell_which_would_run_their_quotes(box, ws):
    task = box.new("-a", "shell", "--title", "By hand")
    box.write("a.txt", "README.md\n", cwd=box.worktree(task))
    comment(context(ws), task, "a.txt", by_path(ws, task)["a.txt"].lines[1], "Why?")
    with pytest.raises(MuxError, match="would run the comments"):
        send_comments(context(ws), task)
    assert (len(notes(ws, task).comments), ws.board.outbox.of_task(task)) == (1, [])
