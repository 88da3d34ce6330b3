"""The OpenAPI description, made from the table of routes."""

from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from mux.views.schema import Problem
from mux.web.routes import Route, Table

_TASK = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer", "minimum": 1}}
_FAILURES = (
    "400 bad input; 401 no token or a wrong one; 403 another host or origin, or a change with the"
    " read-only token; 404 no such task; 409 it could not be done; 413 too large;"
    " 500 a damaged board or a bug; 503 the server is ending, or the board is away."
)


def describe(table: Table) -> dict[str, Any]:
    kinds = [Problem, *(route.returns for route in table if route.returns)]
    kinds += [route.given for route in table if route.given and route.method == "POST"]
    found, shared = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in dict.fromkeys(kinds)],
        ref_template="#/components/schemas/{model}",
    )
    content = {kind: {"application/json": {"schema": s}} for (kind, _), s in found.items()}
    content[None] = {"text/event-stream": {"schema": {"type": "string"}}}
    paths: dict[str, dict[str, Any]] = {}
    for route in table:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, content)
    return {
        "openapi": "3.1.0",
        "info": {"title": "mux", "version": version("mux-agents")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": shared["$defs"],
        },
    }


def _operation(route: Route, content: dict[Any, Any]) -> dict[str, Any]:
    operation: dict[str, Any] = {
        "operationId": route.name,
        "description": route.summary,
        "parameters": [_TASK] if "{id}" in route.path else [],
        "responses": {
            "200": {"description": "Done.", "content": content[route.returns]},
            "default": {"description": _FAILURES, "content": content[Problem]},
        },
    }
    if route.given:
        schema = route.given.model_json_schema()
        required = schema.get("required", ())
        if route.method == "POST":
            operation["requestBody"] = {"required": bool(required), "content": content[route.given]}
        else:
            operation["parameters"] += [
                {"name": name, "in": "query", "required": name in required, "schema": value}
                for name, value in schema["properties"].items()
            ]
    return operation
