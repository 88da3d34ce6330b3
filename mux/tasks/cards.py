"""Adding and editing cards."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from mux.agents import catalog, launch, roles
from mux.config.schema import Config
from mux.errors import BadInput, Busy
from mux.model import ALL_FLAGS, MAX_PROMPT_BYTES, UNSTARTED, Actor, Spec, State, Status, Task
from mux.model.commit_messages import has_own_title, title_from
from mux.tasks import actors, hierarchy, inheritance, permissions
from mux.util.text import LABEL, one_line
from mux.workspace import Workspace
from mux.worktrees import bases, naming

_MAX_TITLE_LENGTH = 1000
_MAX_PRIORITY = 10**9
_NAME_A_BRANCH = "name a task's branch"  # An agent could take over a user's branch.
_FROM_ROLE = ("agent", "model", "read_only")


@dataclass
class Draft:
    """A card to add. It depends on the task ids in `after` and the draft indexes in `follows`."""

    spec: Spec
    after: Sequence[int] = ()
    follows: list[int] = field(default_factory=list)
    backlog: bool = False
    origin: str = ""
    """The draft's position in an imported list, for error messages."""


def check_text(text: str, what: str) -> None:
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise BadInput(f"the {what} is not UTF-8 text", "Check its encoding.") from error
    if size > MAX_PROMPT_BYTES:
        raise BadInput(f"the {what} is larger than 1 MB", "Put the bulk in a file, and name that.")
    if "\0" in text:
        raise BadInput(f"the {what} holds a NUL byte", "Give text, saved as UTF-8.")


def validated(
    ws: Workspace, config: Config, actor: Actor, drafts: Sequence[Draft], *, dry_run: bool = False
) -> list[Spec]:
    """The drafts' specs with their defaults. Raises if one of them cannot be added."""
    if any(draft.spec.named_branch for draft in drafts):
        actors.require_user(actor, _NAME_A_BRANCH)
    checker = _Checker(ws, config, actor, dry_run)
    specs = []
    for draft in drafts:
        try:
            check_text(draft.spec.member or "", "member")
            spec = inheritance.with_parent(ws, config, actor, draft.spec, parked=draft.backlog)
            specs.append(checker.complete(spec))
            inheritance.require_siblings(ws, spec, draft.after)
        except BadInput as error:
            if not draft.origin:
                raise
            raise BadInput(f"{draft.origin}: {error.message}", error.hint) from error
    return specs


def add(
    ws: Workspace,
    config: Config,
    actor: Actor,
    drafts: Sequence[Draft],
    along: Callable[[Sequence[Task]], None] | None = None,
) -> list[Task]:
    """Add all the cards or none. `along` is called with the new tasks in the same transaction."""
    specs = validated(ws, config, actor, drafts)
    with ws.board.transaction():
        tasks = [
            _insert(ws, config, actor, spec, State.BACKLOG if draft.backlog else State.TODO)
            for spec, draft in zip(specs, drafts, strict=True)
        ]
        after = {}
        for task, draft in zip(tasks, drafts, strict=True):
            if one_line(draft.spec.title):
                task.title_given = True
                ws.board.tasks.update(task.id, title_given=True)
            followed = [tasks[position].id for position in draft.follows]
            if task.parent or actor.task:
                inheritance.require_siblings(ws, task, followed)
            if draft.after or followed:
                after[task.id] = [*draft.after, *followed]
        if after:
            ws.board.tasks.set_after(after)
        if along:
            along(tasks)
    if any(task.delegated for task in tasks):
        ws.wake_supervisor()
    return tasks


def _insert(ws: Workspace, config: Config, actor: Actor, spec: Spec, state: State) -> Task:
    tasks = ws.board.tasks
    if spec.parent is None:
        return tasks.add(spec, state, actor)
    hierarchy.require_within_limits(ws, config, spec.parent)
    task = tasks.add(spec, state, actor)
    task.delegated = actor.task is not None
    tasks.update(task.id, delegated=task.delegated)
    ws.board.events.add(spec.parent, actor, "subtask", f"added task {task.id}: {task.title}")
    return task


