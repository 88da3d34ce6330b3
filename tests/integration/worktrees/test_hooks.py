"""The lifecycle hooks, and the examples that come with mux."""

import os

import pytest

from mux.agents.adapter import HOOKS_DIR
from mux.errors import MuxError, StartFailed
from mux.merge import queue

EXAMPLES = HOOKS_DIR / "examples"


def test_the_examples_do_what_they_say(box, core, desk, lines, warnings):
    box.commit({".gitignore": ".env.local\n"})
    box.write(".env.local", "KEY=1\nPORT=3000\n")
    for program in ("docker", "notify-send"):
        box.program(program, 'echo "$*" >>"$HOME/called"')
    names = ("post_create", "pre_merge", "post_merge", "pre_remove")
    hooks = {f"hooks.{name}": f"sh {EXAMPLES / name.replace('_', '-')}.sh" for name in names}
    desk.configure(copy_files=[".env.local"], **hooks)
    task, before = core.new("Tidy $(up)"), desk.tip()
    port = core.env(task)["MUX_PORT"]
    written = (desk.folder(task) / ".env.local").read_text()
    assert written == f"KEY=1\nPORT={port}\nCOMPOSE_PROJECT_NAME=mux-{port}\n"

    desk.edit(task, {"work": "DO NOT MERGE\n"})
    with pytest.raises(MuxError, match="pre_merge hook failed with code 1") as veto:
        desk.merge(task, check=False)
    assert "+DO NOT MERGE" in veto.value.output
    assert (desk.tip(), lines("called")) == (before, [])

    desk.edit(task, {"work": "fine\n"})
    desk.merge(task)
    assert lines("called") == [
        f"compose --project-name mux-{port} down",
        f"-- mux Tidy $(up) landed on main as {desk.tip()[:7]}",
    ]
    assert warnings() == []


def test_a_veto_in_a_batch_stops_that_task_alone(desk):
    desk.configure(**{"hooks.pre_merge": '[ "$MUX_TASK" != 2 ]'})
    rows = [desk.request(desk.task({name: name})) for name in "abc"]
    assert [row.exit_code for row in queue.wait_for(desk.ws, rows)] == [0, 1, 0]
    assert sorted(desk.files()) == ["a", "c"]


def test_a_task_cannot_rewrite_the_script_that_judges_it(box, desk):
    box.write("tools/gate", "#!/bin/sh\n! ls forbidden\n").chmod(0o755)
    box.commit()
    desk.configure(**{"hooks.pre_merge": "./tools/gate --strict"})
    with pytest.raises(MuxError, match="pre_merge hook failed"):
        desk.merge(desk.task({"forbidden": "", "tools/gate": "#!/bin/sh\n"}))


def test_a_hook_with_no_veto_only_warns(box, desk, lines):
    desk.configure(
        **{f"hooks.{n}": 'pwd >>"$HOME/in"; exit 3' for n in ("pre_remove", "post_merge")}
    )
    merged, discarded = desk.task({"a": ""}), desk.task({"b": ""})
    folders = [desk.folder(merged), box.repo, desk.folder(discarded)]
    assert "post_merge hook failed with code 3" in box.mux("merge", merged).stderr
    assert "pre_remove hook failed with code 3" in box.mux("discard", discarded).stderr
    assert lines("in") == list(map(os.fspath, folders))
    assert [desk.get(task).state for task in (merged, discarded)] == ["done", "discarded"]


def test_what_post_create_made_is_cleared_when_the_agent_does_not_come_up(core, lines):
    core.configure(
        **{f"hooks.{n}": f'echo {n} >>"$HOME/ran"' for n in ("post_create", "pre_remove")}
    )
    core.script("exit 3")
    with pytest.raises(StartFailed, match="exited at once"):
        core.new()
    assert lines("ran") == ["post_create", "pre_remove"]
    core.configure(**{"hooks.post_create": "exit 5"})
    with pytest.raises(StartFailed, match="post_create hook failed with code 5"):
        core.new()
    assert core.traces() == []
