"""Runs mux's commands and its supervisor as forks of one process that has imported mux already.

Starting Python and importing mux costs up to a second, and a fork a few milliseconds. Unlike a call
in the test's own process, a fork still has its own environment, signals, locks and exit code.

Most end-to-end tests start real processes. So does any call whose environment would change how
Python starts, and every call on a system other than Linux.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path

from mux.db.sqlite import Sqlite
from tests.support import template_board

MUX = Path(sys.executable).parent / "mux"
_SUPERVISOR = [sys.executable, "-P", "-m", "mux.supervisor"]
_LANG = "C.UTF-8"
_READ_AT_START = ("PYTHON", "LC_", "TZ")
_NOT_PRELOADED = ("mux.tui", "mux.web", "mux.hooks", "mux.mcp")
_PADDING = 8_000
"""The room in the server's own arguments and environment, for those of a fork."""
_REAL_RUN = subprocess.run
_PIDFD_OPEN = 434
"""The system call itself, since conda's Python is built without `os.pidfd_open`."""


class ForkServer:
    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="mux-forks-", dir="/tmp"))
        self._address = str(self._folder / "socket")
        env = {"PATH": os.environ["PATH"], "LANG": _LANG, "HOME": str(self._folder)}
        env["PADDING"] = "x" * _PADDING
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self._address)
            listener.listen(64)
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(listener.fileno()), "x" * _PADDING],
                env=env,
                cwd=Path(__file__).parents[2],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
            )

    def run(self, argv, **options):
        """A replacement for `subprocess.run`."""
        return _run(self._address, argv, **options)

    def close(self):
        self._process.communicate()  # It ends when its input does.
        shutil.rmtree(self._folder)


def _run(address, argv, **options):
    env = options.get("env") or os.environ
    is_mux = argv[0] == str(MUX) or argv[:4] == _SUPERVISOR
    is_usual = env.get("LANG") == _LANG and not any(n.startswith(_READ_AT_START) for n in env)
    if not (is_mux and is_usual and len(repr([argv, env])) < _PADDING // 2):
        return _REAL_RUN(argv, **options)
    text = {name: options.get(name) for name in ("encoding", "errors")}
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile("w+", **text)) for _ in range(3)]
        files[0].write(options.get("input") or "")
        files[0].seek(0)
        streams = [files[0], options.get("stdout") or files[1], options.get("stderr") or files[2]]
        link = stack.enter_context(socket.socket(socket.AF_UNIX))
        link.connect(address)
        socket.send_fds(link, [b"!"], [stream.fileno() for stream in streams])
        request = [argv, dict(env), str(options.get("cwd") or Path.cwd())]
        link.sendall(json.dumps(request).encode() + b"\n")
        link.settimeout(options.get("timeout"))
        try:
            code = int(link.recv(16))
        except TimeoutError:  # Closing the link makes the server kill the process.
            raise subprocess.TimeoutExpired(argv, options["timeout"]) from None
        out, err = (file.seek(0) or file.read() for file in files[1:])
    return subprocess.CompletedProcess(argv, code, out, err)


def _serve(listener):
    """Returns only in a fork: the connection on which its request arrives."""
    children = {}
    while True:
        links = {link: pid for pid, link in children.values() if link.fileno() >= 0}
        ready = select.select([sys.stdin, listener, *children, *links], [], [], None)[0][0]
        if ready is sys.stdin:
            sys.exit()
        if ready is listener:
            link = listener.accept()[0]
            streams = socket.recv_fds(link, 1, 3)[1]
            with link.makefile("rb") as reader:
                request = reader.readline()
            if request.endswith(b"\n") and (pid := os.fork()) == 0:
                for number, stream in enumerate(streams):
                    os.dup2(stream, number)
                for opened in (listener, link, *links):
                    opened.close()
                os.closerange(3, 1024)
                return json.loads(request)
            if request.endswith(b"\n"):
                children[ctypes.CDLL(None).syscall(_PIDFD_OPEN, pid, 0)] = pid, link
            for stream in streams:
                os.close(stream)
        elif ready in children:
            pid, link = children.pop(ready)
            os.close(ready)
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            with contextlib.suppress(OSError), link:
                link.sendall(str(code).encode())
        else:
            os.kill(links[ready], signal.SIGKILL)
            ready.close()


def _take_on(argv, env):
    """Set arguments and environment, also where psutil reads them: mux finds processes by that."""
    os.environ.clear()
    os.environ.update(env)
    bounds = [*map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45:49])]
    pairs = [f"{name}={value}" for name, value in env.items()]
    for words, (start, end) in ((argv, bounds[:2]), (pairs, bounds[2:])):
        ctypes.memmove(start, os.fsencode("\0".join(words)).ljust(end - start, b"\0"), end - start)
    tempfile.tempdir = None


def _become(address, argv, env, cwd):
    os.setsid()
    os.chdir(cwd)
    _take_on(argv, env)
    subprocess.run = lambda argv, **options: _run(address, argv, **options)
    sys.stdin = os.fdopen(0, errors="surrogateescape", closefd=False)
    sys.stdout = os.fdopen(1, "w", errors="surrogateescape", closefd=False)
    sys.stderr = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    code = 0
    try:
        if argv[0] == str(MUX):
            sys.argv = argv
            sys.modules["mux.cli"].main()
        else:
            sys.argv = argv[3:]
            runpy.run_module(argv[3], run_name="__main__")
    except SystemExit as end:
        code = end.code or 0
        if isinstance(code, str):
            print(code, file=sys.stderr)
            code = 1
    except BaseException:
        traceback.print_exc()
        code = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(code)


def _preload():
    import mux

    for name in ("filelock", "concurrent.futures.thread"):
        importlib.import_module(name)
    packages = [mux]
    for package in packages:
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if not found.name.startswith(_NOT_PRELOADED) and not found.name.endswith("__main__"):
                module = importlib.import_module(found.name)
                packages += [module] * found.ispkg
    gc.freeze()


if __name__ == "__main__":
    del sys.path[0]  # As `mux` has it: without the working directory.
    Sqlite._create = template_board.copying(Path.home() / "board.db")
    _preload()
    server = socket.socket(fileno=int(sys.argv[1]))
    _become(server.getsockname(), *_serve(server))
