from scripts import reference

WITHOUT_A_REPORT = {"attach", "board", "completion", "demo", "help", "mcp", "report"}


def test_every_command_that_reports_takes_json():
    without = {
        name
        for name, command in reference.commands()
        if not any("--json" in parameter.opts for parameter in command.params)
    }
    assert without == WITHOUT_A_REPORT
