"""Pushes work that has passed the gates, and opens its pull request.

Every step is safe to repeat: after a kill, the row is still queued and is published again.
"""

from itertools import count as counting

from mux.agents import environment
from mux.errors import Conflict, MuxError, RemoteFailed
from mux.git import github_repositories, remotes
from mux.git.remotes import RemoteBranch
from mux.merge import messages
from mux.merge.candidate import Builder, Link
from mux.merge.scratch import Scratch
from mux.model import ALL_FLAGS, CLOSED, Actor, Landing, Pull, PullState, Task, TaskEvent
from mux.ops.task_locks import locked_task
from mux.pulls import destination, poll, rounds
from mux.pulls.rounds import Round
from mux.sandbox import bubblewrap
from mux.tasks import transitions
from mux.util.text import count, listing, one_line
from mux.workspace import Workspace
from mux.worktrees import bases, remote_bases, shared_snapshots, snapshot

_LONGEST_TITLE, _LONGEST_BODY = 250, 60_000


def publish(scratch: Scratch, builder: Builder, link: Link) -> None:
    ws, row, env = scratch.ws, link.landing, scratch.env
    target = remotes.split(ws.git, row.target)
    assert target
    pull = _current_pull(scratch, target)
    round_ = rounds.plan(ws, row.task_id, row.target, row.fork, row.snapshot, pull)
    if not pull.head and round_.tree == ws.git.tree_of(round_.onto):
        raise MuxError(
            f"task {row.task_id} has no changes for a pull request",
            f"`mux done {row.task_id}` closes it.",
        )
    commit = _commit(ws, builder, link, round_)
    with locked_task(ws, row.task_id, timeout=-1) as task:
        if not ws.board.landings.get(row.id).is_queued:
            return  # It was cancelled or discarded during the check.
        what = _describe(rounds.files_of(ws, task, round_))
        own = commit if round_.tree == round_.own else ws.git.wrap(round_.own)
        pushed = {"head": commit, "own": own, "fork": row.fork, "snapshot": row.snapshot}
        kept = {"own": own, "snapshot": row.snapshot}
        ws.git.set_refs({f"{snapshot.refs_of(task.id)}/pull/{k}": v for k, v in kept.items()})
        if own != commit:
            shared_snapshots.push_own_part(ws, task.id, own)
        if is_new := commit != pull.head:
            scratch.tell(f"pushing to {destination.branch_of(pull)}: {what}")
            ws.board.pulls.update(pull.id, pushing=pushed)
            _push(scratch, commit, destination.branch_of(pull))
        ws.board.pulls.update(pull.id, pushing={}, **pushed, **({"ci": None} if is_new else {}))
        environment.save(environment.pull_env_file(ws, task.id), env)
        if pull.url:
            url = pull.url
            result = f"pushed to {url}: {what}" if is_new else f"{url} is up to date"
        else:
            url = _open(scratch, task, pull, target, commit, link.message)
            result = f"opened {url}{f': {what}' if is_new else ''}"
        _conclude(ws, row, url, "; ".join([result, *link.notes]))
    ws.wake_supervisor()


def _current_pull(scratch: Scratch, target: RemoteBranch) -> Pull:
    """The task's pull request with its current remote head, or a record for a new one."""
    ws, task_id = scratch.ws, scratch.terms.task_id
    pull = ws.board.pulls.find(task_id)
    if pull and pull.url and pull.state is not PullState.MERGED:
        state = destination.github_client(ws, scratch.env).pull(pull.url).state
        if state is PullState.MERGED:
            ws.board.pulls.update(task_id, state=PullState.OPEN)  # So that it is polled again.
            raise MuxError(
                f"{pull.url} has been merged meanwhile",
                f"Nothing was pushed. `mux pr {task_id}` opens another for what is left.",
            )
        if state is PullState.OPEN:
            return poll.with_remote_head(ws, pull, scratch.env)
    elif pull and not pull.url:
        git, which = remote_bases.remote_git(ws), destination.branch_of(pull)
        there = remotes.branches_like(git, which, scratch.env).get(pull.branch)
        if there and there in (pull.head, pull.pushing.get("head")):
            return poll.with_remote_head(ws, pull, scratch.env)
    return _begin(scratch, target)


def _begin(scratch: Scratch, target: RemoteBranch) -> Pull:
    """Record a new pull request, on a branch that is unused or has only this task's commits."""
    ws, row = scratch.ws, scratch.terms
    # `remote.pushDefault` is set by those who work on a fork.
    remote = ws.git.setting("remote.pushDefault", "path", scratch.env) or target.remote
    name = ws.board.tasks.get(row.task_id).branch or ""
    wanted = RemoteBranch(remote, name)
    taken = remotes.branches_like(remote_bases.remote_git(ws), wanted, scratch.env)
    head = taken.get(name)
    is_ours = (
        head
        and ws.git.commit_at(head)
        and ws.git.contains(row.snapshot, head)
        and not ws.git.contains(target.tracking_ref, head)
    )
    if not is_ours:
        names = (name if number == 1 else f"{name}-{number}" for number in counting(1))
        name, head = next(n for n in names if n not in taken and n != target.branch), None
    forked = remote != target.remote
    return ws.board.pulls.begin(
        row.task_id, remote=remote, branch=name, forked=forked, head=head, own=head
    )


