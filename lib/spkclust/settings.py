"""Option objects whose fields are also command-line options and lines of option files."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from spkclust.errors import InputError

_Self = TypeVar("_Self", bound="Settings")
_TRUTH = {"true": True, "t": True, "1": True, "": True, "false": False, "f": False, "0": False}


def setting(
    default: Any, help: str, *, low: float = -math.inf, high: float = math.inf, choices: tuple[str, ...] = ()
) -> Any:
    return field(default=default, metadata={"help": help, "low": low, "high": high, "choices": choices})


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    """Refuse a wrong choice, and name the right ones."""
    if value not in list(choices):
        raise InputError(f"{option_name(name)}={value} must be one of {', '.join(choices)}")


def option_name(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


@dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for item in fields(self):
            value = getattr(self, item.name)
            rule = item.metadata
            shown = f"{option_name(item.name)}={value}"
            if rule["choices"]:
                check_choice(item.name, value, rule["choices"])
            if not isinstance(value, str) and not (math.isfinite(value) and rule["low"] <= value <= rule["high"]):
                raise InputError(f"{shown} must lie between {rule['low']:g} and {rule['high']:g}")

    @classmethod
    def from_values(cls: type[_Self], values: dict[str, Any]) -> _Self:
        """Takes the values that are fields of this class."""
        return cls(**{item.name: values[item.name] for item in fields(cls) if item.name in values})

    def changed_options(self) -> str:
        """The options that differ from their defaults. An option added in a later release leaves this as it is."""
        return self.option_lines(but=[item.name for item in fields(self) if getattr(self, item.name) == item.default])

    def option_lines(self, *, but: Iterable[str] = ()) -> str:
        """The text of an option file that sets every field."""
        names = [item.name for item in fields(self) if item.name not in but]
        return "".join(f"{option_name(name)}={str(getattr(self, name)).lower()}\n" for name in names)


def parse_settings(options: Iterable[tuple[str, str]], *classes: type[Settings]) -> dict[str, Any]:
    """Field values from the (place, `--name=value`) pairs of an option file."""
    known = {option_name(item.name): item for cls in classes for item in fields(cls)}
    values = {}
    for place, option in options:
        name, _, text = option.partition("=")
        if name not in known:
            raise InputError(f"{place}: unknown option {name}")
        kind: type = type(known[name].default)
        try:
            values[known[name].name] = _TRUTH[text.lower()] if kind is bool else kind(text.lower())
        except (KeyError, ValueError):
            raise InputError(f"{place}: '{text}' is not a valid {kind.__name__} for {name}") from None
    return values
