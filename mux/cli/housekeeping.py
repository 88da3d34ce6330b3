"""Commands about mux itself."""

import time

import click

from mux.cli import output
from mux.cli.root import Session, cli, has_terminal, json_option
from mux.errors import BadBoard, BoardUnreachable, MuxError
from mux.util.text import age, count, visible
from mux.views import schema


@cli.command()
def demo() -> None:
    """See it all in a minute, with scripted agents in a scratch project.

    It needs no agent and no key, and cleans up after itself. With no terminal, it prints what
    happens instead of opening the board.
    """
    from mux.admin.demo import project

    output.note(project.BANNER)
    with project.running_demo() as ws:
        if has_terminal():
            from mux.tui.app import run

            run(ws, banner=project.BANNER)
            return
        cursor, played = 0, False
        while not played:
            time.sleep(0.2)
            played = project.has_finished(ws)
            for event in ws.board.events.since(cursor):
                cursor = event.id
                output.result(output.event_line(event))


@cli.command()
@click.option("--repair", is_flag=True, help="First restore a damaged board from its backup.")
@json_option
@click.pass_obj
def doctor(session: Session, repair: bool, as_json: bool) -> int:
    """Check git, tmux, the agents, the configuration and the board.

    Exits 1 if something keeps mux from working. A repair ends all agents, keeps the damaged
    file, and lists the worktrees that the backup does not know.
    """
    from mux.admin.doctor import Finding, examine

    findings = [Finding("note", "repair", *_repair(session))] if repair else []
    findings += examine(session.folder)
    if as_json:
        output.data(schema.Diagnosis.each(findings))
    else:
        rows: list[tuple[str, str, str]] = []
        for finding in findings:
            rows.append((finding.level, finding.name, finding.detail))
            rows += [("", "", f"-> {finding.fix}")] if finding.fix else []
        output.table(rows)
    return int(any(finding.level == "error" for finding in findings))


def _repair(session: Session) -> tuple[str, str]:
    """What was done, and the next step."""
    from mux.admin import repair

    if not (done := repair.repair(session.ws)):
        return "the board is sound, so nothing was changed", ""
    what = "no backup could be read, so the board is empty"
    if done.backed_up_at:
        what = f"restored the board as it was {age(time.time() - done.backed_up_at)} ago"
    then = "`mux resume` brings the agents back. Restart any open `mux` or `mux serve`."
    return f"{what}; the damaged one is in {done.damaged_in}", then


@cli.command()
@json_option
@click.pass_obj
def trust(session: Session, as_json: bool) -> None:
    """Approve the repository's .mux.toml as it is now.

    It can run commands as you, so it counts only as last approved. In a terminal, this asks first.
    """
    from mux.tasks import actors
    from mux.tasks.trust import VERB, approve

    ws = session.ws
    actors.require_user(session.actor, VERB)
    text, change = ws.sources.pending()
    if change:
        output.note(visible(change))
        if has_terminal() and not click.confirm("Approve this?", err=True):
            raise MuxError("nothing was approved")
        approve(ws, session.actor, text)
    if as_json:
        output.data(schema.Trust.of(file=str(ws.sources.team), change=change or None))
    else:
        output.result(
            f"approved {ws.sources.team}" if change else "there is nothing new to approve"
        )


@cli.command()
@json_option
@click.pass_obj
def down(session: Session, as_json: bool) -> None:
    """Stop all agents, the supervisor and mux's tmux server. All work stays."""
    from mux.admin import shutdown

    ws = session.ws
    try:
        stopped = shutdown.down(ws, session.actor)
    except (BadBoard, BoardUnreachable):
        shutdown.end_without_board(ws)
        output.note("the supervisor and the tmux server were ended")
        raise
    if as_json:
        output.data(schema.Count.of(stopped=stopped))
    else:
        output.result(f"stopped {count(stopped, 'agent')}; all work is kept")
