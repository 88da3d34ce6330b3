"""One repository: its folders, its locks, and access to its board, git and tmux.

Each is opened on first use, so that a command imports only the libraries that it needs.
"""

import json
import os
import sys
import zlib
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mux import copies, locks
from mux.db import Board, connect
from mux.db.migrations import MIGRATIONS
from mux.errors import BadInput, NotAllowed, OnOtherMachine
from mux.git.locate import ENVIRONMENTS, Location, locate
from mux.locks import Lock
from mux.model import Task
from mux.user_state import repositories, spending
from mux.user_state.repositories import Listed
from mux.util.files import GIT_FOLDERS, private_dir, wake, write_json

if TYPE_CHECKING:
    from mux.config.schema import Config
    from mux.config.sources import Sources
    from mux.git.repository import Repository
    from mux.interfaces import Cluster
    from mux.tmux.panes import Panes

RUN_VARIABLES = ("MUX_TASK", "MUX_RUN", "MUX_MARK", "MUX_TOKEN", "MUX_MCP_URL")
"""The environment variables that mark a process as part of a run."""
SANDBOX_VARIABLE = "MUX_SANDBOX"
"""Set inside a sandbox, to the state folder that it hides."""
AREA_SUFFIX = ".mux"
_MAX_PATH_BYTES = 480  # SQLite allows 512 bytes, with its file names and their suffixes.
VERSION = [len(MIGRATIONS), Path(__file__).stat().st_ctime_ns]
"""Increases with each upgrade. Uses ctime, because installers preserve a file's mtime."""
_VERSION_FILE = "supervisor.edition"


