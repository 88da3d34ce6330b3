"""The kinds of value that a setting can have, each with its check."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator


def _percent(value: object) -> object:
    if isinstance(value, str) and value.strip().lower() == "off":
        return "off"
    if isinstance(value, bool) or not isinstance(value, int | float) or not 1 <= value <= 100:
        raise ValueError('should be a percentage from 1 to 100, or "off"')
    return value


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"should be a regular expression ({error})") from error
    return value


def _script(value: str) -> str:
    if "\xa0" in value:
        raise ValueError("holds a no-break space, which a shell does not take for a space")
    return value


def _variables(value: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in value):
        raise ValueError("should have names of letters, digits and underscores")
    return value


Variables = Annotated[dict[str, str], AfterValidator(_variables)]
Script = Annotated[str, AfterValidator(_script)]
Threshold = Annotated[float | Literal["off"], BeforeValidator(_percent)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Command = Annotated[list[str], Field(min_length=1)]
Tokens = Annotated[int, Field(gt=0)]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
PaneKey = Annotated[str, Field(pattern=r"^(([CM]-)*[A-Za-z0-9]|Escape|Enter|Tab|BSpace)$")]
TmuxKey = Annotated[str, Field(pattern=r"^([CM]-)+[A-Za-z0-9\]]$|^F([1-9]|1[0-2])$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    @field_validator("*")
    @classmethod
    def _no_nul(cls, value: object) -> object:
        texts = [*value.values()] if isinstance(value, dict) else value
        texts = texts if isinstance(texts, list) else [texts]
        if any(isinstance(text, str) and "\0" in text for text in texts):
            raise ValueError("holds a NUL character, which no program can be given")
        return value
