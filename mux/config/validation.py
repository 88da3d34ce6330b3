"""Turns pydantic's errors into one message that names the file, the key and the fix."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from mux.errors import BadInput
from mux.util.text import nearest, one_line

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], data: object, origin: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        place = problem["loc"]
        key = one_line(".".join(map(str, _keys_in(data, place))))
        if problem["type"] == "extra_forbidden":
            raise BadInput(
                f"{origin}: unknown key `{key}`", f"Did you mean `{_suggested_key(model, place)}`?"
            ) from error
        cause = problem["msg"].removeprefix("Value error, ")
        cause = re.sub(r"^(Input|List|String) ", "", cause).replace("dictionary", "table")
        cause = cause.partition(" or instance of")[0].partition(", unable to")[0]
        if problem["type"] == "missing":
            raise BadInput(f"{origin}: `{key}` lacks `{place[-1]}`", "Add that key.") from error
        secret = "env" in place or re.search("'env':|://", repr(problem["input"]))
        shown = "Correct it." if secret else f"It is {one_line(repr(problem['input']), 60)} now."
        raise BadInput(f"{origin}: `{key}` {cause[0].lower()}{cause[1:]}", shown) from None


def _keys_in(data: Any, place: Sequence[str | int]) -> Iterator[str | int]:
    """The keys of an error's location that exist in the data. pydantic appends type names."""
    for key in place:
        try:
            data = data[key]
        except (LookupError, TypeError):
            return
        yield key


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)


def _suggested_key(root: type[BaseModel], place: Sequence[str | int]) -> str:
    """The nearest valid key; or the same key in the table where it belongs."""
    *tables, key = map(str, place)
    model, is_name = root, False
    for table in tables:
        if not is_name:
            annotation = model.model_fields[table].annotation
            model = next(_models_in(annotation))
            is_name = annotation is not model
        else:
            is_name = False
    if key in root.model_fields:
        return f"{key}` above the first `[table]"
    for name, field in root.model_fields.items():
        if key in getattr(field.annotation, "model_fields", ()):
            return f"{name}.{key}"
    return ".".join([*tables, nearest(key, model.model_fields)])
