"""The configuration files, their mistakes, and trust in the team's."""

import re
from pathlib import Path

import pytest

from mux.config import profile, schema
from mux.errors import BadInput, Untrusted

pytestmark = pytest.mark.usefixtures("each_database")

CLEAN = 'check = "pytest -q"\ninstructions = """\nCafé\nstyle"""\n\n[watchdog]\ncompact_at = 70\n'
MANUAL = Path(__file__).parents[3] / "docs/reference/configuration.md"


def approve(ws):
    ws.sources.approve(ws.sources.pending()[0])


def test_none_is_needed(ws):
    config = ws.config()
    assert (config.max_parallel, config.watchdog.compact_at, config.check) == (6, 80, None)


def test_later_files_win_key_by_key(box, ws):
    agent = "[agents.mine]\n"
    box.write(box.user_config, f'check = "a"\nsetup = "a"\nbase = "a"\n{agent}command = ["a", "a"]')
    box.write(".mux.toml", f'check = "b"\nsetup = "b"\n{agent}compact = "b"')
    box.config(f'check = "c"\n{agent}command = ["c"]')
    approve(ws)
    config = ws.config()
    assert (config.base, config.setup, config.check) == ("a", "b", "c")
    assert (config.agents["mine"].command, config.agents["mine"].compact) == (["c"], "b")


def test_the_users_file_follows_xdg_config_home(box, ws):
    box.write(box.root / "xdg/mux/config.toml", "max_parallel = 2")
    box.setenv(XDG_CONFIG_HOME=box.root / "xdg")
    assert ws.config().max_parallel == 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"# My settings\n\n{CLEAN.rstrip()}",
    ],
)
def test_however_a_file_is_saved_it_gives_the_same_settings(ws, text):
    ws.sources.private.write_bytes(text.encode())
    config = ws.config()
    assert (config.check, config.instructions) == ("pytest -q", "Café\nstyle")
    assert config.watchdog.compact_at == 70


@pytest.mark.parametrize(
    ("text", "key", "meant"),
    [
        ("max_paralel = 2", "max_paralel", "max_parallel"),
        ("max-parallel = 2", "max-parallel", "max_parallel"),
        ('CHECK = "x"', "CHECK", "check"),
        ("[watchdgo]", "watchdgo", "watchdog"),
        ("[watchdog]\ncompactat = 1", "watchdog.compactat", "watchdog.compact_at"),
        ("compact_at = 70", "compact_at", "watchdog.compact_at"),
        ('[watchdog]\ncheck = "x"', "watchdog.check", "check` above the first `[table]"),
        ('[agents.a]\ncomand = ["x"]', "agents.a.comand", "agents.a.command"),
        ('[agents.a.screen]\nbusi = "x"', "agents.a.screen.busi", "agents.a.screen.busy"),
        ('[[agents.a.hooks]]\nevnt = "x"', "agents.a.hooks.0.evnt", "agents.a.hooks.0.event"),
    ],
)
def test_a_mistyped_key_names_the_file_the_key_and_the_nearest(box, ws, text, key, meant):
    path = box.config(text)
    with pytest.raises(BadInput) as caught:
        ws.config()
    assert caught.value.message == f"{path}: unknown key `{key}`"
    assert caught.value.hint == f"Did you mean `{meant}`?"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('max_parallel = "4"', "`max_parallel` should be a valid integer"),
        ("max_parallel = 0", "`max_parallel` should be greater than or equal to 1"),
        ("check_timeout = nan", "`check_timeout` should be"),
        ("watchdog = 80", "`watchdog` should be a valid table$"),
        ("watchdog.compact_at = 0.8", "`watchdog.compact_at` should be a percentage"),
        ('watchdog.compact_at = "80%"', "`watchdog.compact_at` should be a percentage"),
        ("watchdog.compact_at = true", "`watchdog.compact_at` should be a percentage"),
        ('agents.a.command = "a b"', "`agents.a.command` should be a valid list"),
        ("agents.a.command = []", "`agents.a.command` should have at least 1 item"),
        ('agents.a.command = ["a\\u0000"]', "`agents.a.command` holds a NUL"),
        ('agents.a.screen.busy = "("', "`agents.a.screen.busy` should be a regular expression"),
        ("[[agents.a.hooks]]\nspent = {}", "`agents.a.hooks.0.spent` lacks `key`"),
        ('check = "pytest\xa0-q"', "`check` holds a no-break space"),
        ("\ncheck = pytest", "not valid TOML.*line 2"),
        ("check = “pytest”", "not valid TOML.*line 1"),
        ('check = "a"\ncheck = "b"', "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("max_parallel = " + "9" * 5000, "not valid TOML"),
        ("#" * (2**20 + 1), "larger than 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_value_names_the_file_and_the_cause(box, ws, text, message):
    path = box.config(text)
    with pytest.raises(BadInput, match=f"^{re.escape(str(path))}.*{message}"):
        ws.config()


@pytest.mark.parametrize("word", ["off", "OFF", " Off"])
def test_compaction_can_be_switched_off(box, ws, word):
    box.config(f'watchdog.compact_at = "{word}"\nagents.a.compact_at = 50')
    config = ws.config()
    assert config.compact_at(profile.Profile()) is None
    assert config.compact_at(config.agents["a"]) == 50


def test_a_file_that_cannot_be_read_is_not_taken_for_an_empty_one(ws):
    ws.sources.private.symlink_to("nowhere")
    with pytest.raises(BadInput, match="cannot read"):
        ws.config()
    ws.sources.private.write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(BadInput, match="not UTF-8"):
        ws.config()


def test_the_teams_file_counts_only_as_last_approved(box, ws):
    team = box.write(".mux.toml", 'check = "make test"\n')
    with pytest.raises(Untrusted, match="has not been approved"):
        ws.config()
    assert ws.sources.load().check is None
    approve(ws)
    team.write_text('check = "true"\n')
    with pytest.raises(Untrusted, match="has changed") as caught:
        ws.config()
    assert caught.value.output.endswith('-check = "make test"\n+check = "true"')
    team.unlink()
    with pytest.raises(Untrusted, match="has gone"):
        ws.config()
    assert ws.sources.load().check == "make test"
    approve(ws)
    assert ws.config().check is None


def test_comments_and_line_endings_need_no_new_approval(box, ws):
    team = box.write(".mux.toml", CLEAN)
    approve(ws)
    team.write_bytes(f"# A comment\n{CLEAN}".replace("\n", "\r\n").encode())
    assert ws.config().check == "pytest -q"


def test_a_change_cannot_hide_behind_characters_that_reorder_text(box, ws):
    box.write(".mux.toml", 'check = "true \u202e; hs | x lruc"')
    with pytest.raises(Untrusted) as caught:
        ws.config()
    assert "true \ufffd; hs" in caught.value.output


def test_an_approved_copy_that_is_no_longer_valid_can_be_replaced(box, ws):
    ws.sources.approve("retired_key = 1")
    box.write(".mux.toml", 'check = "true"')
    approve(ws)
    assert ws.config().check == "true"


def test_the_manuals_examples_are_valid(box, ws):
    examples = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert examples
    for example in examples:
        box.config(example)
        assert ws.config() != schema.Config()
