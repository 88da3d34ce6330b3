"""Ids like `blog:1`: where they act, with what, and for whom."""

import pytest

from tests.support.programs import need
from tests.support.repositories import beside
from tests.support.steps import run, say, write
from tests.support.waiting import until


def test_a_task_of_another_repository_is_read_steered_merged_and_undone(two, finished):
    shop, blog = two
    assert shop.json("diff", "blog:1")["files"] == ["blog"]
    assert shop.mux("path", "blog:1").stdout.strip() == str(blog.worktree(1))
    shop.mux("send", "blog:1", finished.on("One more", write("more"), say("Done.")))
    shop.mux("wait", "blog:1", "--for", "review", cwd=shop.root)
    assert shop.mux("merge", "blog:1").stdout.startswith("task blog:1: merged into main")
    assert (blog.repo / "more").exists()
    assert shop.show(1)["state"] == "review"


def test_tasks_of_several_repositories_go_into_one_command(two, finished):
    shop, blog = two
    assert "blog: there is no task 2" in shop.mux("discard", 1, "blog:2", code=2).stderr
    assert shop.show(1)["state"] == "review"
    assert "several repositories" in shop.mux("compare", 1, "blog:1", code=2).stderr
    merged = shop.json("merge", "blog:1", 1, "shop:1")
    assert [(task["repo"], task["state"]) for task in merged] == [
        ("blog", "done"),
        ("shop", "done"),
    ]
    assert (blog.repo / "blog").exists()
    assert not (blog.repo / "shop").exists()


def test_what_mux_suggests_next_acts_on_that_repository_too(two, finished):
    shop, blog = two
    said = shop.mux("discard", "blog:1").stdout
    assert f"`mux -C {blog.repo} undo " in said
    blog.add("Later")
    assert "`mux start blog:2`" in shop.mux("resume", "blog:2", code=1).stderr
    assert shop.mux("edit", "blog:2", "--priority", 1).stdout == "edited task blog:2\n"
    assert shop.mux("show", "blog:2").stdout.split()[:2] == ["id", "blog:2"]
    assert "`mux -C ../blog start 2`" in shop.mux("-C", "../blog", "resume", 2, code=1).stderr
    assert "`mux -C ../blog undo " in shop.mux("-C", "../blog", "discard", 2).stdout


def test_options_take_such_ids_and_tasks_relate_only_within_a_repository(two):
    shop, blog = two
    shop.add("In shop")
    blog.add("First")
    assert "is in another repository" in shop.mux("add", "X", "--after", "blog:1", code=2).stderr
    assert shop.mux("add", "Second", "--after", "blog:1", cwd=shop.root).stdout == "blog:2\n"
    blog.add("Third")
    shop.mux("edit", "blog:3", "--after", "2")
    assert [task["after"] for task in blog.json("ls")] == [[], [1], [2]]
    assert shop.mux("move", "blog:1", "backlog").stdout == "task blog:1 is in backlog\n"
    assert [(task["state"], task["after"]) for task in shop.json("ls")] == [("todo", [])]


def test_the_shell_completes_them(two):
    shop, blog = two
    blog.add("A post")
    asked = {"_MUX_COMPLETE": "zsh_complete", "COMP_WORDS": "mux show bl", "COMP_CWORD": "2"}
    assert shop.mux(env=asked).stdout.split("\n")[:3] == ["plain", r"blog\:1", "A post"]


def test_each_action_has_its_own_repository_s_trust_and_settings(two, finished):
    shop, blog = two
    shop.config('check = "false"')
    blog.commit({".mux.toml": f'check = "touch {blog.home}/checked"\n'})
    shop.mux("trust")
    assert f"`mux -C {blog.repo} trust`" in shop.mux("merge", "blog:1", code=2).stderr
    blog.mux("trust")
    shop.mux("merge", "blog:1")
    assert (blog.home / "checked").exists()


def test_this_repository_s_virtualenv_and_board_do_not_reach_another(two):
    shop, blog = two
    agent, venv = shop.agent(), shop.repo / ".venv"
    shop.add("A task")
    blog.add("A post")
    path = f"{venv}/bin:{shop.repo}/node_modules/.bin:{shop.env['PATH']}"
    given = {"VIRTUAL_ENV": venv, "PATH": path, "PYTHONPATH": shop.repo / "src", "MINE": "kept"}
    shop.mux("start", "blog:1", cwd=shop.root, env=given | {"MUX_BOARD": "postgresql://nowhere/x"})
    env = until(agent.launches)[0]["env"]
    assert [name for name, value in env.items() if str(shop.repo) in value] == []
    assert env["MINE"] == "kept"
    blog.wait(1, status="idle")


@pytest.mark.parametrize("is_allowed", [True, False])
def test_direnv_swaps_this_repository_s_variables_for_the_other_s(two, is_allowed):
    shop, blog = two
    direnv, agent = need("direnv"), shop.agent()
    shop.write(".envrc", "export SHOP_KEY=secret GIT_AUTHOR_EMAIL=shop@example.org\n")
    blog.write(".envrc", "export BLOG_KEY=other\n")
    for each in two if is_allowed else [shop]:
        each.run(direnv, "allow")
    blog.add(agent.on("A post", write("a"), say("Done.")))
    in_a_shell = 'eval "$(direnv export bash)" && test "$SHOP_KEY" && exec mux "$@"'

    shop.run("bash", "-c", in_a_shell, "sh", "start", "blog:1")
    env = until(agent.launches)[0]["env"]
    assert ("SHOP_KEY" in env, env.get("BLOG_KEY")) == (False, "other" if is_allowed else None)
    blog.wait(1, state="review")
    shop.run("bash", "-c", in_a_shell, "sh", "merge", "blog:1")
    assert blog.git("log", "-1", "--format=%ae") == blog.git("config", "user.email")


@pytest.mark.parametrize("prefix", ["", "env -u MUX_TASK -u MUX_RUN -u MUX_MARK "])
def test_an_agent_gains_no_reach_into_another_repository(two, prefix):
    shop, blog = two
    agent = shop.agent()
    blog.add("A post")
    tries = ["discard blog:1", "show blog:1", "ls -g", "-C ../../blog discard 1", "serve -g"]
    tries += ["-C ../../blog add More"]
    steps = [run(f"{prefix}mux {words}") for words in tries]
    shop.wait(shop.new(agent.on("Reach", *steps, say("Done."))), status="idle")
    ran = agent.events("command")
    assert [each["code"] for each in ran] == [1] * len(tries)
    assert all("may not reach into another repository" in each["output"] for each in ran)
    assert [task["state"] for task in blog.json("ls", "--all")] == ["todo"]


def test_an_agent_s_own_scratch_repository_stays_usable_and_unlisted(box):
    agent, scratch = box.agent(), beside(box, "scratch")
    steps = [run(f"mux -C {scratch.repo} add {title}") for title in ("One", "Two")]
    box.wait(box.new(agent.on("Try mux", *steps, run("mux show repo:1"), say("."))), status="idle")
    assert [each["code"] for each in agent.events("command")] == [0, 0, 0]
    assert [task["repo"] for task in box.json("ls", "-g")] == ["repo"]
