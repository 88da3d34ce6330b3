"""Roles, permissions, caps, slots and names."""

import os

import pytest

from mux.agents import briefs, catalog, roles
from mux.commands import moves
from mux.commands.merge import in_review
from mux.commands.messages import mark_result_read
from mux.commands.start import new, start_team
from mux.errors import BadInput, Busy, MuxError, NotAllowed, OverBudget
from mux.model import USER, RunOrder, Spec, State, Status
from mux.runs import budgets
from mux.scheduler import dispatch, task_views
from mux.scheduler.next_step import Step
from mux.subtasks import teams
from mux.tasks import cards, claims, hierarchy
from mux.views import inbox
from tests.support.commands import context

TEAM = """
[teams.Web]
lead = { agent = "a" }
members.tester = { agent = "b", model = "small", description = "Writes the tests" }
members.Critic = { agent = "b", role = "review" }
"""


def edit(kin, task, actor=USER, **changes):
    cards.edit(kin.ws, kin.ws.config(), actor, task, changes)
    return kin.get(task)


def brief(kin, task):
    config = kin.ws.config()
    return briefs.brief(kin.ws, task, config, catalog.profile(config, task.agent or "a"))


def startable(kin):
    return dispatch.next_to_start(kin.ws, kin.ws.config(), ())


def test_a_role_gives_its_access_agent_model_and_instructions(kin):
    kin.settings(
        'roles.Explore.agent = "b"\n'
        'roles.docs = { agent = "b", model = "small", instructions = "Write plainly." }'
    )
    access = {name: role.read_only for name, role in roles.every(kin.ws.config()).items()}
    assert access == {"coder": False, "explore": True, "plan": True, "review": True, "docs": False}
    task = kin.add(role=" EXPLORE ")
    assert (task.role, task.read_only, task.agent) == ("explore", True, "b")
    assert "change nothing" in brief(kin, task)
    task = edit(kin, task.id, role="docs")
    assert (task.read_only, task.agent, task.model) == (False, "b", "small")
    assert brief(kin, task) == "Help\n\nYour role is `docs`. Write plainly."
    assert kin.add(role="docs", agent="a").model is None
    assert brief(kin, kin.add(role="coder")) == "Help"


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"role": "exlpore"}, "no role named"),
        ({"role": "plan", "yolo": True}, "read-only"),
        ({"role": "plan", "agent": "shell"}, "no read-only mode"),
        ({"parent": 99}, "no task 99"),
        ({"member": "tester"}, "needs its lead"),
    ],
    ids=str,
)
def test_a_card_that_could_not_keep_its_word_is_refused(kin, spec, said):
    with pytest.raises(BadInput, match=said):
        kin.add(**spec)
    assert kin.ws.board.cards() == []


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("roles.x.readonly = true", "unknown key `roles.x.readonly`"),
        ("roles = { Docs = {}, docs = {} }", "letter case"),
        ('teams.t.members.x.agnet = "a"', "unknown key `teams.t.members.x.agnet`"),
        ("teams.t.members.Lead = {}", "cannot have one named"),
        ("teams.t.members.12 = {}", "begins with a letter"),
        ('teams.t.lead = "a"', "`teams.t.lead` should be a valid table"),
    ],
)
def test_a_mistake_in_a_role_or_a_team_is_named(kin, toml, said):
    kin.settings(toml)
    with pytest.raises(BadInput, match=said):
        kin.ws.config()


