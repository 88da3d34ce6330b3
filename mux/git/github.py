"""The only module that talks to GitHub, through `gh`."""

import json
import re
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from mux.errors import BadInput, GitHubFailed, GitHubLimited
from mux.git.github_records import (
    Check,
    Comment,
    Discussion,
    Issue,
    Page,
    Proposal,
    PullRequest,
    Thread,
    latest_checks,
)
from mux.git.github_repositories import Repository
from mux.model import Ci
from mux.util.process import Finished, run_to_end
from mux.util.text import count, one_line, plain

OLDEST_GH = (2, 23)
TIMEOUT = 60.0
_UNATTENDED = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_COLOR": "1",
}
_FOR_A_TERMINAL = ("GH_FORCE_TTY", "CLICOLOR_FORCE")
_PULL_URL = re.compile(r"https?://([\w.-]+)/([\w.-]+)/([\w.-]+)/pull/(\d+)")
_LIMITED = re.compile(r"rate limit|submitted too quickly|HTTP 429", re.IGNORECASE)
_NO_ACCESS, _ESCAPES = "Resource not accessible", "--allow-escape-sequences"
_PULL_FIELDS = "url,state,isDraft,headRefOid,baseRefName,mergeCommit,reviewDecision"
_SAID = "id body author { login } authorAssociation"
_MORE = "pageInfo { hasNextPage endCursor }"
_REPLIES = f"nodes {{ {_SAID} isMinimized state }} {_MORE}"
_DISCUSSION_QUERY = f"""
query Talk($owner: String!, $name: String!, $number: Int!,
           $comments: String, $reviews: String, $threads: String) {{
  repository(owner: $owner, name: $name) {{
    pullRequest(number: $number) {{
      comments(first: 100, after: $comments) {{ nodes {{ {_SAID} isMinimized }} {_MORE} }}
      reviews(first: 100, after: $reviews) {{
        nodes {{ {_SAID} authorCanPushToRepository state }} {_MORE}
      }}
      reviewThreads(first: 100, after: $threads) {{
        nodes {{ id isResolved path line comments(first: 100) {{ {_REPLIES} }} }} {_MORE}
      }}
    }}
  }}
}}
"""
_REPLIES_QUERY = f"""
query Replies($thread: ID!, $after: String) {{
  node(id: $thread) {{
    ... on PullRequestReviewThread {{ comments(first: 100, after: $after) {{ {_REPLIES} }} }}
  }}
}}
"""
_PROPOSAL = """
number url title state isDraft headRefName baseRefName isCrossRepository
author { login } authorAssociation headRepository { nameWithOwner }
"""
_PROPOSAL_QUERY = f"""
query Proposal($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {_PROPOSAL} }} }}
}}
"""
_PROPOSALS_QUERY = f"""
query Proposals($owner: String!, $name: String!) {{
  repository(owner: $owner, name: $name) {{
    pullRequests(first: 30, states: [OPEN], orderBy: {{field: CREATED_AT, direction: DESC}}) {{
      nodes {{ {_PROPOSAL} }}
    }}
  }}
}}
"""

Shape = TypeVar("Shape")


def _at(*path: str) -> Any:
    return Field(validation_alias=AliasPath(*path))


class _DiscussionPages(BaseModel):
    comments: Page[Comment] = _at("data", "repository", "pullRequest", "comments")
    reviews: Page[Comment] = _at("data", "repository", "pullRequest", "reviews")
    threads: Page[Thread] = _at("data", "repository", "pullRequest", "reviewThreads")


class _Replies(BaseModel):
    page: Page[Comment] = _at("data", "node", "comments")


class _Run(BaseModel):
    id: int
    event: str


class _Runs(BaseModel):
    workflow_runs: list[_Run]


class _Allowance(BaseModel):
    remaining: int
    reset: float


class _Allowances(BaseModel):
    graphql: Annotated[_Allowance, _at("resources", "graphql")]
    core: Annotated[_Allowance, _at("resources", "core")]


class _OneProposal(BaseModel):
    found: Annotated[Proposal, _at("data", "repository", "pullRequest")]


