"""The options that describe how a recording is read."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from shaftwise.options.spec import OptionSpec


class ReadOptions(TypedDict, total=False):
    """The keywords of `read`. Each supplies or overrides what the file states."""

    fs: Annotated[
        float | None, OptionSpec("HZ", "Sampling rate; supplies or overrides a file's.", float)
    ]
    rpm: Annotated[
        float | None, OptionSpec("RPM", "Shaft speed; supplies or overrides a file's.", float)
    ]
    channels: Annotated[
        int | str | Sequence[int | str] | None,
        OptionSpec(
            "CH", "A channel's name, or its index from 0.", repeatable=True, external_name="channel"
        ),
    ]
    unit: Annotated[
        str | Sequence[str] | None,
        OptionSpec("UNIT", "Unit of the samples: g, m/s^2, mm/s, in/s, um, mil, V."),
    ]
    sensitivity: Annotated[
        str | Sequence[str] | None, OptionSpec("S", "For samples in volts, such as '100 mV/g'.")
    ]
    tacho: Annotated[
        int | str | None,
        OptionSpec("CH", "The channel that holds tacho pulses, or the speed in rpm."),
    ]
    pulses_per_rev: Annotated[int | None, OptionSpec("N", "Tacho pulses per revolution.", int)]
    start_s: Annotated[
        float | None, OptionSpec("SECONDS", "Read from this time on.", float, external_name="start")
    ]
    stop_s: Annotated[
        float | None, OptionSpec("SECONDS", "Read up to this time.", float, external_name="stop")
    ]
    format: Annotated[
        str | None,
        OptionSpec(
            "NAME", "text, lvm, xlsx, wav, flac, mat, hdf5, json, tdms, uff, npy, npz or parquet."
        ),
    ]
    encoding: Annotated[str | None, OptionSpec("NAME", "Of a text file, such as cp1250 or big5.")]
    delimiter: Annotated[
        str | None, OptionSpec("CHAR", "Between a text file's cells: a character, tab or space.")
    ]
    decimal: Annotated[str | None, OptionSpec("MARK", "A text file's decimal mark: . or ,")]
    skip_rows: Annotated[
        int | None, OptionSpec("N", "Lines above a table and its column titles.", int)
    ]
    time_column: Annotated[
        int | str | None,
        OptionSpec("COLUMN", "The time column's title, its index from 0, or none."),
    ]
