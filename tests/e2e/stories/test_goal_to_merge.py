"""A five-task plan runs unattended, once unbroken and once with everything killed midway.

`left` is rejected, fixed and approved. `right` fails the check at first, before any reviewer reads
it. `extra` never satisfies its reviewers.
"""

import json
from collections import Counter

import pytest

from mux.model import State
from tests.support.clis import CLIS
from tests.support.crew import AGENTS, CHECK, DIAMOND, step
from tests.support.jury import answer, finding
from tests.support.mock_model import MockModel
from tests.support.steps import run, say, waiting_at
from tests.support.waiting import until

PLAN = {"tasks": [*DIAMOND, step("extra", "base", role="frontend")], "risk_points": ["Wind"]}
VERSIONS = {
    "base": ["base good"],
    "left": ["left rough", "left good"],
    "right": ["right broken", "right good"],
    "top": ["top good"],
    "extra": [f"extra rough {number}" for number in (1, 2, 3, 4)],
}
EVERY_VERSION = [text for texts in VERSIONS.values() for text in texts]
REVIEWED = [text for text in EVERY_VERSION if "broken" not in text]
CUT_OFF_CODING, CUT_OFF_REVIEWING = "left good", "extra rough 2"
RIGHT, EXTRA, PATIENCE = 3, 5, 400

pytestmark = pytest.mark.timeout(3 * PATIENCE)
both_ways = pytest.mark.parametrize("killed", [False, True], ids=["unbroken", "killed"])


def ballot(version):
    if "rough" not in version:
        return answer("approve")
    return answer("request_changes", finding("It is not finished", f"{version.split()[0]}.txt"))


def configure(box, first, second):
    box.write(box.root / "prd.md", "# A tower\n\nIt has two sides and a top.\n")
    box.config(
        f'agent = "{first}"\ncheck = "{CHECK}"\nrouting.frontend = "{second}"\n'
        f'summary.agent = "{second}"\nreview.reviewers = ["{first}", "{second}"]\n'
    )


def begin(box):
    box.mux("plan", "-f", box.root / "prd.md", "--yes")
    return box.popen("run", "--merge")


def kill_midway(box, desk, gates):
    """`right` has landed, a coder is in mid-turn, and one of two reviewers has voted."""
    board, runner = desk.ws.board, begin(box)

    def is_midway():
        assert runner.poll() is None, runner.communicate()
        if all(gate.reached for gate in gates) and desk.get(RIGHT).state is State.DONE:
            return len(board.card(EXTRA).review.votes) == 1 and not board.landings.queued()
        return False

    until(is_midway, timeout=PATIENCE, explain=lambda: box.mux("log").stdout)
    box.power_cut()


def see_the_ending(box, desk):
    runner = begin(box)
    account, progress = runner.communicate(timeout=PATIENCE)
    assert runner.returncode == 7, progress
    landed = ("base", "left", "right", "top")
    assert desk.files() == {f"{name}.txt": f"{name} good\n" for name in landed}, progress
    assert desk.subjects()[1:] == ["Add a file"] * 4
    for commit in desk.positions():
        assert not {"broken", "rough"} & {*"".join(desk.files(commit).values()).split()}

    lines = account.splitlines()
    assert lines[:4] == ["plan 1: A tower", "So it went.", "", "Landed:"]
    assert lines[4:9] == [
        *(
            f"  task {task}, Write {name}.txt: landed as {desk.get(task).merge_commit[:10]}"
            for task, name in enumerate(landed, 1)
        ),
        "Needs you:",
    ]
    assert "3 rounds" in lines[9] and "It is not finished" in lines[9]
    assert lines[11:] == ["1 in review, 4 in done"]
    assert [entry["id"] for entry in box.json("inbox")] == [EXTRA]
    assert (desk.folder(EXTRA) / "extra.txt").read_text() == "extra rough 4\n"
    return account


@pytest.mark.parametrize("killed", [pytest.param(False, marks=pytest.mark.slow), True])
def test_with_scripted_agents(box, crew, desk, killed):
    configure(box, *AGENTS)
    coding, reviewing, log = box.gate(), box.gate(), crew.folder / "finished"
    crew.says("plan", PLAN)
    coder = ["case $MUX_TASK:$(git status -s | cut -c4- | xargs -r cat) in"]
    for task, (name, texts) in enumerate(VERSIONS.items(), 1):
        for before, text in zip(["", *texts], texts, strict=False):
            wait = waiting_at(coding) if text == CUT_OFF_CODING else ":"
            coder.append(f'"{task}:{before}") {wait}; echo {text} | tee -a {log} >{name}.txt;;')
    crew.does("code", "\n".join([*coder, "esac"]))
    reviewer = [f'case $ME:$P in other:*"+{CUT_OFF_REVIEWING}"*) {waiting_at(reviewing)};; esac']
    reviewer += [
        f'case $P in *"+{text}"*) {crew.echo(ballot(text))}; echo $ME: {text} >>{log};; esac'
        for text in EVERY_VERSION
    ]
    crew.does("review", "\n".join(reviewer))

    if killed:
        kill_midway(box, desk, [coding, reviewing])
    coding.open()
    reviewing.open()
    account = see_the_ending(box, desk)
    assert box.mux("run", "--merge", code=7).stdout == account

    once = EVERY_VERSION + [f"{who}: {text}" for text in REVIEWED for who in ("mine", "other")]
    assert Counter(log.read_text().splitlines()) == Counter(once)
    assert [len(crew.prompts(job)) for job in ("plan", "summary", "report")] == [1, 4, 1]


@pytest.fixture
def second_model():
    mock = MockModel()
    yield mock
    mock.close()


@pytest.mark.slow
@both_ways
def test_with_claude_code_and_codex(box, desk, model, second_model, claude, killed):
    claude.allow_commands()
    CLIS["codex"](box, second_model).with_hooks()
    configure(box, "claude", "codex")
    coding, reviewing = box.gate(), box.gate()
    planning = model.on("You are planning work", say(f"The plan:\n{json.dumps(PLAN)}"))
    summing = second_model.on("Write the commit message", say('{"subject": "Add a file"}'))
    reporting = second_model.on("the plan below has ended", say('{"report": "So it went."}'))
    briefs = {}
    for name, texts in VERSIONS.items():
        script = []
        for text in texts:
            script += [coding] if killed and text == CUT_OFF_CODING else []
            script += [run(f"echo {text} >{name}.txt"), say("Written.")]
            for mock in (model, second_model):
                is_held = killed and mock is second_model and text == CUT_OFF_REVIEWING
                mock.on(f"+{text}", *[reviewing] * is_held, say(ballot(text)))
        coder = second_model if name == "extra" else model
        briefs[name] = coder, coder.on(f"Acceptance criteria:\n- {name} is there", *script)

    if killed:
        kill_midway(box, desk, [coding, reviewing])
        reviewing.open()
    account = see_the_ending(box, desk)

    assert "tokens" in account.splitlines()[10]
    reviews = Counter(f"+{text}" for text in REVIEWED)
    expected = {
        model: reviews + Counter([planning]),
        second_model: reviews
        + Counter({summing: 4, reporting: 1, f"+{CUT_OFF_REVIEWING}": killed}),
    }
    for name, (coder, cue) in briefs.items():
        expected[coder][cue] = 1
        was_cut_off = killed and CUT_OFF_CODING in VERSIONS[name]
        assert len(coder.conversation(cue).turns) == 2 * len(VERSIONS[name]) + was_cut_off
    for mock, cues in expected.items():
        assert Counter(cue for talk in mock.conversations.values() for cue in talk.cues) == cues
