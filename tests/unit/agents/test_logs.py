"""Following a CLI's log, and reading its rows by a profile's rules."""

import json
from datetime import UTC, datetime

import pytest

from mux.agents import catalog, logs
from mux.config.schema import Config

START = 1000


def row(at, **fields):
    return json.dumps({"timestamp": datetime.fromtimestamp(at, UTC).isoformat(), **fields}) + "\n"


def usage(at, tokens):
    numbers = {
        "interactionType": "conversation-agent",
        "inputTokens": tokens,
        "maxPromptTokens": 99,
    }
    return row(at, type="session.usage_record", id=str(at), data={"usage": numbers})


@pytest.fixture
def read(tmp_path):
    """Adds to a log, or replaces it, and returns what is heard."""
    log, place = tmp_path / "log.jsonl", logs.LogPosition(START)

    def follow(text, *, anew=False, agent="copilot"):
        nonlocal place
        if anew:
            (tmp_path / "new").write_text(text)
            (tmp_path / "new").replace(log)
        else:
            with log.open("a") as stream:
                stream.write(text)
        heard, place = logs.follow(log, place, catalog.profile(Config(), agent))
        assert not logs.has_grown(log, place)
        return heard

    return follow


def test_each_row_counts_once_and_only_when_it_is_whole(read):
    first, second = usage(1001, 10), row(1002, type="abort")
    assert [signal.used for signal in read(first + second[:20])] == [10]
    assert [signal.kind for signal in read(second[20:])] == ["interrupted"]
    assert read("") == []


def test_of_a_resumed_conversation_only_the_last_use_and_the_spending_count(read):
    heard = read(usage(1, 90) + row(2, type="abort") + usage(3, 40))
    assert {signal.kind for signal in heard} == {"usage"}
    assert [(signal.used, signal.window) for signal in heard if signal.used] == [(40, 99)]
    assert [signal.spent.input for signal in heard if signal.spent] == [90, 40]


def test_a_use_from_before_an_earlier_compaction_is_not_taken_up(read):
    full = row(1, type="gemini", model="gemini-3", tokens={"input": 900_000})
    summary = row(
        2, type="gemini", content=[{"text": "Got it. Thanks for the additional context!"}]
    )
    assert [signal for signal in read(full + summary, agent="gemini") if signal.used] == []


def test_a_log_that_is_written_anew_repeats_nothing(read):
    read(row(1001, type="abort") + usage(1002, 10) + usage(1003, 20))
    heard = read(row(1001, type="abort") + row(1004, type="session.error"), anew=True)
    assert [signal.kind for signal in heard] == ["failed"]


@pytest.mark.parametrize(
    "junk",
    [
        "not json\n",
        "[1]\n",
        '{"timestamp": 5}\n',
        "[" * 100_000 + "\n",
        usage(1001, -1),
        usage(1001, "9"),
    ],
    ids=["text", "list", "no time", "deep", "negative", "string"],
)
def test_a_row_that_makes_no_sense_is_passed_over(read, junk):
    assert [signal.used for signal in read(junk + usage(1002, 10)) if signal.used] == [10]


@pytest.mark.parametrize(
    ("cause", "kind"),
    [
        ("usage_limit_exceeded", "limited"),
        ({"response_too_many_failed_attempts": {"http_status_code": 429}}, "limited"),
        ({"response_too_many_failed_attempts": {"http_status_code": 500}}, "failed"),
    ],
)
def test_codex_names_a_limit_in_two_ways(read, cause, kind):
    payload = {"type": "task_complete", "error": {"message": "No.", "codex_error_info": cause}}
    (signal,) = read(row(1001, payload=payload), agent="codex")
    assert (signal.kind, signal.text) == (kind, "No.")


def test_a_log_is_found_under_the_runs_own_home_whatever_its_name(tmp_path):
    home = tmp_path / "a [b] $c"
    log = home / "session-state/abc/events.jsonl"
    log.parent.mkdir(parents=True)
    log.touch()
    agent = catalog.profile(Config(), "copilot")
    logs.save_pattern(
        tmp_path, logs.pattern_of(agent, {"HOME": "/nowhere", "COPILOT_HOME": str(home)})
    )

    assert logs.find(logs.load_pattern(tmp_path), "abc") == log
    assert logs.find(logs.load_pattern(tmp_path), "a*") is None
