"""Agents that are small scripts, which read lines and know no bracketed paste; and the shell."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.live import holds, reach, script_agent, shown

REPORTER = """
[ -n "$1" ] && printf '%s\\n' "$1" >>$HEARD
mux report idle --used 10 --window 100
while PROMPT; IFS= read -r line; do
    printf '%s\\n' "$line" >>$HEARD
    case $line in
    /compact) mux report compacted --used 5; continue ;;
    esac
    mux report working
    echo "$line" >>work.txt
    echo "Do you want to see more?"
    case $line in fill*) mux report idle --used 90 ;; *) mux report idle ;; esac
done
"""
SILENT = """
while PROMPT; IFS= read -r line; do printf '%s\\n' "$line" | tee -a $HEARD >>work.txt; done
"""
PROMPTS = {"a prompt": "printf '> '", "no prompt": ":"}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of a reader")


def talk(box, task, text):
    assert box.mux("send", task, "--", text).stdout == "delivered\n"
    box.mux("wait", task, "--for", "idle", "--timeout", 30)


@pytest.mark.parametrize(
    ("script", "prompt"),
    [
        pytest.param(REPORTER, "a prompt", id="reports"),
        pytest.param(REPORTER, "no prompt", id="reports, with no prompt"),
        pytest.param(SILENT, "a prompt", id="silent"),
        pytest.param(SILENT, "no prompt", id="silent, with no prompt", marks=linux_only),
    ],
)
def test_each_text_is_one_line_and_nothing_of_it_is_lost(box, script, prompt):
    heard = script_agent(box, script.replace("PROMPT", PROMPTS[prompt]))
    task = box.new("First things first")
    reach(box, task, state="review", queued=0)
    lines, long, longer = "one\n\n    two\n!touch marker", "a b " * 200 + "end", "c d " * 5000
    for text in ("go;", lines, long, longer):
        talk(box, task, text)

    first, short, joined, as_is, pointer = heard.read_text().splitlines()
    assert (first, short, as_is) == ("First things first", "go;", long)
    assert joined.startswith("one two !touch marker [mux]")
    assert [Path(line.split()[-1]).read_text() for line in (joined, pointer)] == [lines, longer]


def test_a_script_is_compacted_once_and_hears_its_task_again_with_the_next_message(box):
    heard = script_agent(box, REPORTER.replace("PROMPT", ":"), "{prompt}")
    task = box.new("Mend the fence")
    reach(box, task, status="idle")
    talk(box, task, "fill it up")
    card = reach(box, task, compactions=1, status="idle", state="review")
    assert card["context"] == {"used": 5, "window": 100, "percent": 5.0}
    holds(lambda: heard.read_text().splitlines() == ["Mend the fence", "fill it up", "/compact"])

    talk(box, task, "next")
    talk(box, task, "last")
    restated, last = heard.read_text().splitlines()[3:]
    assert restated.startswith("next [mux]")
    assert "Mend the fence" in restated
    assert "fill it up" in restated
    assert last == "last"


def test_a_python_script_with_line_editing_gets_one_line_when_its_profile_says_so(box):
    code = "import readline, sys\nwhile 1: print(input('You: '), file=open(sys.argv[1], 'a'))"
    command = shlex.join([sys.executable, "-c", code])
    heard = script_agent(box, f"exec {command} $HEARD", config="multiline = false")
    task = box.new("one\ntwo")
    reach(box, task, status="idle", queued=0)
    talk(box, task, "three")
    assert [line.partition(" [mux]")[0] for line in heard.read_text().splitlines()] == [
        *("one two", "three")
    ]


@pytest.mark.parametrize(
    "question",
    [
        "printf 'Delete it all? [y/N] '",
        pytest.param("echo 'Which branch'", marks=linux_only),
        pytest.param("printf 'Branch: '", marks=linux_only),
    ],
)
def test_a_scripts_own_question_is_not_answered(box, question):
    script = f"printf '> '; read line; {question}; read answer; echo $answer >$HEARD"
    heard = script_agent(box, script)
    task = box.new("Tidy up")
    reach(box, task, status="waiting")
    assert box.mux("send", task, "y").stdout.startswith("queued")
    holds(lambda: heard.read_text() == "", 1.5)


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_plain_shell_runs_what_it_is_sent_and_works_until_its_prompt_is_back(box, shell):
    box.setenv(SHELL=shutil.which(shell))
    box.config("[agents.shell]\nquiet_after = 1")
    gate = box.gate()
    task = box.new(
        "-a", "shell", f"until [ -e {gate.path} ]; do sleep 0.1; done; echo $MUX_TASK >a"
    )
    reach(box, task, status="working")
    assert box.mux("send", task, "echo b >b\necho c >c").stdout.startswith("queued")
    holds(lambda: shown(box, task)["status"] == "working", 3)
    gate.open()
    box.mux("wait", task, "--for", "review", "--timeout", 30)
    talk(box, task, f"echo {'d' * 60_000} >d")

    worktree = box.worktree(task)
    assert [(worktree / name).read_text().strip() for name in "abcd"] == [
        *(str(task), "b", "c", "d" * 60_000)
    ]


def test_a_script_that_repeats_one_line_is_at_work(box):
    script = "yes retrying | head -60; while echo retrying; do sleep 0.1; done"
    script_agent(box, script, "{prompt}", config="quiet_after = 1.5")
    task = box.new("Try")
    reach(box, task, status="working")
    holds(lambda: shown(box, task)["status"] == "working", seconds=4)
