"""Normalisation of class labels, and selection of the healthy class."""

from collections.abc import Iterable, Sequence
from typing import Any

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError
from shaftwise.names import normalize_name

HEALTHY_LABELS = ("normal", "healthy")

UNKNOWN_HEALTHY_CLASS = Message(
    "unknown_healthy_class", "No class is labelled {label}. Choose `healthy` from {classes}."
)
AMBIGUOUS_HEALTHY_CLASS = Message(
    "ambiguous_healthy_class",
    "Each of {classes} could be the healthy class. Give them one label, or set `healthy`.",
)


def normalize_labels(labels: Iterable[Any]) -> list[str | None]:
    """Give labels that differ only in case or spacing one spelling, and replace blanks with None.

    >>> normalize_labels(["Outer  race", "outer race ", "outerrace", "", None, float("nan"), 3])
    ['Outer race', 'Outer race', 'Outer race', None, None, None, '3']
    """
    texts = [
        "" if label is None or str(label) in ("nan", "<NA>") else str(label) for label in labels
    ]
    spellings: dict[str, str | None] = {"": None}
    normalized = {
        text: spellings.setdefault(normalize_name(text), " ".join(text.split()))
        for text in dict.fromkeys(texts)
    }
    return [normalized[text] for text in texts]


def find_healthy_class(classes: Sequence[str], healthy: str | None) -> str | None:
    """Return the class that `healthy` names, or by default the one labelled normal or healthy.

    Raises:
        UsageError: `healthy` names no class, or several classes match.
    """
    candidates = HEALTHY_LABELS if healthy is None else (normalize_name(str(healthy)),)
    matches = [label for label in classes if normalize_name(label) in candidates]
    if healthy is not None and not matches:
        raise UsageError(UNKNOWN_HEALTHY_CLASS(label=healthy, classes=list(classes)))
    if len(matches) > 1:
        raise UsageError(AMBIGUOUS_HEALTHY_CLASS(classes=matches))
    return matches[0] if matches else None
