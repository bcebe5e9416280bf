"""The waveforms in a tree of named variables, as MAT, npz, HDF5 and JSON files hold them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaftwise.diagnostics import Diagnostic
from shaftwise.io import limits, messages
from shaftwise.io.columns import create_table_source
from shaftwise.io.inference.metadata import UNIT_KEY, Metadata, matches_key, parse_properties
from shaftwise.io.inference.roles import Column, Role
from shaftwise.io.inference.titles import strip_unit
from shaftwise.io.source import (
    MIN_WAVEFORM_SAMPLES,
    ChannelInfo,
    FormatOptions,
    InvalidFileError,
    Source,
)
from shaftwise.recording import MAX_CHANNELS

_NAME_KEYS = ("name", "Name", "label", "Label")
_NAMES_KEY = r"channels|channel names|columns"
_MAX_DEPTH = 32


class Variable(NamedTuple):
    """An array with metadata of its own, and perhaps a name and a unit for each of its channels."""

    values: NDArray[Any]
    metadata: Metadata = Metadata()
    channel_names: Sequence[str] = ()
    channel_units: Sequence[str] = ()


def create_variables_source(
    format_name: str, variables: Mapping[str, Any], options: FormatOptions
) -> Source:
    """Return a source of every long array at any depth. Scalars near it give its rate and unit."""
    arrays = list(_find_arrays(variables, "", Metadata(), 0))
    errors = [_validate_array(array.values) for _, array in arrays]
    lengths = [max(array.values.shape) for _, array in arrays]
    min_length = min(max(lengths, default=0), MIN_WAVEFORM_SAMPLES)
    columns, unreadable = [], []
    for (name, array), error, length in zip(arrays, errors, lengths, strict=True):
        if length >= min_length and error:
            unreadable.append(ChannelInfo(name, length, error=error, is_auxiliary=True))
        elif length >= min_length:
            columns += _split_columns(name, array)
    source = create_table_source(format_name, columns, Metadata(), options)
    source.channels += unreadable
    return source


def orient_channels(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view of shape (channels, samples). The samples run along the longer side."""
    if error := _validate_array(array):
        raise InvalidFileError(error)
    matrix = np.atleast_2d(array.squeeze())
    return matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T


def _validate_array(array: NDArray[Any]) -> Diagnostic | None:
    shape = np.atleast_2d(array.squeeze()).shape
    if array.dtype.kind == "c":
        return messages.SPECTRUM(evidence="its values are complex")
    if len(shape) > 2 or array.dtype.kind not in "fiubMm":
        return messages.ARRAY_SHAPE(dtype=array.dtype.name, shape=str(array.shape))
    try:
        limits.check_channel_count(min(shape))
    except InvalidFileError as error:
        return error.args[0]
    return None


def _split_columns(name: str, array: Variable) -> list[Column]:
    rows, metadata, kind = orient_channels(array.values), array.metadata, array.values.dtype.kind
    role: Role | None = "other" if kind == "b" else None
    if kind in "Mm":
        rows, metadata, role = (
            (rows - rows[:, :1]) / np.timedelta64(1, "s"),
            Metadata(unit="s"),
            "time",
        )
    names = array.channel_names
    if len(names) != len(rows):
        names = [name] if len(rows) == 1 else [f"{name}[{index}]" for index in range(len(rows))]
    units = array.channel_units if len(array.channel_units) == len(rows) else [""] * len(rows)
    own = (Metadata(unit=strip_unit(unit)).inherit(metadata) for unit in units)
    return [
        Column(*fields, role, is_clock=kind in "Mm")
        for fields in zip(rows, names, own, strict=True)
    ]


def _as_variable(value: Any) -> Variable | None:
    is_array = isinstance(value, np.ndarray) and value.dtype.kind in "fiubcMm" and value.size > 1
    return Variable(value) if is_array else value if isinstance(value, Variable) else None


def _has_waveform(struct: Mapping[str, Any]) -> bool:
    arrays = filter(None, map(_as_variable, struct.values()))
    return any(array.values.size >= MIN_WAVEFORM_SAMPLES for array in arrays)