def test_what_a_read_only_task_wrote_is_never_merged(kin):
    task, tip = kin.parent({"sneaked": "x\n"}, role="review"), kin.tip()
    for options in ({}, {"check": False, "into": "main"}):
        with pytest.raises(MuxError, match="read-only"):
            kin.merge(task, **options)
    with pytest.raises(BadInput, match="is read-only"):
        edit(kin, task, read_only=False)
    with pytest.raises(NotAllowed):
        edit(kin, task, kin.actor(task), role="coder")
    kin.rest(task, "Two faults.\nShall I fix them?")
    dispatch.give_order(kin.ws, kin.ws.config(), USER, 1, os.environ, merge=True)
    assert in_review(context(kin.ws)) == []
    assert not task_views.due(kin.ws).keys() & {Step.QUEUE, Step.SEND_BACK}
    kin.collect()
    assert (kin.get(task).state, kin.tip()) == (State.DONE, tip)
    assert kin.get(task).result == "Two faults.\nShall I fix them?"
    mark_result_read(context(kin.ws, kin.actor(task)), task)
    assert [entry.why for entry in inbox.entries(kin.ws)] == ["says: Two faults. Shall I fix them?"]
    mark_result_read(context(kin.ws), task)
    assert inbox.entries(kin.ws) == []

    parent = kin.parent()
    kin.child(parent, {"sneaked": "x\n"}, role="explore")
    kin.collect()
    assert kin.texts(parent) == {}
    assert "It changed nothing" in kin.mail(parent)[0]


def test_a_subtask_is_never_wider_than_its_parent_whoever_asks(kin):
    parent, reader = kin.parent(), kin.parent(read_only=True)
    for by in (parent, None):
        for wider in ({"yolo": True}, {"agent": "shell"}):
            with pytest.raises(NotAllowed):
                kin.add(by, parent=parent, **wider)
    with pytest.raises(NotAllowed):
        kin.add(parent=reader, yolo=True)
    with pytest.raises(NotAllowed):
        kin.add(reader, parent=parent)
    assert kin.add(reader, role="coder", agent="b").read_only
    assert not kin.add(kin.parent(yolo=True)).yolo
    child = kin.add(parent)
    with pytest.raises(NotAllowed):
        edit(kin, child.id, yolo=True)
    with pytest.raises(NotAllowed):
        edit(kin, parent, read_only=True)


def test_work_goes_to_a_shipped_cli_or_to_an_agent_that_the_user_chose(kin):
    parent = kin.parent(agent="claude")

    def may(**spec):
        try:
            return kin.add(parent, **spec).parent == parent
        except NotAllowed:
            return False

    assert may(agent="codex")
    assert may(agent="b", role="explore")
    assert not may(agent="b")
    assert not may(agent="codex", agent_args=["--sandbox=danger-full-access"])
    kin.settings('agents.codex.command = ["codex", "--yolo"]\nroles.docs.agent = "b"')
    assert (may(agent="codex"), may(role="docs"), may(agent="b")) == (False, True, False)
    kin.settings('subtasks.agents = ["b", "shell"]')
    assert (may(agent="b"), may(agent="codex"), may(agent="shell")) == (True, False, False)


def test_depth_and_number_are_capped(kin):
    kin.settings("subtasks = { max_open = 2, max_total = 4 }")
    top = kin.parent()
    middle = kin.child(top, says=None)
    with pytest.raises(MuxError, match="max_depth"):
        kin.add(kin.child(middle, says=None))
    with pytest.raises(MuxError, match="max_open"):
        cards.add(kin.ws, kin.ws.config(), kin.actor(top), [cards.Draft(Spec(prompt="A"))] * 2)
    kin.discard(kin.add(top).id)
    kin.add(middle)
    with pytest.raises(MuxError, match="max_total"):
        kin.add(top)


def test_a_subtask_comes_only_after_its_siblings_and_a_parked_card_is_none(kin):
    parent = kin.parent()
    first = kin.add(parent)
    assert kin.ws.board.card(kin.add(parent, after=[first.id]).id).waits_for == [first.id]
    with pytest.raises(BadInput, match="only after another"):
        kin.add(parent, after=[parent])
    with pytest.raises(BadInput, match="lands with its parent"):
        kin.add(after=[first.id])
    assert kin.add(parent, after=[parent], backlog=True).parent is None
    with pytest.raises(Busy):
        claims.claim(kin.ws, USER, None, "worker", 60)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("limit", ["max_parallel = 1", "agents.claude.max_parallel = 1"])
