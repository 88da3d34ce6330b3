import click
from click.shell_completion import get_completion_class

from mux.cli import output
from mux.cli.base import Section, Session, subcommand
from mux.cli.root import cli


@subcommand(Section.SETUP, 5, json=None)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def completion(_: Session, shell: str) -> None:
    """Print the script that completes commands and task ids.

    \b
    bash: eval "$(mux completion bash)"     in ~/.bashrc
    zsh:  eval "$(mux completion zsh)"      in ~/.zshrc, after compinit
    fish: mux completion fish | source      in ~/.config/fish/config.fish
    """
    writer = get_completion_class(shell)
    assert writer
    for name in ("mux", "mux-agents"):
        output.result(writer(cli, {}, name, "_MUX_COMPLETE").source())