def edit(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    changes: dict[str, Any],
    after: Sequence[int] | None = None,
) -> None:
    """Change a card's fields and, unless `after` is None, replace its dependencies."""
    task = ws.board.tasks.get(task_id)
    permissions.require_no_wider(ws, config, actor, task)
    if task.parent and changes.keys() & {"base", "named_branch"}:
        raise BadInput(f"task {task_id} is a subtask, which has no base or branch to choose")
    inheritance.require_siblings(ws, task, after or ())
    if "named_branch" in changes:
        actors.require_user(actor, _NAME_A_BRANCH)
        if task.worktree:
            raise BadInput(
                f"task {task_id} has started on `{task.branch}`",
                "`git branch -m` renames that, and mux follows.",
            )
    old = Spec(**{key.name: getattr(task, key.name) for key in fields(Spec)})
    if "prompt" in changes and not has_own_title(task):
        changes = {"title": "", **changes}  # Derive the title from the new prompt.
    checker = _Checker(ws, config, actor)
    if task.base and "base" not in changes:
        checker.bases[task.base] = task.base  # A card can be edited after its base has gone.
    plain_card = inheritance.without_role(config, old) if "role" in changes else old
    if task.state not in UNSTARTED:  # Keep the agent that holds the conversation.
        plain_card = replace(plain_card, agent=old.agent)
    spec = checker.complete(replace(plain_card, **changes), keeps_role="role" not in changes)
    if spec.read_only and changes.get("read_only") is False:
        raise BadInput(f"the role `{spec.role}` is read-only", "Give it another `--role`.")
    if spec.sandbox != task.sandbox:
        _require_movable(ws, actor, task)
    for child in hierarchy.open_children(ws, task_id):
        permissions.require_within_parent(config, spec, child)
    if (task.yolo and not spec.yolo) or (spec.read_only and not task.read_only):
        _require_stopped(ws, task, spec)
    new = asdict(spec)
    if "role" in changes:
        changes = {key: new[key] for key in _FROM_ROLE if new[key] != getattr(old, key)} | changes
    with ws.board.transaction():
        task = ws.board.tasks.get(task_id)  # It may have started meanwhile.
        if task.state not in UNSTARTED:
            actors.require_own(actor, task_id, "edit")
        if (
            task.worktree
            and config.review.voters
            and changes.keys() & {"title", "prompt", "accept"}
        ):
            actors.require_user(actor, "change what its reviewers judge the work against")
        starting = ws.board.operations.open_on(task_id)
        if (task.worktree or starting) and "base" in changes and new["base"] != task.base:
            raise BadInput(
                f"task {task_id} has started from `{task.base}`",
                f"`mux merge {task_id} --into BRANCH` lands it elsewhere.",
            )
        if after is not None:
            ws.board.tasks.set_after({task_id: after})
        what = ", ".join([*changes, *([] if after is None else ["after"])])
        columns = {key: new[key] for key in changes}
        if "title" in changes:
            columns["title_given"] = bool(one_line(changes["title"]))
        if task.state in UNSTARTED:
            ws.board.tasks.unflag(task_id, *ALL_FLAGS)
        ws.board.tasks.change(task_id, actor, "edited", what, **columns)


def _require_stopped(ws: Workspace, task: Task, edited: Spec) -> None:
    """An agent gets its permissions at launch, so a running one cannot be given fewer.

    While it starts, its run may not have its mode yet.
    """
    run = ws.board.runs.find(task.run_id)
    if run and run.live and (run.mode != edited.mode or run.status is Status.STARTING):
        raise Busy(
            f"the agent of task {task.id} is running, and would keep the permissions that it has",
            f"Run `mux stop {task.id}`, then try again.",
        )


def _require_movable(ws: Workspace, actor: Actor, task: Task) -> None:
    """Raise unless the task can go into or out of the sandbox: nothing of it may be running."""
    actors.require_user(actor, "move a task into or out of the sandbox")
    run, board = ws.board.runs.find(task.run_id), ws.board
    if (
        (run and run.live)
        or board.operations.open_on(task.id)
        or board.landings.queued_for(task.id)
    ):
        raise Busy(
            f"task {task.id} is running, so it cannot go into or out of the sandbox",
            f"Run `mux stop {task.id}`, or wait for its merge; then try again.",
        )
    if task.running_dev:
        raise Busy(
            f"the dev server of task {task.id} would stay on its side of the sandbox",
            f"Run `mux dev {task.id} --stop` first.",
        )


def _lines(texts: Sequence[str]) -> list[str]:
    """Make each text one line; drop duplicates and blanks. Passing a blank clears a list."""
    return list(dict.fromkeys(filter(None, (one_line(text, _MAX_TITLE_LENGTH) for text in texts))))


