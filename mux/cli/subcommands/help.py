import click

from mux.cli.base import Section, Session, subcommand


@subcommand(Section.SETUP, 9, json=None)
@click.argument("name", metavar="[COMMAND]", required=False)
def help_(_: Session, name: str | None) -> None:
    """List all commands, or explain one."""
    from mux.cli.root import cli

    root = click.get_current_context().find_root()
    if name is None:
        click.echo(cli.full_help(root))
        return
    _name, command, _rest = cli.resolve_command(root, [name])
    assert command
    click.echo(command.get_help(command.context_class(command, root, name)))
