"""A check that works in the user's checkout, and fails or misleads in a fresh one."""

import json
import os
import sys

import pytest

from mux.admin import doctor
from mux.errors import BadInput, CheckFailed
from mux.merge import diagnosis


def make_virtualenv(box, place):
    """With an editable install of the checkout, and a `runtests` that imports it."""
    box.run(sys.executable, "-m", "venv", "--without-pip", place)
    (packages,) = place.glob("lib/*/site-packages")
    origin = {"url": box.repo.as_uri(), "dir_info": {"editable": True}}
    box.write(packages / "shop-1.dist-info/direct_url.json", json.dumps(origin))
    box.write(packages / "shop.pth", f"{box.repo}/src\n")
    box.write(packages / "runtests.py", "import shop\n")
    box.write(place / "bin/runtests", f"#!{place}/bin/python\nimport shop\n").chmod(0o755)
    return place


@pytest.fixture
def venv(box):
    box.commit({"src/shop.py": "", ".gitignore": ".venv\n__pycache__\n"})
    return make_virtualenv(box, box.repo / ".venv")


def refusal(desk, kind=CheckFailed, files=None):
    start = desk.tip()
    with pytest.raises(kind) as caught:
        desk.merge(desk.task(files or {"src/shop.py": "import nowhere\n"}))
    assert desk.tip() == start
    return caught.value


def finding(box, name="check"):
    return next(found for found in doctor.examine(box.repo) if found.name == name)


@pytest.mark.parametrize("outside", [False, True])
@pytest.mark.parametrize("check", ["runtests -q", "python3 -m runtests", "sh ./test.sh"])
def test_a_virtualenv_that_was_taken_off_path_is_named_with_the_cure(
    box, desk, venv, check, outside
):
    box.commit({"test.sh": "runtests\n"})
    if outside:
        venv = make_virtualenv(box, box.root / "env")
    box.setenv(VIRTUAL_ENV=venv, PATH=f"{venv}/bin{os.pathsep}{box.env['PATH']}")
    box.run("sh", "-c", check)
    desk.configure(check=check)
    error = refusal(desk)
    assert f"`runtests` from the virtualenv {venv}, which mux takes off PATH" in error.message
    assert "python3 -m venv .venv" in error.hint
    assert "Fix `main`" not in error.hint


@pytest.mark.parametrize("key", ["check", "setup"])
@pytest.mark.parametrize("command", ["test -f ../lib/x", "cat $(dirname $PWD)/lib/x"])
def test_a_missing_sibling_is_named_and_its_cure_works(box, desk, key, command):
    box.write("../lib/x")
    desk.configure(**{"check": "true", key: command})
    error = refusal(desk, files={"a": "1\n"})
    assert "needs ../lib, which is beside your checkout" in error.message
    box.run("sh", "-c", error.hint.splitlines()[0].partition(": ")[2])
    desk.merge(desk.task({"b": "1\n"}))


def test_a_program_that_only_the_users_checkout_has_is_named(desk, venv):
    desk.configure(check=".venv/bin/runtests")
    assert "needs .venv/bin/runtests, which is in your checkout but not" in refusal(desk).message


def test_a_true_failure_of_the_target_is_not_put_down_to_the_virtualenv(box, desk, venv):
    box.setenv(VIRTUAL_ENV=venv, PATH=f"{venv}/bin{os.pathsep}{box.env['PATH']}")
    desk.configure(check="python3 -c 'import nowhere'")
    assert refusal(desk).message.startswith("the check already fails on `main`")


def test_a_check_from_the_users_editable_virtualenv_is_refused_and_the_doctor_says_so(
    box, desk, venv
):
    desk.configure(check=f"{venv}/bin/runtests")
    error = refusal(desk, BadInput)
    assert f"the virtualenv {venv}, whose editable install imports {box.repo}" in error.message
    found = finding(box)
    assert (found.level, found.fix) == ("error", error.hint)
    assert "python3 -m venv .venv" in found.fix


def test_the_ways_to_reach_that_virtualenv_are_told_from_a_checkouts_own(box, desk, venv):
    (box.bin / "linked").symlink_to(venv / "bin/runtests")
    (box.home / "env").symlink_to(venv)
    box.write("Makefile", f"test:\n\t@{venv}/bin/runtests\n")
    box.write("run.sh", f"# Not {venv}/bin/runtests\n.venv/bin/runtests\n")
    box.run(sys.executable, "-m", "venv", "--without-pip", box.root / "tools")
    wrong = [
        f". {venv}/bin/activate && runtests",
        f"cd src && '{venv}/bin/python' -m runtests",
        '"$MUX_REPO"/.venv/bin/runtests',
        "PATH=${MUX_REPO}/.venv/bin:$PATH runtests",
        "~/env/bin/runtests",
        "../../repo/.venv/bin/runtests",
        f"sh -c 'true && {venv}/bin/runtests'",
        "true; env A=1 linked",
        "make test",
    ]
    right = [".venv/bin/runtests", "./run.sh", "echo linked", f"{box.root}/tools/bin/python"]
    right += [f"runtests --ignore={venv}", "echo 'unclosed", "x" * 5000 + "/y"]
    refused = [
        c for c in wrong + right if diagnosis.wrong_virtualenv(desk.ws, c, box.env, box.repo)
    ]
    assert refused == wrong


def test_a_virtualenv_that_setup_links_in_is_refused_too(desk, venv):
    desk.configure(setup='ln -s "$MUX_REPO/.venv" .venv', check=".venv/bin/runtests")
    assert "whose editable install imports" in refusal(desk).message


def test_the_doctor_names_a_program_that_is_missing_or_taken_off_path(box, desk, venv):
    box.setenv(VIRTUAL_ENV=venv, PATH=f"{venv}/bin{os.pathsep}{box.env['PATH']}")
    desk.configure(setup="cd . && no-such-tool sync", check="runtests -q")
    assert finding(box, "setup").detail == "needs `no-such-tool`, which is not on PATH"
    assert "takes off PATH" in finding(box).detail
    desk.configure(check=". .venv/bin/activate && runtests")
    assert finding(box).level == "ok"
