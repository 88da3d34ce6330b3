"""The only module that talks to GitHub, through `gh`. All text that it returns is untrusted."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AliasPath, BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from mux.errors import BadInput, GitHubFailed
from mux.model import Ci, PullState
from mux.util.process import run_to_end
from mux.util.text import count, one_line, plain

TIMEOUT = 60.0
_UNATTENDED = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_COLOR": "1",
}
_FOR_A_TERMINAL = ("GH_FORCE_TTY", "CLICOLOR_FORCE")
_HOSTED = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+)?/|(?:[^/@]+@)?(?P<scp>[\w.-]+):)"
    r"(?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(?:\.git)?/?"
)
_PULL_URL = re.compile(r"https?://([\w.-]+)/([\w.-]+)/([\w.-]+)/pull/(\d+)")
_GOOD, _UNDECIDED = ("SUCCESS", "NEUTRAL", "SKIPPED"), ("", "PENDING", "EXPECTED")
_TEAM_ASSOCIATIONS = ("OWNER", "MEMBER", "COLLABORATOR")
_PULL_FIELDS = "url,state,isDraft,headRefOid,baseRefName,mergeCommit,reviewDecision"
_DISCUSSION_QUERY = """
query Talk($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      comments(last: 100) { nodes { id body author { login } authorAssociation } }
      reviews(last: 100) { nodes { id body author { login } authorAssociation state } }
      reviewThreads(last: 100) {
        nodes {
          isResolved path line
          comments(last: 50) { nodes { id body author { login } authorAssociation state } }
        }
      }
    }
  }
}
"""

Shape = TypeVar("Shape")
Text = Annotated[str, BeforeValidator(lambda value: plain(str(value or "")))]


class _Answer(BaseModel, alias_generator=to_camel):
    """Base of `gh`'s JSON results. A missing value may be null, empty or absent."""


class Issue(_Answer):
    url: Text
    title: Text
    body: Text = ""


class Check(_Answer):
    """A check run, which has a `conclusion`, or a commit status, which has a `state`."""

    name: Text = ""
    context: Text = ""
    conclusion: Text = ""
    state: Text = ""
    details_url: Text = ""
    target_url: Text = ""

    @property
    def result(self) -> Ci:
        word = self.conclusion or self.state
        return Ci.PASSED if word in _GOOD else Ci.PENDING if word in _UNDECIDED else Ci.FAILED


class PullRequest(_Answer):
    url: Text
    state: Annotated[PullState, BeforeValidator(lambda word: str(word).lower())]
    is_draft: bool
    head_ref_oid: Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
    base_ref_name: Text
    merge_commit: Annotated[
        str | None, Field(validation_alias=AliasPath("mergeCommit", "oid"), pattern=r"^[0-9a-f]+$")
    ] = None
    review_decision: Text = ""
    status_check_rollup: list[Check] | None = None

    @property
    def ci(self) -> Ci | None:
        results = {check.result for check in self.status_check_rollup or []}
        return next((ci for ci in (Ci.FAILED, Ci.PENDING, Ci.PASSED) if ci in results), None)


class Comment(_Answer):
    id: str
    body: Text = ""
    author: Annotated[Text, Field(validation_alias=AliasPath("author", "login"))] = "ghost"
    author_association: Text = ""
    state: Text = ""
    place: str = ""

    @property
    def is_from_team(self) -> bool:
        return self.author_association in _TEAM_ASSOCIATIONS


class _Thread(_Answer):
    is_resolved: bool
    path: Text
    line: int | None = None
    comments: Annotated[list[Comment], Field(validation_alias=AliasPath("comments", "nodes"))]


def _nodes(name: str) -> Any:
    return Field(validation_alias=AliasPath("data", "repository", "pullRequest", name, "nodes"))


class Discussion(_Answer):
    comments: list[Comment] = _nodes("comments")
    reviews: list[Comment] = _nodes("reviews")
    threads: list[_Thread] = _nodes("reviewThreads")

    @property
    def open(self) -> list[Comment]:
        """The comments, except resolved threads, approvals, dismissed reviews and drafts."""
        inline = [
            comment.model_copy(update={"place": f"{thread.path}:{thread.line or 'outdated'}"})
            for thread in self.threads
            if not thread.is_resolved
            for comment in thread.comments
        ]
        return [
            comment
            for comment in (*self.reviews, *inline, *self.comments)
            if comment.body.strip() and comment.state not in ("APPROVED", "DISMISSED", "PENDING")
        ]

    @property
    def verdict(self) -> str | None:
        """The verdict from each reviewer's last review. GitHub has one only if required."""
        words = ("CHANGES_REQUESTED", "APPROVED", "DISMISSED")
        last = {review.author: review.state for review in self.reviews if review.state in words}
        return next((word for word in words[:2] if word in last.values()), None)


