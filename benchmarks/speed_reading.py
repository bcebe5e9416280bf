"""Reading each format beside that format's own library, and `shaftwise info` beside a script."""

import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pymatreader
import pyuff
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsFile, TdmsWriter
from python_calamine import CalamineWorkbook
from timing import Case, create_command, create_script

import shaftwise as sw
from shaftwise.io.manifest import collect_inputs

FS = 25_600
NAMES = ("x", "y", "z")
TEXT_ROW_BYTES = 37


def generate_noise(length):
    return np.random.default_rng(0).normal(0, 0.1, (len(NAMES), length))


def write_text(path, megabytes, delimiter=",", decimal="."):
    """Write a rounded time column and three channels, a million rows at a time."""
    length = round(megabytes * 1e6 / TEXT_ROW_BYTES)
    channels = generate_noise(min(length, 10**6)).round(6)
    options = pyarrow.csv.WriteOptions(include_header=False)
    translation = bytes.maketrans(b",.", (delimiter + decimal).encode())
    with path.open("wb") as stream:
        stream.write(delimiter.join(("time", *NAMES)).encode() + b"\n")
        for start in range(0, length, 10**6):
            times = (np.arange(start, min(length, start + 10**6)) / FS).round(6)
            table = pa.table([times, *channels[:, : len(times)]], names=["time", *NAMES])
            rows = pa.BufferOutputStream()
            pyarrow.csv.write_csv(table, rows, options)
            stream.write(rows.getvalue().to_pybytes().translate(translation))


def write_tdms(path, samples):
    with TdmsWriter(path) as writer:
        for segment in np.array_split(samples, samples.shape[1] // FS, axis=1):
            pairs = zip(NAMES, segment, strict=True)
            writer.write_segment(
                [ChannelObject("run", *p, {"wf_increment": 1 / FS}) for p in pairs]
            )


def write_uff(path, samples, *, binary):
    keys = dict.fromkeys(("rsp_node", "rsp_dir", "ref_node", "ref_dir", "func_type"), 1)
    keys |= {"abscissa_spacing": 1, "orddenom_spec_data_type": 0, "binary": binary}
    function = pyuff.prepare_58(x=np.arange(samples.shape[1]) / FS, data=samples[0], **keys)
    pyuff.UFF(str(path)).write_datasets(function, "add")


def write_xlsx(path, samples):
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in (NAMES, *samples.T.round(6).tolist()):
        sheet.append(row)
    workbook.save(path)


def write_audio(path, samples):
    soundfile.write(path, samples.T, FS, "PCM_24")


def write_mat(path, samples):
    scipy.io.savemat(path, dict(zip(NAMES, samples, strict=True)), do_compression=True)


def write_parquet(path, samples):
    pyarrow.parquet.write_table(pa.table(list(samples), names=NAMES), path)


def write_hdf5(path, samples):
    with h5py.File(path, "w") as file:
        file.update(zip(NAMES, samples, strict=True))


def read_hdf5(path):
    with h5py.File(path) as file:
        return np.array([file[name][()] for name in NAMES])


def read_tdms(path):
    return [channel[:] for channel in TdmsFile.read(path)["run"].channels()]


def read_xlsx(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


def read_uff(path):
    return pyuff.UFF(str(path)).read_datasets()


# For each format: its extension, typical duration, writer, and the library with its call.
BINARY_FORMATS = {
    "WAV": ("wav", 10, write_audio, "soundfile", soundfile.read),
    "FLAC": ("flac", 10, write_audio, "soundfile", soundfile.read),
    "MAT": ("mat", 10, write_mat, "pymatreader", pymatreader.read_mat),
    "HDF5": ("h5", 10, write_hdf5, "h5py", read_hdf5),
    "TDMS": ("tdms", 10, write_tdms, "npTDMS", read_tdms),
    "UFF 58": ("uff", 3, partial(write_uff, binary=0), "pyuff", read_uff),
    "UFF 58b": ("unv", 3, partial(write_uff, binary=1), "pyuff", read_uff),
    "NumPy": ("npy", 10, np.save, "numpy.load", np.load),
    "Parquet": ("parquet", 10, write_parquet, "pandas.read_parquet", pd.read_parquet),
    "xlsx": ("xlsx", 0.3, write_xlsx, "python-calamine", read_xlsx),
}


def create_text_cases(directory):
    path = directory / "a.csv"
    for name, delimiter, decimal, sizes in (
        ("CSV", ",", ".", (1, 500)),
        ("semicolons and decimal commas", ";", ",", (1, 10)),
        ("spaces", " ", ".", (1, 10)),
    ):
        for megabytes in sizes:
            write_text(path, megabytes, delimiter, decimal)
            peer = partial(pd.read_csv, path, sep=delimiter, decimal=decimal)
            yield Case(
                f"read {name}", f"{megabytes} MB", partial(sw.read, path), "pandas.read_csv", peer
            )


def create_binary_cases(directory):
    for name, (extension, typical_s, write, library, peer) in BINARY_FORMATS.items():
        for seconds in (typical_s, 10 * typical_s):
            path = directory / f"{seconds}.{extension}"
            write(path, generate_noise(round(seconds * FS)))
            size = f"{path.stat().st_size / 1e6:.1f} MB"
            function = partial(sw.read, path, fs=FS)
            yield Case(f"read {name}", size, function, library, partial(peer, path))


def generate_cases():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        yield from create_text_cases(directory)
        yield from create_binary_cases(directory)
        path = directory / "manifest.csv"
        for count in (1000, 10_000):
            rows = (f"{i}.wav,normal,{600 + i % 5 * 300}\n" for i in range(count))
            path.write_text("file,label,rpm\n" + "".join(rows))
            yield Case("read a manifest", f"{count:,} rows", partial(collect_inputs, path))
        path = directory / "a.csv"
        script = f"import pandas; print(pandas.read_csv({str(path)!r}).describe())"
        for megabytes in (1, 10):
            write_text(path, megabytes)
            function = create_command("info", path)
            yield Case(
                "shaftwise info", f"{megabytes} MB CSV", function, "pandas", create_script(script)
            )