def _find_scalars(struct: Mapping[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
    """Yield the scalars of a struct, and of its inner structs that hold no waveform."""
    for key, value in struct.items():
        if isinstance(value, Mapping):
            if depth < _MAX_DEPTH and not _has_waveform(value):
                yield from _qualify_scalars(key, dict(_find_scalars(value, depth + 1)))
            continue
        value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
        if isinstance(value, str | bytes | int | float | np.number):
            yield key, value.decode(errors="replace") if isinstance(value, bytes) else value


def _qualify_scalars(name: str, scalars: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the scalars of the struct `name`, so that its unit describes nothing else."""
    unit_key = next((key for key in scalars if matches_key(key, UNIT_KEY)), "")
    value_key = next((key for key in scalars if key.lower() in ("value", "val")), "")
    if value_key:  # One quantity, as in {"value": 1480, "unit": "rpm"}.
        yield name, f"{scalars[value_key]} {scalars.get(unit_key, '')}".strip()
    elif matches_key(name, UNIT_KEY):  # A unit for each array, as in {"x": "g", "y": "mm/s"}.
        yield from ((f"{key}_unit", unit) for key, unit in scalars.items())
    else:
        yield from scalars.items()


def _find_labels(struct: Mapping[str, Any], key_pattern: str) -> list[str]:
    """Return the texts in a member such as "columns" or "units", which has one for each channel."""
    for key, value in struct.items():
        is_list = isinstance(value, list | np.ndarray) and matches_key(key, key_pattern)
        items = value.ravel()[:MAX_CHANNELS] if isinstance(value, np.ndarray) else value
        if is_list and all(isinstance(item, str | bytes) for item in items):
            return [i.decode(errors="replace") if isinstance(i, bytes) else str(i) for i in items]
    return []


def label_channels(array: Variable, struct: Mapping[str, Any]) -> Variable:
    """Give a matrix the lists of channel names and of units in `struct`, unless it has its own."""
    return array._replace(
        channel_names=array.channel_names or _find_labels(struct, _NAMES_KEY),
        channel_units=array.channel_units or _find_labels(struct, UNIT_KEY),
    )


def _find_arrays(
    value: Any, name: str, inherited: Metadata, depth: int
) -> Iterator[tuple[str, Variable]]:
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if array := _as_variable(value):
        yield name, array._replace(metadata=array.metadata.inherit(inherited))
    elif isinstance(value, Mapping):
        array_keys = {key for key, member in value.items() if _as_variable(member)}
        properties = _group_by_owner(_find_scalars(value, depth), array_keys)
        shared = parse_properties(properties[None]).inherit(inherited)._replace(name=None)
        title = next((value[key] for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
        for key, member in value.items():
            is_titled = title and array_keys == {key}
            own = parse_properties(properties[key]).inherit(shared) if key in properties else shared
            member_name = title if title and is_titled else f"{name}.{key}".lstrip(".")
            if (array := _as_variable(member)) and array.values.squeeze().ndim == 2:
                member = label_channels(array, value)
            yield from _find_arrays(member, member_name, own, depth + 1)
    elif isinstance(value, list | tuple) or (
        isinstance(value, np.ndarray) and value.dtype == object
    ):
        for index, member in enumerate(value.ravel() if isinstance(value, np.ndarray) else value):
            yield from _find_arrays(member, f"{name}[{index}]", inherited, depth + 1)


def _group_by_owner(
    scalars: Iterator[tuple[str, Any]], array_keys: set[str]
) -> dict[str | None, list[tuple[str, Any]]]:
    """Assign "de_unit" or "fs_de" to the array "de", and other scalars to None."""
    groups: dict[str | None, list[tuple[str, Any]]] = {None: []}
    for key, value in scalars:
        splits = [(key[: m.start()], key[m.end() :]) for m in re.finditer("_", key[:100])]
        owned = (
            pair for pair in (*splits[::-1], *(s[::-1] for s in splits)) if pair[0] in array_keys
        )
        owner, rest = next(owned, (None, key))
        # An axis's unit, as in "time_unit", concerns every array.
        is_axis = owner is not None and re.fullmatch("(?i)t|time", owner)
        groups.setdefault(None if is_axis else owner, []).append((key if is_axis else rest, value))
    return groups
