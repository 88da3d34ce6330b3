"""Machines on a network of their own, each with a real sshd. No packet can leave it.

All live in one user namespace, so this needs no root. A machine has its own network, host name
and /etc/passwd, in which the one user is `mux`, at home in that machine's home.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import until

_PROGRAMS = {
    name: shutil.which(name, path="/usr/bin:/usr/sbin:/bin:/sbin")
    for name in ("unshare", "nsenter", "ip", "sshd", "ssh-keygen", "mount", "hostname")
}
HUB = "10.77.0.1"
_ID = 40_000_000 + os.getuid()
"""That of no real user, since mux names its folder in /tmp by it."""
_SSHD = """\
ListenAddress {address}:2222
HostKey {keys}/host
AuthorizedKeysFile {keys}/user.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
MaxStartups 100
SetEnv {variables}
"""
_SSH = """\
Port 2222
IdentityFile {keys}/user
UserKnownHostsFile {keys}/known_hosts
BatchMode yes
ConnectTimeout 5
ServerAliveInterval 2
ServerAliveCountMax 5
KexAlgorithms curve25519-sha256
"""


class Node:
    """Its namespaces last for as long as a `cat` in them does."""

    def __init__(self, name, address, entering):
        self.name, self.address = name, address
        command = [*entering, "--net", "--mount", "--uts", "cat"]
        self._holder = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}
        )
        self.pid = self._holder.pid
        try:
            self._holder.stdin.write(b"!")
            self._holder.stdin.flush()
        except BrokenPipeError:
            pass
        if not self._holder.stdout.read(1):
            pytest.skip("this system gives no user namespace")
        self.entering = [_PROGRAMS["nsenter"], "-t", str(self.pid), "-U", "--preserve-credentials"]

    def as_root(self, program, *args):
        command = [*self.entering, "-n", "-m", "-u", _PROGRAMS[program], *map(str, args)]
        subprocess.run(command, env={}, check=True)

    def prefix(self, cwd="/"):
        """What runs a command there, as its user."""
        user = [_PROGRAMS["unshare"], f"--map-user={_ID}", f"--map-group={_ID}", f"--wd={cwd}"]
        return [*self.entering, "-n", "-m", "-u", *user]

    def plug(self, state):
        self.as_root("ip", "link", "set", "eth0", state)

    def close(self):
        self._holder.communicate()


class Network:
    def __init__(self, box):
        if missing := [name for name, path in _PROGRAMS.items() if not path]:
            pytest.skip(f"not installed: {missing}")
        self._box, self._keys = box, box.root / "keys"
        self._keys.mkdir()
        for key in ("host", "user"):
            box.run(
                _PROGRAMS["ssh-keygen"], "-q", "-t", "ed25519", "-N", "", "-f", self._keys / key
            )
        box.write(self._keys / "known_hosts", f"* {(self._keys / 'host.pub').read_text()}")
        self.hub = Node("hub", HUB, [_PROGRAMS["unshare"], "--map-root-user"])
        self._nodes, self._servers = [self.hub], []
        self.hub.as_root("ip", "link", "add", "eth0", "type", "bridge")
        self._bring_up(self.hub, box.home)

    def node(self, name):
        """Its home is that of `box.machine(name)`."""
        address = f"10.77.0.{len(self._nodes) + 1}"
        self._nodes.append(node := Node(name, address, [*self.hub.entering, _PROGRAMS["unshare"]]))
        cable = ("type", "veth", "peer", "name", "eth0", "netns", node.pid)
        self.hub.as_root("ip", "link", "add", name, *cable)
        self.hub.as_root("ip", "link", "set", name, "master", "eth0", "up")
        self._bring_up(node, self._box.root / name)
        return node

    def _bring_up(self, node, home):
        node.as_root("ip", "address", "add", f"{node.address}/24", "dev", "eth0")
        node.as_root("ip", "link", "set", "lo", "up")
        node.plug("up")
        node.as_root("hostname", node.name)
        files = {
            "passwd": f"mux:x:{_ID}:{_ID}::{home}:/bin/sh\n",
            "group": f"mux:x:{_ID}:\n",
            "ssh/ssh_config": _SSH.format(keys=self._keys),
        }
        for name, text in files.items():
            own = self._box.write(self._box.root / f"etc-{node.name}" / name, text)
            node.as_root("mount", "--bind", own, Path("/etc", name))

    def serve_ssh(self, node, machine):
        """A login there gets that machine's PATH and folders, and no board's address."""
        told = ("PATH", "LANG", "TMPDIR", "TMUX_TMPDIR", "XDG_RUNTIME_DIR", "GIT_CONFIG_NOSYSTEM")
        variables = " ".join(f"{name}={machine.env[name]}" for name in told)
        text = _SSHD.format(address=node.address, keys=self._keys, variables=variables)
        settings = self._box.write(self._box.root / f"etc-{node.name}/sshd_config", text)
        log = settings.with_name("sshd.log")
        command = [*node.prefix(), _PROGRAMS["sshd"], "-D", "-f", settings, "-E", log]
        self._servers.append(subprocess.Popen(command, env={"HOME": str(machine.home)}))
        until(lambda: log.exists() and "Server listening" in log.read_text(), explain=log.read_text)

    def close(self):
        for server in self._servers:
            server.kill()
            server.wait()
        for log in self._box.root.glob("etc-*/sshd.log"):  # Shown only if the test fails.
            print(log.parent.name, *log.read_text().splitlines()[-10:], sep="\n")
        for node in self._nodes:
            node.close()
