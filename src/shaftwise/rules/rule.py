"""The definition of a fault rule, its outcomes and its common requirements."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.feature_set import FeatureSet
from shaftwise.machine.description import Machine
from shaftwise.results import Result
from shaftwise.rules.finding import Finding

SPEED_REQUIRED = Message(
    "speed_required",
    "The fault rules were skipped: the shaft speed is not established. Set `rpm` or `tacho`.",
    "incomplete",
)
REVOLUTIONS_REQUIRED = Message(
    "revolutions_required",
    "The rules that need {required:g} revolutions were skipped: the recording has {count:.2g}. "
    "Record for longer.",
    "incomplete",
)


class Skip(NamedTuple):
    """A check that could not run: on `reason.channel`, or on any channel if that is None."""

    reason: Diagnostic


type Outcome = Finding | Skip | Diagnostic | Result
"""What a rule yields. A diagnostic is a caution or a note, and a result is drawn in the report."""

type Requirement = Callable[[FeatureSet], Diagnostic | None]
"""Returns the reason why a rule cannot run, or None if it can."""


@dataclass(frozen=True)
class Rule:
    """A check for one fault, or for several that share their evidence.

    Attributes:
        faults: The values of `Finding.fault` that the rule can report.
        evaluate: Yields the outcomes, and nothing if the check passes. It must not modify the
            features.
        requires: Checked in order before `evaluate`. The first that fails skips the rule.
        applies_to: Whether the faults are possible, and their patterns abnormal, on a machine.
        superseded_by: Faults that also produce this rule's pattern. A finding of one of them on
            the same channel replaces this rule's finding.
        explained_codes: The codes of other rules' cautions that a finding of this rule, on the
            same channel, makes redundant.
    """

    faults: tuple[str, ...]
    evaluate: Callable[[FeatureSet], Iterable[Outcome]]
    requires: tuple[Requirement, ...] = ()
    applies_to: Callable[[Machine], bool] = lambda machine: True
    superseded_by: tuple[str, ...] = ()
    explained_codes: tuple[str, ...] = ()


def require_speed(features: FeatureSet) -> Diagnostic | None:
    """Require a shaft speed that the signal does not contradict."""
    return None if features.shaft_hz else SPEED_REQUIRED()


def require_revolutions(minimum: float) -> Requirement:
    """Return the requirement of a shaft speed and at least `minimum` revolutions."""

    def check_revolutions(features: FeatureSet) -> Diagnostic | None:
        if features.shaft_hz and features.revolution_count < minimum:
            return REVOLUTIONS_REQUIRED(required=minimum, count=features.revolution_count)
        return require_speed(features)

    return check_revolutions
