"""What GitHub says of issues and pull requests. All of its text is untrusted."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Generic, TypeVar

from pydantic import AliasPath, BaseModel, BeforeValidator, Field
from pydantic.alias_generators import to_camel

from mux.model import Ci, PullState
from mux.util.text import one_line, plain, without_invisible

_RESULTS = {
    **dict.fromkeys(("SUCCESS", "NEUTRAL", "SKIPPED"), Ci.PASSED),
    **dict.fromkeys(("", "PENDING", "EXPECTED", "STALE"), Ci.PENDING),
    "CANCELLED": Ci.CANCELLED,
}
_TEAM_ASSOCIATIONS = ("OWNER", "MEMBER", "COLLABORATOR")
_JOB = re.compile(r"/actions/runs/(?P<run>\d+)/jobs?/(?P<job>\d+)(?:[?#].*)?$")
_NOT_STARTED = "0001"  # gh prints the year 1 for a time that GitHub does not have.

Node = TypeVar("Node")
Text = Annotated[str, BeforeValidator(lambda value: plain(str(value or "")))]


class Answer(BaseModel, alias_generator=to_camel, validate_by_name=True):
    """Base of `gh`'s JSON results. A missing value may be null, empty or absent."""


class Issue(Answer):
    url: Text
    title: Text
    body: Text = ""


class Check(Answer):
    """A check run, which has a `conclusion`, or a commit status, which has a `state`."""

    name: Text = ""
    context: Text = ""
    workflow_name: Text = ""
    conclusion: Text = ""
    state: Text = ""
    started_at: Text = ""
    details_url: Text = ""
    target_url: Text = ""

    @property
    def result(self) -> Ci:
        return _RESULTS.get(self.conclusion or self.state, Ci.FAILED)

    @property
    def run(self) -> int | None:
        """For a job of GitHub Actions, the id of its workflow run."""
        return int(found["run"]) if (found := _JOB.search(self.details_url)) else None

    @property
    def job(self) -> int | None:
        return int(found["job"]) if (found := _JOB.search(self.details_url)) else None


def latest_checks(checks: Sequence[Check], events: Mapping[int | None, str]) -> list[Check]:
    """Drop each check that was run again. `events` says what triggered each workflow run.

    As in `gh pr checks`, runs for different events, such as `push`, do not replace each other.
    """

    def age(check: Check) -> tuple[bool, str, int]:
        is_queued = check.result is Ci.PENDING and check.started_at[:4] in ("", _NOT_STARTED)
        return is_queued, check.started_at, check.job or 0

    latest = {
        (check.context, check.name, check.workflow_name, events.get(check.run)): check
        for check in sorted(checks, key=age)
    }
    return list(latest.values())


class PullRequest(Answer):
    """`checks` is None if the token may not read them."""

    url: Text
    state: Annotated[PullState, BeforeValidator(lambda word: str(word).lower())]
    is_draft: bool
    head_ref_oid: Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
    base_ref_name: Text
    merge_commit: Annotated[
        str | None, Field(validation_alias=AliasPath("mergeCommit", "oid"), pattern=r"^[0-9a-f]+$")
    ] = None
    review_decision: Text = ""
    checks: Annotated[
        list[Check] | None,
        Field(validation_alias="statusCheckRollup"),
        BeforeValidator(lambda listed: listed or []),
    ] = None

    @property
    def ci(self) -> Ci | None:
        if self.checks is None:
            return Ci.UNKNOWN
        results = {check.result for check in self.checks}
        order = (Ci.FAILED, Ci.PENDING, Ci.CANCELLED, Ci.PASSED)
        return next((ci for ci in order if ci in results), None)


class Proposal(Answer):
    """A pull request, as far as adopting it needs."""

    number: int
    url: Text
    title: Text
    state: Annotated[PullState, BeforeValidator(lambda word: str(word).lower())]
    is_draft: bool
    head_ref_name: Text
    base_ref_name: Text
    is_cross_repository: bool
    author_association: Text = ""
    login: Annotated[Text, Field(validation_alias=AliasPath("author", "login"))] = ""
    head_repository: Annotated[
        Text, Field(validation_alias=AliasPath("headRepository", "nameWithOwner"))
    ] = ""

    @property
    def author(self) -> str:
        return one_line(self.login) or "a deleted user"

    @property
    def safe_title(self) -> str:
        return one_line(without_invisible(self.title), 250) or f"Pull request {self.number}"

    @property
    def is_from_stranger(self) -> bool:
        """Whether its author is not on the team, or its commits are in someone else's fork."""
        owner = self.head_repository.partition("/")[0].casefold()
        is_theirs = not self.is_cross_repository or owner == self.author.casefold()
        return not (self.author_association in _TEAM_ASSOCIATIONS and is_theirs)


class Comment(Answer):
    """A comment or a review. Only a review says whether its author can push."""

    id: str
    body: Text = ""
    author: Annotated[Text, Field(validation_alias=AliasPath("author", "login"))] = "ghost"
    author_association: Text = ""
    author_can_push_to_repository: bool | None = None
    is_minimized: bool = False
    state: Text = ""
    place: str = ""

    @property
    def is_from_team(self) -> bool:
        is_member = self.author_association in _TEAM_ASSOCIATIONS
        return is_member or bool(self.author_can_push_to_repository)

    @property
    def shown(self) -> str:
        """The body, without what GitHub does not show of it."""
        from mux.util.markdown import as_shown  # Its parser is slow to load.

        return as_shown(self.body)


class Page(Answer, Generic[Node]):
    """Up to 100 nodes of a list. `cursor` is the place after them."""

    nodes: list[Node]
    has_more: Annotated[bool, Field(validation_alias=AliasPath("pageInfo", "hasNextPage"))] = False
    cursor: Annotated[str | None, Field(validation_alias=AliasPath("pageInfo", "endCursor"))] = None


class Thread(Answer):
    id: str = ""
    is_resolved: bool
    path: Text
    line: int | None = None
    comments: Page[Comment]


class Discussion(Answer):
    comments: list[Comment] = []
    reviews: list[Comment] = []
    threads: list[Thread] = []

    @property
    def open(self) -> list[Comment]:
        """The comments, except hidden ones, resolved threads, approvals, dismissals and drafts."""
        inline = [
            comment.model_copy(update={"place": f"{thread.path}:{thread.line or 'outdated'}"})
            for thread in self.threads
            if not thread.is_resolved
            for comment in thread.comments.nodes
        ]
        return [
            comment
            for comment in (*self.reviews, *inline, *self.comments)
            if comment.state not in ("APPROVED", "DISMISSED", "PENDING")
            and not comment.is_minimized
            and comment.shown
        ]

    @property
    def verdict(self) -> str | None:
        """The verdict from each reviewer's last review. GitHub has one only if it is required.

        Anyone can review a public repository, so only those count who can push to it.
        """
        words = ("CHANGES_REQUESTED", "APPROVED", "DISMISSED")
        last = {
            review.author: review.state
            for review in self.reviews
            if review.state in words
            and review.is_from_team
            and review.author_can_push_to_repository is not False
        }
        return next((word for word in words[:2] if word in last.values()), None)
