"""Talking to a remote: as the user, with a time limit, and never with a prompt."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mux.errors import RemoteFailed
from mux.git.runner import Git
from mux.process import MARK, run_to_end
from mux.text import count

PATIENCE = 30.0
_NO_PROMPT = (
    "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
)  # fmt: skip
# Without the mark, a credential cache or an ssh master that starts here may live on.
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
    """`origin/main` in its two parts. A remote's own name may hold a slash."""
    for remote in sorted(git.line("remote").splitlines(), key=len, reverse=True):
        if name.startswith(f"{remote}/"):
            return RemoteBranch(remote, name.removeprefix(f"{remote}/"))
    return None


def url_of(git: Git, remote: str) -> str:
    """As the user wrote it, before any `insteadOf`."""
    return git.maybe("config", "--get", f"remote.{remote}.url") or ""


def fetch(git: Git, which: RemoteBranch, env: Mapping[str, str]) -> None:
    """Only that branch's remote-tracking ref moves: no tag, no local branch, no FETCH_HEAD."""
    quietly = ("--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-gc")
    options = (*quietly, "--no-recurse-submodules", "--refmap=")
    refspec = f"+refs/heads/{which.branch}:{which.tracking_ref}"
    _ask(git, f"fetch `{which}`", ["fetch", *options, "--", which.remote, refspec], env, PATIENCE)


def branches_like(git: Git, prefix: RemoteBranch, env: Mapping[str, str]) -> dict[str, str]:
    """The remote's branches whose names begin like that, each with its commit."""
    asked = ["ls-remote", "--heads", "--", prefix.remote, f"refs/heads/{prefix.branch}*"]
    lines = _ask(git, f"reach `{prefix.remote}`", asked, env, PATIENCE).splitlines()
    pairs = (line.split("\t") for line in lines)
    return {ref.removeprefix("refs/heads/"): commit for commit, ref in pairs}


def push(git: Git, commit: str, to: RemoteBranch, env: Mapping[str, str], patience: float) -> None:
    """One commit to one branch, and never by force. No hook runs."""
    _ask(git, f"push to `{to}`", _push(commit, to), env, patience)


def push_command(hooks: Path, commit: str, to: RemoteBranch) -> list[str]:
    """As `push`, with the user's `pre-push` hook, for running in a checkout of that commit."""
    return [*_UNATTENDED, "-c", f"core.hooksPath={hooks}", *_push(commit, to)]


def _push(commit: str, to: RemoteBranch) -> list[str]:
    options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
    return ["push", *options, "--", to.remote, f"{commit}:refs/heads/{to.branch}"]


def _ask(git: Git, what: str, args: Sequence[str], env: Mapping[str, str], patience: float) -> str:
    argv = [*_UNATTENDED, f"--git-dir={git.git_dir}", "-c", "core.hooksPath=/dev/null", *args]
    folder = git.work_tree or git.git_dir  # A remote's path may be relative to the checkout.
    ran = run_to_end(
        argv, cwd=folder, env=env, mark=os.urandom(8).hex(), time_limit=patience, question=""
    )
    if ran.code == 0:
        return ran.answer
    late = f": no answer in {count(round(patience), 'second')}" if ran.code is None else ""
    raise RemoteFailed(
        f"could not {what}{late}",
        "Remove the cause, then try again. git must get there without asking for a password.",
        output=ran.output,
    )
