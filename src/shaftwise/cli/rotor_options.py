"""The options and input handling that `orbit` and `orders` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from shaftwise.cli.flags import format_parameters_as_flags
from shaftwise.errors import UsageError, collect_warnings, warn
from shaftwise.options.read import ReadOptions

if TYPE_CHECKING:
    from shaftwise.recording import Recording

File = Annotated[Path, Argument(metavar="FILE", help="A recording.")]
SlowRoll = Annotated[
    Path | None,
    Option("--slow-roll", metavar="FILE", help="The same channels at low speed; subtracts runout."),
]
TrustRpm = Annotated[
    bool, Option("--trust-rpm", help="Take the stated speed as exact, and do not refine it.")
]
Band = Annotated[
    str | None, Option("--band", metavar="LOW,HIGH", help="The band-pass filter's edges, in Hz.")
]
Rotation = Annotated[
    str | None, Option("--rotation", metavar="WAY", help="ccw or cw, seen from the driver.")
]


def parse_numbers(values: list[str] | None, flag: str) -> list[float] | None:
    """Parse the comma-separated numbers and fractions of a repeatable flag.

    >>> parse_numbers(["0.43, 1x", "1/2x"], "--order")
    [0.43, 1.0, 0.5]
    """
    tokens = [token.rstrip("xX× ") for value in values or () for token in value.split(",")]
    try:
        fractions = [token.partition("/") for token in tokens]
        return [float(top) / float(bottom or 1) for top, _, bottom in fractions] or None
    except (ValueError, ZeroDivisionError) as error:
        raise UsageError(f"{flag} takes numbers, got {' '.join(values or ())}.") from error


def parse_range(value: str | None, flag: str) -> tuple[float, float] | None:
    """Parse the two increasing numbers of a flag such as --band 5,400."""
    if value is None:
        return None
    numbers = parse_numbers([value], flag) or []
    if len(numbers) != 2 or not 0 <= numbers[0] < numbers[1]:
        raise UsageError(f"{flag} takes two increasing numbers, such as 10,1000; got {value}.")
    return numbers[0], numbers[1]


def read_with_slow_roll(
    file: Path, slow_roll: Path | None, options: ReadOptions
) -> tuple[Recording, Recording | None]:
    """Read a recording, and its slow roll with the same options except speed and time range."""
    from shaftwise.io.reading import read

    slow_roll_options = options | {"rpm": None, "start_s": None, "stop_s": None}
    return read(file, **options), read(slow_roll, **slow_roll_options) if slow_roll else None


@contextmanager
def record_warnings() -> Iterator[list[str]]:
    """Collect the text of each distinct warning, and issue it on exit, also after an error."""
    texts: list[str] = []
    try:
        with collect_warnings() as diagnostics:
            yield texts
    finally:
        distinct = {str(diagnostic): diagnostic for diagnostic in diagnostics}
        texts.extend(map(format_parameters_as_flags, distinct))
        for diagnostic in distinct.values():
            warn(diagnostic)
