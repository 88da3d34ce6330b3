"""Talking to a remote: as the user, with a time limit, and never with a prompt."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mux.errors import RemoteFailed, RemoteUnreachable
from mux.git.runner import Git
from mux.util.process import MARK, run_to_end
from mux.util.text import count

TIMEOUT = 30.0
_SNAPSHOT_TIMEOUT, _LFS_TIMEOUT = 60.0, 600.0
_PUSH_OPTIONS = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
_REFUSAL = re.compile(r"\[(remote )?rejected\]|couldn't find remote ref")
_NO_PROMPT = (
    "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
)  # fmt: skip
# Unset the mark, so that a credential cache or an ssh master started here can live on.
_UNATTENDED = ("env", "-u", MARK, *_NO_PROMPT, "git", "-c", "core.fsmonitor=false")


@dataclass(frozen=True)
class RemoteBranch:
    remote: str
    branch: str

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}"

    @property
    def tracking_ref(self) -> str:
        return f"refs/remotes/{self}"


def split(git: Git, name: str) -> RemoteBranch | None:
    """Split `origin/main` into remote and branch. A remote's name may contain a slash."""
    for remote in sorted(git.line("remote").splitlines(), key=len, reverse=True):
        if name.startswith(f"{remote}/"):
            return RemoteBranch(remote, name.removeprefix(f"{remote}/"))
    return None


def url_of(git: Git, remote: str) -> str:
    """The remote's URL as configured, before any `insteadOf`."""
    return git.maybe("config", "--get", f"remote.{remote}.url") or ""


def fetch(git: Git, which: RemoteBranch, env: Mapping[str, str]) -> None:
    """Fetch one branch into its remote-tracking ref. No tag, branch or FETCH_HEAD changes."""
    refspec = f"+refs/heads/{which.branch}:{which.tracking_ref}"
    _fetch(git, f"`{which}`", which.remote, [refspec], env, TIMEOUT)


def fetch_pull(git: Git, remote: str, number: int, env: Mapping[str, str]) -> str:
    """Fetch the head of a pull request, from whichever fork, and return its commit."""
    ref = "refs/mux/fetched-pull"
    _fetch(git, f"pull request {number}", remote, [f"+refs/pull/{number}/head:{ref}"], env, TIMEOUT)
    commit = git.line("rev-parse", ref)
    git.line("update-ref", "-d", ref)
    return commit


def fetch_below(git: Git, remote: str, prefixes: Sequence[str], env: Mapping[str, str]) -> None:
    """Fetch all refs under these prefixes, keeping their names."""
    refspecs = [f"+{prefix}/*:{prefix}/*" for prefix in prefixes]
    _fetch(git, f"from `{remote}`", remote, refspecs, env, _SNAPSHOT_TIMEOUT)


def push_refs(
    git: Git,
    remote: str,
    refs: Mapping[str, str],
    env: Mapping[str, str],
    expected: Mapping[str, str] | None = None,
) -> None:
    """Set all of these refs or none; an empty commit deletes one. No hook runs.

    With `expected`, push only if those refs are at those commits. Without it, force the push.
    """
    terms = [f"--force-with-lease={ref}:{commit}" for ref, commit in (expected or {}).items()]
    options = (*_PUSH_OPTIONS, "--atomic", "--porcelain", *(terms or ["--force"]))
    refspecs = [f"{commit}:{ref}" for ref, commit in refs.items()]
    _upload_lfs_files(git, remote, refs, env)
    asked = ["push", *options, "--", remote, *refspecs]
    _ask(git, f"push to `{remote}`", asked, env, _SNAPSHOT_TIMEOUT)


def _fetch(
    git: Git, what: str, remote: str, refspecs: list[str], env: Mapping[str, str], timeout: float
) -> None:
    quietly = ("--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-gc")
    options = (*quietly, "--no-recurse-submodules", "--refmap=")
    _ask(git, f"fetch {what}", ["fetch", *options, "--", remote, *refspecs], env, timeout)


def branches_like(git: Git, prefix: RemoteBranch, env: Mapping[str, str]) -> dict[str, str]:
    """The remote's branches whose names begin like that, each with its commit."""
    asked = ["ls-remote", "--heads", "--", prefix.remote, f"refs/heads/{prefix.branch}*"]
    lines = _ask(git, f"reach `{prefix.remote}`", asked, env, TIMEOUT).splitlines()
    pairs = (line.split("\t") for line in lines)
    return {ref.removeprefix("refs/heads/"): commit for commit, ref in pairs}


def push(git: Git, commit: str, to: RemoteBranch, env: Mapping[str, str], timeout: float) -> None:
    """Push one commit to one branch, never by force. No hook runs."""
    _upload_lfs_files(git, to.remote, {f"refs/heads/{to.branch}": commit}, env)
    _ask(git, f"push to `{to}`", _push(commit, to), env, timeout)


def _upload_lfs_files(
    git: Git, remote: str, refs: Mapping[str, str], env: Mapping[str, str]
) -> None:
    """Do what the `pre-push` hook of Git LFS would. Without it, a push sends only pointers."""
    if not (any(refs.values()) and shutil.which("git-lfs", path=env.get("PATH"))):
        return
    if (git.git_dir / (git.setting("lfs.storage", "path", env) or "lfs") / "objects").is_dir():
        lines = (f"{new} {new} {ref} {'0' * len(new)}\n" for ref, new in refs.items() if new)
        asked = ["lfs", "pre-push", remote]
        _ask(git, f"upload LFS files to `{remote}`", asked, env, _LFS_TIMEOUT, "".join(lines))


def push_command(commit: str, to: RemoteBranch) -> list[str]:
    """The command for `push` with the user's `pre-push` hook, to run in a clone at that commit."""
    return [*_UNATTENDED, *_push(commit, to)]


def hook_command(git: Git, hook: Sequence[str], commit: str, to: RemoteBranch) -> list[str]:
    """The command that runs a `pre-push` hook as for that push. git-lfs uploads nothing in it."""
    old = git.maybe("rev-parse", "-q", "--verify", to.tracking_ref) or "0" * len(commit)
    line, script = f"{commit} {commit} refs/heads/{to.branch} {old}", 'echo "$0" | "$@"'
    arguments = ["env", "GIT_LFS_SKIP_PUSH=1", *hook, to.remote, url_of(git, to.remote)]
    return ["/bin/sh", "-c", script, line, *arguments]


def _push(commit: str, to: RemoteBranch) -> list[str]:
    return ["push", *_PUSH_OPTIONS, "--", to.remote, f"{commit}:refs/heads/{to.branch}"]


def _ask(
    git: Git,
    what: str,
    args: Sequence[str],
    env: Mapping[str, str],
    timeout: float,
    stdin: str = "",
) -> str:
    argv = [*_UNATTENDED, f"--git-dir={git.git_dir}", *git.overrides(), *args]
    folder = git.work_tree or git.git_dir  # A remote's path may be relative to the checkout.
    env = {**env, "LC_ALL": "C"}
    ran = run_to_end(argv, cwd=folder, env=env, time_limit=timeout, question=stdin)
    if ran.code == 0:
        return ran.answer
    late = f": no answer in {count(round(timeout), 'second')}" if ran.code is None else ""
    output = f"{ran.output}\n{ran.answer}".strip()
    raise (RemoteFailed if _REFUSAL.search(output) else RemoteUnreachable)(
        f"could not {what}{late}",
        "Remove the cause, then try again. git must get there without asking for a password.",
        output=output,
    )
