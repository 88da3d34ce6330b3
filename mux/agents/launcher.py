"""A pane's command: runs the set-up, then becomes the agent.

It reads its arguments and environment from a private file, so that no shell parses them and no
secret shows in `ps`. It runs as `python -I -S launcher.py RUN_FOLDER` and imports nothing of mux.
"""

import faulthandler
import marshal
import os
import sys

SPEC_FILE = "launch"
"""In the format of `marshal`: to import `json` would take a quarter of the launcher's time."""
PERMIT, LAUNCHED = "permit", "launched"
"""The permit file is renamed as the agent starts. Removing it first cancels the launch."""
FAILED = "failed"
"""A file that names the set-up step that failed. Removing it retries that step."""
RETRY_PROMPT = "That failed. Enter tries again, and Ctrl-C gives up."
_FROM_TMUX = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")


def command(folder: str) -> list[str]:
    return [sys.executable, "-I", "-S", "-X", "utf8", __file__, folder]


def main(folder: str) -> None:
    os.chdir(folder)
    with open(SPEC_FILE, "rb") as stream:
        orders = marshal.load(stream)
    os.unlink(SPEC_FILE)
    env = orders["env"] | {name: os.environ[name] for name in _FROM_TMUX if name in os.environ}
    os.chdir(orders["cwd"])
    # Python ignores some signals, and a program would inherit that. Once they have a handler, it
    # gets the default instead. To import `signal` would add half to the launcher's time.
    for number in orders["ignored_signals"]:
        faulthandler.register(number)
    for name, command, argv in orders["steps"]:
        while failure := _attempt(name, command, argv, env):
            with open(f"{folder}/.{FAILED}", "w") as note:
                note.write(failure)
            os.rename(note.name, f"{folder}/{FAILED}")
            if not orders["must_pass"]:
                break
            _await_retry(f"{folder}/{FAILED}")
        if failure:
            break
    if orders["steps"]:
        record = orders["record_baseline"]  # Before the agent can write, and even after a failure.
        os.chdir("/")  # Or a relative PATH or PYTHONPATH would find the task's code.
        if os.spawnve(os.P_WAIT, record[0], record, env):
            sys.exit(1)
        os.chdir(orders["cwd"])
        print("\x1b[H\x1b[2J", end="", flush=True)  # Scroll the set-up's output into history.
    os.rename(f"{folder}/{PERMIT}", f"{folder}/{LAUNCHED}")
    os.execvpe(orders["argv"][0], orders["argv"], env)


def _attempt(name: str, command: str, argv: list[str], env: dict[str, str]) -> str:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends the launcher, with no traceback.
    print(f"$ {command}", flush=True)
    code = os.spawnvpe(os.P_WAIT, argv[0], argv, env)
    return f"{name} failed with code {code if code > 0 else 128 - code}" if code else ""


def _await_retry(note: str) -> None:
    import contextlib
    import select
    import termios

    termios.tcflush(0, termios.TCIFLUSH)
    print(f"\n{RETRY_PROMPT}", flush=True)
    while os.path.exists(note):
        if select.select([0], [], [], 0.1)[0]:
            if not os.read(0, 4096):
                sys.exit(1)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(note)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except OSError as error:
        print(f"cannot run {error.filename}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
