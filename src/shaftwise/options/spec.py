"""The description of an option, and validation of keyword arguments against a group of them."""

import difflib
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_type_hints

from shaftwise.errors import UsageError


@dataclass(frozen=True)
class OptionSpec:
    """How a keyword of the library appears on the command line and in a manifest.

    An option group is a `TypedDict` whose fields are `Annotated` with one of these.

    Attributes:
        metavar: The placeholder for the value in the help text.
        help: One or two sentences for the help text.
        value_type: What the command line converts the value to.
        repeatable: Whether the flag may be given several times, which yields a list.
        external_name: The name of the flag and the manifest column, if it is not the keyword's.
    """

    metavar: str
    help: str
    value_type: type = str
    repeatable: bool = False
    external_name: str | None = None


@functools.cache
def get_option_specs(group: type) -> Mapping[str, OptionSpec]:
    """Return the specification of each keyword in an option group."""
    hints = get_type_hints(group, include_extras=True)
    return {keyword: hint.__metadata__[0] for keyword, hint in hints.items()}


def select_options(options: Mapping[str, Any], group: type) -> dict[str, Any]:
    """Return the entries of `options` that belong to `group` and are not None."""
    specs = get_option_specs(group)
    return {key: value for key, value in options.items() if key in specs and value is not None}


def reject_unknown_options(options: Mapping[str, Any], *groups: type, function_name: str) -> None:
    """Raise `UsageError` if a key of `options` belongs to none of `groups`."""
    keywords = [keyword for group in groups for keyword in get_option_specs(group)]
    for key in options:
        if key not in keywords:
            suggestions = difflib.get_close_matches(key, keywords) or keywords
            raise UsageError(
                f"{function_name} has no keyword {key!r}. Choose from {', '.join(suggestions)}."
            )
