"""A worktree that is made from the spare checkout is the same as one that git makes afresh."""

import os
import shutil
import stat
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import pytest

from mux.errors import Busy
from mux.git import file_times
from mux.model import USER, Spec
from mux.runs import readiness, spawn
from mux.runs import start as runs
from mux.worktrees import spare
from mux.worktrees.folders import git_of
from tests.support.waiting import until

FILES = {f"src/{'long-name-' * 10}{number}.txt": f"{number}\n" for number in range(400)}
KEPT = next(iter(FILES))


@pytest.fixture
def start(box, desk):
    """Starts a task in a large repository, and waits for the spare that this asks for."""
    box.commit({**FILES, "lib/old.txt": "old\n", "lib/edited.txt": "one\n", ".gitignore": "out\n"})
    box.agent("custom")

    def one(*options):
        task = box.new("--title", "Work", *options)
        until(lambda: make(desk))
        return task

    return one


def make(desk):
    with suppress(Busy):  # The supervisor is at it.
        return spare.make(desk.ws)
    return False


def ready(desk):
    (files,) = spare.folder(desk.ws).glob("*/files")
    return files


def assert_as_git_makes_it(box, desk, task):
    fresh = box.root / f"fresh-{task}"
    box.git("worktree", "add", "--quiet", "--detach", fresh, desk.get(task).branch)
    ours, theirs = desk.picture(desk.folder(task)), desk.picture(fresh)
    assert (ours[0], ours[1][0]) == (theirs[0], theirs[1][0])
    assert sorted(os.listdir(desk.folder(task))) == sorted(os.listdir(fresh))  # noqa: PTH208
    assert (desk.status(desk.folder(task)), desk.changed(task)) == ("", [])


def test_the_next_task_takes_it_and_catches_up_with_the_base(box, desk, start):
    start()
    inode = (ready(desk) / KEPT).stat().st_ino
    assert len(box.git("worktree", "list").splitlines()) == 2
    box.git("rm", "--quiet", "lib/old.txt")
    box.commit({"lib/edited.txt": "two\n", "lib/new.txt": "new\n"})

    task = start()

    assert (desk.folder(task) / KEPT).stat().st_ino == inode
    assert_as_git_makes_it(box, desk, task)
    assert (ready(desk) / "lib/new.txt").exists()


@pytest.mark.parametrize(
    "script",
    [
        "echo two >lib/edited.txt",
        "rm lib/old.txt",
        "chmod +x lib/old.txt",
        "mkdir lib/empty",
        "mv lib ../lib && ln -s ../lib lib",
        "mkdir stray && touch lib/edited.txt.bak out stray/file && git init --quiet",
    ],
)
def test_what_someone_did_to_it_is_no_work(box, desk, start, script):
    start()
    box.run("sh", "-c", script, cwd=ready(desk))
    assert_as_git_makes_it(box, desk, start())


@pytest.mark.parametrize("place", ["setting", ".gitattributes", ".git/info/attributes", "home"])
def test_it_is_not_used_once_git_would_write_other_bytes(box, desk, start, place):
    start()
    rule = "*.txt text eol=crlf\n"
    if place == "setting":
        box.git("config", "core.autocrlf", "true")
    elif place == ".gitattributes":
        box.commit({place: rule})
    else:
        box.write(box.home / ".config/git/attributes" if place == "home" else place, rule)

    task = start()

    assert (desk.folder(task) / KEPT).read_bytes() == b"0\r\n"
    assert_as_git_makes_it(box, desk, task)
    assert (ready(desk) / KEPT).read_bytes() == b"0\r\n"


@pytest.mark.parametrize("agent", ["custom", "claude"])
def test_what_was_built_before_the_start_is_older_than_every_file(box, desk, start, agent):
    box.commit({"-a b\n.txt": "", "only/folders/above.txt": ""})
    box.agent("claude")
    start()
    inode, built = (ready(desk) / KEPT).stat().st_ino, box.write(box.root / "built").stat().st_mtime
    task = start("-a", agent)
    folder = desk.folder(task)
    assert (folder / KEPT).stat().st_ino == inode
    assert min(each.stat().st_mtime for each in folder.rglob("*")) > built
    desk.git(task, "diff-index", "--quiet", "HEAD")


@pytest.mark.parametrize("first", ["command", "hook", "copied files"])
def test_what_may_build_at_once_finds_the_new_times(box, desk, start, mocker, first):
    box.agent("claude")
    start()
    inode, built = (ready(desk) / KEPT).stat().st_ino, box.write(box.root / "built")
    look = f"find src -type f ! -newer {built} | wc -l >{box.root}/older"
    if first == "hook":
        desk.hook("post-checkout", look)
    else:
        box.program("custom" if first == "command" else "claude", look)
    if first == "copied files":
        box.write(".worktreeinclude", "out\n")
    mocker.patch.object(spawn, "_renew_times")  # That would race with the look.
    spec = Spec(title="Work", agent="custom" if first == "command" else "claude")
    task = runs.new(desk.ws, desk.ws.config(), USER, spec, os.environ)
    assert (desk.folder(task.id) / KEPT).stat().st_ino == inode
    assert (
        until(lambda: (box.root / "older").exists() and (box.root / "older").read_text().strip())
        == "0"
    )