def repository_at(url: str) -> str | None:
    """`HOST/OWNER/NAME`, without any password, for a remote's URL that looks like GitHub's."""
    found = _HOSTED.fullmatch(url)
    return found and f"{found['host'] or found['scp']}/{found['owner']}/{found['name']}"


def require_gh(env: Mapping[str, str]) -> str:
    if program := shutil.which("gh", path=env.get("PATH")):
        return program
    raise BadInput(
        "the GitHub CLI, `gh`, is not installed",
        "Install it from https://cli.github.com, then run `gh auth login`.",
    )


@dataclass(frozen=True)
class GitHub:
    """`gh`, run in `folder`. With no `repository`, it finds one by itself; `GH_REPO` wins."""

    folder: Path
    env: Mapping[str, str]
    repository: str | None = None

    def issue(self, number: int) -> Issue:
        return self._read(Issue, "issue", "view", str(number), "--json", "url,title,body")

    def open_pull_of(self, branch: str, head: str) -> str | None:
        """The open pull request that has this very commit at that branch."""
        asked = ("pr", "list", f"--head={branch}", "--json", _PULL_FIELDS)
        pulls = self._read(list[PullRequest], *asked)
        return next((pull.url for pull in pulls if pull.head_ref_oid == head), None)

    def open_draft(self, head: str, base: str, title: str, body: str) -> str:
        """Open a pull request, as a draft if the repository's plan allows. Returns its URL."""
        asked = ("pr", "create", f"--head={head}", f"--base={base}", f"--title={title}")
        try:
            answer = self._run(*asked, "--body-file=-", "--draft", stdin=body)
        except GitHubFailed as error:
            if "draft pull requests are not supported" not in error.output.lower():
                raise
            answer = self._run(*asked, "--body-file=-", stdin=body)
        if not (found := _PULL_URL.search(answer)):
            raise GitHubFailed("`gh pr create` named no pull request", output=answer)
        return found[0]

    def pull(self, url: str) -> PullRequest:
        fields = f"{_PULL_FIELDS},statusCheckRollup"
        return self._read(PullRequest, "pr", "view", url, "--json", fields)

    def talk(self, url: str) -> Discussion:
        host, owner, name, number = _parts(url)
        values = ("-f", f"owner={owner}", "-f", f"name={name}", "-F", f"number={number}")
        asked = ("api", "graphql", f"--hostname={host}", "-f", f"query={_DISCUSSION_QUERY}")
        return self._read(Discussion, *asked, *values)

    def set_base(self, url: str, base: str) -> None:
        host, owner, name, number = _parts(url)
        path = f"repos/{owner}/{name}/pulls/{number}"
        self._run("api", path, f"--hostname={host}", "--method=PATCH", "-f", f"base={base}")

    def log_of(self, url: str, check: Check) -> str | None:
        """The log of a job of GitHub Actions. Any other service's link is not followed."""
        host, owner, name, _ = _parts(url)
        if not (job := re.search(r"/actions/runs/\d+/jobs?/(\d+)$", check.details_url)):
            return None
        path = f"repos/{owner}/{name}/actions/jobs/{job[1]}/logs"
        return plain(self._run("api", path, f"--hostname={host}"))

    def _read(self, shape: type[Shape], *args: str) -> Shape:
        try:
            return TypeAdapter(shape).validate_json(self._run(*args))
        except ValidationError as error:
            raise GitHubFailed(
                f"the answer of `gh {args[0]} {args[1]}` cannot be read",
                "See that `gh` is up to date.",
                output=one_line(str(error), 400),
            ) from error

    def _run(self, *args: str, stdin: str = "") -> str:
        env = {name: value for name, value in self.env.items() if name not in _FOR_A_TERMINAL}
        if args[0] != "api" and (repository := env.get("GH_REPO") or self.repository):
            args = (*args, f"--repo={repository}")
        ran = run_to_end(
            [require_gh(env), *args],
            cwd=self.folder,
            env=env | _UNATTENDED,
            time_limit=TIMEOUT,
            question=stdin,
        )
        if ran.code == 0:
            return ran.answer
        late = f"gave no answer in {count(round(TIMEOUT), 'second')}"
        raise GitHubFailed(
            f"`gh {args[0]} {args[1]}` {late if ran.code is None else 'failed'}",
            "Remove the cause, then try again. `gh auth status` shows whether you are logged in.",
            output=ran.output,
        )


def _parts(url: str) -> tuple[str, ...]:
    if not (found := _PULL_URL.fullmatch(url)):
        raise GitHubFailed(f"{one_line(url)} is not the address of a pull request")
    return found.groups()
