"""The labelled recordings of an evaluation, read once and checked for shared samples."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from shaftwise.classification.conditions import name_conditions_by_speed
from shaftwise.classification.inputs import InputSpecification, RecordingLayout
from shaftwise.classification.labels import normalize_labels
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.errors import ShaftwiseError, UsageError
from shaftwise.files import PathLike
from shaftwise.io.entry import Entry
from shaftwise.io.manifest import collect_inputs
from shaftwise.machine.description import Machine
from shaftwise.machine.plant import resolve_point
from shaftwise.names import get_natural_sort_key
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.spec import select_options
from shaftwise.recording import Recording

type Manifest = PathLike | Iterable[Entry] | Iterable[tuple[Recording, Mapping[str, Any]]]

# A fingerprint is the samples that follow a local maximum, so it is the same in any cut of a file.
MAXIMUM_FILTER_LENGTH, FINGERPRINT_LENGTH = 513, 64

TOO_FEW_CLASSES = Message(
    "too_few_classes_to_evaluate",
    "{manifest} has fewer than two labelled classes, so there is nothing to score. List the "
    "recordings in a table with the columns 'file', 'label' and 'rpm'.",
)
INVALID_DATASET = Message(
    "invalid_dataset",
    "evaluate takes the path of a manifest, its entries, or (Recording, row) pairs with rows like "
    "{{'label': 'normal'}}, but got an item of type {item_type}.",
)
OPTION_NEEDS_MANIFEST = Message(
    "option_needs_manifest",
    "`{option}` applies when a manifest is read, and cannot be combined with its entries or with "
    "recordings in memory.",
)
SHARED_SAMPLES = Message(
    "shared_samples",
    "{first} and {second} hold some of the same samples, so a method could be tested on its "
    "training data. List each part of a recording once: evaluate makes its own cuts.",
)
UNLABELED_ROWS_SKIPPED = Message("unlabeled_rows_skipped", "{count} unlabelled rows were left out.")
COMMON_RATE_USED = Message(
    "common_rate_used", "Sampling rates differ, so all recordings were resampled to {fs:g} Hz."
)


@dataclass(frozen=True, eq=False)
class LabeledRecording:
    """A recording with its manifest row.

    Attributes:
        file: The name that the results give it.
        label: Its class.
        condition: Its operating condition: the row's, or else its speed.
        machine_name: Its machine or specimen.
        machine: What the machine options describe, or None if there are none.
        recording: The samples, at the rate and in the units that the dataset has in common.
        digest: A hash of the samples alone, so an order based on it is independent of the class.
    """

    file: str
    label: str
    condition: str
    machine_name: str | None
    machine: Machine | None
    recording: Recording
    digest: bytes


class _Row(NamedTuple):
    source: Entry | Recording
    file: str
    label: Any
    condition: Any
    machine_name: Any
    point: Any
    options: Mapping[str, Any]


def load_dataset(
    manifest: Manifest, options: Mapping[str, Any]
) -> tuple[list[LabeledRecording], list[Diagnostic]]:
    """Read the labelled recordings, and bring them to one rate and one set of channels.

    Args:
        manifest: See `evaluate`.
        options: Read and machine options, for the rows that do not set them.

    Returns:
        The recordings in order of condition, and what was skipped or converted.

    Raises:
        ShaftwiseError: There are fewer than two classes, or two rows share samples.
    """
    all_rows = _list_rows(manifest, options)
    labels = normalize_labels(row.label for row in all_rows)
    rows = [row._replace(label=label) for row, label in zip(all_rows, labels, strict=True) if label]
    if len({row.label for row in rows}) < 2:
        raise ShaftwiseError(TOO_FEW_CLASSES(manifest=get_manifest_name(manifest)))
    machines = [_resolve_machine(row) for row in rows]
    originals = [row.source.read() if isinstance(row.source, Entry) else row.source for row in rows]
    _reject_shared_samples(originals)
    common = InputSpecification.from_layouts(list(map(RecordingLayout.from_recording, originals)))
    conditions = normalize_labels(row.condition for row in rows)
    speeds = name_conditions_by_speed([recording.rpm for recording in originals])
    machine_names = normalize_labels(row.machine_name for row in rows)
    dataset = []
    for index, row in enumerate(rows):
        recording = common.match_channels(originals[index])
        recording.require_usable()
        digest = hashlib.sha256(np.ascontiguousarray(recording.samples).data).digest()
        # Some loggers put the record number in a channel's name, which would identify the file.
        recording = common.resample(recording).replace(
            channels=common.channels, units=common.units, copy=False
        )
        dataset.append(
            LabeledRecording(
                file=row.file,
                label=row.label,
                condition=conditions[index] or speeds[index],
                machine_name=machine_names[index],
                machine=machines[index],
                recording=recording,
                digest=digest,
            )
        )
    diagnostics = []
    if len(rows) < len(all_rows):
        diagnostics.append(UNLABELED_ROWS_SKIPPED(count=len(all_rows) - len(rows)))
    if any(abs(recording.fs / common.fs - 1) > 0.01 for recording in originals):
        diagnostics.append(COMMON_RATE_USED(fs=common.fs))
    return sorted(dataset, key=lambda item: get_natural_sort_key(item.condition)), diagnostics


def get_manifest_name(manifest: Manifest) -> str:
    """Return what messages call the manifest."""
    return str(manifest) if isinstance(manifest, str | os.PathLike) else "The dataset"


def _list_rows(manifest: Manifest, options: Mapping[str, Any]) -> list[_Row]:
    if isinstance(manifest, str | os.PathLike):
        return list(map(_convert_entry, collect_inputs([manifest], **options)))
    rows = []
    for index, item in enumerate(manifest if isinstance(manifest, Iterable) else [manifest]):
        match item:
            case Entry():
                rows.append(_convert_entry(item))
                unusable = select_options(options, ReadOptions) | select_options(
                    options, MachineOptions
                )
            case (Recording() as recording, Mapping() as cells):
                rows.append(_convert_pair(recording, cells, index, options))
                unusable = select_options(options, ReadOptions)
            case _:
                raise UsageError(INVALID_DATASET(item_type=type(item).__name__))
        if unusable:
            raise UsageError(OPTION_NEEDS_MANIFEST(option=next(iter(unusable))))
    return rows


def _convert_entry(entry: Entry) -> _Row:
    return _Row(
        entry, entry.file, entry.label, entry.condition, entry.machine, entry.point, entry.options
    )


def _convert_pair(
    recording: Recording, cells: Mapping[str, Any], index: int, options: Mapping[str, Any]
) -> _Row:
    return _Row(
        source=recording if recording.rpm else recording.replace(rpm=cells.get("rpm"), copy=False),
        file=cells.get("file", f"recording {index}"),
        label=cells.get("label"),
        condition=cells.get("condition"),
        machine_name=cells.get("machine", cells.get("specimen")),
        point=cells.get("point"),
        options=select_options(options, MachineOptions) | select_options(cells, MachineOptions),
    )


def _resolve_machine(row: _Row) -> Machine | None:
    if not select_options(row.options, MachineOptions):
        return None
    if isinstance(row.source, Entry):
        return row.source.get_machine()
    name = None if row.machine_name is None else str(row.machine_name)
    return resolve_point(row.options, machine=name, point=row.point).machine


def _reject_shared_samples(recordings: Sequence[Recording]) -> None:
    """Detect copies, a file listed twice and overlapping cuts, whatever their names."""
    owners: dict[bytes, int] = {}
    for index, recording in enumerate(recordings):
        for fingerprint in _compute_fingerprints(recording):
            if (owner := owners.setdefault(fingerprint, index)) != index:
                raise ShaftwiseError(
                    SHARED_SAMPLES(first=recordings[owner].name, second=recording.name)
                )


def _compute_fingerprints(recording: Recording) -> list[bytes]:
    samples, length = recording.samples[0].astype(np.float32), FINGERPRINT_LENGTH
    peaks = np.flatnonzero(samples == maximum_filter1d(samples, MAXIMUM_FILTER_LENGTH))
    peaks = peaks[(np.diff(peaks, prepend=-length) >= length) & (peaks <= len(samples) - length)]
    fingerprints = samples[peaks[:, None] + np.arange(length)]
    # Silence and clipping are the same in any recording.
    is_distinctive = np.count_nonzero(np.diff(fingerprints), axis=1) > length // 2
    return [fingerprint.tobytes() for fingerprint in fingerprints[is_distinctive]]