class Workspace:
    cluster: "Cluster"
    """Set only on a shared board, by the context of a command or by the supervisor."""

    def __init__(self, location: Location, listed: Listed | None = None) -> None:
        self.location, self.listed = location, listed
        """`listed` is set if it was reached through the user's list, and not from inside it."""
        self.state = location.common / "mux"
        GIT_FOLDERS.add(location.common)

    @classmethod
    def open(cls, folder: Path) -> "Workspace":
        workspace = cls(locate(folder))
        if os.environ.get(SANDBOX_VARIABLE) == str(workspace.state):
            raise NotAllowed(
                "the board is hidden inside the sandbox",
                "Use mux's MCP tools. Of the commands, only `mux report` works here.",
            )
        if len(os.fsencode(workspace.state)) > _MAX_PATH_BYTES:
            raise BadInput(
                f"the path of this repository is too long for SQLite: {workspace.state}",
                f"Move the repository, so that this has at most {_MAX_PATH_BYTES} bytes.",
            )
        if not workspace.state.exists():
            workspace.location.require_commit()
            private_dir(workspace.state)
        if connect.VARIABLE in os.environ:
            _ = workspace.address  # Before any program can inherit the password.
        return workspace

    @classmethod
    def in_use(cls, folder: Path) -> "Workspace | None":
        """The workspace if it has a board. Creates nothing, for status bars and completion."""
        try:
            workspace = cls(locate(folder))
        except BadInput:
            return None
        return workspace if workspace.has_board else None

    @classmethod
    def of_listed(cls, listed: Listed) -> "Workspace":
        """Another repository than the one that this process began in. It is not touched yet."""
        workspace = cls(Location(listed.common, listed.root), listed)
        workspace.name = listed.name
        ENVIRONMENTS[listed.common] = lambda: workspace.env
        return workspace

    @property
    def has_board(self) -> bool:
        return any((self.state / name).exists() for name in (connect.FILE, connect.RECORD))

    @cached_property
    def name(self) -> str:
        """What it goes by among the user's repositories, as in `shop:3`."""
        known = repositories.every()
        own = (each.name for each in known if each.common == self.location.common)
        return next(own, "") or repositories.name_among(self.root, [each.root for each in known])

    @cached_property
    def env(self) -> Mapping[str, str]:
        """The environment for what is done in it."""
        if not self.listed:
            return os.environ
        from mux.user_state import shell_environment

        return shell_environment.in_repository(self.listed.root)

    @cached_property
    def address(self) -> connect.Address | None:
        """The board's address, or None if the board is a local file."""
        return connect.address_of(self.state, reads_variables=not self.listed)

    @cached_property
    def board(self) -> Board:
        return self._open_board(may_migrate=True)

    def open_without_disturbing(self) -> None:
        """Open the board, unless a migration would lock out a supervisor or another machine."""
        if "board" not in vars(self):
            self.board = self._open_board(may_migrate=not (self.address or self.has_supervisor))

    def _open_board(self, *, may_migrate: bool) -> Board:
        board = connect.open_board(self.state, self.address, may_migrate=may_migrate)
        board.repository = lambda: self.name
        record = self._supervisor_record
        if record and record[1] != str(self.state) and not self.address:
            copies.disown_processes(self.state, Path(record[1]), board)
        return board

    def close(self) -> None:
        """Close this thread's connection to the board, if the board has been opened."""
        if "board" in vars(self):
            self.board.close()

    @cached_property
    def git(self) -> "Repository":
        from mux.git.repository import Repository

        return Repository(self.location.common)

    @cached_property
    def panes(self) -> "Panes":
        from mux.tmux.panes import Panes

        return Panes(self.state)

    @cached_property
    def sources(self) -> "Sources":
        from mux.config.sources import TEAM_FILE, Sources

        return Sources(self.home / TEAM_FILE, self.state)

    def config(self) -> "Config":
        """The settings, for a command that depends on them: an unapproved change is refused."""
        config = self.sources.load()
        self.sources.require_trust()
        return config

    def settings(self) -> "Config":
        """The last approved settings, or the defaults if the file is invalid."""
        from mux.config.schema import Config

        try:
            return self.sources.load()
        except BadInput:  # Every command that needs the file reports the error.
            return Config()

    @property
    def remote(self) -> str | None:
        """The git remote through which machines share work. None if this one works alone."""
        return self.sources.load().machine.remote if self.address else None

    @property
    def target_remote(self) -> str | None:
        """The remote whose branches are the bases and the targets, in place of the local ones."""
        return (remote := self.remote) and (self.sources.load().machine.target_remote or remote)

    @property
    def root(self) -> Path:
        """The main checkout, or the folder of a bare repository."""
        return self.location.checkout or self.location.common

    @cached_property
    def home(self) -> Path:
        """Where the user's own files are: the main checkout, or a worktree of a bare repository."""
        if self.location.checkout:
            return self.location.checkout
        own = (path for path in self.location.worktrees() if path.parent.suffix != AREA_SUFFIX)
        return next(own, self.root)

    @property
    def area(self) -> Path:
        """The folder that holds the worktrees, and nothing of anyone else's."""
        if not (folder := self.settings().worktree_dir):
            return self.root.with_name(f"{self.root.name}{AREA_SUFFIX}").resolve()
        # Two repositories of one name may share that folder.
        name = f"{self.root.name}-{zlib.crc32(os.fsencode(self.root)):08x}{AREA_SUFFIX}"
        return (self.root / Path(folder).expanduser() / name).resolve()

    def task_here(self) -> Task | None:
        """The task whose worktree contains the current directory."""
        here = self.location.here
        return self.board.tasks.at_worktree(*map(str, [here, *here.parents]))

    def other_owner(self, task_id: int | None) -> str | None:
        """The machine that has the task, unless that is this one."""
        task = self.board.tasks.find(task_id) if self.address else None
        return task.machine if task and self.board.is_elsewhere(task) else None

    def require_here(self, task: Task) -> None:
        if self.board.is_elsewhere(task):
            raise OnOtherMachine(task.id, str(task.machine))

    def task_dir(self, task_id: int) -> Path:
        return self.state / "tasks" / str(task_id)

    def run_dir(self, task_id: int, run_id: int) -> Path:
        return self.task_dir(task_id) / f"run-{run_id}"

    def lock(
        self, lock: Lock, key: int | str = "", *, timeout: float = -1
    ) -> AbstractContextManager[None]:
        return locks.held(self.state, lock, key, timeout=timeout)

    @property
    def wakeup_fifo(self) -> Path:
        """A FIFO that the supervisor reads. A byte written to it ends the supervisor's sleep."""
        return self.state / "bell"

    @property
    def supervisor_log(self) -> Path:
        return self.state / "supervisor.log"

    @property
    def supervisor_mark(self) -> str:
        """The supervisor's `MUX_MARK`, which identifies it before it has recorded its pid."""
        return f"supervisor:{self.state}"

    @property
    def has_supervisor(self) -> bool:
        return wake(self.wakeup_fifo, b"")

    def wake_supervisor(self) -> None:
        """Wake the supervisor, or start one if it is missing or outdated."""
        if not wake(self.wakeup_fifo) or self.has_outdated_supervisor:
            self._start_supervisor()

    def record_supervisor(self) -> None:
        """Record this supervisor's mux version, state folder and board id."""
        write_json(self.state / _VERSION_FILE, [VERSION, str(self.state), self._board_id])

    @property
    def has_outdated_supervisor(self) -> bool:
        """Whether mux was upgraded, or the repository or board moved, since it started."""
        if not (record := self._supervisor_record):
            return False
        version, place, *board = record
        is_another = (board or [None]) != [self._board_id]
        return bool(version < VERSION or not Path(place).is_dir() or is_another)

    @property
    def _supervisor_record(self) -> list[Any]:
        try:
            return list(json.loads((self.state / _VERSION_FILE).read_bytes()))
        except (FileNotFoundError, ValueError):
            return []

    @cached_property
    def _board_key(self) -> str:
        """Names the board among the user's. It is the same after a move, and in a second clone."""
        return self._board_id or f"{self.state.stat().st_ino}-{self.board.created_at()}"

    def share_cost(self) -> None:
        """Tell the other repositories what this one has cost today."""
        spending.note(self._board_key, self._own_cost_today())

    def cost_of_all_today(self) -> float:
        """Today's cost of all the user's repositories."""
        return self._own_cost_today() + spending.of_others(self._board_key)

    def _own_cost_today(self) -> float:
        """What a copy has inherited is the original's."""
        since = 0 if self.address else copies.copied_at(self.state)
        return self.board.spending.today(since).cost or 0

    @property
    def _board_id(self) -> str | None:
        return (connect.recorded(self.state) or {}).get("id") if self.address else None

    def _start_supervisor(self) -> None:
        import subprocess

        env = {name: value for name, value in self.env.items() if name not in RUN_VARIABLES}
        with self.supervisor_log.open("ab") as log:
            # The process forks and its parent exits, so that it is nobody's child.
            subprocess.run(
                [sys.executable, "-P", "-m", "mux.supervisor", str(self.home)],
                env={**env, "MUX_MARK": self.supervisor_mark},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                check=False,
            )
