"""The HTTP side of the stand-in for GitHub, as strict and as awkward as its docs describe it.

Queries run against a part of GitHub's schema, so an unknown field is an error and a list comes in
pages of at most 100. A refused field fails beside the data. Logs are behind a redirect.
"""

import json
import re
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from graphql import GraphQLError, build_schema, graphql_sync

HOST, TOKEN = "github.localhost", "made-up-token"
SITE = f"http://{HOST}/acme/shop"
_PAGING = "first: Int, last: Int, after: String"
_SAID = "id: ID!, body: String!, author: User, authorAssociation: String!"
_NODES = ("PullRequest", "Commits", "Context", "IssueComment", "Review", "Reply")
_LISTS = "".join(
    f"type {name}List {{ nodes: [{name}], pageInfo: PageInfo!, totalCount: Int! }}"
    for name in (*_NODES, "PullRequestReviewThread")
)
SCHEMA = build_schema(f"""
    type Query {{ repository(owner: String!, name: String!): Repository, node(id: ID!): Node }}
    type Mutation {{ createPullRequest(input: CreatePullRequestInput!): Created }}
    input CreatePullRequestInput {{
        repositoryId: ID!, baseRefName: String!, headRefName: String!, title: String!, body: String
        draft: Boolean, maintainerCanModify: Boolean
    }}
    type Created {{ pullRequest: PullRequest }}
    enum PullRequestState {{ OPEN CLOSED MERGED }}
    enum Word {{ CREATED_AT DESC }}
    input Order {{ field: Word!, direction: Word! }}
    union Node = PullRequest | PullRequestReviewThread
    union Context = CheckRun | StatusContext
    union Numbered = Issue | PullRequest
    type PageInfo {{ hasNextPage: Boolean!, endCursor: String }}
    type User {{ id: ID, login: String!, name: String }}
    type Named {{ name: String! }}
    type Repository {{
        id: ID!, databaseId: Int, name: String!, owner: User!, sshUrl: String, description: String
        hasIssuesEnabled: Boolean, hasWikiEnabled: Boolean, viewerPermission: String
        mergeCommitAllowed: Boolean, rebaseMergeAllowed: Boolean, squashMergeAllowed: Boolean
        nameWithOwner: String!, defaultBranchRef: Named, parent: Repository
        pullRequest(number: Int!): PullRequest
        issueOrPullRequest(number: Int!): Numbered
        pullRequests({_PAGING}, states: [PullRequestState!], baseRefName: String,
                     headRefName: String, orderBy: Order): PullRequestList!
    }}
    type Issue {{ id: ID, url: String!, title: String!, body: String! }}
    type PullRequest {{
        id: ID, number: Int!, url: String!, title: String!, body: String!, state: String!
        isDraft: Boolean, headRefName: String!, headRefOid: String, baseRefName: String!
        isCrossRepository: Boolean, headRepositoryOwner: User, mergeCommit: Commit
        reviewDecision: String, author: User, authorAssociation: String!, headRepository: Repository
        commits({_PAGING}): CommitsList!
        comments({_PAGING}): IssueCommentList!
        reviews({_PAGING}): ReviewList
        reviewThreads({_PAGING}): PullRequestReviewThreadList!
    }}
    type Commits {{ commit: Commit! }}
    type Commit {{ oid: String!, statusCheckRollup: Rollup }}
    type Rollup {{ contexts({_PAGING}): ContextList! }}
    type CheckRun {{
        name: String!, status: String!, conclusion: String, startedAt: String, completedAt: String
        detailsUrl: String, checkSuite: CheckSuite!
    }}
    type CheckSuite {{ workflowRun: WorkflowRun }}
    type WorkflowRun {{ event: String!, workflow: Named! }}
    type StatusContext {{
        context: String!, state: String!, targetUrl: String, createdAt: String, description: String
    }}
    type IssueComment {{ {_SAID}, isMinimized: Boolean! }}
    type Reply {{ {_SAID}, isMinimized: Boolean!, state: String! }}
    type Review {{ {_SAID}, authorCanPushToRepository: Boolean!, state: String! }}
    type PullRequestReviewThread {{
        id: ID!, isResolved: Boolean!, path: String!, line: Int, comments({_PAGING}): ReplyList!
    }}
    {_LISTS}
""")