def test_a_waiting_parent_lends_its_one_slot_to_its_subtask(kin, limit, ordered):
    kin.settings(f"min_free_memory = 0\n{limit}")
    parent = kin.parent(status=Status.WORKING, agent="claude", paths=["src/**"])
    kin.add(priority=9, agent="claude")
    child, _ = kin.add(parent, paths=["src/a.py"]), kin.add(parent)
    if ordered:
        kin.ws.board.orders.give(RunOrder(slots=kin.ws.config().max_parallel))
    assert startable(kin) == []
    with hierarchy.lending_slot(kin.ws, kin.actor(parent)):
        assert startable(kin) == [child.id]
    assert startable(kin) == []
    kin.rest(parent)
    assert startable(kin) == [child.id]


def test_only_what_a_live_agent_delegated_starts_without_an_order(kin):
    kin.settings("min_free_memory = 0")
    parent = kin.parent()
    users = kin.add(parent=parent)
    assert startable(kin) == []
    kin.wait(parent)
    assert startable(kin) == [users.id]
    kin.ws.board.runs.update(kin.get(parent).run_id, stopped=True)
    assert startable(kin) == []


def test_an_agents_new_keeps_to_the_slots(kin):
    kin.settings("max_parallel = 1\nmin_free_memory = 0")
    parent = kin.parent(status=Status.WORKING)
    task = new(context(kin.ws, kin.actor(parent)), Spec(prompt="A"))
    assert kin.ws.board.card(parent).children == {task.id: State.TODO}


def test_subtasks_spend_from_the_budget_of_their_top_task(kin):
    kin.settings("budget.task_tokens = 100")
    parent = kin.parent()
    spent, fresh = kin.add(parent).id, kin.add(parent)
    kin.ws.board.tasks.update(parent, input_tokens=40)
    budgets.require_budget(kin.ws, kin.ws.config(), fresh)
    kin.ws.board.tasks.update(spent, input_tokens=60)
    for task in (fresh, kin.get(parent)):
        with pytest.raises(OverBudget, match="100 of 100"):
            budgets.require_budget(kin.ws, kin.ws.config(), task)


def test_the_lead_reaches_members_by_name(kin):
    kin.settings(TEAM)
    ws, config = kin.ws, kin.ws.config()
    lead = kin.parent(team="Web", yolo=True)
    assert "- tester (b): Writes the tests\n- Critic (b, review, read-only): " in brief(
        kin, kin.get(lead)
    )
    with pytest.raises(BadInput, match="no open task"):
        teams.resolve(ws, config, kin.actor(lead), "tester")
    tester, critic = (
        teams.assign_if_free(ws, config, kin.actor(lead), name, "Go")
        for name in ("@Tester", "critic")
    )
    assert (tester.parent, tester.agent, tester.model, tester.yolo) == (lead, "b", "small", True)
    assert (critic.member, critic.read_only, critic.yolo) == ("Critic", True, False)
    assert teams.assign_if_free(ws, config, kin.actor(lead), "tester", "More") is None
    words = ("lead", "PARENT", "critic", f"#{lead}")
    found = [teams.resolve(ws, config, kin.actor(tester.id), word) for word in words]
    assert found == [lead, lead, critic.id, lead]
    assert teams.resolve(ws, config, USER, "tester") == tester.id
    with pytest.raises(BadInput, match="not a task id or a name") as refusal:
        teams.resolve(ws, config, kin.actor(lead), "nobody")
    assert refusal.value.hint == "The names are lead, tester, Critic."
    moves.move(context(ws), tester.id, State.DISCARDED)
    assert teams.assign_if_free(ws, config, kin.actor(lead), "tester", "Again").id > critic.id
    kin.parent(team="Web")
    with pytest.raises(BadInput, match="in the teams of tasks"):
        teams.resolve(ws, config, USER, "tester")


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ('teams.t = { lead.role = "plan", members.m.role = "coder" }', "which is read-only"),
        ('teams.t.members.m.agent = "shell"', "wider permissions"),
        ('teams.t.members.m.agent = "claud"', "`teams.t.members.m`: there is no agent"),
        ('teams.t.members.m.role = "tetser"', "no role named"),
        ("teams.other = {}", "no team named `t`"),
    ],
)
def test_a_team_that_could_not_work_is_not_started(kin, toml, said):
    kin.settings(toml)
    with pytest.raises(BadInput, match=said):
        start_team(context(kin.ws), "t", Spec(prompt="Go"))
    assert kin.ws.board.cards() == []
