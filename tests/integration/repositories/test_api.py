"""`mux serve` over all repositories, and over one."""

from contextlib import closing

from tests.support.repositories import beside
from tests.support.steps import say, write
from tests.support.web_client import Served, serve


def test_without_g_the_token_reaches_no_other_repository(two, ws):
    shop, blog = two
    shop.add("In shop")
    blog.add("In blog")
    with closing(Served(ws)) as site:
        assert site.get("/tasks/shop:1")["title"] == "In shop"
        assert "serve -g" in site.post("/tasks/blog:1/discard", 404)["hint"]
        site.get("/tasks?repo=blog", 404)
        assert [task["repo"] for task in site.get("/tasks")] == ["shop"]


def test_outside_a_repository_it_serves_all(two):
    shop, blog = two
    agent, other = shop.agent(), beside(shop, "my old/blog")
    for each in (shop, other, blog):
        each.add(agent.on("Write", write("a"), say("Done.")))
    shop.repo = shop.root
    _, site = serve(shop)
    names = [blog_name := f"{shop.root.name}/blog", "my old/blog", "shop"]
    assert sorted(task["repo"] for task in site.get("/tasks")) == sorted(names)
    assert site.get("/tasks/1", 400)["error"] == "which repository?"
    assert "2 repositories are named" in site.get("/tasks/blog:1", 404)["error"]

    stream = site.stream("board=true&terminals=my%2520old%252Fblog:1")
    stream.next("board", lambda event: len(event.data["columns"][0]["tasks"]) == 3)
    site.post("/tasks/my%20old%2Fblog:1/start")
    assert stream.next("terminal", lambda event: "Done." in event.text).data["repo"] == names[1]
    other.wait(1, state="review")
    assert [entry["repo"] for entry in site.get("/inbox")] == [names[1]]
    site.post("/tasks/my%20old%2Fblog:1/merge")
    assert stream.next("log", lambda event: event.data["kind"] == "done").data["repo"] == names[1]
    assert (other.repo / "a").exists()
    assert not (blog.repo / "a").exists()

    for name in ("shop", blog_name):  # One key may be used in each.
        assert site.post(f"/tasks?repo={name}", prompt="More", key="k")["repo"] == name
    site.get("/events?after=3", 400)
    site.close()
