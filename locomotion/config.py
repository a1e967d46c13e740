"""Typed settings from YAML, with one line for whatever is wrong."""

import difflib
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
import yaml
from pydantic import AfterValidator, BeforeValidator, Field
from typing_extensions import dataclass_transform

from neural_scene import InputError

T = TypeVar("T")


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("must be [lowest, highest]")
    return pair


def _number(value: Any) -> Any:
    """YAML reads 2e6 as text."""
    return float(value) if isinstance(value, str) else value


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, BeforeValidator(_number), Field(ge=1)]
Range = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_ascending)]
Vector = tuple[float, float, float]


@dataclass_transform(kw_only_default=True, frozen_default=True)
def settings(kind: type[T]) -> type[T]:
    """Make a frozen dataclass that checks its values, and refuses keys that it does not have."""
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
    return pydantic.dataclasses.dataclass(kind, config=config, frozen=True, kw_only=True)  # type: ignore[return-value]


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` pairs")
    return content


def parse(kind: type[T], content: Any, source: object) -> T:
    """Plain data as the dataclass `kind`. An error names `source` and the first wrong setting."""
    try:
        return pydantic.TypeAdapter(kind).validate_python(content)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        # A part with brackets names a member of a union.
        key = ".".join(part for part in map(str, error["loc"]) if "[" not in part)
        if error["type"] == "unexpected_keyword_argument":
            close = difflib.get_close_matches(str(error["loc"][-1]), _all_keys(kind), 1)
            problem = "no such setting" + (f"; did you mean {close[0]}?" if close else "")
        else:
            problem = error["msg"].removeprefix("Value error, ")
        raise InputError(f"{source}: {key + ': ' if key else ''}{problem}") from None


def plain(value: Any) -> dict[str, Any]:
    """A dataclass as the dictionaries and lists that `parse` takes."""
    return pydantic.TypeAdapter(type(value)).dump_python(value, mode="json")


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, section by section. A mix of courses is replaced as a whole."""
    result = dict(base)
    for key, value in changes.items():
        is_section = isinstance(value, dict) and isinstance(base.get(key), dict) and key != "courses"
        result[key] = merged(base[key], value) if is_section else value
    return result


def _all_keys(kind: type) -> list[str]:
    schema = pydantic.TypeAdapter(kind).json_schema()
    return [key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())]
