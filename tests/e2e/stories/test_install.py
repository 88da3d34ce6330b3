"""Getting mux onto a machine: the wheel, the installers and the set-up scripts."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.box import PROJECT, TOOLS

INDEX_VARIABLES = (
    "PIP_",
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_NATIVE_TLS",
    "SSL_CERT_",
    "REQUESTS_CA_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
)


def output_of(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of what git tracks or would add, since a build litters the folder that it runs in."""
    copy = tmp_path_factory.mktemp("source")
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in output_of("git", *listing, cwd=PROJECT).split("\0"):
        if (PROJECT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, copy / name)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    shutil.copytree(source, folder, dirs_exist_ok=True)
    output_of(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=folder)
    (built,) = folder.glob("dist/*.whl")
    return built


@pytest.fixture(scope="module")
def index_settings():
    """Where this machine gets its packages: all that the installers take from outside the box."""
    settings = {}
    for line in output_of(sys.executable, "-m", "pip", "config", "list").splitlines():
        key, _, value = line.partition("=")
        section, _, name = key.partition(".")
        if section in ("global", "install") and name in ("index-url", "cert", "trusted-host"):
            settings[f"PIP_{name.upper().replace('-', '_')}"] = ast.literal_eval(value)
    settings |= {k: v for k, v in os.environ.items() if k.upper().startswith(INDEX_VARIABLES)}
    if "PIP_INDEX_URL" in settings:
        settings.setdefault("UV_DEFAULT_INDEX", settings["PIP_INDEX_URL"])
    return settings


def test_the_wheel_holds_every_file_of_the_package_and_its_hooks(source, wheel):
    expected = {
        prefix + path.relative_to(source).as_posix()
        for folder, prefix in (("mux", ""), ("hooks", "mux/"))
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert "mux/hooks/__init__.py" in expected
    assert packed == expected


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["pip", "pipx", "uv"])
def test_an_installer_gives_working_commands(box, source, wheel, index_settings, installer, origin):
    package = wheel
    if origin == "git":
        clone = box.make_repo("mux-source", commit=False)
        shutil.copytree(source, clone, dirs_exist_ok=True)
        box.commit(cwd=clone)
        package = f"git+{clone.as_uri()}"

    programs = box.home / ".local/bin"
    if installer == "pip":
        box.run(sys.executable, "-m", "venv", box.home / "venv")
        programs = box.home / "venv/bin"
    command = {
        "pip": [programs / "pip", "install"],
        "pipx": ["pipx", "install"],
        "uv": ["uv", "tool", "install", "--python", sys.executable],
    }[installer]
    box.run(*command, package, env=index_settings, timeout=500)

    version = wheel.name.split("-")[1]
    assert version in box.run(programs / "mux", "--version").stdout
    assert version in box.run(programs / "mux-agents", "--version").stdout


class Machine:
    """Runs a set-up script with only fake programs on PATH, so that nothing real is installed."""

    def __init__(self, box):
        self.box = box
        self.has(git="2.39.5", tmux="3.3a")
        box.program("id", "echo 0")

    def has(self, **versions):
        for name, version in versions.items():
            (self.box.bin / name).unlink(missing_ok=True)
            if version:
                self.box.program(name, f"echo {name} version {version}")

    def manager(self, name, *, installs=None, code=0):
        """Fake a package manager that records its calls and provides the `installs` version."""
        lines = [f'echo {name} "$@" >>{self.box.root}/calls']
        if installs:
            program, version = installs
            path = self.box.bin / program
            lines.append(f"printf '#!/bin/sh\\necho {program} {version}\\n' >{path}")
            lines.append(f"{shutil.which('chmod')} +x {path}")
        self.box.program(name, "\n".join([*lines, f"exit {code}"]))

    @property
    def calls(self):
        record = self.box.root / "calls"
        return record.read_text().splitlines() if record.exists() else []

    def set_up(self, script=PROJECT / "scripts/setup-system.sh", *args, code):
        env = {"PATH": self.box.bin}
        return self.box.run(TOOLS["sh"], script, *args, env=env, code=code).stderr


@pytest.fixture
def machine(box):
    return Machine(box)


@pytest.mark.parametrize(
    ("git", "tmux"),
    [("2.38.0", "3.2"), ("2.39.3 Apple Git-146", "3.2a"), ("3.0.0", "next-3.10"), ("2.100", "4.0")],
)
def test_set_up_leaves_new_enough_programs_alone(machine, git, tmux):
    machine.has(git=git, tmux=tmux)
    machine.manager("apt-get")
    assert machine.set_up(code=0) == ""
    assert machine.calls == []


@pytest.mark.parametrize("manager", ["apt-get", "dnf", "pacman", "apk", "zypper", "brew"])
def test_set_up_installs_a_missing_tmux(machine, manager):
    machine.has(tmux=None)
    machine.manager(manager, installs=("tmux", "3.4"))
    assert "tmux 3.2 or newer; found none" in machine.set_up(code=0)
    assert machine.calls[-1].endswith(" tmux")
    assert "git" not in machine.calls[-1]


def test_set_up_upgrades_an_old_git_through_sudo(box, machine):
    machine.has(git="2.9.5")
    machine.manager("apt-get", installs=("git", "2.43.0"))
    box.program("id", "echo 1000")
    box.program("sudo", f'echo sudo "$1" >>{box.root}/calls; shift; "$@"')
    machine.set_up(code=0)
    assert machine.calls[-2:] == ["sudo -n", "apt-get install -y git"]


def test_set_up_names_the_command_when_sudo_wants_a_password(box, machine):
    machine.has(git=None, tmux="3.1c")
    machine.manager("apt-get")
    box.program("id", "echo 1000")
    box.program("sudo", "exit 1")
    assert "sudo apt-get update && sudo apt-get install -y git tmux" in machine.set_up(code=1)
    assert machine.calls == []


def test_set_up_names_the_command_when_the_package_manager_fails(machine):
    machine.has(tmux=None)
    machine.manager("apk", code=1)
    assert "by hand, then try again:\n  apk add --upgrade tmux" in machine.set_up(code=1)


def test_set_up_says_when_the_packaged_version_is_too_old(machine):
    machine.has(git="2.34.1")
    machine.manager("apt-get")
    assert "packages are too old" in machine.set_up(code=1)


def test_set_up_says_what_to_install_without_a_package_manager(machine):
    machine.has(git=None, tmux=None)
    assert "Install git tmux" in machine.set_up(code=1)


@pytest.fixture
def venv_script(box, source):
    """The script in a checkout that has no .venv, with the few real programs that it needs."""
    for name in ("cat", "cksum", "dirname"):
        (box.bin / name).symlink_to(shutil.which(name))
    return source / "scripts/setup-venv.sh"


def test_set_up_names_the_fix_for_an_old_python(box, machine, venv_script):
    box.program("python3", "exit 1")
    assert "Python 3.11 or newer" in machine.set_up(venv_script, "run", code=1)


def test_set_up_names_the_package_for_a_missing_venv_module(box, machine, venv_script):
    box.program("python3", 'case "$2" in *ensurepip*) exit 1 ;; *print*) echo 3.12 ;; esac')
    assert "apt-get install python3.12-venv" in machine.set_up(venv_script, "run", code=1)
