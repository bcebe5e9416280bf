"""Coded diagnostics: data that becomes text only when it is displayed.

A module declares each of its messages once, and calls it to create a `Diagnostic`:

>>> CLIPPED = Message("clipped", "{fraction:.1%} of channel {channel} is clipped.", "bad_data")
>>> diagnostic = CLIPPED(channel="x", fraction=0.052)
>>> diagnostic.code, diagnostic.values, diagnostic.impact
('clipped', {'fraction': 0.052}, 'bad_data')
>>> str(diagnostic)
'5.2% of channel x is clipped.'

A template names a parameter in backticks, as `rpm` or `rpm=1500`. The command line displays those
as its flags, so backticks mark nothing else.
"""

import re
import string
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

PARAMETER_REFERENCE = re.compile(r"(?<![\w/\\.-])`([a-z][a-z0-9_]*)(?:=([^`]*))?`(?!\.?\w)")
"""Matches a parameter's name and value in a message, but not backticks within a file name."""

type Impact = Literal["bad_data", "stopped", "uncertain", "incomplete"]
"""The status that a diagnostic implies in the absence of findings."""


@dataclass(frozen=True)
class Diagnostic:
    """A condition that a computation detected, with the values that describe it.

    Attributes:
        code: Stable identifier of the condition. Programs test this, never the text.
        template: Format string over `values` and `channel`.
        values: The measured values, thresholds and names. A sequence is displayed as a list.
        channel: The channel that the condition concerns, if it concerns only one.
        impact: The status that the condition implies, or None if it is informational.
    """

    code: str
    template: str = field(repr=False, compare=False)
    values: Mapping[str, Any] = field(default_factory=dict, hash=False)
    channel: str | None = None
    impact: Impact | None = None

    def __str__(self) -> str:
        return _FORMATTER.vformat(self.template, (), {**self.values, "channel": self.channel})

    def to_dict(self) -> dict[str, Any]:
        """Return the code, channel, impact, values and text."""
        return {
            "code": self.code,
            "channel": self.channel,
            "impact": self.impact,
            "values": {name: _serialize_value(value) for name, value in self.values.items()},
            "message": str(self),
        }


@dataclass(frozen=True)
class Message:
    """The definition of one diagnostic code. See `Diagnostic` for the attributes."""

    code: str
    template: str
    impact: Impact | None = None

    def __call__(self, *, channel: str | None = None, **values: Any) -> Diagnostic:
        """Create the diagnostic, with a value for each field of the template."""
        return Diagnostic(self.code, self.template, values, channel, self.impact)


def format_diagnostics(diagnostics: Iterable[Diagnostic]) -> tuple[str, ...]:
    """Return the text of each diagnostic, without duplicates."""
    return tuple(dict.fromkeys(map(str, diagnostics)))


def _serialize_value(value: Any) -> Any:
    return value.to_dict() if isinstance(value, Diagnostic) else value


class _SequenceFormatter(string.Formatter):
    """Applies a format specification to each item of a list or tuple, and joins the items."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if not isinstance(value, list | tuple):
            return format(value, format_spec)
        separator = " " if value and isinstance(value[0], Diagnostic) else ", "
        return separator.join(format(item, format_spec) for item in value)


_FORMATTER = _SequenceFormatter()
