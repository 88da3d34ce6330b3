"""A loopback stand-in for GitHub, for the real `gh`: a bare repository, and the API beside it.

    hub = MockGitHub(box)          # `origin` of the box's repository, with `main` pushed
    hub.push({"a.txt": "theirs"})  # someone else moves main
    hub.pull(1).fail("tests", log); hub.pull(1).merge()

`gh` speaks plain HTTP to the host `github.localhost`, and the box names this server as the proxy
for everything, so no request can go anywhere else. git reaches the bare repository by `insteadOf`.
`github_api` serves the requests.
"""

import itertools
import threading
import time
from dataclasses import dataclass, field
from http.server import ThreadingHTTPServer

from tests.support.github_api import HOST, SITE, TOKEN, Handler, Refusal, paged

NO_ACCESS = "Resource not accessible by personal access token"


@dataclass
class Pull:
    hub: "MockGitHub"
    number: int
    head: str
    base: str
    title: str
    body: str
    draft: bool
    fork: str | None = None
    author: str | None = "ada"
    association: str = "MEMBER"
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
        return self.last_head or self.hub.tip(self.head, self.hub.forks.get(self.fork))

    def check(self, name, conclusion, log="", *, workflow="CI", event="pull_request", queued=False):
        """A job in a new run of GitHub Actions. Earlier ones stay. With no conclusion, it runs."""
        hub, (run, job) = self.hub, itertools.islice(self.hub.ids, 2)
        started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_800_000_000 + job))
        hub.runs.append({"id": run, "event": event, "head_sha": self.tip})
        if log is not None:  # Otherwise it has expired.
            lines = log.splitlines(keepends=True)
            hub.logs[job] = "\ufeff" + "".join(f"{started[:-1]}.1234567Z {line}" for line in lines)
        node = {
            "__typename": "CheckRun",
            "name": name,
            "status": "COMPLETED" if conclusion else "QUEUED" if queued else "IN_PROGRESS",
            "conclusion": conclusion,
            "startedAt": None if queued else started,
            "detailsUrl": f"{SITE}/actions/runs/{run}/job/{job}",
            "checkSuite": {"workflowRun": {"event": event, "workflow": {"name": workflow}}},
        }
        self.checks.setdefault(self.tip, []).insert(0, node)  # GitHub promises no order.

    def status(self, name, state):
        """The word of another service."""
        node = {"__typename": "StatusContext", "context": name, "state": state}
        listed = [old for old in self.checks.get(self.tip, []) if old.get("context") != name]
        self.checks[self.tip] = [*listed, node | {"targetUrl": "http://ci.invalid/7"}]

    def _said(self, body, by, association="MEMBER", hidden=False, **more):
        author = {"author": by and {"login": by}, "authorAssociation": association}
        facts = {"id": f"C_{next(self.hub.ids)}", "body": body, "isMinimized": hidden}
        return facts | author | more

    def comment(self, body, by="ada", **more):
        self.comments.append(self._said(body, by, **more))

    def review(self, state, body="", by="ada", association="MEMBER", can_push=True):
        more = {"state": state, "authorCanPushToRepository": can_push}
        self.reviews.append(self._said(body, by, association, **more))

    def thread(self, path, line, *bodies, by="ada", resolved=False):
        comments = paged([self._said(body, by, state="SUBMITTED") for body in bodies])
        facts = {"__typename": "PullRequestReviewThread", "id": f"T_{next(self.hub.ids)}"}
        self.threads.append(
            facts | {"isResolved": resolved, "path": path, "line": line, "comments": comments}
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
        tip = self.tip
        checks = self.checks.get(tip, [])
        if not self.hub.shows_checks:  # As to a fine-grained token.
            checks = [Refusal(NO_ACCESS) if "checkSuite" in node else node for node in checks]
        commit = {"oid": tip, "statusCheckRollup": {"contexts": paged(checks)} if checks else None}
        return {
            "__typename": "PullRequest",
            "id": f"PR_{self.number}",
            "number": self.number,
            "url": self.url,
            "state": self.state,
            "title": self.title,
            "author": self.author and {"login": self.author},
            "authorAssociation": self.association,
            "isCrossRepository": bool(self.fork),
            "headRepository": {"nameWithOwner": self.fork or "acme/shop"},
            "isDraft": self.draft,
            "headRefName": self.head,
            "headRefOid": tip,
            "baseRefName": self.base,
            "mergeCommit": self.merge_commit and {"oid": self.merge_commit},
            "reviewDecision": self.decision,
            "commits": paged([{"commit": commit}]),
            "comments": paged(self.comments),
            "reviews": paged(self.reviews),
            "reviewThreads": paged(self.threads),
        }


class MockGitHub:
    def __init__(self, box):
        self.box, self.bare = box, box.root / "remote.git"
        self.pulls, self.issues, self.logs, self.forks, self.requests = [], {}, {}, {}, []
        self.runs, self.organisations = [], {"acme"}
        self.points, self.resets_at, self.is_throttling, self.shows_checks = 5000, None, False, True
        self.ids = itertools.count(100)
        self.down, self.has_drafts, self.loses_answers = False, True, False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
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

    def fork(self, name):
        """The remote `fork`, with a copy named as in `me/shop`."""
        self.forks[name] = self.box.root / "fork.git"
        self._add_remote("fork", self.forks[name], f"http://{HOST}/{name}")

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

    def propose(self, files, title="A change", *, fork=None, **facts):
        """Someone else opens a pull request. From a `fork`, only `refs/pull/N/head` has it here."""
        number = len(self.pulls) + 1
        commit = self.push(files, branch := f"topic-{number}", start="main")
        self.git("update-ref", f"refs/pull/{number}/head", commit)
        if fork:
            self.git("update-ref", "-d", f"refs/heads/{branch}")
        last = commit if fork else None
        self.pulls.append(
            Pull(self, number, branch, "main", title, "", False, fork, last_head=last, **facts)
        )
        return self.pulls[-1]

    def root(self):
        """The resolvers of the fields that a query begins with."""
        return {
            "repository": self._repository,
            "node": self._node,
            "createPullRequest": self._create,
        }

    def _repository(self, _, owner, name):
        if (owner, name) != ("acme", "shop"):
            raise Refusal("Could not resolve to a Repository")
        return {
            "id": "R_1",
            "name": name,
            "owner": {"login": owner},
            "defaultBranchRef": {"name": "main"},
            "viewerPermission": "WRITE",
            "hasIssuesEnabled": True,
            "pullRequest": self._pull_node,
            "pullRequests": self._open_pulls,
            "issueOrPullRequest": self._issue,
        }

    def _pull_node(self, _, number):
        if number > len(self.pulls):
            raise Refusal(f"Could not resolve to a PullRequest with the number of {number}.")
        return self.pull(number).as_node()

    def _open_pulls(self, info, first, **wanted):
        pulls = [p for p in self.pulls if p.state == "OPEN"]
        pulls = [p for p in pulls if wanted.get("headRefName") in (None, p.head)]
        return paged([pull.as_node() for pull in pulls])(info, first)

    def _issue(self, _, number):
        if number not in self.issues:
            raise Refusal(
                f"Could not resolve to an issue or pull request with the number {number}."
            )
        title, body = self.issues[number]
        return {
            "__typename": "Issue",
            "title": title,
            "body": body,
            "url": f"{SITE}/issues/{number}",
        }

    def _node(self, _, id):
        nodes = (node for pull in self.pulls for node in (pull.as_node(), *pull.threads))
        return next(node for node in nodes if node["id"] == id)

    def _create(self, _, input):
        owner, _, head = input["headRefName"].rpartition(":")
        fork = None if owner in ("", *self.organisations) else f"{owner}/shop"
        pull = self._open(head, input["baseRefName"], input, fork)
        return {"pullRequest": {"id": f"PR_{pull.number}", "url": pull.url}}

    def open_by_rest(self, wanted):
        owner, _, head = wanted["head"].rpartition(":")
        if owner in self.organisations and wanted.get("maintainer_can_modify", True):
            raise Refusal("fork_collab Fork collab can't be granted by someone without permission")
        return self._open(head, wanted["base"], wanted, wanted.get("head_repo"))

    def _open(self, head, base, wanted, fork):
        if (draft := wanted.get("draft")) and not self.has_drafts:
            raise Refusal("Draft pull requests are not supported in this repository.")
        number = len(self.pulls) + 1
        pull = Pull(self, number, head, base, wanted["title"], wanted["body"], bool(draft), fork)
        if not (pull.tip and self.tip(base)):
            raise Refusal("Head sha can't be blank, Base sha can't be blank")
        if any(other.head == head and other.state == "OPEN" for other in self.pulls):
            raise Refusal(f"A pull request already exists for acme:{head}.")
        self.pulls.append(pull)
        if self.loses_answers:
            raise Refusal("Something went wrong while executing your query.")
        return pull
