"""MATLAB files of level 4, level 5 and version 7.3."""

import io
import math
import mmap
import re
import struct
import warnings
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from shaftwise.io import limits, messages
from shaftwise.io.formats.variables import Variable, create_variables_source
from shaftwise.io.inference.metadata import Metadata
from shaftwise.io.source import (
    MIN_WAVEFORM_SAMPLES,
    FormatOptions,
    InvalidFileError,
    Source,
    translate_parser_errors,
)
from shaftwise.units import UNITS, get_quantity, normalize_unit

_HEADER_BYTES = 128
_COMPRESSED_TYPE = 15
_ARRAY_HEADERS = {
    "<": re.compile(
        rb"(?s)\x0e\0\0\0(?P<size>.{4})\x06\0\0\0\x08\0\0\0(?P<class>.).{7}\x05\0\0\0(?P<length>.{4})"
    ),
    ">": re.compile(
        rb"(?s)\0\0\0\x0e(?P<size>.{4})\0\0\0\x06\0\0\0\x08...(?P<class>.).{4}\0{3}\x05(?P<length>.{4})"
    ),
}
"""By byte order: an array's tag, its flags, and the tag of its shape."""
_SHAPE_ALLOCATED_CLASSES = (1, 2, 3, 4)
"""Cell, struct, object and character arrays, which SciPy allocates before it reads them."""
_UNCHECKED_ELEMENTS = 10_000
"""A struct array without fields has elements but no bytes."""
_OBJECT_REFERENCE = 0xDD000000
"""The first word of the array that stands for an object, whose content is in a private format."""


def open_mat(path: Path, options: FormatOptions) -> Source:
    """Read every waveform in a MAT file, also within structs and cells."""
    limits.check_file_size(path)
    with path.open("rb") as stream:
        header = stream.read(_HEADER_BYTES)
    with warnings.catch_warnings(action="ignore"):  # The libraries warn about MATLAB objects.
        is_hdf5 = header.endswith(b"\0\2IM")  # The version field, and the byte order mark.
        variables, has_objects = (
            _read_version_7_3(path) if is_hdf5 else _read_level_4_or_5(path, header)
        )
    objects: list[Any] = []
    tree = _normalize(variables, objects, sort_fields=is_hdf5)
    source = create_variables_source("MAT", tree, options)
    has_waveform = any(channel.sample_count >= MIN_WAVEFORM_SAMPLES for channel in source.channels)
    if (has_objects or objects) and not has_waveform:
        raise InvalidFileError(messages.MATLAB_OBJECT())
    return source


def _read_level_4_or_5(path: Path, header: bytes) -> tuple[dict[str, Any], bool]:
    import scipy.io

    with path.open("rb") as stream:
        checked = _check_level_5(path, stream, header) if header.startswith(b"MATLAB") else stream
        with translate_parser_errors():
            variables = scipy.io.loadmat(checked, simplify_cells=True)
    named = {key: value for key, value in variables.items() if not key.startswith("__")}
    return named, "__function_workspace__" in variables


def _check_level_5(path: Path, stream: BinaryIO, header: bytes) -> BinaryIO:
    """Check the sizes that SciPy would allocate, and return the stream for it to parse.

    Structs and cells are decompressed for the check, and are passed on in that form.
    """
    byte_order = "<" if header.endswith(b"IM") else ">"
    tag, offset = struct.Struct(f"{byte_order}II"), _HEADER_BYTES
    content = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
    parts: list[bytes | memoryview] = []
    expanded_bytes = 0
    while offset + tag.size <= len(content):
        data_type, size = tag.unpack_from(content, offset)
        element: bytes | memoryview = content[offset : (offset := offset + tag.size + size)]
        if offset > len(content):
            raise InvalidFileError(messages.TRUNCATED(evidence="its last variable is incomplete"))
        head = element
        if data_type == _COMPRESSED_TYPE:
            with translate_parser_errors():
                head = zlib.decompressobj().decompress(element[tag.size : 1024], 64)
                size = tag.unpack_from(head)[1]
        limits.check_expansion(path, expanded_bytes := expanded_bytes + size)
        match = _ARRAY_HEADERS[byte_order].match(head)
        if match and ord(match["class"]) in _SHAPE_ALLOCATED_CLASSES:
            if head is not element:
                with translate_parser_errors():
                    element = zlib.decompressobj().decompress(element[tag.size :], tag.size + size)
            _check_shapes(element, byte_order)
        parts.append(element)
    is_changed = any(isinstance(part, bytes) for part in parts)
    return io.BytesIO(b"".join([header, *parts])) if is_changed else stream


