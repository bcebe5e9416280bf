"""Limits on the size of input, which are checked before memory is allocated."""

from pathlib import Path

from shaftwise.io import messages
from shaftwise.io.source import InvalidFileError, translate_parser_errors
from shaftwise.recording import MAX_CHANNELS

MIB, GIB = 2**20, 2**30
MAX_FILE_BYTES = 4 * GIB
"""For formats that are parsed whole. An hour of four channels at 25.6 kHz is this much text."""
MAX_SAMPLES = 1_200_000_000
"""Over all channels at one time: three hours of four channels at 25.6 kHz."""
MAX_EXPANSION_RATIO = 200
"""Measured signals compress by a factor of 2 to 20."""
UNCHECKED_EXPANSION_BYTES = 128 * MIB
MAX_SHEET_CELLS = 50_000_000
"""Every row of a sheet in about fifty columns. Empty cells within its range count."""
MAX_MANIFEST_BYTES = 64 * MIB


def check_file_size(path: Path) -> None:
    """Reject a file that is too large to be parsed whole."""
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        too_large = messages.TOO_LARGE(size_gib=size / GIB, limit_gib=MAX_FILE_BYTES / GIB)
        raise InvalidFileError(too_large)


def check_expansion(path: Path, expanded_bytes: int) -> None:
    """Reject a compressed file that would expand beyond the limits."""
    by_ratio = max(UNCHECKED_EXPANSION_BYTES, MAX_EXPANSION_RATIO * path.stat().st_size)
    if expanded_bytes > (limit := min(MAX_FILE_BYTES, by_ratio)):
        raise InvalidFileError(messages.EXPANDS_TOO_FAR(limit_mib=limit / MIB))


def check_archive(path: Path) -> None:
    """Reject a zip archive, such as xlsx or npz, whose members would expand beyond the limits."""
    import zipfile

    check_file_size(path)
    with translate_parser_errors():
        if not zipfile.is_zipfile(path):
            return
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    check_expansion(path, sum(member.file_size for member in members))


def check_channel_count(count: int) -> None:
    """Reject more channels than a recording can have."""
    if count > MAX_CHANNELS:
        raise InvalidFileError(messages.TOO_MANY_CHANNELS(count=count, limit=MAX_CHANNELS))


def check_sample_count(count: int) -> None:
    """Reject loading more than `MAX_SAMPLES` at once."""
    if count > MAX_SAMPLES:
        raise InvalidFileError(messages.TOO_MANY_SAMPLES(count=count, limit=MAX_SAMPLES))


def check_cell_count(count: int) -> None:
    """Reject a sheet whose range exceeds `MAX_SHEET_CELLS`."""
    if count > MAX_SHEET_CELLS:
        raise InvalidFileError(messages.SHEET_TOO_LARGE(count=count, limit=MAX_SHEET_CELLS))


def check_manifest_size(path: Path) -> None:
    """Reject a manifest that exceeds `MAX_MANIFEST_BYTES`."""
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise InvalidFileError(messages.MANIFEST_TOO_LARGE(limit_mib=MAX_MANIFEST_BYTES // MIB))
