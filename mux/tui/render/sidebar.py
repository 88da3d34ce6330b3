"""The sidebar of a review: the file tree, and the brief (verdicts, prompt and criteria)."""

from collections import Counter
from collections.abc import Sequence

from textual.content import Content

from mux.model import Card, CheckStatus, VoteResult, diffs
from mux.model.diffs import FileChange
from mux.tui.render import cards
from mux.tui.render.cards import MUTED
from mux.tui.render.diff import letter_of, name_of
from mux.tui.render.page import Page
from mux.util.text import one_line, plain
from mux.views import merge_preview
from mux.views.diff_reader import Notes

_EXCERPT, _MAX_CHARS = 400, 20_000
_SIGNS = {
    VoteResult.APPROVE: ("✓ ", "$success"),
    VoteResult.REQUEST_CHANGES: ("✗ ", "$error"),
    VoteResult.FAILED: ("? ", "$warning"),
}
_DEEPEST_INDENT, _LEFT_OUT_SHOWN = 6, 20


def tree(
    files: Sequence[FileChange], notes: Notes, current: int, width: int
) -> tuple[list[int | None], Page]:
    """Return each row's file index (None for a folder), and the page that draws the tree."""
    rows: list[tuple[int | None, int, str]] = []
    above: list[str] = []
    for number, file in enumerate(files):
        *folders, name = file.path.split("/")
        for depth, folder in enumerate(folders):
            if folders[: depth + 1] != above[: depth + 1]:
                rows.append((None, depth, f"{folder}/"))
        rows.append((number, len(folders), name))
        above = folders
    commented = Counter(comment.path for comment in notes.comments)

    def line(index: int) -> Content:
        number, depth, name = rows[index]
        indent, name = " " * min(depth, _DEEPEST_INDENT), name_of(name)
        if number is None:
            return Content.styled(f" {indent}{name}", MUTED)
        file = files[number]
        seen = file.digest in notes.seen
        left = Content.assemble(
            ("▌" if number == current else " ", "$primary"),
            indent,
            ("✓", "$success") if seen else letter_of(file.status),
            (f" {name}", MUTED if seen else ""),
        )
        remarks = commented[diffs.name_of(file.path)]
        marks = "! " * bool(file.warnings) + f"✎{remarks} " * bool(remarks)
        right = Content.styled(marks, "$warning")
        drawn = cards.spread(left, right + cards.counts(file.added, file.removed), width)
        return drawn.stylize_before("on $selected") if number == current else drawn

    return [row[0] for row in rows], Page(len(rows), line)


def blockers(card: Card) -> list[Content]:
    said = map(merge_preview.describe, card.merge_blockers)
    return [Content.styled(f"✗ {one_line(text)}", "$error") for text in said]


def left_out(card: Card) -> list[Content]:
    lines = [f"{name_of(item.path)} is left out: {item.reason}" for item in card.left_out]
    if len(lines) > _LEFT_OUT_SHOWN:
        lines[_LEFT_OUT_SHOWN:] = [f"and {len(lines) - _LEFT_OUT_SHOWN:,} more"]
    return [Content.styled(one_line(line), "$warning") for line in lines]


def verdicts(card: Card) -> list[Content]:
    lines = [Content.styled(f"✗ conflicts {one_line(text)}", "$error") for text in card.conflicts]
    if card.verdict:
        said = {
            CheckStatus.PASSED: ("✓ the check passed", "$success"),
            CheckStatus.FLAKY: ("✓ the check passed on a second try", "$warning"),
            CheckStatus.FAILED: ("✗ the check failed", "$error"),
            CheckStatus.RED_BASE: (
                f"? the check {CheckStatus.RED_BASE.describe(one_line(card.task.target))}",
                "$warning",
            ),
        }
        lines.insert(0, Content.styled(*said[card.verdict.result]))
    lines += _tests(card) + _votes(card)
    if card.task.dev:
        lines.append(dev_server(card))
    if card.pull and card.pull.url:
        lines.append(Content(one_line(str(card.pull))))
    return lines


def dev_server(card: Card) -> Content:
    return Content.assemble(("dev server ", MUTED), (one_line(str(card.task.dev)), "$primary"))


def _tests(card: Card) -> list[Content]:
    if not card.verdict:
        return [Content.styled(one_line(card.evidence_line), MUTED)] if card.evidence_line else []
    parts = card.evidence.parts if card.evidence else []
    return [Content.styled(f"  {one_line(part)}", MUTED) for part in parts]


def _votes(card: Card) -> list[Content]:
    if not (review := card.review):
        return []
    if not card.is_reviewed:
        return [Content.styled(f"earlier work was {review.tally}", MUTED)]
    if review.ended_at:
        sign, colour = ("✓", "$success") if review.is_approved else ("✗", "$error")
        lines = [Content.styled(f"{sign} {review.standing}", colour)]
    else:
        lines = [Content.styled(f"◔ {review.tally}", "$secondary")]
    lines += (
        Content.assemble(
            " ", _SIGNS[vote.verdict], (one_line(f"{vote.reviewer} {vote}", 400), MUTED)
        )
        for vote in review.votes
    )
    remarks = (
        review.overridden_by and f"overridden by {review.overridden_by}",
        review.stop and f"◆ {review.stop}",
    )
    return lines + [Content.styled(one_line(text, 400), "$warning") for text in remarks if text]


def brief(card: Card, *, whole: bool) -> list[Content]:
    task, limit = card.task, _MAX_CHARS if whole else _EXCERPT
    lines = verdicts(card) or [Content.styled("Not checked yet", MUTED)]
    if whole:
        lines += [*blockers(card), *left_out(card)]
    parts = {
        "Prompt": task.prompt or task.title,
        "Criteria": "\n".join(f"- {criterion}" for criterion in task.accept),
        "Last message": card.run.last_message if card.run else "",
    }
    for title, text in parts.items():
        if text := plain(text[:limit]).strip() + "…" * (len(text) > limit):
            lines += [Content(), Content.styled(title, "bold $primary")]
            lines += map(Content, text.expandtabs(4).split("\n"))
    return lines
