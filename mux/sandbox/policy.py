"""What a sandbox may reach, as data, and the bubblewrap command that enforces it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

_ENV = "/usr/bin/env"
_SIGNALS = "INT,QUIT,TERM,HUP"
_COPY = 'command -p cp -RP -- "$0" "$1" && shift && exec "$@"'
# The terminal is kept, since it is the agent's own pane, and without it no resize would arrive.
_ISOLATION = (
    "--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent",
    "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
)  # fmt: skip


class Access(Enum):
    READ = auto()
    WRITE = auto()
    TEMPORARY = auto()
    """An empty folder in memory, which ends with the sandbox."""
    COPY = auto()
    """A copy that can be written. It must lie in a temporary folder, and ends with it."""
    HIDDEN = auto()
    """An empty folder or file that cannot be written."""


@dataclass(frozen=True)
class Rule:
    """The access to a path and to all below it. `source` is shown there in place of the path."""

    access: Access
    source: Path | None = None

    @property
    def shows_original(self) -> bool:
        return self.access in (Access.READ, Access.WRITE) and not self.source


@dataclass
class Policy:
    """The rule of the nearest folder applies. Where there is none, a path is read-only.

    Paths have no links in them. A variable with the value None is unset.
    """

    rules: dict[Path, Rule] = field(default_factory=dict)
    variables: dict[str, str | None] = field(default_factory=dict)

    def rule_of(self, path: Path) -> Rule:
        return self.rules.get(path) or self.rule_above(path)

    def rule_above(self, path: Path) -> Rule:
        return next(filter(None, map(self.rules.get, path.parents)), Rule(Access.READ))

    def paths(self, access: Access) -> list[str]:
        return [str(path) for path, rule in self.rules.items() if rule.access is access]


def command(policy: Policy, bwrap: str) -> list[str]:
    """What to put in front of a command, so that it runs under the policy.

    bubblewrap ignores the usual signals, or Ctrl-C and a stop would kill the command at once.
    """
    mounts, seals, copying = [], [], []
    for path, rule in sorted(_needed(policy).items(), key=lambda item: item[0].parts):
        if rule.access is Access.WRITE:
            mounts += ["--bind", str(rule.source or path), str(path)]
        elif rule.access is Access.COPY:
            mounts += ["--ro-bind", str(path), original := f"/dev/originals{path}"]
            copying += ["/bin/sh", "-c", _COPY, original, str(path)]
        elif rule.access is Access.READ or rule.source:
            mounts += ["--ro-bind", str(rule.source or path), str(path)]
        else:
            mounts += ["--tmpfs", str(path)]
            seals += ["--remount-ro", str(path)] if rule.access is Access.HIDDEN else []
    variables = [
        word
        for name, value in policy.variables.items()
        for word in (("--unsetenv", name) if value is None else ("--setenv", name, value))
    ]
    outside, inside = f"--ignore-signal={_SIGNALS}", f"--default-signal={_SIGNALS}"
    options = [*_ISOLATION, *mounts, *seals, *variables]
    return [_ENV, outside, bwrap, *options, "--", *copying, _ENV, inside]


def _needed(policy: Policy) -> Mapping[Path, Rule]:
    """Without the rules that hide what is out of sight anyway."""
    return {
        path: rule
        for path, rule in policy.rules.items()
        if rule.access is not Access.HIDDEN or policy.rule_above(path).shows_original
    }
