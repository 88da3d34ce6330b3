"""The soak's agent, run as a script with no imports of mux: worker.py FOLDER PROMPT.

In each turn it adds a line to its task's file, and then to a ledger, by which lost work shows. A
lock that it holds for life shows a second agent on its task. The kind of its task gives the rest:

    clash      also adds a line to a file that others add to, and resolves the conflicts
    twin       takes a name that one other takes too, so that each passes the check alone
    sloppy     leaves a fault, which it mends when it is told that the check failed
    hopeless   leaves one for good
    leaky      puts a secret in a file, which it deletes when it is told of the secret
    careless   also commits that file
    stubborn   never deletes it, so the user has to leave it out
    bisect     leaves a bisect open, until it is told of that

The other kinds are named after what they do with git: see `BEFORE_THE_WORK` and `AFTER_A_COMMIT`.
"""

import fcntl
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

FOLDER, RUN, TASK = Path(sys.argv[1]), Path(os.environ["MUX_RUN"]), os.environ["MUX_TASK"]
MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")
BRANCH, SUBJECT = os.environ["MUX_BRANCH"], f"Task {TASK}"
COMMIT = f"git add --all && git commit --quiet --allow-empty -m '{SUBJECT}'"
DRAFT = f"mkdir -p drafts && echo {TASK} >drafts/{TASK}"
# `origin/main` is behind the target, and has a commit that the target has dropped.
BEFORE_THE_WORK = {
    "reset": "git reset --hard origin/main",
    "switch": f"git switch --no-track -C fix-{TASK} origin/main",
    "stash": f"{DRAFT} && git add drafts && stash=$(git stash create) && git stash store $stash"
    " && git reset --hard main && git stash apply $stash",
    "cherry-pick": f"git switch --detach origin/main && {DRAFT} && {COMMIT}"
    f" && pick=$(git rev-parse HEAD) && git switch {BRANCH} && git cherry-pick $pick",
}
AFTER_A_COMMIT = {
    "careless": "true",
    "amend": f"{DRAFT} && git add --all && git commit --amend --no-edit",
    "rebase": "git rebase main",
    "merge": "git merge --no-edit origin/main && git merge --no-edit main",
}
SECRET_FILES = (f"config/{TASK}.cfg", f"src/client_{TASK}.py", f"app-{TASK}/.env.local")


def append(path, line):
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write(f"{line}\n")


def report(status):
    """As `mux report`, without the cost of a process."""
    name = os.urandom(6).hex()
    (RUN / "spool" / name).write_text(json.dumps({"status": status, "run": RUN.name}))
    append(RUN / "spool/index", f"Report {name}")
    bell = os.open(RUN.parents[2] / "bell", os.O_RDWR | os.O_NONBLOCK)
    os.write(bell, b"!")
    os.close(bell)


def shell(script):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.call(script, shell=True, **quiet) == 0


def use_git(kind, script):
    """Call this with all work committed: after a kill or a failure, the files are reset."""
    (mark := FOLDER / f"in-git-{TASK}").touch()
    if shell(script):
        append(FOLDER / "git-use", kind)
        mark.unlink()
    recover_from_git()


def recover_from_git():
    """Half a checkout would look like the agent's own deletion of other tasks' files."""
    if (mark := FOLDER / f"in-git-{TASK}").exists():
        shell(
            'rm -f "$(git rev-parse --git-dir)"/index.lock; git rebase --abort; git reset --hard;'
            f" git clean -fd; git symbolic-ref HEAD || git switch {BRANCH}"
        )
        mark.unlink()


def plant_secret(kind, group, plan):
    """A copy of the file that mux copied in, a value from `env_file`, or a secret of its own."""
    if kind == "careless":
        append(Path(SECRET_FILES[1]), f'KEY = "{os.environ["COMMITTED_KEY"]}"')
    else:
        texts = Path(".env").read_text(), f'KEY = "{os.environ["API_KEY"]}"', plan["own secret"]
        which = (group + (kind == "stubborn")) % len(texts)
        append(Path(SECRET_FILES[which]), texts[which].strip())


def begin(kind, group, plan):
    if kind == "clash":
        append(Path("shared", str(group)), f"task {TASK}")
    elif kind == "twin":
        append(Path(f"names/{group}-{TASK}"), "x")
    elif kind in ("sloppy", "hopeless"):
        append(Path("broken", TASK), "x")
    elif kind in ("leaky", "careless", "stubborn"):
        plant_secret(kind, group, plan)
    elif kind == "bisect":
        use_git(kind, "git bisect start HEAD origin/main^")
    elif kind in BEFORE_THE_WORK:
        use_git(kind, BEFORE_THE_WORK[kind])


def mend(kind, group, message):
    faults = []
    if "check failed" in message and kind != "hopeless":
        faults += [f"broken/{TASK}", f"names/{group}-{TASK}"]
    if "secret" in message and kind != "stubborn":
        faults += SECRET_FILES
    for fault in faults:
        Path(fault).unlink(missing_ok=True)
    if "bisect" in message:
        shell("git bisect reset")


def turn(message):
    report("working")
    plan = json.loads((FOLDER / "plan.json").read_text())
    (kind, group), own = plan["tasks"][TASK], Path("work", TASK)
    recover_from_git()
    if own.exists():
        mend(kind, group, message)
    else:
        begin(kind, group, plan)
    for shared in Path().glob("shared/*"):
        lines = shared.read_text().splitlines(keepends=True)
        if any(line.startswith(MARKERS) for line in lines):
            draft = FOLDER / f"draft-{TASK}"
            draft.write_text("".join(line for line in lines if not line.startswith(MARKERS)))
            draft.replace(shared)
    append(own, line := f"{TASK} {os.urandom(6).hex()}")
    append(FOLDER / "ledger", line)
    time.sleep(random.Random(TASK).uniform(0.2, 1) * plan["thinking"])
    if kind in AFTER_A_COMMIT and shell(COMMIT):
        use_git(kind, AFTER_A_COMMIT[kind])


def main():
    lock = (FOLDER / f"lock-{TASK}").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        append(FOLDER / "double-claims", TASK)
    message = sys.argv[2]
    while True:
        if message:
            turn(message)
        print("> ", end="", flush=True)
        report("idle")
        if not (message := sys.stdin.readline()):
            return


if __name__ == "__main__":
    main()
