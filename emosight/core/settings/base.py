"""How settings are declared, checked and offered as keywords."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from emosight.core.errors import EmosightError, suggestion

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def as_list(value: Any) -> list[Any]:
    """One value, a comma-separated string, an array or any other collection, as a list."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    value = value.to_numpy() if hasattr(value, "to_numpy") else value
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if hasattr(value, "__iter__") else [value]


def as_mapping(value: Any) -> Any:
    """Text such as "valence=3,arousal=5" as a mapping, and anything else as it is."""
    if isinstance(value, str) and "=" in value:
        return {
            name.strip(): item.strip() for name, _, item in (pair.partition("=") for pair in as_list(value))
        }
    return value


Several = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(as_list)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Confidence = Annotated[float, Field(ge=0.5, lt=1)]

CONFIDENCE = 0.95
"""The level of every interval and verdict, where no setting gives another."""


class Settings(BaseModel):
    """The settings of one step. A field's docstring is its help text everywhere."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown setting {key!r}. {suggestion(key, cls.model_fields)}")
        return given

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check what a user gave, and report the first fault in one line."""
        try:
            return cls.model_validate(dict(given))
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(part for part in fault["loc"] if isinstance(part, str))
            message = fault["msg"].removeprefix("Value error, ")
            if fault["type"] not in ("value_error", "missing"):
                message += f", not {fault['input']!r}"
            raise EmosightError(f"{where}: {message}" if where else message) from None

    def shared_with(self, other: type["Settings"], *without: str) -> dict[str, Any]:
        """Those of these settings that the step with the settings `other` takes too."""
        return self.model_dump(include=set(other.model_fields) - set(without))


def takes(settings: type[Settings]) -> Callable[[F], F]:
    """Show a function's `**options` as the fields of `settings`, in its signature and its help."""

    def document(function: F) -> F:
        signature = inspect.signature(function)
        named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        notes = []
        for name, field in settings.model_fields.items():
            default = inspect.Parameter.empty if field.is_required() else field.default
            if name not in signature.parameters:
                named.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
            notes.append(f"    {name}: {field.description}")
        function.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Settings:", *notes])
        return function

    return document
