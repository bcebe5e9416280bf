"""Checks of the arguments that the simulators share."""

from collections.abc import Collection

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError, require_positive

UNKNOWN_FAULT = Message(
    "unknown_simulated_fault",
    "The simulated {machine} has no fault {fault!r}. Choose from {choices}.",
)


def require_known_fault(fault: str, choices: Collection[str], *, machine: str) -> None:
    """Raise `UsageError` unless `fault` is one of `choices`."""
    if fault not in choices:
        raise UsageError(UNKNOWN_FAULT(machine=machine, fault=fault, choices=list(choices)))


def require_valid_sampling(*, rpm: float, fs: float, duration_s: float) -> None:
    """Raise `UsageError` unless all three are positive, and give two samples or more."""
    require_positive(rpm, "`rpm`")
    if require_positive(fs, "`fs`") * require_positive(duration_s, "`duration_s`") < 2:
        raise UsageError(f"`duration_s={duration_s}` is shorter than two samples at `fs={fs}`.")
