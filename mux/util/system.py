"""All that differs between Linux, macOS and WSL. No other module asks which system this is.

Slow libraries are imported where they are used, since every command loads this module.
"""

import errno
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mux.errors import MuxError

if TYPE_CHECKING:
    from psutil import Process

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}
"""By controller, for cgroups 2 and 1: the limit, the use, and the part of that which is cache."""
_SOCKETS = Path("/proc/net/unix")
_SYSTEMD_RUNS = Path("/run/systemd/system")
_MANAGED_PREFERENCES = Path("/Library/Managed Preferences")
_NO_FIFOS = (errno.EOPNOTSUPP, errno.ENOTSUP, errno.EPERM, errno.ENOSYS, errno.EIO)  # EIO: FUSE
_KEYCHAIN_IS_LOCKED = 36  # errSecInteractionNotAllowed, as an exit code.
_YEAR_2001 = 10**9
_APPLESCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)
NO_KEYCHAIN = "mux's tmux server was started over ssh, so its agents cannot read the login keychain"
KEYCHAIN_CURE = "If they are logged out, run `mux down`, then `mux resume` on the Mac's own screen."


def is_macos() -> bool:
    return sys.platform == "darwin"


# Processes


def start_time(process: "Process") -> float:
    """The kernel's own record of when a process began, which no change of the clock moves.

    On Linux it counts from boot, and on macOS from 1970. psutil's public `create_time` depends on
    the boot time, which both systems move when the clock is stepped, as after sleep.
    """
    return float(process._proc.create_time(monotonic=True))  # type: ignore[attr-defined]


def is_same_start(now: float, recorded: float) -> bool:
    if is_macos() and recorded < _YEAR_2001:  # Format version 1 counted from boot there too.
        import psutil

        now -= psutil.boot_time()
    return abs(now - recorded) < 1.5  # Boot time is kept in whole seconds.


def boot_id() -> str:
    """A value that is new after each boot. Only for Linux."""
    return Path("/proc/sys/kernel/random/boot_id").read_text()


def began_after(process: "Process", moment: float) -> bool:
    """Whether the process began after that time on the wall clock, give or take a second."""
    return (start_time(process) if is_macos() else process.create_time()) + 1 > moment


def unreadable_process_errors() -> tuple[type[Exception], ...]:
    """What reading another process's environment or arguments can raise, even while it lives.

    On macOS, psutil 7.2 raises `SystemError` where the kernel gives no answer.
    """
    import psutil

    return psutil.Error, OSError, SystemError


def longest_typed_line() -> int:
    """A terminal in canonical (line-editing) mode drops the rest of a longer line, in bytes."""
    return 1000 if is_macos() else 4000


# Memory


def available_memory() -> int:
    """The bytes that new processes can have: the machine's, or fewer in a limited container."""
    import psutil

    return min([psutil.virtual_memory().available, *_room_in_cgroups()])


def release_freed_memory() -> None:
    """Return freed memory to the system. glibc keeps the peak of each of its threads' heaps."""
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
        trim(ctypes.c_size_t(0))


def _room_in_cgroups() -> list[int]:
    """What is left under the limit of this process's cgroup, and of each one above it."""
    rooms = []
    with suppress(FileNotFoundError):  # macOS has none.
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if files := _CGROUP_FILES.get(controller):
                own = Path(path.lstrip("/"))
                folders = (_CGROUPS / controller / each for each in (own, *own.parents))
                rooms += [room for folder in folders if (room := _room(folder, *files)) is not None]
    return rooms


def _room(folder: Path, limit: str, use: str, cache: tuple[str, ...]) -> int | None:
    with suppress(OSError, ValueError):  # Outside the container's view, or its limit is "max".
        unused = int((folder / limit).read_text()) - int((folder / use).read_text())
        figures = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
        return max(0, unused + sum(int(figures.get(name, 0)) for name in cache))
    return None


# Files


def make_fifo(path: Path) -> None:
    """Make a private FIFO. Windows drives under WSL, and some network and FAT disks, have none."""
    try:
        os.mkfifo(path, 0o600)
    except OSError as error:
        if error.errno not in _NO_FIFOS:
            raise
        raise MuxError(
            f"the disk that holds {path.parent} has no named pipes, which mux needs",
            "Clone the repository to another disk. Under WSL, use a folder below ~, not /mnt/c.",
        ) from error


def require_fifos(folder: Path) -> None:
    probe = folder / f".fifo-{os.urandom(4).hex()}"
    try:
        make_fifo(probe)
    finally:
        probe.unlink(missing_ok=True)


def named_sockets() -> set[Path]:
    """The paths of the Unix sockets that are open now. Empty on macOS."""
    with suppress(FileNotFoundError):
        rows = (os.fsdecode(row).split(maxsplit=7) for row in _SOCKETS.read_bytes().splitlines())
        return {*map(Path, {row[7] for row in rows if row[7:] and row[7].startswith("/")})}
    return set()


def managed_settings(on_linux: str, on_macos: str) -> Path:
    """The folder, by its name on each system, in which an administrator configures a program."""
    return Path("/Library/Application Support", on_macos) if is_macos() else Path("/etc", on_linux)


def managed_preference(domain: str, key: str) -> object:
    """What a configuration profile sets on a Mac, or None."""
    import plistlib

    for file in _MANAGED_PREFERENCES.glob(f"**/{domain}.plist") if is_macos() else ():
        with suppress(OSError, ValueError, KeyError):
            return plistlib.loads(file.read_bytes())[key]
    return None


# The machine


@cache
def lasting_host_name() -> str:
    """A name of this machine that stays. A Mac takes its host name from each network it joins."""
    import socket

    code, name = _ask("scutil", "--get", "LocalHostName") if is_macos() else (None, "")
    return f"{name}.local" if code == 0 else socket.gethostname()


def lacks_keychain() -> bool:
    """Whether this process cannot read a Mac's login keychain, as in an ssh session."""
    return is_macos() and _ask("security", "show-keychain-info")[0] == _KEYCHAIN_IS_LOCKED


def sleep_inhibitor() -> list[str]:
    """A command prefix that prevents sleep while the command after it runs. Empty if none can."""
    import shutil

    if shutil.which("caffeinate"):
        return ["caffeinate", "-i"]
    if _SYSTEMD_RUNS.is_dir() and shutil.which("systemd-inhibit"):
        return ["systemd-inhibit", "--what=idle:sleep", "--who=mux", "--why=Agents are working"]
    return []


def notification_command(title: str, text: str) -> list[str]:
    """The command that shows a desktop notification. Its program may not be installed."""
    if is_macos():
        return ["osascript", *(arg for line in _APPLESCRIPT for arg in ("-e", line)), title, text]
    # The body may be read as markup, and notify-send expands backslashes in it.
    escapes = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "\\\\"})
    return ["notify-send", "--app-name=mux", "--", title, text.translate(escapes)]


def _ask(*command: str) -> tuple[int | None, str]:
    """The exit code and the output of one of the system's programs. None if it does not answer."""
    import subprocess

    with suppress(OSError, subprocess.TimeoutExpired):
        ran = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=5,
            check=False,
        )
        return ran.returncode, ran.stdout.strip()
    return None, ""
