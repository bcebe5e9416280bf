"""The model file: safetensors arrays, with one JSON document as their metadata."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from shaftwise import __version__
from shaftwise.classification.method import Arrays
from shaftwise.diagnostics import Message
from shaftwise.errors import ModelError
from shaftwise.files import PathLike, write_atomically

FORMAT_VERSION = 2
METADATA_KEY = "shaftwise"

MODEL_NOT_FOUND = Message(
    "model_not_found", "{path} is not a file. Give the model that shaftwise train wrote."
)
MODEL_DAMAGED = Message(
    "model_damaged",
    "{path} is damaged, or is not a shaftwise model. Restore it from a copy, or train again.",
)
MODEL_TOO_NEW = Message(
    "model_too_new",
    "{path} was written by a newer shaftwise ({written_by}) than this one ({version}). "
    "Upgrade shaftwise.",
)


def write_model_file(path: PathLike, metadata: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a model's metadata and arrays, atomically."""
    arrays = {key: np.array(array, order="C") for key, array in arrays.items()}
    text = json.dumps({"format": FORMAT_VERSION, "written_by": __version__, **metadata})
    header = {METADATA_KEY: text, "sha256": _compute_digest(text, arrays)}
    content = safetensors.numpy.save(arrays, metadata=header)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def read_model_file(path: PathLike) -> tuple[dict[str, Any], Arrays]:
    """Return the metadata and the arrays of a model file of any format up to the present one.

    Raises:
        ModelError: The file is missing, fails its checksum, or has a newer format.
    """
    if not Path(path).is_file():
        raise ModelError(MODEL_NOT_FOUND(path=str(path)))
    try:
        with safetensors.safe_open(str(path), framework="numpy") as file:
            header = file.metadata() or {}
            metadata = json.loads(header[METADATA_KEY])
            if metadata["format"] > FORMAT_VERSION:
                raise create_version_error(path, metadata)
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (
        safetensors.SafetensorError,
        OSError,
        KeyError,
        TypeError,
        json.JSONDecodeError,
    ) as error:
        raise ModelError(MODEL_DAMAGED(path=str(path))) from error
    if header.get("sha256") != _compute_digest(header[METADATA_KEY], arrays):
        raise ModelError(MODEL_DAMAGED(path=str(path)))
    return metadata, arrays


def create_version_error(path: PathLike, metadata: Mapping[str, Any]) -> ModelError:
    """Return the error for a file that a newer release wrote."""
    written_by = metadata.get("written_by")
    return ModelError(MODEL_TOO_NEW(path=str(path), written_by=written_by, version=__version__))


def _compute_digest(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for key in sorted(arrays):
        array = arrays[key]
        digest.update(f"{key}{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
