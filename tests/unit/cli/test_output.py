from scripts import cli_reference

WITHOUT_A_REPORT = {"attach", "board", "completion", "demo", "mcp", "report"}


def test_every_command_that_reports_takes_json():
    without = {
        name
        for name, command in cli_reference.commands()
        if not any("--json" in parameter.opts for parameter in command.params)
    }
    assert without == WITHOUT_A_REPORT


def test_the_reference_is_current():
    assert cli_reference.PAGE.read_text() == cli_reference.render(), "run scripts/cli_reference.py"
