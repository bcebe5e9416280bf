"""Universal files. Each data set 58 or 58b is one channel, and data set 164 gives the units."""

import math
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyuff

from shaftwise.io import limits, messages
from shaftwise.io.encoding import detect_encoding
from shaftwise.io.inference.metadata import Metadata, parse_metadata
from shaftwise.io.inference.timebase import ANGLE_AXIS, TimeAxis, measure_time_axis, resolve_rate
from shaftwise.io.inference.titles import get_unit_key, strip_unit
from shaftwise.io.source import (
    ChannelInfo,
    FormatOptions,
    InvalidFileError,
    Source,
    translate_parser_errors,
)
from shaftwise.io.storage import create_loader
from shaftwise.units import TIME_UNITS, UNITS

_FUNCTION_DATA_SET = 58
_WAVEFORM_FUNCTION_TYPES = (0, 1)
"""General and time response. The others are spectra and the like."""
_SPECTRAL_ABSCISSA_TYPES = (18, 19, 20)
"""Frequency, rpm and order."""
_ORDINATE_QUANTITIES = {8: "displacement", 11: "velocity", 12: "acceleration"}
_UNIT_LABEL_COLUMN = 47
_TAIL_BYTES = 512
_FULL_PADDING = 74
"""pyuff finds a delimiter line only if no spaces follow its "-1", or this many."""
_FUNCTION_HEADER = re.compile(rb"-1 *\r?\n +58(?:b[^\n]*| *\r?)\n((?:[^\n]*\n){9})")
_LENGTH_FACTOR = re.compile(rb"-1 *\r?\n +164 *\r?\n[^\n]*\n *(\d+\.\d*)(?:[DEde]([-+]?\d\d?))?")


def open_uff(path: Path, options: FormatOptions) -> Source:
    """Read the time histories of a universal file, and ignore its geometry and spectra."""
    limits.check_file_size(path)
    content = path.read_bytes()
    if not (end := re.search(rb"    -1( *)\s*$", content[-_TAIL_BYTES:].rstrip(b"\0\x1a"))):
        raise InvalidFileError(messages.TRUNCATED(evidence="its last data set has no end"))
    if (0 < len(end[1]) < _FULL_PADDING or b"\n" not in content) and b"58b" not in content:
        content = re.sub(rb"(?m)^(    -1) +", rb"\1", b"\n".join([*content.splitlines(), b""]))
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "normalized.uff").write_bytes(content)
            functions = _read_functions(Path(directory, "normalized.uff"))
    else:
        functions = _read_functions(path)
    # pyuff decodes every file as UTF-8, and cuts its labels by characters.
    headers = [header.split(b"\n") for header in _FUNCTION_HEADER.findall(content)]
    encoding = options.encoding or detect_encoding(
        b"\n".join(dict.fromkeys(line for header in headers for line in header))
    )
    for function, header in zip(functions, headers, strict=False):
        function["id1"] = header[0].decode(encoding, "replace").strip()
        function["ordinate_axis_units_lab"] = _parse_unit_label(header[8], encoding)
    waveforms = list(filter(_is_waveform, functions))
    if not waveforms:
        kind, axis = functions[0]["func_type"], functions[0]["abscissa_axis_units_lab"]
        evidence = f"its function type is {kind}, along an axis in {axis}"
        raise InvalidFileError(messages.SPECTRUM(evidence=evidence))
    # Writers pad the last line or block beyond the declared length.
    columns = [function["data"][: max(0, function["num_pts"])] for function in waveforms]
    length_factor = _find_length_factor(content)
    channels = [
        _describe_channel(function, name, len(column), length_factor)
        for function, name, column in zip(waveforms, _choose_names(waveforms), columns, strict=True)
    ]
    warnings = [
        messages.SAMPLE_COUNT_MISMATCH(declared=function["num_pts"], actual=len(column))
        for function, column in zip(waveforms, columns, strict=True)
        if len(column) < function["num_pts"]
    ]
    rpm = parse_metadata("\n".join(waveforms[0][f"id{line}"][:200] for line in range(1, 6))).rpm
    options = FormatOptions(encoding=encoding)
    return Source("UFF", channels, create_loader(columns), rpm, warnings[:1], options)


def _read_functions(path: Path) -> list[dict[str, Any]]:
    with translate_parser_errors():
        file = pyuff.UFF(str(path))
        indices = np.flatnonzero(file.get_dataset_types() == _FUNCTION_DATA_SET).tolist()
    if not indices:
        raise InvalidFileError(messages.NO_UFF_FUNCTION())
    limits.check_channel_count(len(indices))
    with translate_parser_errors():
        return [file.read_datasets(index) for index in indices]


def _parse_unit_label(line: bytes, encoding: str) -> str:
    """Return the last field of an axis record, whether it is padded by bytes or by characters."""
    if re.match(rb" \S", line[_UNIT_LABEL_COLUMN - 1 :]):
        return line[_UNIT_LABEL_COLUMN:].decode(encoding, "replace").strip()
    return line.decode(encoding, "replace")[_UNIT_LABEL_COLUMN - 1 :].strip()


def _find_length_factor(content: bytes) -> float | None:
    """Return how many of the file's length units make a metre, if data set 164 states that."""
    match = _LENGTH_FACTOR.search(content, 0, 2**16)
    return match and float(match[1]) * 10.0 ** int(match[2] or 0)


def _is_waveform(function: dict[str, Any]) -> bool:
    return (
        function["func_type"] in _WAVEFORM_FUNCTION_TYPES
        and function["abscissa_spec_data_type"] not in _SPECTRAL_ABSCISSA_TYPES
        and get_unit_key(function["abscissa_axis_units_lab"]) not in ("hz", "khz", "cpm")
        and not np.iscomplexobj(function["data"])
    )


def _choose_names(functions: list[dict[str, Any]]) -> list[str]:
    """Name the channels by the first kind of label that distinguishes them all."""
    for labels in (
        [function["rsp_ent_name"] for function in functions],
        [function["id1"] for function in functions],
        [f"{f['rsp_node']}:{f['rsp_dir']}" if f["rsp_node"] else "" for f in functions],
    ):
        if len(set(labels) - {"", "NONE"}) == len(labels):
            return labels
    return [str(index) for index in range(len(functions))]


def _describe_channel(
    function: dict[str, Any], name: str, sample_count: int, length_factor: float | None
) -> ChannelInfo:
    axis_unit = get_unit_key(function["abscissa_axis_units_lab"])
    if axis_unit not in TIME_UNITS and not ANGLE_AXIS.fullmatch(axis_unit):
        axis_unit = "s"  # The standard's own unit.
    if function["abscissa_spacing"]:
        step = function["abscissa_inc"]
        axis = TimeAxis(function["abscissa_min"], step) if 1e-15 < step < 1e15 else None
    else:
        axis = measure_time_axis(function["x"][:sample_count])
    fs, rate_error = resolve_rate(Metadata(), axis, axis_unit)
    start_s = (
        axis.start * TIME_UNITS.get(axis_unit, 0) if axis and math.isfinite(axis.start) else 0.0
    )
    quantity = _ORDINATE_QUANTITIES.get(function["ordinate_spec_data_type"])
    implied_units = (
        symbol
        for symbol, unit in UNITS.items()
        if unit.quantity == quantity
        and math.isclose(unit.si_factor * (length_factor or 0), 1, rel_tol=1e-4)
    )
    unit = strip_unit(function["ordinate_axis_units_lab"]) or next(implied_units, None)
    return ChannelInfo(
        name, sample_count, fs, unit, start_s, rate_error, axis and axis.sampling_error
    )
