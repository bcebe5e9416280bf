"""Dispatch of a file to the reader for its format."""

from dataclasses import replace
from pathlib import Path

from shaftwise.io import messages
from shaftwise.io.detection import check_regular_file, detect_format
from shaftwise.io.source import FormatOptions, Source


def open_source(path: Path, options: FormatOptions, *, lazy: bool) -> Source:
    """Open a recording in any format. The caller closes it.

    Args:
        path: The file.
        options: The options that the user set.
        lazy: Whether to keep the samples of a long text or Parquet file out of memory.
    """
    if options.format:
        check_regular_file(path)
    name = options.format or detect_format(path)
    source = _open_format(name, path, options, lazy)
    source.options = replace(source.options, format=name)
    source.warnings += [
        messages.OPTION_NOT_APPLICABLE(keyword=keyword, format=source.format_name)
        for keyword, value in vars(options).items()
        if value is not None and getattr(source.options, keyword) is None
    ]
    return source


def _open_format(name: str, path: Path, options: FormatOptions, lazy: bool) -> Source:
    # Each module imports its library, so only the one that is needed is imported.
    match name:
        case "wav" | "flac":
            from shaftwise.io.formats.audio import open_audio

            return open_audio(path)
        case "mat":
            from shaftwise.io.formats.mat import open_mat

            return open_mat(path, options)
        case "hdf5":
            from shaftwise.io.formats.hdf5 import open_hdf5

            return open_hdf5(path, options)
        case "json":
            from shaftwise.io.formats.json_document import open_json

            return open_json(path, options)
        case "tdms":
            from shaftwise.io.formats.tdms import open_tdms

            return open_tdms(path, options)
        case "uff":
            from shaftwise.io.formats.uff import open_uff

            return open_uff(path, options)
        case "lvm":
            from shaftwise.io.formats.lvm import open_lvm

            return open_lvm(path, options)
        case "npy" | "npz":
            from shaftwise.io.formats.numpy_arrays import open_numpy

            return open_numpy(path, options)
        case "parquet":
            from shaftwise.io.formats.parquet import open_parquet

            return open_parquet(path, options, lazy=lazy)
        case "xlsx":
            from shaftwise.io.formats.excel import open_workbook

            return open_workbook(path, options)
    from shaftwise.io.formats.text import open_text

    return open_text(path, options, lazy=lazy)
