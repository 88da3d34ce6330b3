"""The `crew` fixture: sh scripts that stand in for a planner, a coder, reviewers and a summariser.

    crew.says("plan", {"tasks": [step("a")]})
    crew.does("summary", "exit 1")
    assert crew.prompts("plan")[0].endswith("The goal")

The agents are `mine` and `other`, and both can do every job. In a script, `$P` is the prompt, `$N`
counts that job's calls from 1, and `$ME` is the agent. By default, a coder writes its task's id to
the first `.txt` file that its prompt names.
"""

import json

import pytest

from tests.support.jury import prints

AGENTS = ("mine", "other")
CHECK = "! grep -r broken --include=*.txt ."
CODE = 'echo $MUX_TASK >$(echo "$P" | grep -o "[a-z]*\\.txt" | head -1)'
_SCRIPT = """\
ME=$1 P=${2-$(cat)}
case $#:$P in
2:*) job=code;;
*"You are planning work"*) job=plan;;
*"Write the commit message"*) job=summary;;
*"the plan below has ended"*) job=report;;
*) job=review;;
esac
N=1; until mkdir $CREW/$job/$N 2>/dev/null; do N=$((N+1)); done
printf %s "$P" >$CREW/$job/$N/prompt
. $CREW/$job.sh
"""


def step(name, *after, **more):
    """A task of a plan, which writes a file of its name."""
    words = {"description": f"Write {name}.txt", "acceptance": [f"{name} is there"]}
    return {"id": name, **words, "after": list(after), "paths": [f"{name}.txt"], **more}


DIAMOND = [step("base"), step("left", "base"), step("right", "base"), step("top", "left", "right")]


class Crew:
    def __init__(self, box):
        self.box, self.folder = box, box.root / "crew"
        for job in ("code", "plan", "summary", "report", "review"):
            (self.folder / job).mkdir(parents=True)
        box.program("crew", f"CREW={self.folder}\n{_SCRIPT}")
        tables = (
            f'[agents.{name}]\ncommand = ["crew", "{name}", "{{prompt}}"]\n'
            f'headless = ["crew", "{name}"]\nyolo_args = ["--yolo"]\n'
            for name in AGENTS
        )
        box.write(box.user_config, "".join(['agent = "mine"\n', *tables]))
        self.does("code", CODE)
        self.says("plan", {"tasks": DIAMOND, "risk_points": ["The top may wobble"]})
        self.says("summary", {"subject": "Add a file", "body": "It was missing."})
        self.says("report", {"report": "So it went."})
        self.says("review", {"verdict": "approve", "findings": []})

    def does(self, job, script):
        self.box.write(self.folder / f"{job}.sh", f"{script}\n")

    def says(self, job, *answers):
        """One answer for each call from now on. The last is repeated."""
        made = len(self.prompts(job))
        cases = [*range(made + 1, made + len(answers)), "*"]
        lines = (f"{n}) {self.echo(a)};;" for n, a in zip(cases, answers, strict=True))
        self.does(job, "\n".join(["case $N in", *lines, "esac"]))

    def echo(self, answer):
        """A command that prints this answer."""
        return prints(answer if isinstance(answer, str) else json.dumps(answer))

    def prompts(self, job):
        calls = sorted((self.folder / job).glob("*/prompt"), key=lambda p: int(p.parent.name))
        return [call.read_text() for call in calls]


@pytest.fixture
def crew(box):
    return Crew(box)
