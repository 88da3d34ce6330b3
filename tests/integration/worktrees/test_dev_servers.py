"""`mux dev`: a task's dev server, and the URL at which it really listens."""

import socket
import sys
import urllib.request

import pytest

from mux.model.dev_servers import PAGE_PORT
from mux.worktrees import dev_urls
from tests.support.confinement import confine, needs_bubblewrap
from tests.support.live import kill, reach
from tests.support.waiting import until

SERVE = f"{sys.executable} -u -m http.server -b 127.0.0.1"
USUAL = f'{SERVE} "$PORT"'


def fetch(url):
    with urllib.request.urlopen(url, timeout=10) as response:
        return response.read().decode()


def servers(box):
    return [each for each in box.processes() if "http.server" in each.info["cmdline"]]


def start(box, task):
    return box.mux("dev", task).stdout.strip()


def test_each_task_is_served_on_its_own_port_until_its_worktree_goes(box, desk):
    desk.configure(dev=USUAL)
    tasks = [desk.task({"a.txt": name}) for name in ("one", "two")]
    urls = [start(box, task) for task in tasks]
    assert [fetch(f"{url}a.txt") for url in urls] == ["one", "two"]
    assert (start(box, 1), len(servers(box)), urls[0] in box.mux("ls").stdout) == (urls[0], 2, True)
    box.mux("merge", 1)
    box.mux("discard", 2)
    assert (servers(box), [box.show(task)["dev"] for task in tasks]) == ([], [None, None])


def test_only_the_last_three_stay_and_down_ends_them(box, desk):
    desk.configure(dev=USUAL)
    tasks = [desk.task({"a.txt": "a"}) for _ in range(4)]
    for task in (1, 2, 3, 1, 4):
        start(box, task)
    assert [bool(box.show(task)["dev"]) for task in tasks] == [True, False, True, True]
    assert "stopped" in box.mux("dev", 3, "--stop").stdout
    assert "no dev server runs" in box.mux("dev", 3, "--stop").stdout
    assert len(servers(box)) == 2
    box.mux("down")
    assert (servers(box), box.show(1)["dev"]) == ([], None)


def test_a_server_that_picks_its_own_port_is_found_whatever_it_prints(box, desk):
    desk.configure(dev=f"echo See http://localhost:9/; {SERVE} 0 | sed -u 's,/) ,/app/ ,'")
    url = start(box, desk.task({"app/index.html": "the app"}))
    shown = reach(box, 1, dev=lambda dev: dev["url"].endswith("/app/"))["dev"]
    assert (fetch(shown["url"]), shown["url"].startswith(url)) == ("the app", True)


def test_a_helper_that_listens_first_is_not_taken_for_it(box, desk):
    desk.configure(dev=f"{SERVE} 0 -d / | (read _; sleep 1; {USUAL})")
    assert fetch(f"{start(box, desk.task({'a.txt': 'ours'}))}a.txt") == "ours"


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_a_debugger_is_not_taken_for_it(mocker, host):
    mocker.patch.object(dev_urls, "_listening", return_value={9229: {"::"}, 38461: {"::"}})
    said = f"Debugger listening on ws://{host}:9229/0f2c936f\n"
    assert dev_urls.find(1, 4000, said) == "http://localhost:38461/"


def test_a_port_that_the_agent_uses_is_passed_over(box, desk):
    desk.configure(dev=USUAL)
    first = int(start(box, desk.task()).split(":")[2].strip("/"))
    box.mux("dev", 1, "--stop")
    with socket.create_server(("127.0.0.1", first)):
        assert start(box, 1) == f"http://localhost:{first + 1}/"


def test_a_server_that_ends_says_why_and_starts_again(box, desk):
    box.write(box.home / "keys", "API_KEY=made-up-for-this-test\n")
    script = f'test -e ok || {{ echo "no $API_KEY"; exit 3; }}; {USUAL}'
    desk.configure(dev=script, env_file="~/keys")
    told = box.mux("dev", desk.task(), code=1).stderr
    assert ("ended with code 3" in told, "no made-up" in told) == (True, True)
    assert box.files_with("made-up-for-this-test") == []
    desk.edit(1, {"ok": "yes"})
    assert fetch(f"{start(box, 1)}ok") == "yes"
    kill(servers(box)[0].pid)
    assert reach(box, 1, dev=lambda dev: not dev["running"])["dev"]["url"] is None


def test_after_a_reboot_no_card_shows_a_url(box, desk):
    desk.configure(dev=USUAL)
    start(box, desk.task())
    box.power_cut()
    until(lambda: not box.show(1)["dev"]["url"])


def test_it_is_refused_with_the_cause(box, desk):
    assert "no dev server is configured" in box.mux("dev", desk.task(), code=2).stderr
    desk.configure(dev=USUAL)
    assert "has no worktree" in box.mux("dev", box.add("Later"), code=1).stderr
    as_agent = box.mux("dev", 1, env={"MUX_TASK": 1}, code=None)
    assert "may not run a dev server" in as_agent.stderr


@needs_bubblewrap
def test_it_runs_in_the_tasks_sandbox(box, desk):
    confine(box)
    desk.configure(dev=f"touch $MUX_REPO/escaped; echo $MUX_SANDBOX >where; {USUAL}")
    assert fetch(f"{start(box, desk.task())}where") == f"{box.state}\n"
    assert "--stop" in box.mux("edit", 1, "--no-sandbox", code=3).stderr
    box.mux("discard", 1)
    assert ((box.repo / "escaped").exists(), servers(box)) == (False, [])


def test_one_key_starts_and_stops_it(box, desk, tui):
    desk.configure(dev=USUAL)
    desk.task({"a.txt": "a\n"})
    board = tui()
    board.wait_for("Some work")
    board.press("L")
    url = reach(box, 1, dev=lambda dev: dev and dev["url"])["dev"]["url"]
    board.wait_for(f"is at {url}")
    board.press("d")
    board.wait_for(f"dev server {url}")
    board.press("L")
    board.wait_for("is stopped")
    assert servers(box) == []


def test_its_terminal_can_be_shown(box, desk):
    desk.configure(dev=USUAL)
    terminal = box.terminal("mux", "dev", desk.task(), "--attach")
    terminal.wait_for("Serving HTTP")
    terminal.press("C-c")
    reach(box, 1, dev=lambda dev: not dev["running"])


@pytest.mark.parametrize(
    ("listening", "answering", "url"),
    [
        ({PAGE_PORT: {"127.0.0.1"}}, (), None),
        ({5173: {"::1"}, 9229: {"127.0.0.1"}}, (), "https://localhost:5173/base/"),
        ({5173: {"::1"}}, ("127.0.0.1",), "https://[::1]:5173/base/"),
        ({3000: {"0.0.0.0"}, 24678: {"::"}}, ("::1",), "http://127.0.0.1:3000/"),
        ({3000: {"::"}, 20000: {"192.0.2.1"}}, (), "http://192.0.2.1:20000/"),
    ],
)
def test_the_url_leads_to_this_server_and_never_to_the_page(mocker, listening, answering, url):
    mocker.patch.object(dev_urls, "_listening", return_value=listening)
    mocker.patch.object(dev_urls, "_answers", lambda address, _: address in answering)
    assert dev_urls.find(1, 20000, "Local: https://localhost:5173/base/?token=a") == url
