"""The TUI over several repositories, whose tasks have the same numbers."""

import shutil

from tests.support.live import kill
from tests.support.repositories import beside
from tests.support.steps import dialog, say, write
from tests.support.tui import Text
from tests.support.waiting import until


def select(ui, name):
    ui.wait_for(name)
    ui.press(":", Text(name), "enter")
    until(lambda: ui.selected == name, explain=ui.screen)


def test_a_dialog_elsewhere_is_counted_and_one_key_leads_to_it_and_back(two, tui):
    shop, blog = two
    agent = shop.agent()
    shop.add("In shop")
    ui = tui()
    blog.wait(blog.new(agent.on("In blog", dialog(), say("Done."))), status="waiting")
    assert "In blog" not in ui.wait_for("1 elsewhere (0)")
    ui.press("0")
    ui.wait_for("all repositories", "blog:1 In blog", "shop:1 In shop")
    assert ui.selected == "shop:1"
    ui.press("i")
    ui.wait_for("Do you want to proceed?")
    ui.press("a")
    ui.wait_for("Your keys go to this dialog")
    ui.press("1")
    blog.wait(1, status="idle")
    ui.press("ctrl+q", "0")
    assert "In blog" not in ui.wait_for(" mux  shop ", "1 In shop")


def test_each_key_acts_on_the_selected_task_s_own_repository(two, finished, tui):
    shop, blog = two
    ui = tui(everywhere=True)
    select(ui, "blog:1")
    ui.press("s", Text(finished.on("More", write("more"), say("Done."))), "enter")
    ui.wait_for("Delivered to task blog:1")
    blog.wait(1, state="review", changes={"files": 2, "added": 2, "removed": 0})
    ui.press("d")
    ui.wait_for("more")
    ui.press("q", "x")
    ui.wait_for("Task blog:1 is discarded")
    assert (shop.show(1)["state"], blog.show(1)["state"]) == ("review", "discarded")
    select(ui, "shop:1")
    ui.press("u")
    ui.wait_for("Take back the discard of task blog:1")
    ui.press("y")
    ui.wait_in("Review", "blog:1")


def test_marked_tasks_of_both_land_each_in_its_own(two, finished, tui):
    ui = tui(everywhere=True)
    ui.wait_for("blog:1", "shop:1")
    ui.press("*", "m")
    ui.wait_for("✓ lands blog:1", "✓ lands shop:1")
    ui.press("enter")
    ui.wait_for("2 of 2 tasks merged: blog:1, shop:1")
    assert [each.git("ls-files").split() for each in two] == [
        ["README.md", n] for n in ("shop", "blog")
    ]
    ui.press("7")
    assert ui.wait_for("merge    blog:1", "merge    shop:1")


def test_a_new_task_goes_to_the_selected_repository_or_to_the_chosen_one(two, tui):
    shop, blog = two
    shop.agent()
    blog.add("In blog")
    ui = tui(everywhere=True)
    select(ui, "blog:1")
    ui.press("n", Text("Second post"))
    ui.wait_for_field("Repository", "blog")
    ui.press("ctrl+s")
    ui.wait_for("blog:2 Second post")
    ui.press("n", Text("First here"), "tab", "down", "down", "enter")
    ui.wait_for_field("Repository", "shop")
    ui.press("ctrl+s")
    ui.wait_for("shop:1 First here")
    assert [task["title"] for task in shop.json("ls")] == ["First here"]


def test_a_draft_stays_with_its_repository_and_after_takes_ids_as_shown(two, tui):
    shop, blog = two
    shop.agent()
    for each in two:
        each.add(f"In {each.repo.name}")
    ui = tui(everywhere=True)
    select(ui, "blog:1")
    ui.press("n", Text("Second post"), "shift+tab", Text("blog:1"), "escape")
    select(ui, "shop:1")
    ui.press("n")
    ui.wait_for_field("After", "task ids")
    ui.press("escape")
    select(ui, "blog:1")
    ui.press("n", "ctrl+s")
    ui.wait_for("blog:2 Second post")
    assert [task["after"] for task in blog.json("ls")] == [[], [1]]


def test_an_approval_is_of_the_repository_that_asked_for_it(two, tui):
    shop, blog = two
    shop.agent()
    shop.add("In shop")
    blog.add("In blog")
    for each in two:
        each.commit({".mux.toml": f'check = "echo {each.repo.name}"\n'})
    ui = tui(everywhere=True)
    select(ui, "blog:1")
    ui.press("r")
    ui.wait_for("blog: ", "has not been approved")
    ui.press("j", "t")
    ui.wait_for("Approve this for blog?", "echo blog")
    ui.press("y")
    ui.wait_for(".mux.toml is approved")
    assert [(each.state / "trusted.toml").exists() for each in two] == [False, True]


def test_repositories_come_and_go_and_none_gets_a_supervisor_for_being_shown(two, tui):
    shop, blog = two
    blog.wait(blog.new(shop.agent().on("In blog", shop.gate())), status="working")
    kill(blog.supervisor_pid())
    ui = tui(everywhere=True)
    ui.wait_for("blog: no supervisor runs", "blog:1 In blog")
    assert ui.item("blog:1").card.status == "unknown"
    wiki = beside(shop, "wiki")
    wiki.add("In wiki")
    ui.wait_for("wiki:1 In wiki")
    shutil.rmtree(wiki.repo)
    assert "In wiki" not in ui.wait_for(f"wiki: {wiki.repo} is gone")
    assert blog.supervisor_pid() is None

    ui.press(":", Text("only blog"), "enter")
    ui.wait_for(" mux  blog ", "working")
    assert blog.supervisor_pid()


def test_search_the_filter_and_the_grid_cover_all(two, finished, tui):
    ui = tui(everywhere=True)
    ui.wait_for("blog:1", "shop:1")
    ui.press("4")
    ui.wait_for("❯ In blog", "❯ In shop")
    ui.press("1", "f", Text("In blog"))
    ui.wait_for("blog: Task 1")
    ui.press("enter")
    ui.wait_for("go to the task")
    ui.press("y")
    until(lambda: ui.selected == "blog:1")
    ui.press("/", Text("shop:"), "enter")
    ui.wait_gone("In blog")
