"""A pane's command: runs the set-up, then becomes the agent.

It reads its arguments and environment from a private file, so that no shell parses them and no
secret shows in `ps`. It runs as `python -I -S launcher.py RUN_FOLDER` and imports nothing of mux.
"""

import json
import os
import signal
import sys

ORDERS = "launch.json"
PERMIT, LAUNCHED = "permit", "launched"
"""The one becomes the other as the agent starts. Whoever removes the permit first prevents that."""
_FROM_TMUX = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")


def main(folder: str) -> None:
    os.chdir(folder)
    with open(ORDERS, "rb") as stream:
        orders = json.load(stream)
    os.unlink(ORDERS)
    env = orders["env"] | {name: os.environ[name] for name in _FROM_TMUX if name in os.environ}
    os.chdir(orders["cwd"])
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):  # Python changed these.
        signal.signal(number, signal.SIG_DFL)
    if setup := orders["setup"]:
        print(f"$ {setup}", flush=True)
        if code := os.spawnve(os.P_WAIT, "/bin/sh", ["sh", "-c", setup], env):
            sys.exit(code if code > 0 else 128 - code)
        print(
            "\x1b[H\x1b[2J", end="", flush=True
        )  # Into the history: it is not the agent's screen.
    os.rename(f"{folder}/{PERMIT}", f"{folder}/{LAUNCHED}")
    os.execve(orders["argv"][0], orders["argv"], env)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except OSError as error:
        print(f"cannot run {error.filename}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