class Refusal(GraphQLError):
    """What GitHub would answer with an error."""


def paged(nodes):
    """The resolver of a list. A cursor is the number of nodes before it."""

    def resolve(_, first=None, last=None, after=None):
        if not 1 <= (first or last or 0) <= 100:
            raise Refusal("You must provide a `first` or `last` value of at most 100.")
        start = max(0, len(nodes) - last) if last else int(after or 0)
        page = nodes[start : start + (first or last)]
        end = start + len(page)
        more = {"hasNextPage": end < len(nodes), "endCursor": str(end) if page else None}
        return {"nodes": page, "pageInfo": more, "totalCount": len(nodes)}

    return resolve


class Handler(BaseHTTPRequestHandler):
    def _serve(self):
        hub, url = self.server.hub, urlsplit(self.path)
        body = json.loads(self._body() or "{}")
        is_query = url.path == "/graphql"
        name = re.search(r"(?:query|mutation) (\w+)", body["query"])[1] if is_query else None
        hub.requests.append(name or f"{self.command} {url.path}")
        if stored := re.fullmatch(r"/storage/(\d+)", url.path):
            self._answer(200, hub.logs[int(stored[1])], "text/plain")
        elif hub.down:
            self._answer(503, {"message": "Service unavailable"})
        elif self.headers.get("Authorization") != f"token {TOKEN}":
            self._answer(401, {"message": "Bad credentials"})
        elif url.path == "/rate_limit":
            reset = int(hub.resets_at or time.time() + 3600)
            graphql = {"remaining": hub.points, "reset": reset}
            self._answer(
                200, {"resources": {"graphql": graphql, "core": graphql | {"remaining": 9}}}
            )
        elif hub.is_throttling:
            self._answer(403, {"message": "You have exceeded a secondary rate limit."})
        elif is_query and not hub.points:
            error = {"type": "RATE_LIMITED", "message": "API rate limit exceeded for user ID 1."}
            self._answer(200, {"errors": [error]})
        elif is_query:
            hub.points -= 1
            asked = {"root_value": hub.root(), "variable_values": body.get("variables")}
            self._answer(200, graphql_sync(SCHEMA, body["query"], **asked).formatted)
        else:
            self._rest(hub, url.path.removeprefix("/repos/acme/shop"), parse_qs(url.query), body)

    do_GET = do_POST = do_PATCH = _serve

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _rest(self, hub, path, query, body):
        job = re.fullmatch(r"/actions/jobs/(\d+)/logs", path)
        if job and int(job[1]) in hub.logs:
            self._answer(302, "", Location=f"http://logs.{HOST}/storage/{job[1]}")
        elif job:
            self._answer(410, {"message": "Gone"})
        elif path == "/actions/runs":
            runs = [run for run in hub.runs if [run["head_sha"]] == query["head_sha"]]
            self._answer(200, {"workflow_runs": runs})
        elif self.command == "PATCH" and (pull := re.fullmatch(r"/pulls/(\d+)", path)):
            hub.pull(int(pull[1])).base = body["base"]
            self._answer(200, {})
        elif (self.command, path) == ("POST", "/pulls"):
            try:
                self._answer(201, {"html_url": hub.open_by_rest(body).url})
            except Refusal as refusal:
                errors = [{"resource": "PullRequest", "code": "custom", "message": refusal.message}]
                self._answer(422, {"message": "Validation Failed", "errors": errors})
        else:
            self._answer(404, {"message": "Not Found"})

    def _answer(self, status, body, kind="application/json", **headers):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        headers |= {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(data)}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        """A test's output is for its failures."""
