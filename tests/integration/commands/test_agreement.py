"""Use cases that the front ends once decided differently."""

from functools import partial

import pytest

from mux.commands import cards, diff, merge, messages, notes, panes, resume, wait
from mux.commands.comments import drop_file
from mux.commands.diff import current
from mux.commands.merge import Merge
from mux.errors import BadInput, NotAllowed, TimedOut
from mux.model import Actor, Delivery, Spec, State, Status
from mux.tasks import results
from mux.views import diff_reader, merge_preview
from mux.views.overview import Item
from tests.support.commands import context
from tests.support.rows import card, worked_on
from tests.support.steps import say, write

EDITOR = Actor("zed", outside=True)


def test_compacting_brings_back_a_stopped_agent_and_the_guard_says_so(box, ws):
    task = box.new(box.agent("claude").on("Work", say("Done.")))
    box.wait(task, status="idle")
    box.mux("stop", task)
    assert panes.compact.guard(Item(ws.board.card(task))) is None
    box.mux("compact", task)
    assert ws.board.card(task).run.live


def test_an_agent_that_exited_is_not_offered_a_compaction_and_gets_none(box, ws, mux):
    task = worked_on(ws, box, "Gone", {"a": "1\n"})
    assert panes.compact.guard(Item(ws.board.card(task))) == "has no running agent"
    assert "it has exited" in mux("compact", task, code=1).refusal()


def test_resuming_a_done_task_reopens_it_and_the_guard_says_so(box, ws):
    task = box.new(box.agent("claude").on("Work", write("a"), say("Done.")))
    box.wait(task, state="review", status="idle")
    assert resume.resume.guard(Item(ws.board.card(task))) == "is running"
    box.mux("merge", task)
    assert resume.resume.guard(Item(ws.board.card(task))) is None
    assert resume.resume(context(ws), task) is resume.Resumed.REOPENED
    assert ws.board.tasks.get(task).state is State.DOING


def test_a_dropped_file_is_listed_and_undone_by_its_number(box, ws, mux):
    task = worked_on(ws, box, "One", {"a": "1\n"})
    (file,) = diff_reader.Reader(ws, task, partial(current, context(ws)))().files
    number = drop_file(context(ws), task, file).id
    assert [(o["id"], o["action"]) for o in mux("undo", "--list", "--json").json] == [
        (number, "drop")
    ]
    assert mux("undo", number).out == f"task {task}: undid the drop; a is back in the work\n"
    assert (ws.area / str(task) / "a").read_text() == "1\n"
    assert mux("undo", "--list", "--json").json == []


def test_a_plain_undo_takes_back_a_drop_and_not_the_merge_before_it(desk, mux):
    ws, task = desk.ws, desk.task({"a": "1\n"})
    desk.merge(desk.task({"b": "1\n"}))
    (file,) = diff_reader.Reader(ws, task, partial(current, context(ws)))().files
    drop_file(context(ws), task, file)
    mux("undo")
    assert (desk.changed(task), list(desk.files())) == (["a"], ["b"])
    mux("undo")
    assert desk.files() == {}


@pytest.mark.parametrize("way", [merge.merge, merge.enqueue])
def test_nothing_is_queued_if_one_task_differs_from_its_preview(desk, way):
    ws, merges = desk.ws, []
    for task in (desk.task({"a": "1\n"}), desk.task({"b": "1\n"})):
        mark = merge_preview.of(ws, ws.config(), task, Merge(task_id=task)).mark
        merges.append(Merge(task_id=task, preview=mark))
    desk.edit(task, {"b": "2\n"})
    with pytest.raises(merge_preview.WorkChanged):
        way(context(ws), merges)
    assert ws.board.landings.last_for(merges[0].task_id) is None


def test_consent_covers_only_the_warnings_of_the_preview(desk):
    ws, task = desk.ws, desk.task({"a": "1\n"})
    mark = merge_preview.of(ws, ws.config(), task, Merge(task_id=task)).mark
    merge.merge(context(ws), [Merge(task_id=task, preview=mark, anyway=True)])
    assert (desk.get(task).state, ws.board.landings.last_for(task).anyway) == (State.DONE, False)


def test_a_subtask_is_previewed_tried_and_merged_with_the_default_options(kin):
    child = kin.child(kin.parent(), {"a": "1\n"})
    ctx, wanted = context(kin.ws), Merge(task_id=child)
    mark = merge.preview(ctx, wanted).mark
    assert isinstance(merge.merge(ctx, [wanted], dry_run=True)[child], str)
    assert isinstance(merge.merge(ctx, [Merge(task_id=child, preview=mark)])[child], str)
    assert kin.ws.board.tasks.get(child).state is State.DONE


def test_a_check_needs_a_command_whoever_waits_for_it(desk):
    with pytest.raises(BadInput, match="no check is configured"):
        merge.enqueue(context(desk.ws), [Merge(task_id=desk.task({"a": "1\n"}), lands=False)])


def test_an_agent_puts_no_secret_on_a_card(box, kin):
    box.write(".env", "API_KEY=correct-horse-battery\n")
    kin.settings('env_file = ".env"')
    own = context(kin.ws, kin.actor(kin.parent()))
    assert cards.add(own, Spec(prompt="Use correct-horse-battery")).prompt.endswith("${API_KEY}")


def test_an_outside_agent_does_not_count_as_the_user(box, ws):
    task, editor = worked_on(ws, box, "One", {"a": "1\n"}), context(ws, EDITOR)
    with ws.board.transaction():
        results.tell_user(ws, task)
    messages.mark_read(editor, task)
    messages.mark_result_read(editor, task)
    diff.diff(editor, task, seen=True)
    assert [message.state for message in ws.board.outbox.for_user(task)] == [Delivery.UNREAD]
    assert ws.board.tasks.get(task).seen is None
    for command in (messages.resume, messages.drop, messages.forget):
        with pytest.raises(NotAllowed):
            command(editor, task)


def test_an_outside_agent_removes_only_its_own_notes(ws):
    for author in (context(ws), context(ws, Actor("vim", outside=True))):
        with pytest.raises(NotAllowed):
            notes.remove(context(ws, EDITOR), notes.write(author, f"By {author.actor.name}").id)
    notes.remove(context(ws, EDITOR), notes.write(context(ws, EDITOR), "Mine").id)
    assert [note.author for note in notes.read(context(ws), None, None)] == ["user", "vim"]


@pytest.mark.timeout(20)
def test_a_wait_with_no_timeout_can_be_cancelled(ws):
    task = card(ws, "Queued", State.TODO)
    with pytest.raises(TimedOut):
        wait.wait(context(ws, cancelled=lambda: True), [task], [Status.IDLE], None)
