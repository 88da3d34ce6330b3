"""Reading commits, and making those that go on the user's branches."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mux.errors import MuxError
from mux.git.runner import Git
from mux.util.process import MARK, run_to_end
from mux.util.text import count

SIGNING_TIMEOUT = 30.0
"""How long a signer may wait for its passphrase or its key."""


class CommitRefused(MuxError):
    """git cannot commit as the user, whatever the tree: signing or the identity is at fault."""


@dataclass(frozen=True)
class Commit:
    """A parsed commit. `author` has the `GIT_AUTHOR_*` variables that reproduce its author."""

    id: str
    parents: list[str]
    author: dict[str, str]
    message: str
    signed: bool


def read(git: Git, commit: str) -> Commit:
    head, _, message = git.ask("cat-file", "commit", commit).out.partition("\n\n")
    found = re.search(r"^author (.*?) ?<(.*)> (\d+ \S+)$", head, re.MULTILINE)
    values = (found[1], found[2], f"@{found[3]}") if found and found[1] else ()
    names = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
    parents = re.findall(r"^parent (\w+)$", head, re.MULTILINE)
    return Commit(
        commit, parents, dict(zip(names, values, strict=False)), message, "\ngpgsig" in head
    )


def signs(git: Git, env: Mapping[str, str]) -> bool:
    return git.setting("commit.gpgSign", "bool", env) == "true"


def make(
    git: Git, tree: str, parents: Sequence[str], message: str, env: Mapping[str, str], *, sign: bool
) -> str:
    """Commit a tree with the user's identity and environment. No hook runs, and no ref moves."""
    links = [arg for parent in dict.fromkeys(parents) for arg in ("-p", parent)]
    with tempfile.NamedTemporaryFile(prefix="mux-") as file:
        file.write(os.fsencode(f"{message.strip()}\n"))
        file.flush()
        # Unset the mark, so that a gpg-agent started here lives on and keeps the passphrase.
        argv = ["env", "-u", MARK, "git", f"--git-dir={git.git_dir}", "commit-tree"]
        argv += ["-S" if sign else "--no-gpg-sign", *links, "-F", file.name, tree]
        made = run_to_end(argv, cwd=git.git_dir, env=env, time_limit=SIGNING_TIMEOUT)
    if made.code == 0:
        return made.output.rpartition("\n")[2]
    git.line("rev-list", "--no-walk", tree, *parents, "--")  # Raises if a `git gc` has pruned one.
    waited = (
        f": it waited for {count(round(SIGNING_TIMEOUT), 'second')}" if made.code is None else ""
    )
    raise CommitRefused(
        f"git could not {'sign' if sign else 'make'} the commit{waited}",
        f"Nothing was changed. See to {'your signing key' if sign else 'your git identity'},"
        " then try again.",
        output=made.output,
    )
