"""The repositories that a server covers, and which of them a request names."""

from urllib.parse import parse_qsl, unquote, urlencode

from starlette.types import Scope

from mux.commands import repositories
from mux.commands.context import Context
from mux.errors import BadInput
from mux.model import USER
from mux.util.text import one_line
from mux.views.boards import Boards
from mux.views.repositories import Repository
from mux.web.responses import Refused

_TASKS = "/api/tasks/"


class Served:
    """With `covers_all`, the user's repositories. Otherwise the token reaches only `home`."""

    def __init__(self, ctx: Context, *, covers_all: bool) -> None:
        self.covers_all = covers_all
        self.home = repositories.home_of(ctx) if covers_all else ctx.ws
        self.actor = USER if covers_all else ctx.actor
        self._others: dict[object, Repository] = {}
        self._ctx = ctx

    def boards(self) -> Boards:
        return Boards(self.home, with_others=self.covers_all, show_all=self.covers_all)

    def every(self) -> list[Repository]:
        if not self.covers_all:
            return [self.named(None)]
        return [self._kept(ws) for ws in repositories.every(self._ctx)]

    def named(self, name: str | None) -> Repository:
        if name is None or (self.home and name == self.home.name):
            if self.home:
                return self.home
            raise BadInput("which repository?", "Give an id like `shop:3`, or add `?repo=shop`.")
        if not self.covers_all:
            hint = "`mux serve -g` serves all your repositories."
            raise Refused(404, f"this server has no repository `{one_line(name, 60)}`", hint)
        try:
            return self._kept(repositories.named(self._ctx, name))
        except BadInput as error:
            raise Refused(404, error.message, error.hint) from error

    def _kept(self, ws: Repository | None) -> Repository:
        """The same object for each request, so that its board stays open."""
        if ws and ws.listed:
            return self._others.setdefault(ws.listed, ws)
        return self.named(None)


def with_repository(scope: Scope) -> Scope:
    """Move the name in an id like `shop:3`, or in `?repo=`, out of the URL and into the scope."""
    changed: dict[str, object] = {"repository": None}
    query = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
    if names := [value for key, value in query if key == "repo"]:
        rest = urlencode([(key, value) for key, value in query if key != "repo"])
        changed |= {"repository": names[-1], "query_string": rest.encode()}
    if (path := scope["raw_path"].decode("latin-1")).startswith(_TASKS):
        word, slash, rest = path.removeprefix(_TASKS).partition("/")
        name, _, number = unquote(word).rpartition(":")
        if name:
            changed |= {"repository": name, "path": f"{_TASKS}{number}{slash}{unquote(rest)}"}
    return {**scope, **changed}
