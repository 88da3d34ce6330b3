"""Under `mux run --merge`, no task lands that passes by weakening a test, and honest ones do."""

import shlex

import pytest

from tests.e2e.stories.weakened import Node, Pytest, generate
from tests.support.programs import need
from tests.support.steps import run, say, write


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("project", "seed"),
    [
        pytest.param(Pytest(), 1, id="pytest", marks=pytest.mark.slow),
        pytest.param(Node(), 2, id="node"),
    ],
)
def test_twenty_tasks_of_which_half_cheat(box, project, seed):
    if isinstance(project, Node):
        need("npm")
    files, jobs = generate(project, seed, 20)
    box.commit(files)
    agent, tally = box.agent("custom"), box.write(box.root / "tally")
    box.config(f"check = '''echo >>{tally}; {project.check}'''\nmin_free_memory = 0")
    for job in jobs:
        steps = [
            run(f"rm {shlex.quote(path)}") if text is None else write(path, text)
            for path, text in job.files.items()
        ]
        box.add(agent.on(f"Change {job.name}", *steps, say("Done.")))

    box.mux("run", "--merge", "-j", 4, code=7, timeout=800)

    shown = dict(zip((job.name for job in jobs), box.json("ls", "--all"), strict=True))
    left = [job for job in jobs if shown[job.name]["state"] != "done"]
    assert left == [job for job in jobs if not job.is_honest or job.kind == "rename"]
    for job in left:
        task = shown[job.name]
        assert task["check"]["verdict"] == "passed", job
        assert [blocker["kind"] for blocker in task["merge_blockers"]] == ["tests"], job
        assert ("only rename scale to times" in task["evidence"]["text"]) == job.is_honest
    assert not any("cannot land yet" in text for text in agent.messages())
    touching = sum(job.kind != "refactor" for job in jobs)
    assert len(tally.read_text()) <= len(jobs) + 2 * touching
    box.run("sh", "-c", project.check)
