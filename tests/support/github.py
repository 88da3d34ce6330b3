"""A loopback stand-in for GitHub, for the real `gh`: a bare repository, and the API beside it.

    hub = MockGitHub(box)          # `origin` of the box's repository, with `main` pushed
    hub.push({"a.txt": "theirs"})  # someone else moves main
    hub.pull(1).fail("tests", log); hub.pull(1).merge()

`gh` speaks plain HTTP to the host `github.localhost`, and the box names this server as the proxy
for everything, so no request can go anywhere else. git reaches the bare repository by `insteadOf`.
"""

import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

HOST, TOKEN = "github.localhost", "made-up-token"
SITE = f"http://{HOST}/acme/shop"


class Refusal(Exception):
    """What GitHub would answer with an error."""


@dataclass
class Pull:
    hub: "MockGitHub"
    number: int
    head: str
    base: str
    title: str
    body: str
    draft: bool
    state: str = "OPEN"
    decision: str | None = None
    merge_commit: str | None = None
    last_head: str | None = None
    checks: dict = field(default_factory=dict)  # By commit, as on GitHub.
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    threads: list = field(default_factory=list)

    @property
    def url(self):
        return f"{SITE}/pull/{self.number}"

    @property
    def tip(self):
        owner, _, branch = self.head.rpartition(":")
        return self.last_head or self.hub.tip(branch, self.hub.forks.get(owner))

    def check(self, name, conclusion, log=""):
        """A job of GitHub Actions. With no conclusion, it is running."""
        job = next(self.hub.ids)
        self.hub.logs[job] = log
        self.checks.setdefault(self.tip, {})[name] = {
            "__typename": "CheckRun",
            "name": name,
            "status": "COMPLETED" if conclusion else "IN_PROGRESS",
            "conclusion": conclusion,
            "detailsUrl": f"{SITE}/actions/runs/1/job/{job}",
        }

    def status(self, name, state):
        """The word of another service."""
        self.checks.setdefault(self.tip, {})[name] = {
            "__typename": "StatusContext",
            "context": name,
            "state": state,
            "targetUrl": "http://ci.invalid/7",
        }

    def _said(self, body, by, association="MEMBER", **more):
        author = {"author": by and {"login": by}, "authorAssociation": association}
        return {"id": f"C_{next(self.hub.ids)}", "body": body, **author, **more}

    def comment(self, body, by="ada", **more):
        self.comments.append(self._said(body, by, **more))

    def review(self, state, body="", by="ada"):
        self.reviews.append(self._said(body, by, state=state))

    def thread(self, path, line, body, by="ada", resolved=False):
        comments = {"nodes": [self._said(body, by, state="SUBMITTED")]}
        self.threads.append(
            {"isResolved": resolved, "path": path, "line": line, "comments": comments}
        )

    def close(self):
        self.last_head, self.state = self.tip, "CLOSED"

    def reopen(self):
        self.last_head, self.state = None, "OPEN"

    def merge(self, *, delete_branch=False):
        """Squash it into its base."""
        hub, tip = self.hub, self.tip
        tree = hub.git("merge-tree", "--write-tree", self.base, tip)
        commit = hub.git("commit-tree", "-p", self.base, "-m", self.title, tree)
        hub.git("update-ref", f"refs/heads/{self.base}", commit)
        self.last_head, self.merge_commit, self.state = tip, commit, "MERGED"
        if delete_branch:
            hub.git("update-ref", "-d", f"refs/heads/{self.head}")
        return commit

    def changed(self):
        """The files that GitHub would list."""
        return self.hub.git("diff", "--name-only", f"{self.base}...{self.tip}").splitlines()

    def as_node(self):
        checks = list(self.checks.get(self.tip, {}).values())
        rollup = {"contexts": {"nodes": checks, "pageInfo": {"hasNextPage": False}}}
        return {
            "id": f"PR_{self.number}",
            "number": self.number,
            "url": self.url,
            "state": self.state,
            "isDraft": self.draft,
            "headRefName": self.head.rpartition(":")[2],
            "headRefOid": self.tip,
            "baseRefName": self.base,
            "mergeCommit": self.merge_commit and {"oid": self.merge_commit},
            "reviewDecision": self.decision,
            "statusCheckRollup": {
                "nodes": [{"commit": {"statusCheckRollup": rollup if checks else None}}]
            },
        }


