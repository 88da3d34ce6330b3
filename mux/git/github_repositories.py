"""Finds the GitHub repository that a remote stands for, as `gh` does."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mux.git import remotes
from mux.git.runner import Git
from mux.util.process import run_to_end

_HOSTED = re.compile(
    r"(?:(?P<scheme>https?|(?:git\+)?ssh|git)://(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+)?/"
    r"|(?:[^/@]+@)?(?P<scp>[\w.-]+):/?)"
    r"(?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(?:\.git)?/?"
)
_GITHUB, _ITS_OTHER_NAMES = "github.com", ("ssh.github.com", "www.github.com")


class Repository(NamedTuple):
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


def of_remote(git: Git, remote: str, env: Mapping[str, str]) -> Repository | None:
    """The remote's repository. None if its URL does not look like that of a hosted one."""
    found = at_url(remotes.url_of(git, remote), env)
    if found and "." in found.host:
        return found
    # It may be a shorthand, such as `gh:acme/shop`, that git's `insteadOf` spells out.
    expanded = git.query("remote", "get-url", "--", remote, env=env).out.strip()
    return at_url(expanded, env) or found


def at_url(url: str, env: Mapping[str, str]) -> Repository | None:
    if not (found := _HOSTED.fullmatch(url)):
        return None
    host = found["host"] or found["scp"]
    if host.lower() != _GITHUB and (found["scp"] or found["scheme"].endswith("ssh")):
        host = _ssh_host_name(host, env)
    host = _GITHUB if host.lower() in _ITS_OTHER_NAMES else host.lower()
    return Repository(host, found["owner"], found["name"])


def _ssh_host_name(alias: str, env: Mapping[str, str]) -> str:
    """The host that the user's ssh configuration means by that name. No connection is made."""
    with suppress(FileNotFoundError):  # With no ssh, there are no aliases.
        asked = ["ssh", "-G", "--", alias]
        settings = run_to_end(asked, cwd=Path("/"), env=env, time_limit=10, question="").answer
        if found := re.search(r"^hostname (\S+)$", settings, re.MULTILINE):
            return found[1]
    return alias
