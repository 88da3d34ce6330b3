"""What all tools have in common: their schema, and the checking of their arguments."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mux.commands.clients import Call
from mux.errors import BadInput
from mux.util.text import listing, one_line

_GEMINI_ARGUMENT = "wait_for_previous"  # Gemini adds this to every tool, for its scheduler.


class Tool(BaseModel):
    """Base class of the MCP tools. The model reads a subclass's docstring and fields."""

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )
    is_read_only: ClassVar[bool] = False

    @abstractmethod
    def run(self, call: Call) -> object:
        """Run the tool. Returns text, or a value to encode as JSON."""

    @classmethod
    def purpose(cls) -> str:
        return " ".join((cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """The arguments' JSON schema, without unions or references, which some APIs reject."""
        schema = cls.model_json_schema()
        properties = {
            name: {
                key: value
                for key, value in (field.get("anyOf", [{}])[0] | field).items()
                if key not in ("anyOf", "title", "default")
            }
            for name, field in schema["properties"].items()
        }
        required = {"required": schema["required"]} if "required" in schema else {}
        return {"type": "object", "properties": properties, **required}

    @classmethod
    def called(cls, arguments: Mapping[str, Any], call: Call) -> str:
        tool = cls._validated(arguments)
        if not cls.is_read_only:  # An outside client may have no supervisor to do this for it.
            call.recovered()
        result = tool.run(call)
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)

    @classmethod
    def _validated(cls, arguments: Mapping[str, Any]) -> Self:
        given = {k: v for k, v in arguments.items() if v is not None and k != _GEMINI_ARGUMENT}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = [
                f"`{one_line('.'.join(map(str, fault['loc'])), 60)}`: {fault['msg']}"
                for fault in error.errors()[:5]
            ]
            takes = listing([*cls.model_fields], len(cls.model_fields)) or "no arguments"
            raise BadInput("; ".join(faults), f"The tool takes {takes}.") from error