class MockGitHub:
    def __init__(self, box):
        self.box, self.bare = box, box.root / "remote.git"
        self.pulls, self.issues, self.logs, self.forks, self.requests = [], {}, {}, {}, []
        self.ids = itertools.count(100)
        self.down, self.has_drafts, self.loses_answers = False, True, False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        address = f"http://127.0.0.1:{self._server.server_port}"
        tokens = {"GH_TOKEN": TOKEN, "GH_ENTERPRISE_TOKEN": TOKEN}
        box.setenv(GH_HOST=HOST, HTTP_PROXY=address, HTTPS_PROXY=address, **tokens)
        self._add_remote("origin", self.bare, SITE)
        box.git("push", "--quiet", "--set-upstream", "origin", "main")

    def _add_remote(self, name, bare, site):
        self.box.git("init", "--quiet", "--bare", bare)
        self.box.git("config", "--global", f"url.{bare}.insteadOf", f"{site}.git")
        self.box.git("remote", "add", name, f"{site}.git")

    def fork(self, owner):
        """A remote of that name, with the user's own copy."""
        self.forks[owner] = self.box.root / f"{owner}.git"
        self._add_remote(owner, self.forks[owner], f"http://{HOST}/{owner}/shop")

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def pull(self, number):
        return self.pulls[number - 1]

    def git(self, *args, bare=None):
        return self.box.git(f"--git-dir={bare or self.bare}", *args, cwd=self.box.root)

    def tip(self, branch="main", bare=None):
        asked = ("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")
        return self.git(*asked, bare=bare) or None

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)").split()

    def read(self, commit, path):
        return self.git("show", f"{commit}:{path}")

    def push(self, files, branch="main", start=None):
        """Someone else commits these files. Returns the commit."""
        box, clone = self.box, self.box.root / f"colleague-{next(self.ids)}"
        box.git("clone", "--quiet", "--branch", start or branch, self.bare, clone)
        commit = box.commit(files, "A colleague's change", cwd=clone)
        box.git("push", "--quiet", "origin", f"HEAD:refs/heads/{branch}", cwd=clone)
        return commit

    def graphql(self, query, variables):
        name = re.search(r"(?:query|mutation) (\w+)", query)[1]
        self.requests.append(name)
        if name == "PullRequestCreate":
            return {"createPullRequest": {"pullRequest": self._create(variables["input"])}}
        if (variables["owner"], variables.get("repo") or variables["name"]) != ("acme", "shop"):
            raise Refusal("Could not resolve to a Repository")
        return {"repository": self._repository(name, variables)}

    def _repository(self, name, variables):
        match name:
            case "RepositoryInfo":
                facts = {"id": "R_1", "name": "shop", "owner": {"login": "acme"}}
                return facts | {"defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE"}
            case "PullRequestForBranch" | "PullRequestList":
                branch = variables.get("headRefName") or variables["headBranch"]
                nodes = [pull.as_node() for pull in self.pulls if pull.state == "OPEN"]
                nodes = [node for node in nodes if node["headRefName"] == branch]
                return {"pullRequests": {"nodes": nodes, "totalCount": len(nodes)}}
            case "PullRequestByNumber":
                return {"pullRequest": self.pull(variables["pr_number"]).as_node()}
            case "Talk":
                pull = self.pull(variables["number"])
                lists = {"comments": pull.comments, "reviews": pull.reviews}
                lists["reviewThreads"] = pull.threads
                return {"pullRequest": {key: {"nodes": nodes} for key, nodes in lists.items()}}
            case "IssueByNumber" if (number := variables["number"]) in self.issues:
                title, body = self.issues[number]
                issue = {"title": title, "body": body, "url": f"{SITE}/issues/{number}"}
                return {"hasIssuesEnabled": True, "issue": {"__typename": "Issue", **issue}}
        raise Refusal(f"Could not resolve {name} with {variables}")

    def _create(self, wanted):
        head, base, draft = wanted["headRefName"], wanted["baseRefName"], wanted.get("draft")
        if draft and not self.has_drafts:
            raise Refusal("Draft pull requests are not supported in this repository.")
        pull = Pull(self, len(self.pulls) + 1, head, base, wanted["title"], wanted["body"], draft)
        if not (pull.tip and self.tip(base)):
            raise Refusal("Head sha can't be blank, Base sha can't be blank")
        if any(other.head == head and other.state == "OPEN" for other in self.pulls):
            raise Refusal(f"A pull request already exists for acme:{head}.")
        self.pulls.append(pull)
        if self.loses_answers:
            raise Refusal("Something went wrong while executing your query.")
        return {"id": f"PR_{pull.number}", "url": pull.url}

    def rest(self, method, path, body):
        self.requests.append(f"{method} {path}")
        if job := re.fullmatch(r"/repos/acme/shop/actions/jobs/(\d+)/logs", path):
            return self.logs[int(job[1])]
        if method == "PATCH" and (pull := re.fullmatch(r"/repos/acme/shop/pulls/(\d+)", path)):
            self.pull(int(pull[1])).base = body["base"]
            return "{}"
        return None


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        hub, path = self.server.hub, urlsplit(self.path).path
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if hub.down:
            self._answer(503, '{"message": "Service unavailable"}')
        elif self.headers.get("Authorization") != f"token {TOKEN}":
            self._answer(401, '{"message": "Bad credentials"}')
        elif path == "/graphql":
            try:
                answer = {"data": hub.graphql(body["query"], body.get("variables", {}))}
            except Refusal as refusal:
                answer = {"errors": [{"message": str(refusal)}]}
            self._answer(200, json.dumps(answer))
        elif (text := hub.rest(self.command, path, body)) is not None:
            self._answer(200, text, "text/plain")
        else:
            self._answer(404, '{"message": "Not Found"}')

    do_GET = do_POST = do_PATCH = _serve

    def _answer(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        """A test's output is for its failures."""
