"""Converts a merge preview to JSON for the page."""

from typing import Any

from mux.util.text import plain, visible
from mux.views.merge_preview import PathRow, Preview
from mux.web.responses import error_json


def shown(preview: Preview) -> dict[str, Any]:
    terms = preview.terms
    return {
        "id": preview.task_id,
        "mark": preview.mark,
        "route": terms.route,
        "target": terms.target,
        "strategies": terms.strategies,
        "message": terms.message and plain(terms.message),
        "summariser": terms.summariser,
        "check": terms.check,
        "checking": terms.checking,
        "size": preview.size,
        "paths": [_path(row) for row in preview.paths],
        "left_out": [item.as_json() for item in preview.left_out],
        "merge_blockers": [blocker.as_json() for blocker in preview.blockers],
        "unapproved": preview.unapproved is not None,
        "has_changed": preview.has_changed,
        "doubts": preview.doubts,
        "refusal": preview.refusal and error_json(preview.refusal),
        "refused_message": preview.refused_message,
    }


def _path(row: PathRow) -> dict[str, Any]:
    """A row as JSON. `path` is None if not UTF-8, since a request could not send it back."""
    is_text = row.path == row.path.encode(errors="replace").decode()
    return vars(row) | {"path": row.path if is_text else None, "name": visible(row.path)}
