"""The flag that corresponds to each keyword of the library."""

import re
from typing import Any

from shaftwise.diagnostics import PARAMETER_REFERENCE
from shaftwise.options.read import ReadOptions
from shaftwise.options.spec import get_option_specs

# Keywords outside the option groups whose flag has another name.
_FLAG_NAMES = {
    "band_hz": "band",
    "methods": "method",
    "orders": "order",
    "output_directory": "out_dir",
    "segment_s": "segment",
    "settings": "setting",
}
_registered_flags: set[str] = set()


def get_flag(keyword: str) -> str:
    """Return the flag for a keyword of the library.

    >>> get_flag("pulses_per_rev"), get_flag("start_s")
    ('--pulses-per-rev', '--start')
    """
    spec = get_option_specs(ReadOptions).get(keyword)
    name = (spec and spec.external_name) or _FLAG_NAMES.get(keyword, keyword)
    return "--" + name.replace("_", "-")


def register_flags(command: Any) -> None:
    """Record the flags of a click command and of its subcommands."""
    _registered_flags.update(flag for parameter in command.params for flag in parameter.opts)
    for subcommand in getattr(command, "commands", {}).values():
        register_flags(subcommand)


def format_parameters_as_flags(text: str) -> str:
    """Replace each parameter that a message names in backticks with its registered flag."""

    def format_reference(match: re.Match[str]) -> str:
        flag = get_flag(match[1])
        if flag not in _registered_flags:
            return match[0]
        value = (match[2] or "").strip("'")
        return flag if value in ("", "True") else f"{flag} {value}"

    return PARAMETER_REFERENCE.sub(format_reference, text) if "`" in text else text
