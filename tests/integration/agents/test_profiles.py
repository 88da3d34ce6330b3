"""Profiles as data: listing them, adding one, and the options that they must support."""

import re

import pytest

from tests.support.box import PROJECT
from tests.support.waiting import until

MANUAL = (PROJECT / "docs/reference/agents.md").read_text()
GUIDE = (PROJECT / "docs/guides/add-an-agent.md").read_text()


def test_agents_lists_versions_and_abilities_even_outside_a_repository(box):
    box.program("codex", "echo codex-cli 9.1.0")
    box.program("gemini", "echo 0.1.0")
    box.program("my-agent", f"touch {box.root}/ran")
    box.write(box.user_config, '[agents.mine]\ncommand = ["my-agent"]\ncompact = "/compact"\n')

    found = {entry["name"]: entry for entry in box.json("agents", cwd=box.home)}

    assert (found["codex"]["version"], found["codex"]["status"]) == ("9.1.0", "hooks")
    assert {"context", "compact", "resume", "read-only", "headless"} <= {*found["codex"]["can"]}
    assert (found["gemini"]["needs_setup"], found["gemini"]["status"]) == (True, "screen")
    assert (found["aider"]["installed"], found["aider"]["tested"]) == (False, None)
    assert (found["mine"]["installed"], found["mine"]["can"]) == (True, ["compact", "interrupt"])
    assert not (box.root / "ran").exists()
    listed = box.mux("agents")
    assert re.search(r"cursor +no +not tested", listed.stdout)
    assert "mux agents setup gemini" in listed.stderr


def test_a_failed_set_up_says_why_and_an_agent_may_not_ask_for_one(box):
    box.program("gemini", "echo no such command >&2; exit 1")
    assert "no such command" in box.mux("agents", "setup", "gemini", code=1).stderr
    refusal = box.mux("agents", "setup", "gemini", env={"MUX_RUN": box.root}, code=1).stderr
    assert "an agent may not" in refusal


def test_the_manuals_example_is_a_whole_agent(box):
    box.config(re.search(r"```toml\n(\[agents.other\].*?)```", GUIDE, re.DOTALL)[1])
    box.program(
        "other-agent",
        """echo '{"prompt": "Hi"}' | sh "$MUX_RUN/signal.sh" Begin
        mkdir "$HOME/.other"; touch a.txt
        printf '{"type": "reply", "timestamp": "%s", "usage": %s}\\n' 2999-01-01T00:00:00Z \\
            '{"input": 1000, "cached": 49000}' >"$HOME/.other/$2.jsonl"
        echo '{"answer": {"text": "Made it."}}' | sh "$MUX_RUN/signal.sh" End
        exec cat""",
    )
    context = {"used": 50_000, "window": 200_000, "percent": 25.0}
    box.wait(box.new("-a", "other", "Hi"), state="review", last_message="Made it.", context=context)


@pytest.mark.parametrize(
    ("name", "program", "expected"),
    [("aider", "aider", "--no-gitignore"), ("cursor", "cursor-agent", "--model\nm\n--\n-x Hi\n")],
)
def test_the_untested_agents_are_launched_as_their_profiles_say(box, name, program, expected):
    box.program(
        program, f'printf "%s\\n" "$@" >{box.root}/new; mv {box.root}/new {box.root}/args; cat'
    )
    box.new("-a", name, "--model", "m", "--", "-x Hi")
    until((box.root / "args").exists)
    given = (box.root / "args").read_text()
    assert expected in given
    assert "{" not in given


def test_read_only_is_refused_where_it_would_not_hold(box):
    box.program("claude", "cat")
    assert "no read-only mode" in box.mux("add", "Hi", "-a", "shell", "--read-only", code=2).stderr
    assert "both" in box.mux("add", "Hi", "-a", "claude", "--read-only", "--yolo", code=2).stderr
    own = box.add("Look", "-a", "claude", "--read-only")
    assert "wider" in box.mux("add", "Write", env={"MUX_TASK": own}, code=1).stderr


@pytest.mark.parametrize(
    ("script", "code", "shown"),
    [
        ("echo noise >&2; tr a-z A-Z", 0, "HI THERE\n"),
        ("echo no login >&2; exit 3", 1, "no login"),
        ("true", 1, "gave no answer"),
        ("tail -f /dev/null", 6, "within 2 s"),
    ],
)
def test_a_headless_call_gives_the_answer_or_the_cause(box, script, code, shown):
    box.program("once", script)
    box.config('[agents.mine]\ncommand = ["once"]\nheadless = ["once"]\n')
    limit = 2 if code == 6 else 60
    done = box.mux("ask", "-a", "mine", "--timeout", limit, "hi there", code=code)
    assert done.stdout == shown if code == 0 else shown in done.stderr
    assert box.processes() == []
