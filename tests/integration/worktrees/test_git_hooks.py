"""The user's git hooks around a task's worktree: `post-checkout`, and what `setup` installs."""

import pytest

from mux.errors import StartFailed
from mux.worktrees import installed_hooks

# What `pre-commit install` does: it moves a hook of another maker aside, and names its own Python.
INSTALL = r"""set -e
mkdir -p .venv; printf '#!/bin/sh\necho "$0" >>~/ran\n' >.venv/tool; chmod +x .venv/tool
hook=$(git rev-parse --git-path hooks)/pre-commit
if [ -e "$hook" ] && ! grep -q generated "$hook"; then mv "$hook" "$hook.legacy"; fi
printf '#!/bin/sh\n# generated\nexec %s\n' "$PWD/.venv/tool" >"$hook"; chmod +x "$hook"
"""


@pytest.fixture
def install(box):
    box.commit({".gitignore": ".venv\n"})
    return f"sh {box.write(box.root / 'install', INSTALL)}"


def hook_files(box):
    files = (box.repo / ".git/hooks").iterdir()
    return {f.name: (f.read_text(), f.stat().st_mode) for f in files if f.suffix != ".sample"}


@pytest.mark.parametrize("end", ["merge", "discard", "purge", "failed start"])
def test_the_users_own_hook_is_back_when_the_worktree_goes(box, core, desk, install, lines, end):
    desk.hook("pre-commit", "echo own >>~/ran")
    before = hook_files(box)
    core.configure(setup=install + "; false" * (end == "failed start"))
    if end == "failed start":
        with pytest.raises(StartFailed):
            core.new()
    else:
        core.stop(task := core.new())
        desk.edit(task, {"a": "a\n"})
        assert hook_files(box) != before
        box.mux(end, "--yes" if end == "purge" else task)
    assert hook_files(box) == before
    box.commit()
    assert lines("ran")[-1] == "own"


def test_a_hook_that_only_tasks_had_goes_with_the_last(box, core, desk, install, lines, warnings):
    core.configure(setup=install)
    first, second = core.new(), core.new()
    desk.discard(second)
    box.commit()
    assert lines("ran") == [f"{desk.folder(first)}/.venv/tool"]
    desk.discard(first)
    box.mux("gc", "--older-than", "0")
    box.commit()
    assert hook_files(box) == {}
    assert "Install it in your own checkout" in warnings()[-1]


def test_setup_for_a_check_installs_nothing_in_the_users_repository(box, desk, install):
    desk.configure(setup=install, check="test -x .git/hooks/pre-commit")
    desk.merge(desk.task({"a": "a\n"}))
    assert hook_files(box) == {}


def test_a_hook_that_an_earlier_version_let_be_overwritten_leads_home(box, desk, install, lines):
    task = desk.task()
    for folder in (box.repo, desk.folder(task)):
        box.run("sh", "-c", install, cwd=folder)
    desk.discard(task)
    box.commit()
    assert lines("ran") == [f"{box.repo}/.venv/tool"]


@pytest.mark.parametrize(
    "command",
    [
        'ln -sf "$PWD/tools/pre-commit" "$(git rev-parse --git-path hooks)"',
        'git config core.hooksPath "$PWD/tools"',
        'git config hook.lint.command "$PWD/tools/pre-commit"; git config hook.lint.event update',
    ],
)
def test_a_link_or_a_setting_that_leads_into_the_worktree_goes_too(box, desk, command):
    desk.hook("pre-commit", "true", "tools")
    box.commit()
    desk.hook("pre-commit", "echo own")
    before = hook_files(box), box.git("config", "--list")
    task = desk.task()
    installed_hooks.remember(desk.ws)
    box.run("sh", "-c", command, cwd=desk.folder(task))
    desk.discard(task)
    assert (hook_files(box), box.git("config", "--list")) == before


def test_what_leads_elsewhere_stays_and_another_setting_is_only_named(box, desk, warnings):
    task = desk.task()
    installed_hooks.remember(desk.ws)
    folder = desk.folder(task)
    desk.hook("pre-commit", f"true {folder}-2/tool")
    box.git("config", "filter.strip.clean", f"{folder}/.venv/strip")
    before = hook_files(box), box.git("config", "--list")
    desk.discard(task)
    assert (hook_files(box), box.git("config", "--list")) == before
    assert "filter.strip.clean" in warnings()[-1]


def test_post_checkout_runs_as_with_git_worktree_add(box, core, desk, lines):
    told = 'echo "$* $(cat README.md) ${GIT_DIR-none} $(command -v git-sh-setup)" >>~/told'
    desk.hook("post-checkout", f"{told}; echo made >prepared")
    box.git("config", "hook.more.event", "post-checkout")  # From git 2.54 on, this runs too.
    box.git("config", "hook.more.command", "echo >>~/told configured")
    box.git("worktree", "add", "-q", "--detach", box.root / "own")
    own = lines("told")
    task = core.new()
    assert (desk.folder(task) / "prepared").exists()
    core.stop(task)
    core.resume(task)
    assert lines("told") == own * 2


def test_what_post_checkout_makes_is_no_work(core, desk):
    desk.hook("post-checkout", "echo made >prepared")
    task = core.new()
    assert ((desk.folder(task) / "prepared").exists(), desk.changed(task)) == (True, [])


def test_a_failed_post_checkout_is_a_warning(core, desk, warnings):
    desk.hook("post-checkout", "exit 3")
    core.new()
    assert "the post-checkout hook failed with code 3" in warnings()[-1]


def test_setup_for_a_check_leaves_a_shared_hooks_folder_as_it_was(box, desk, install, lines):
    desk.hook("pre-commit", "echo own >>~/ran", box.home / "hooks")
    box.git("config", "--global", "core.hooksPath", "~/hooks")
    desk.configure(setup=install, check="true")
    desk.merge(desk.task({"a": "a\n"}))
    box.commit()
    assert lines("ran")[-1] == "own"


def test_doctor_tells_a_checkout_that_was_made_bare_from_a_bare_repository(box):
    box.git("config", "core.bare", "true")
    assert "git config core.bare false" in box.mux("doctor", code=1).stdout
    (box.repo / "README.md").unlink()
    assert "core.bare" not in box.mux("doctor", code=None).stdout