class _Proposals(BaseModel):
    found: Annotated[list[Proposal], _at("data", "repository", "pullRequests", "nodes")]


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
    repository: Repository | None = None

    def issue(self, number: int) -> Issue:
        return self._read(Issue, "issue", "view", str(number), "--json", "url,title,body")

    def proposal(self, number: int) -> Proposal:
        assert self.repository
        host, owner, name = self.repository
        which = {"owner": owner, "name": name, "number": number}
        return self._query(_OneProposal, host, _PROPOSAL_QUERY, which).found

    def open_proposals(self) -> list[Proposal]:
        """The 30 newest open pull requests."""
        assert self.repository
        host, owner, name = self.repository
        return self._query(_Proposals, host, _PROPOSALS_QUERY, {"owner": owner, "name": name}).found

    def open_pull_of(self, branch: str, head: str) -> str | None:
        """The open pull request that has this very commit at that branch."""
        asked = ("pr", "list", f"--head={branch}", "--json", _PULL_FIELDS)
        pulls = self._read(list[PullRequest], *asked)
        return next((pull.url for pull in pulls if pull.head_ref_oid == head), None)

    def open_draft(
        self, branch: str, fork: Repository | None, base: str, title: str, body: str
    ) -> str:
        """Open a pull request, as a draft if the repository's plan allows. Returns its URL."""
        # Each option, with the words by which GitHub refuses it.
        options = {"draft": "draft pull requests are not", "maintainer_can_modify": "fork_collab"}
        while True:
            try:
                answer = self._create(branch, fork, base, title, body, set(options))
                break
            except GitHubFailed as error:
                left = {it: why for it, why in options.items() if why not in error.output.lower()}
                if left == options:
                    raise
                options = left
        if not (found := _PULL_URL.search(answer)):
            raise GitHubFailed("`gh` named no new pull request", output=answer)
        return found[0]

    def _create(
        self, branch: str, fork: Repository | None, base: str, title: str, body: str, on: set[str]
    ) -> str:
        if not fork:
            asked = ("pr", "create", f"--head={branch}", f"--base={base}", f"--title={title}")
            return self._run(*asked, "--body-file=-", *["--draft"] * ("draft" in on), stdin=body)
        # `gh pr create` names a fork only by its owner, and an organisation can own several.
        *_, owner, name = (self.env.get("GH_REPO") or str(self.repository or "/")).split("/")
        path = f"repos/{owner or '{owner}'}/{name.removesuffix('.git') or '{repo}'}/pulls"
        head = {"head": f"{fork.owner}:{branch}", "head_repo": f"{fork.owner}/{fork.name}"}
        wanted = {option: option in on for option in ("draft", "maintainer_can_modify")}
        request = json.dumps({"base": base, "title": title, "body": body, **head, **wanted})
        host = f"--hostname={fork.host}"
        return self._run("api", path, host, "--input=-", "--jq=.html_url", stdin=request)

    def pull(self, url: str, *, with_checks: bool = False) -> PullRequest:
        """The pull request. Its checks stay unknown to a fine-grained token, which is refused."""
        fields = _PULL_FIELDS + ",statusCheckRollup" * with_checks
        try:
            seen = self._read(PullRequest, "pr", "view", url, "--json", fields)
        except GitHubFailed as error:
            if not (with_checks and _NO_ACCESS in error.output):
                raise
            return self.pull(url)
        if seen.checks:
            seen.checks = latest_checks(seen.checks, self._events(seen, seen.checks))
        return seen

    def _events(self, pull: PullRequest, checks: list[Check]) -> dict[int | None, str]:
        """What triggered each workflow run. Only asked if another run would hide a bad result."""
        latest = latest_checks(checks, {})
        runs = {check.run for check in latest}
        hidden = (it for it in checks if it.run not in runs and it.result is not Ci.PASSED)
        if not any(hidden):
            return {}
        host, owner, name, _ = _parts(pull.url)
        path = f"repos/{owner}/{name}/actions/runs?head_sha={pull.head_ref_oid}&per_page=100"
        try:
            listed = self._read(_Runs, "api", path, f"--hostname={host}")
        except GitHubFailed as error:
            if _NO_ACCESS not in error.output:
                raise
            return {}
        return {run.id: run.event for run in listed.workflow_runs}

    def talk(self, url: str) -> Discussion:
        """All comments, reviews and review threads."""
        host, owner, name, number = _parts(url)
        which = {"owner": owner, "name": name, "number": int(number)}
        whole, cursors = Discussion(), dict[str, str]()
        while True:
            pages = self._query(_DiscussionPages, host, _DISCUSSION_QUERY, which | cursors)
            whole.comments += pages.comments.nodes
            whole.reviews += pages.reviews.nodes
            whole.threads += pages.threads.nodes
            # A list that has ended is asked for what follows its end, and gives nothing.
            cursors |= {key: page.cursor for key, page in pages if page.cursor}
            if not any(page.has_more for _, page in pages):
                break
        for thread in whole.threads:
            page = thread.comments
            while page.has_more and not thread.is_resolved:
                after = {"thread": thread.id, "after": page.cursor}
                page = self._query(_Replies, host, _REPLIES_QUERY, after).page
                thread.comments.nodes += page.nodes
        return whole

    def set_base(self, url: str, base: str) -> None:
        host, owner, name, number = _parts(url)
        path = f"repos/{owner}/{name}/pulls/{number}"
        self._run("api", path, f"--hostname={host}", "--method=PATCH", "-f", f"base={base}")

    def log_of(self, url: str, check: Check) -> str | None:
        """The log of a job of GitHub Actions. Any other service's link is not followed."""
        host, owner, name, _ = _parts(url)
        if not check.job:
            return None
        asked = ("api", f"repos/{owner}/{name}/actions/jobs/{check.job}/logs", f"--hostname={host}")
        # A newer gh prints no colours without this flag, and an older one does not know it.
        flags = [_ESCAPES] if _ESCAPES in self._run("api", "--help") else []
        return plain(self._run(*asked, *flags)).removeprefix("\ufeff")

    def _query(self, shape: type[Shape], host: str, query: str, values: Mapping[str, Any]) -> Shape:
        asked = ["api", "graphql", f"--hostname={host}", "-f", f"query={query}"]
        for name, value in values.items():
            asked += ["-F" if isinstance(value, int) else "-f", f"{name}={value}"]
        return self._read(shape, *asked)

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
        ran = self._call(*args, stdin=stdin)
        if ran.code == 0:
            return ran.answer
        if _LIMITED.search(ran.output):
            raise GitHubLimited(self._limit_ends_at(args), output=ran.output)
        late = f"gave no answer in {count(round(TIMEOUT), 'second')}"
        details = one_line(ran.answer, 600) if "(HTTP 422)" in ran.output else ""
        raise GitHubFailed(
            f"`gh {args[0]} {args[1]}` {late if ran.code is None else 'failed'}",
            "Remove the cause, then try again. `gh auth status` shows whether you are logged in.",
            output=f"{ran.output}\n{details}".strip(),
        )

    def _limit_ends_at(self, args: tuple[str, ...]) -> float | None:
        """When the hour's allowance is renewed, if it is used up. Asking that costs nothing."""
        pull = next(filter(None, map(_PULL_URL.fullmatch, args)), None)
        host = pull[1] if pull else self.repository and self.repository.host
        named = [arg for arg in args if arg.startswith("--hostname=")]
        asked = ("api", "rate_limit", *(named or [f"--hostname={host}"] * bool(host)))
        with suppress(ValidationError):  # A server of GitHub Enterprise may not have this.
            allowances = _Allowances.model_validate_json(self._call(*asked).answer)
            ends = [it.reset for _, it in allowances if not it.remaining and it.reset > time.time()]
            return max(ends, default=None)
        return None

    def _call(self, *args: str, stdin: str = "") -> Finished:
        env = {name: value for name, value in self.env.items() if name not in _FOR_A_TERMINAL}
        if args[0] != "api" and (repository := env.get("GH_REPO") or self.repository):
            args = (*args, f"--repo={repository}")
        return run_to_end(
            [require_gh(env), *args],
            cwd=self.folder,
            env=env | _UNATTENDED,
            time_limit=TIMEOUT,
            question=stdin,
        )


def _parts(url: str) -> tuple[str, ...]:
    if not (found := _PULL_URL.fullmatch(url)):
        raise GitHubFailed(f"{one_line(url)} is not the address of a pull request")
    return found.groups()
