"""HDF5 files. Attributes describe their dataset, or every dataset in their group."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from shaftwise.io import limits
from shaftwise.io.formats.variables import Variable, create_variables_source, label_channels
from shaftwise.io.inference.metadata import parse_properties
from shaftwise.io.source import FormatOptions, Source, translate_parser_errors


def open_hdf5(path: Path, options: FormatOptions) -> Source:
    """Read every waveform in an HDF5 file. Links and datasets in other files are not followed."""
    limits.check_file_size(path)
    items: dict[str, Any] = {}
    with translate_parser_errors():
        file = h5py.File(path, locking=False)
    with file:
        with translate_parser_errors():
            file.visititems(items.__setitem__)
            datasets = {
                name: item
                for name, item in items.items()
                if isinstance(item, h5py.Dataset) and item.shape is not None
                if not (item.external or item.is_virtual)
            }
            size = sum(dataset.nbytes for dataset in datasets.values())
        limits.check_expansion(path, size)
        with translate_parser_errors():
            values = {name: np.asarray(dataset[()]) for name, dataset in datasets.items()}
            attributes = {
                name: {str(key): value for key, value in item.attrs.items()}
                for name, item in (items | {"": file}).items()
            }
    groups = {"": _select_scalars(attributes[""])}
    for name, item in items.items():
        parent, _, key = str(name).rpartition("/")
        if name in values:
            groups.get(parent, {})[key] = _create_variable(values[name], attributes[name])
        elif isinstance(item, h5py.Group):
            groups.get(parent, {})[key] = groups[str(name)] = _select_scalars(attributes[name])
    return create_variables_source("HDF5", groups[""], options)


def _select_scalars(attributes: dict[str, Any]) -> dict[str, Any]:
    arrays = {key: np.asarray(value) for key, value in attributes.items()}
    return {key: _decode(array.item()) for key, array in arrays.items() if array.size == 1}


def _decode(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _create_variable(values: Any, attributes: dict[str, Any]) -> Any:
    scalars = _select_scalars(attributes)
    if values.dtype.names:
        return scalars | {field: values[field] for field in values.dtype.names}
    if values.size < 2 or values.dtype.kind not in "fiubc":
        return values
    # The CF conventions, which netCDF-4 files follow, store packed integers with these attributes.
    scale, offset = scalars.get("scale_factor", 1), scalars.get("add_offset", 0)
    if (scale, offset) != (1, 0) and all(isinstance(term, int | float) for term in (scale, offset)):
        values = values * float(scale) + offset
    return label_channels(Variable(values, parse_properties(scalars.items())), attributes)