@dataclass
class _Checker:
    """Validates specs and fills in defaults. Agents and bases are checked once for all cards."""

    ws: Workspace
    config: Config
    actor: Actor
    dry_run: bool = False
    bases: dict[str | None, str] = field(default_factory=dict)
    _agents: set[tuple[str, str | None, bool, bool]] = field(default_factory=set)

    def _uses_sandbox(self, spec: Spec, agent: str | None) -> bool:
        """An agent's card follows the agent. The setting is not for `--yolo` or for a shell."""
        if spec.sandbox and spec.yolo and spec.parent:
            raise BadInput(
                "a subtask in the sandbox cannot be --yolo",
                "Leave that out: it runs where its parent does, and asks nothing there.",
            )
        if spec.sandbox and spec.yolo:
            raise BadInput(
                "a task cannot be both --sandbox and --yolo",
                "`--sandbox` alone asks nothing either. `--no-sandbox` or `--no-yolo` ends one.",
            )
        if spec.sandbox is not None:
            return spec.sandbox
        if own := self.ws.board.tasks.find(self.actor.task):
            return bool(own.sandbox)
        return self.config.sandbox and not spec.yolo and agent != "shell"

    def complete(self, spec: Spec, *, keeps_role: bool = False) -> Spec:
        """The validated spec with defaults. With `keeps_role`, its role need not exist any more."""
        check_text(spec.prompt, "prompt")
        for name in ("title", "role", "model", "base", "named_branch"):
            check_text(getattr(spec, name) or "", name)
        for name in ("accept", "labels", "paths", "agent_args"):
            check_text("".join(getattr(spec, name)), f"value of `{name}`")
        if not keeps_role:
            spec = inheritance.with_role(self.config, spec)
        elif (role := roles.find(self.config, spec.role)) and role.read_only:
            spec = replace(spec, read_only=True)
        spec = replace(
            spec,
            model=one_line(spec.model or "") or None,
            named_branch=(spec.named_branch or "").strip() or None,
            labels=_lines(spec.labels),
            paths=_lines(spec.paths),
            accept=[text.strip() for text in spec.accept if text.strip()],
        )
        prompt = spec.prompt if spec.prompt.strip() else ""
        title = one_line(spec.title, _MAX_TITLE_LENGTH) or title_from(prompt)
        if not title:
            raise BadInput("a task needs a prompt or a title", 'For example: mux new "Fix login"')
        if abs(spec.priority) > _MAX_PRIORITY:
            raise BadInput("that priority is too large", f"The limit is {_MAX_PRIORITY:,}.")
        agent = spec.agent or None  # A card that names none gets its agent when it starts.
        if self.actor.task is not None:
            own = self.ws.board.tasks.find(self.actor.task)
            agent = spec.agent or (own.agent if own else agent)
            if own and agent == own.agent and not spec.agent_args:
                spec = replace(spec, agent_args=own.agent_args)  # They may restrict the agent.
        if self.actor.is_agent and prompt and not prompt.startswith(LABEL):
            prompt = f"{LABEL} {prompt}"
        likely = agent or catalog.routed(self.config, spec) or self.config.agent
        spec = replace(spec, sandbox=self._uses_sandbox(spec, likely))
        if likely and (key := (likely, spec.model, spec.yolo, spec.read_only)) not in self._agents:
            permissions.require_no_wider(
                self.ws, self.config, self.actor, replace(spec, agent=likely)
            )
            profile = catalog.profile(self.config, likely)
            launch.check_options(likely, profile, spec)
            self._agents.add(key)
        if parent := self.ws.board.tasks.find(spec.parent):
            permissions.require_within_parent(self.config, parent, replace(spec, agent=likely))
            self.bases[spec.base] = spec.base or ""
        if spec.base not in self.bases:
            create = not self.dry_run
            self.bases[spec.base] = bases.for_new_card(
                self.ws, self.config, spec.base, create=create
            )
            bases.tip_of(self.ws, self.bases[spec.base])
        if spec.named_branch:
            naming.check_branch(self.ws, spec.named_branch, self.bases[spec.base])
        spec = replace(spec, title=title, prompt=prompt, agent=agent, base=self.bases[spec.base])
        permissions.require_no_wider(self.ws, self.config, self.actor, spec)
        return spec
