"""From a policy to bubblewrap's arguments, and which paths the settings take."""

from pathlib import Path

import pytest
from pydantic import ValidationError

from mux.config.schema import Config
from mux.sandbox import paths
from mux.sandbox.policy import Access, Policy, Rule, command


def mounts(rules):
    words = command(Policy({Path(path): rule for path, rule in rules.items()}), "bwrap")
    return " ".join(words[words.index("/proc") + 1 : words.index("--")])


def test_a_folder_is_mounted_before_what_is_in_it_and_sealed_after():
    rules = {"/area/1": Rule(Access.WRITE), "/area": Rule(Access.HIDDEN)}
    assert mounts(rules) == "--tmpfs /area --bind /area/1 /area/1 --remount-ro /area"


def test_a_hidden_file_and_a_replaced_folder_show_their_sources():
    rules = {"/a": Rule(Access.HIDDEN, Path("/empty")), "/b": Rule(Access.WRITE, Path("/own"))}
    assert mounts(rules) == "--ro-bind /empty /a --bind /own /b"


def test_what_is_out_of_sight_already_needs_no_mount():
    rules = {"/tmp": Rule(Access.TEMPORARY), "/tmp/keys": Rule(Access.HIDDEN)}
    assert mounts(rules) == "--tmpfs /tmp"
    rules |= {"/tmp/repo": Rule(Access.READ), "/tmp/repo/board": Rule(Access.HIDDEN)}
    assert "--tmpfs /tmp/repo/board" in mounts(rules)


def test_variables_are_set_and_unset():
    words = command(Policy(variables={"A": "--share-net", "B": None}), "bwrap")
    assert words[words.index("--setenv") :][:6] == [
        "--setenv",
        "A",
        "--share-net",
        "--unsetenv",
        "B",
        "--",
    ]


def test_a_path_follows_its_variable_and_is_passed_over_without_one():
    env = {"HOME": "/home/a", "XDG_CONFIG_HOME": "/settings", "GNUPGHOME": ""}
    patterns = ["$XDG_CONFIG_HOME/gh", "$XDG_CACHE_HOME", "$GNUPGHOME", "$DOCKER_CONFIG"]
    assert paths.expand(patterns, env) == [Path("/settings/gh"), Path("/home/a/.cache")]


@pytest.mark.parametrize("path", ["", "/", "$HOME/data", "~/data/*", "~nobody/data", "data "])
def test_a_path_that_would_silently_match_nothing_or_all_is_refused(path):
    with pytest.raises(ValidationError, match="should be one path"):
        Config(sandbox_hidden=[path])
