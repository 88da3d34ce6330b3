"""Makes cards of a list's open items that are not on the board yet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mux.config.schema import Config
from mux.errors import BadInput, Busy
from mux.importing import dependencies, formats, recognise
from mux.importing.items import Item, TaskList, paragraphs
from mux.model import UNSTARTED, Actor, ImportedItem, Spec, State, Task
from mux.model.operations import Import
from mux.tasks import cards
from mux.util.text import listing, one_line
from mux.workspace import Workspace

_STANDARD_INPUT = "standard input"
_ALREADY, _CHANGED = (
    "already imported",
    "imported and changed since, which the card does not follow",
)


@dataclass(kw_only=True)
class PlannedCard(Spec):
    """A card that is not added yet. It `follows` new cards by number, and comes `after` tasks."""

    number: int
    name: str
    state: State
    follows: list[int]
    after: list[int]


@dataclass
class Proposal:
    """What an import would do. `drafts` has a card for each of `items`."""

    file: str
    found: TaskList
    records: dict[Item, ImportedItem]
    list_id: int | None
    version: int
    """The newest record when the board was read, by which a concurrent import is noticed."""
    items: list[Item] = field(default_factory=list)
    drafts: list[cards.Draft] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    @property
    def remarks(self) -> list[str]:
        """What became of all in the file that is no card in `todo`."""
        parked = Counter(item.status.parked for item in self.items if item.status.parked)
        lines = self.found.left_out
        unlisted = f"{'line' if len(lines) == 1 else 'lines'} {listing(lines)}" if lines else ""
        parts = {
            "passed over": _by_reason(self.passed_over),
            "in the backlog": _by_reason(parked),
            "left out, as no part of the list": unlisted,
        }
        return [f"{what}: {text}" for what, text in parts.items() if text] + self.notes


def _by_reason(numbers: Counter[str]) -> str:
    return "; ".join(f"{number:,} {reason}" for reason, number in numbers.most_common(10))


def propose(ws: Workspace, actor: Actor, text: str, path: Path | None) -> Proposal:
    """Read a list and compare it with the board. `path` is None for standard input."""
    source = str(path or _STANDARD_INPUT)
    found = formats.read(text, source)
    waits = dependencies.resolve(found, source)
    skipped = Counter(item.status.skipped for item in found.items if item.status.skipped)
    if not waits:
        hint = (
            f"It has {_by_reason(skipped)}." if skipped else "Write one a line, or a Markdown list."
        )
        raise BadInput(f"{source} holds no open tasks", hint)
    file = _name_in_repository(ws, path) if path else source
    records = {item: recognise.record_of(item, found, file) for item in found.items}
    with ws.board.transaction(write=False):
        before, version = ws.board.imports.of_owner(actor.task), ws.board.imports.newest()
        earlier, list_id = recognise.match(
            records, before, lambda card: task.title if (task := ws.board.tasks.find(card)) else ""
        )
        states = ws.board.imports.states()
        started_by_hand = ws.board.tasks.by_issue()
    on_board = {
        it: started_by_hand[it.spec.issue] for it in waits if it.spec.issue in started_by_hand
    }
    on_board |= {item: record.task_id for item, record in earlier.items() if record.task_id}
    proposal = Proposal(file, found, records, list_id, version, passed_over=skipped)
    for item in waits:
        if item not in on_board:
            proposal.items.append(item)
        else:
            is_changed = item in earlier and earlier[item].text != records[item].text
            proposal.passed_over[_CHANGED if is_changed else _ALREADY] += 1
    keys = {record.name: record.task_id for record in before if record.key and record.task_id}
    keys = keys if found.has_global_ids else {}
    positions = {item: position for position, item in enumerate(proposal.items)}
    reading = _documents(ws, proposal, path) if path else ""
    for item in proposal.items:
        tasks = [on_board.get(other) for other in waits[item]] + [*map(keys.get, item.needs)]
        alive = [task for task in tasks if task and states.get(task) is not State.DISCARDED]
        draft = cards.Draft(
            replace(item.spec, prompt=paragraphs(item.spec.prompt, reading))
            if reading
            else item.spec,
            after=[*item.after_tasks, *alive],
            follows=[positions[other] for other in waits[item] if other in positions],
            backlog=bool(item.status.parked),
            origin=item.origin,
        )
        proposal.drafts.append(draft)
    late = [on_board[it] for it in waits if it in on_board and positions.keys() & waits[it]]
    if late := [task for task in late if states.get(task) in UNSTARTED]:
        proposal.notes.append(
            f"the file puts task {listing(late)} after a new card; see `mux edit --after`"
        )
    if absent := [name for item in proposal.items for name in item.needs if name not in keys]:
        names = listing(list(dict.fromkeys(absent)))
        proposal.notes.append(f"no card waits for these, which are not in the file: {names}")
    return proposal


def _name_in_repository(ws: Workspace, path: Path) -> str:
    whole = path.resolve()
    return str(whole.relative_to(ws.root) if whole.is_relative_to(ws.root) else whole)


def _documents(ws: Workspace, proposal: Proposal, path: Path) -> str:
    """A sentence that points the agent to the specification beside the list, if git has one."""
    files = [path.with_name(name) for name in proposal.found.documents]
    names = [_name_in_repository(ws, file) for file in files if file.is_file()]
    inside = [name for name in names if not Path(name).is_absolute()]
    if not (inside and proposal.items):
        return ""
    listed = ("--literal-pathspecs", "ls-tree", "-z", "--name-only", "--full-tree", "HEAD", "--")
    committed = ws.git.fields(*listed, *inside, ok=(0, 128))
    if missing := [name for name in inside if name not in committed]:
        proposal.notes.append(f"commit {listing(missing)}, or the agents cannot read that")
    return (
        f"Read {' and '.join(inside)} first. Do only this task, and leave {proposal.file} as it is."
    )


def preview(ws: Workspace, config: Config, actor: Actor, proposal: Proposal) -> list[PlannedCard]:
    """The cards that `accept` would add. Raises where that would."""
    specs = cards.validated(ws, config, actor, proposal.drafts, dry_run=True)
    return [
        PlannedCard(
            **vars(spec),
            number=number,
            name=one_line(item.name),
            state=State.BACKLOG if draft.backlog else State.TODO,
            follows=sorted(position + 1 for position in draft.follows),
            after=sorted(set(draft.after)),
        )
        for number, (item, draft, spec) in enumerate(
            zip(proposal.items, proposal.drafts, specs, strict=True), 1
        )
    ]


def accept(ws: Workspace, config: Config, actor: Actor, proposal: Proposal) -> list[Task]:
    """Add the cards, and remember the list. The user's import can be undone."""
    imports = ws.board.imports

    def remember(tasks: Sequence[Task]) -> None:
        if imports.newest() != proposal.version:
            raise Busy("another import has run meanwhile", "Import the file again.")
        operation = None
        if not actor.is_agent:
            done = Import(file=proposal.file, cards=len(tasks))
            operation = ws.board.operations.add_done(tasks[0].id, actor, done).id
        made = dict(zip(proposal.items, (task.id for task in tasks), strict=True))
        closed = [item for item in proposal.records if item.status.skipped and not proposal.list_id]
        list_id = proposal.list_id or tasks[0].id
        for item in (*made, *closed):  # The closed ones help to tell the list from another.
            whose = {"task_id": made.get(item), "operation_id": operation, "owner": actor.task}
            imports.add(proposal.records[item]._replace(list_id=list_id, **whose))  # type: ignore[arg-type]

    return cards.add(ws, config, actor, proposal.drafts, remember) if proposal.drafts else []
