"""What a search finds, what it takes for text, and how much is kept."""

import stat

import pytest

from mux.commands import messages
from mux.db import texts
from mux.errors import BadInput, NotAllowed
from mux.model import USER, Kind
from mux.views import search
from tests.support.commands import context
from tests.support.live import reach
from tests.support.steps import run, say, write
from tests.support.talk import actor


def found(talk, query, **options):
    return sorted(hit.task_id for hit in search.search(talk.ws, query, **options))


def test_what_was_asked_said_and_shown_is_found_once_the_worktree_is_gone(box, ws):
    agent = box.agent("claude")
    box.setenv(SHOP_API_KEY="made-up-key-4711", GIT_AUTHOR_NAME="Ada-of-Lovelace")
    steps = (
        write("auth.py"),
        run("echo 令牌过期 $SHOP_API_KEY $GIT_AUTHOR_NAME"),
        say("The cookie had expired."),
    )
    task = box.new(agent.on("Fix the auth bug", *steps))
    folder = reach(box, task, state="review", status="idle")["worktree"]
    box.mux("note", "Sessions last an hour")
    box.mux("merge", task)
    assert not box.root.joinpath(folder).exists()

    def kinds(query):
        return {hit.kind for hit in search.search(ws, query)}

    assert kinds("过期") == kinds("lovelace") == {"screen"}
    assert kinds("COOKIE expire") == {"answer", "screen"}
    assert kinds("sessions") == {"note"}
    assert kinds("made-up-key") == set()
    said = box.mux("search", "which agent touched the auth bug?").stdout
    assert said.startswith("Task 1 (claude, done): Fix the auth bug\n")
    assert stat.S_IMODE(box.state.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("query", "tasks"),
    [
        ("登录", [1]),
        ("录", [1, 2]),
        ("登录 错误", [1]),
        ("登录 日志", []),
        ("登录页面", [1]),
        ("登录 OAUTH", [1]),
        ("ログ", [2]),
        ("db", [3]),
        ("ÉCOLE", [3]),
        ("e\u0301cole", [3]),
        ("\ufeffmigrat\r\n", [3]),
        ("école migrate", [3]),
        ('"école migrate"', []),
        ("“migrate the DB”", [3]),
        ("who did the 日志 or the migrate?", [2, 3]),
        ("哪个代理修了登录？", [1]),
        ("谁改了oauth？", [1]),
    ],
)
def test_words_of_any_script_and_length_are_found(talk, query, tasks):
    for prompt in (
        "修复登录页面的错误 in OAuth",
        "记录日志、ログを残す",
        "Migrate the DB of the école",
    ):
        talk.task(prompt=prompt)
    assert found(talk, query) == tasks


@pytest.mark.parametrize(
    "text",
    [
        "NOT",
        "OR",
        "NEAR(a",
        "wid*",
        "^wide",
        "text:wide",
        "-wide",
        'wi"de',
        "w%e",
        "_",
        "'--",
        "\\",
    ],
)
def test_the_syntax_of_the_index_and_of_sql_is_text(talk, text):
    talk.task(prompt="wide alpha")
    literal = talk.task(prompt=f"alpha {text} beta")
    assert found(talk, f"alpha {text}") == found(talk, text) == [literal]


@pytest.mark.parametrize(
    "query", ["", ' "" ', "\x1b[0m", "x" * 1001, " ".join(map(str, range(33)))], ids=len
)
def test_an_empty_or_huge_query_is_refused(talk, query):
    with pytest.raises(BadInput):
        found(talk, query)


def test_a_message_is_found_under_its_sender_and_an_edit_replaces_the_prompt(talk):
    a, b = talk.task(prompt="Paint the fence"), talk.task()
    talk.post(b, a, "The fence is red")
    assert found(talk, "fence") == [a, b]
    assert found(talk, "fence", kinds=[Kind.MESSAGE]) == found(talk, "fence", task_id=b) == [b]
    assert len(found(talk, "fence", limit=1)) == 1
    talk.board.tasks.change(a, USER, "edited", "", prompt="Paint the gate")
    assert (found(talk, "fence"), found(talk, "gate")) == ([b], [a])


def test_a_line_of_a_screen_is_kept_once_and_without_its_escapes(talk):
    task = talk.task()
    talk.ws.board.texts.add_screen(task, "\x1b[31mred\x1b[0mder\n──────\n" + "x " * 200 + "needle")
    talk.ws.board.texts.add_screen(task, "redder\nfresh")
    assert talk.board.texts.of_task(task, Kind.SCREEN)[1:] == ["fresh"]
    assert [hit.excerpt for hit in search.search(talk.ws, "redder")] == ["redder"]
    assert search.search(talk.ws, "needle")[0].excerpt == "…" + "x " * 20 + "needle"


def test_output_is_bounded_and_the_oldest_goes_first_but_no_prompt(talk, mocker):
    mocker.patch.multiple(texts, MAX_TEXT_CHARS=100, MAX_TASK_CHARS=500, MAX_TOTAL_CHARS=1000)
    quiet, *loud = [talk.task(prompt="A prompt") for _ in range(4)]
    store = talk.board.texts

    def size(*tasks):
        return sum(len(text) for task in tasks for text in store.of_task(task, Kind.ANSWER))

    store.put(Kind.ANSWER, 0, f"head {'x' * 500} middle {'x' * 500} tail", quiet)
    assert (found(talk, "head tail"), found(talk, "middle")) == ([quiet], [])
    for task in loud:
        for number in range(30):
            store.put(Kind.ANSWER, (task, number), f"line-{number:02} {'y' * 80}", task)
            assert size(task) <= 500
            assert size(quiet, *loud) <= 1000
        assert task in found(talk, "line-29")
        assert found(talk, "line-00") == []
        assert task != loud[0] or size(quiet)  # One loud task costs the others nothing.
    assert (size(quiet), found(talk, "prompt")) == (0, [quiet, *loud])


def test_only_the_user_has_output_forgotten_and_it_leaves_the_files(box, talk):
    task = talk.task(prompt="Print the password")
    talk.ws.board.texts.add_screen(task, "password: zqxjkw-hunter")
    for _ in ("daily", "latest"):
        assert talk.ws.board.backups.make()
    with pytest.raises(NotAllowed):
        messages.forget(context(talk.ws, actor(task)), task)
    assert messages.forget(context(talk.ws), task) == 1
    assert (found(talk, "hunter"), found(talk, "password")) == ([], [task])
    assert [path for path in box.files_with("zqx") if path.suffix.startswith(".db")] == []