def _commit(ws: Workspace, builder: Builder, link: Link, round_: Round) -> str:
    """Build the branch's next tip. A base merged into the task gets its own merge commit."""
    git, row, onto = ws.git, link.landing, round_.onto
    if onto == link.before and round_.tree == round_.own:
        return link.after  # The very commit that went through the gates.
    final = round_.tree
    if link.before_rewrite:
        rewritten, conflicts = git.merge_trees(
            link.before_rewrite, final, link.after, ws.location.checkout
        )
        if conflicts:
            raise Conflict(
                f"what the check rewrote does not fit the pull request of task {row.task_id},"
                f" in {listing(conflicts)}",
                f"Nothing was pushed. `mux sync {row.task_id}` brings its worktree up to date.",
            )
        final = rewritten
    if not git.contains(onto, round_.anchor):
        shared = git.maybe("merge-base", onto, round_.anchor) or round_.anchor
        tree, conflicts = git.merge_trees(shared, onto, round_.anchor, ws.location.checkout)
        if conflicts:
            return builder.commit(link, final, [onto, round_.anchor])
        message = f"Merge remote-tracking branch '{row.target}'"
        onto = builder.plain_commit(tree, [onto, round_.anchor], message)
    if final == git.tree_of(onto):
        return onto
    commit = builder.commit(link, final, [onto])
    return onto if git.tree_of(commit) == git.tree_of(onto) else commit  # A hook undid it all.


def _describe(files: dict[str, str]) -> str:
    untracked = [path for path, how in files.items() if how == "untracked"]
    if not files:
        return "the base's changes"
    return count(len(files), "file") + (f", with untracked {listing(untracked)}" * bool(untracked))


def _push(scratch: Scratch, commit: str, to: RemoteBranch) -> None:
    ws, git = scratch.ws, remote_bases.remote_git(scratch.ws)
    hooks = scratch.hooks.for_event("pre-push")
    if hooks and not bubblewrap.is_used_for(scratch.task):
        _run(scratch, commit, "the push, with its pre-push hook,", remotes.push_command(commit, to))
    else:
        for hook in hooks:  # The sandbox has no keys, so the push itself is made outside.
            _run(scratch, commit, "the pre-push hook", remotes.hook_command(git, hook, commit, to))
        remotes.push(git, commit, to, scratch.env, scratch.terms.time_limit)
    # git does not update the tracking ref if the scratch clone pushed, or in a single-branch clone.
    ws.git.set_ref(to.tracking_ref, commit)


def _run(scratch: Scratch, commit: str, name: str, command: list[str]) -> None:
    scratch.show(commit, scratch.ws.git.tree_of(commit))
    if failure := scratch.run_with_hooks(name, command):
        hint = f"The whole output is in {failure.log}."
        raise RemoteFailed(failure.what, hint, output=failure.output)


def _open(
    scratch: Scratch, task: Task, pull: Pull, target: RemoteBranch, commit: str, message: str
) -> str:
    ws = scratch.ws
    message = message or messages.of_landing(ws, scratch.terms, target.tracking_ref)[0].text
    client = destination.github_client(ws, scratch.env, target.remote)
    fork = github_repositories.of_remote(ws.git, pull.remote, scratch.env) if pull.forked else None
    title, _, rest = message.strip().partition("\n")
    below = ws.board.pulls.at(str(target))
    beside = [p.url for p in bases.open_pulls_below(ws, ws.board.card(task.id)) if p != below]
    beside = beside if below and task.plan else []
    parts = [
        rest.strip(),
        "\n".join(f"- [ ] {one_line(line, 1000)}" for line in task.accept),
        f"Stacked on {below.url}." if below and below.url else "",
        f"Includes the changes of {listing(beside)}." if beside else "",
        f"Closes {task.issue}." if task.issue else "",
    ]
    body = "\n\n".join(filter(None, parts))[:_LONGEST_BODY]
    try:
        found = client.open_pull_of(pull.branch, commit)
        return found or client.open_draft(
            pull.branch, fork, target.branch, one_line(title, _LONGEST_TITLE), body
        )
    except MuxError as error:
        raise MuxError(
            f"`{destination.branch_of(pull)}` is pushed, but {error.message}",
            error.hint,
            output=error.output,
        ) from error


def _conclude(ws: Workspace, row: Landing, url: str, result: str) -> None:
    board = ws.board
    with board.transaction():
        card, tree = board.card(row.task_id), ws.git.tree_of(row.snapshot)
        board.tasks.unflag(row.task_id, *ALL_FLAGS)
        is_finished = card.task.tree == tree and not (card.run and card.run.turn_id)
        if is_finished and card.task.state not in CLOSED:
            transitions.apply(board, row.task_id, TaskEvent.PUBLISH)
        board.pulls.update(row.task_id, url=url, state=PullState.OPEN, tree=tree, trouble="")
        board.landings.land(row.id, result)
        board.tasks.change(row.task_id, Actor(row.actor), "published", result, base=row.target)