def _check_shapes(variable: bytes | memoryview, byte_order: str) -> None:
    """Reject an array, at any depth of a variable, that has more elements than it has bytes."""
    offset = 0
    while match := _ARRAY_HEADERS[byte_order].search(variable, offset):
        size, shape_bytes = struct.unpack(f"{byte_order}II", match["size"] + match["length"])
        offset = match.end()
        if ord(match["class"]) not in _SHAPE_ALLOCATED_CLASSES:
            offset = max(offset, match.start() + size)  # Skip the numbers.
            continue
        fields = variable[offset : offset + min(shape_bytes, 128)]
        shape = struct.unpack_from(f"{byte_order}{len(fields) // 4}I", fields)
        if math.prod(shape) > max(_UNCHECKED_ELEMENTS, min(size, len(variable))):
            raise InvalidFileError(messages.DAMAGED(cause=f"an array has the shape {shape}"))


def _read_version_7_3(path: Path) -> tuple[dict[str, Any], bool]:
    import h5py
    import pymatreader

    sizes: list[int] = []
    with translate_parser_errors(), h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        names = [name for name in file if not name.startswith("#")]
        plain = [name for name in names if "MATLAB_object_decode" not in file[name].attrs]
    limits.check_expansion(path, sum(sizes))
    with translate_parser_errors():
        variables = pymatreader.read_mat(path, variable_names=plain) if plain else {}
    return {name: variables[name] for name in plain if name in variables}, len(plain) < len(names)


def _normalize(value: Any, objects: list[Any], *, sort_fields: bool) -> Any:
    """Remove object references to `objects`, and interpret the structs of Simcenter Testlab.

    pymatreader returns a struct's fields in an order that changes with each run.
    """
    if isinstance(value, dict):
        keys = sorted(value) if sort_fields else value
        fields = {key: _normalize(value[key], objects, sort_fields=sort_fields) for key in keys}
        return _convert_testlab_signal(fields) or fields
    if isinstance(value, list):
        return [_normalize(item, objects, sort_fields=sort_fields) for item in value]
    if isinstance(value, np.ndarray) and value.size:
        is_reference = value.dtype == np.uint32 and value.flat[0] == _OBJECT_REFERENCE
        if is_reference or type(value).__name__ in ("MatlabOpaque", "MatlabFunction"):
            objects.append(value)
            return None
    return value


def _convert_testlab_signal(fields: dict[str, Any]) -> Variable | None:
    """Testlab stores SI values, and labels them with the unit that it displays."""

    def get_field(dotted_name: str) -> Any:
        value: Any = fields
        for key in dotted_name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    values, step = get_field("y_values.values"), get_field("x_values.increment")
    if not isinstance(values, np.ndarray) or values.size < 2 or values.dtype.kind not in "fc":
        return None
    unit = normalize_unit(str(get_field("y_values.quantity.label") or ""))
    factor = get_field("y_values.quantity.unit_transformation.factor")
    if factor is not None and get_quantity(unit):
        si_units = (name for name, known in UNITS.items() if known.si_factor == 1)
        unit = next(name for name in si_units if get_quantity(name) == get_quantity(unit))
    elif unit == "rpm" and isinstance(factor, float):
        values = values * factor  # From rad/s.
    elif factor is not None and np.any(factor != 1):
        unit = None
    metadata = Metadata(
        step_s=step if isinstance(step, int | float) and 1e-15 < step < 1e15 else None,
        unit=unit,
        axis_unit=str(get_field("x_values.quantity.label") or "s"),
    )
    names = get_field("function_record.name")
    return Variable(values, metadata, [] if names is None else list(map(str, np.ravel(names))))