def test_an_interrupted_start_leaves_its_agent_no_old_times(box, desk, start, mocker):
    box.agent("claude")
    start()
    inode, built = (ready(desk) / KEPT).stat().st_ino, box.write(box.root / "built").stat().st_mtime

    def interrupt(ws, run, **_):
        until(lambda: readiness.launched(ws, run))
        raise KeyboardInterrupt

    mocker.patch.object(readiness, "await_launch", interrupt)
    with pytest.raises(KeyboardInterrupt):
        runs.new(desk.ws, desk.ws.config(), USER, Spec(title="Work", agent="claude"), os.environ)
    found = (desk.folder(2) / KEPT).stat()
    assert (found.st_ino, found.st_mtime > built) == (inode, True)


def test_setup_finds_an_index_that_knows_the_new_times(box, desk, start):
    start()
    desk.configure(setup=f"git diff-index --quiet HEAD; echo $? >{box.root}/dirty")
    start()
    assert (box.root / "dirty").read_text() == "0\n"


@pytest.mark.parametrize(
    "meanwhile", ["git add new", "touch $(git rev-parse --git-dir)/index.lock"]
)
def test_noting_the_times_undoes_nothing_that_an_agent_does(box, desk, mocker, meanwhile):
    task = desk.task({"new": "1"})
    git, copy = git_of(desk.get(task)), shutil.copy2
    file_times.note_as_old(git, file_times.paths_in(git, "HEAD"))
    file_times.renew(git)
    left = []

    def after_the_agent(source, target):
        if target.parent == git.git_dir:
            box.run("sh", "-c", meanwhile, cwd=git.folder)
            left.append([(file, file.read_bytes()) for file in sorted(git.git_dir.glob("index*"))])
        return copy(source, target)

    mocker.patch.object(shutil, "copy2", after_the_agent)
    file_times.update_index(git)
    assert left == [[(file, file.read_bytes()) for file in sorted(git.git_dir.glob("index*"))]]


def test_a_start_with_another_umask_gets_its_own_modes(box, desk, start):
    start()
    box.run("sh", "-c", 'umask 077; exec "$0" new --title Private', box.executable)
    assert stat.S_IMODE((desk.folder(2) / KEPT).stat().st_mode) == 0o600


@pytest.mark.parametrize("then", [("new", "--title", "Next"), ("gc",), ("purge", "--yes")])
def test_none_stays_in_a_folder_that_is_no_longer_used(box, desk, start, then):
    desk.discard(start())
    box.mux("down")
    former = spare.folder(desk.ws)
    assert former.exists()
    desk.configure(worktree_dir=str(box.root / "elsewhere"))
    box.mux(*then)
    until(lambda: not former.exists())


def test_a_copy_of_the_repository_leaves_those_of_the_original(box, desk, start):
    desk.discard(start())
    box.mux("down")
    box.mux(
        "gc",
        cwd=shutil.copytree(box.repo, box.root / "copy", ignore=shutil.ignore_patterns("bell")),
    )
    assert ready(desk).exists()


@pytest.mark.parametrize("why", ["small", "filter", "sparse"])
def test_there_is_none_where_it_would_not_help_or_could_differ(box, desk, start, why):
    if why == "small":
        box.git("rm", "--quiet", "-r", "src")
        box.commit()
    elif why == "filter":
        box.commit({"lib/.gitattributes": "old.txt filter=lfs\n"})
    else:
        box.git("sparse-checkout", "set", "src")
    start()
    assert not spare.folder(desk.ws).exists()


def test_there_is_one_again_after_a_sparse_checkout(box, desk, start):
    box.git("sparse-checkout", "set", "src")
    box.git("sparse-checkout", "disable")
    start()
    inode = (ready(desk) / KEPT).stat().st_ino
    assert_as_git_makes_it(box, desk, task := start())
    assert (desk.folder(task) / KEPT).stat().st_ino == inode


def test_there_is_none_on_a_disk_that_is_nearly_full(box, desk, mocker):
    desk.task()
    box.write(box.state / "spare.json", f'"{box.commit(FILES)}"')
    mocker.patch.object(shutil, "disk_usage", return_value=SimpleNamespace(free=10_000))
    assert spare.make(desk.ws)
    assert not spare.folder(desk.ws).exists()


def test_the_supervisor_makes_one_for_each_card_that_waits(box, desk, start):
    start()
    cards = [box.add("--title", f"Card {number}") for number in range(3)]
    spares = partial(spare.folder(desk.ws).glob, f"ready-*/files/{KEPT}")
    until(lambda: len([*spares()]) == 3)
    inodes = {file.stat().st_ino for file in spares()}
    box.mux("start", *cards)
    assert {(desk.folder(card) / KEPT).stat().st_ino for card in cards} == inodes


def test_gc_counts_it_and_removes_it_once_no_task_is_open(box, desk, start):
    task = start()
    (item,) = (item for item in box.json("gc") if item["kind"] != "worktree")
    assert (item["kind"], item["removed"], ready(desk).exists()) == ("spare", False, True)
    desk.discard(task)
    box.mux("down")  # Or the supervisor may be slimming the trash.
    box.mux("gc", "--older-than", 0)
    assert not desk.ws.area.exists()


def test_a_purge_leaves_nothing_of_it(box, desk, start):
    area = desk.folder(start()).parent
    box.mux("purge", "--yes")
    assert not area.exists()
