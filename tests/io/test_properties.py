"""Round trips through random dialects, and fuzzing: invalid input raises only ShaftwiseError."""

import gzip
import os

import h5py
import numpy as np
import pandas as pd
import pytest
import pyuff
import scipy.io
import soundfile
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from nptdms import ChannelObject, TdmsWriter

import shaftwise as sw
from shaftwise.io.manifest import collect_inputs

FUZZ_COUNT = int(os.environ.get("SHAFTWISE_FUZZ_COUNT", "60"))
UNITS = {"g": "g", "m/s²": "m/s^2", "mm/sec": "mm/s", "µm": "um", "Volts": "V"}
PREAMBLE = [
    "Logger 3000",
    "Date: 01.03.2024 10:15",
    "Gain{s}10",
    "",
    "{s}{s}",
    "# Größe 7, 8",
    "42",
]


@pytest.fixture(scope="module")
def temporary_path(tmp_path_factory):
    return tmp_path_factory.mktemp("random") / "pump.dat"


@settings(max_examples=150)
@given(
    data=st.data(),
    channel_count=st.integers(1, 4),
    length=st.sampled_from([40, 300, 2500]),
    fs=st.sampled_from([500, 6400, 25_600]),
    delimiter=st.sampled_from([",", ", ", ";", "\t", " ", "   ", "|"]),
    decimal=st.sampled_from(".,"),
    number_format=st.sampled_from(["{:.4f}", "{:.6e}", "{:+.5E}", "{:.7g}"]),
    amplitude=st.sampled_from([0.01, 1, 3000]),
    axis=st.sampled_from([None, "counter", "s", "ms"]),
    heading=st.sampled_from([None, "titles", "brackets", "units row"]),
    unit=st.sampled_from(list(UNITS)),
    preamble=st.lists(st.sampled_from(PREAMBLE), max_size=4),
)
def test_read_random_dialect(
    temporary_path,
    data,
    channel_count,
    length,
    fs,
    delimiter,
    decimal,
    number_format,
    amplitude,
    axis,
    heading,
    unit,
    preamble,
):
    assume(decimal == "." or "," not in delimiter)
    assume(heading or not preamble)
    noise = np.random.default_rng(data.draw(st.integers(0, 999))).normal(
        0, amplitude, (channel_count, length)
    )
    cells = [[number_format.format(value) for value in channel] for channel in noise]
    signal = np.array(cells, float)
    names, units = [f"ch{i}" for i in range(channel_count)], [unit] * channel_count
    has_time = axis == "s" or (axis == "ms" and heading in ("brackets", "units row"))
    if axis:
        step = {"counter": 1, "s": 1 / fs, "ms": 1000 / fs}[axis]
        cells.insert(0, [f"{i * step:.8g}" for i in range(length)])
        names, units = ["n" if axis == "counter" else "time", *names], [axis, *units]
    titles = [f"{n}({u})" if u != "counter" else n for n, u in zip(names, units, strict=True)]
    header = {"titles": [names], "brackets": [titles], "units row": [names, units]}.get(heading, [])
    header = [["-" if cell == "counter" else cell for cell in row] for row in header]
    trailing = data.draw(st.sampled_from(["", delimiter]))
    lines = [line.format(s=delimiter) for line in preamble] + [delimiter.join(r) for r in header]
    lines += [delimiter.join(r).replace(".", decimal) + trailing for r in zip(*cells, strict=True)]
    if data.draw(st.booleans()):
        lines.insert(len(lines) - length // 2, "")
    text = data.draw(st.sampled_from(["\n", "\r\n"])).join(
        [*lines, *data.draw(st.sampled_from([[], [""], ["", ""]]))]
    )
    content = text.encode(data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "latin-1"])))
    temporary_path.write_bytes(gzip.compress(content, 1) if data.draw(st.booleans()) else content)

    (entry,) = collect_inputs(temporary_path, fs=None if has_time else fs)
    recording = entry.read()
    np.testing.assert_allclose(recording.samples, signal, rtol=1e-14)
    assert recording.fs == pytest.approx(fs, rel=1e-6)
    assert recording.channels == tuple(
        f"ch{i}" if heading else str(i) for i in range(channel_count)
    )
    assert set(recording.units) == {UNITS[unit] if heading in ("brackets", "units row") else None}


def write_tdms(path, frame):
    with TdmsWriter(path) as writer:
        for part in (frame[:100], frame[100:]):
            writer.write_segment([ChannelObject("g", name, part[name].to_numpy()) for name in part])


def write_uff(path, frame, binary):
    keys = dict.fromkeys(("rsp_node", "rsp_dir", "ref_node", "ref_dir", "func_type"), 1)
    function = pyuff.prepare_58(
        binary=binary, x=frame.t.to_numpy(), data=frame.a.to_numpy(), **keys
    )
    pyuff.UFF(str(path)).write_datasets(
        function | {"abscissa_spacing": 1, "orddenom_spec_data_type": 0}, "add"
    )


def write_hdf5(path, frame):
    with h5py.File(path, "w") as file:
        file.update({name: frame[name].to_numpy() for name in frame})


def write_lvm(path, frame):
    header = "LabVIEW Measurement\nSamples\t200\t200\nY_Unit_Label\tg\tg\nDelta_X\t0.0005\t0.0005\n"
    path.write_text(header + frame.rename(columns={"t": "X_Value"}).to_csv(sep="\t", index=False))


WRITERS = {
    "h5": write_hdf5,
    "lvm": write_lvm,
    "json": lambda path, frame: frame.to_json(path, orient="records"),
    "mat4": lambda path, frame: scipy.io.savemat(path, frame.to_dict("list"), False, format="4"),
    "wav": lambda path, frame: soundfile.write(path, frame[["a", "b"]] / 4, 2000),
    "flac": lambda path, frame: soundfile.write(path, frame[["a", "b"]] / 4, 2000),
    "mat": lambda path, frame: scipy.io.savemat(path, {"run": frame.to_dict("list")}),
    "tdms": write_tdms,
    "uff": lambda path, frame: write_uff(path, frame, 0),
    "unv": lambda path, frame: write_uff(path, frame, 1),
    "npy": lambda path, frame: np.save(path, frame.to_numpy()),
    "npz": lambda path, frame: np.savez(path, **frame),
    "parquet": lambda path, frame: frame.to_parquet(path),
    "xlsx": lambda path, frame: frame.to_excel(path),
    "csv": lambda path, frame: frame.to_csv(path),
    "gz": lambda path, frame: frame.to_csv(path, sep=" "),
    "list": lambda path, _: path.write_text(
        "file,label,rpm,time\n" + 'a.wav,rub,"1,200",2024-03-01\n' * 9
    ),
}


def corrupt_bytes(content, rng):
    content = bytearray(content)
    # Headers and indexes lie at both ends.
    offset = rng.choice(
        [rng.integers(len(content)), rng.integers(200), len(content) - 1 - rng.integers(200)]
    )
    byte_count = rng.choice([1, 4, 64])
    replacements = [b"", rng.bytes(byte_count), b"\xff" * byte_count, bytes(byte_count)]
    content[offset : offset + byte_count if rng.random() < 0.8 else None] = replacements[
        rng.integers(4)
    ]
    return content


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::shaftwise.errors.ShaftwiseWarning")
@pytest.mark.parametrize("format_name", WRITERS)
def test_read_damaged_file(format_name, signal, tmp_path, capfd):
    path = tmp_path / f"a.{format_name}"
    frame = pd.DataFrame({"t": np.arange(200) / 2000, "a": signal[0, :200], "b": signal[1, :200]})
    WRITERS[format_name](path, frame)
    assert format_name == "list" or sw.read(path).sample_count == 200
    original, rng, errors = path.read_bytes(), np.random.default_rng(0), []
    for _ in range(FUZZ_COUNT):
        path.write_bytes(corrupt_bytes(original, rng))
        try:
            collect_inputs(path)[0].read()
        except sw.ShaftwiseError as error:
            errors.append(str(error))
    assert errors
    # A damaged cell of a manifest may name a file in any directory.
    assert all(tmp_path.name in message or "does not exist" in message for message in errors)
    assert not capfd.readouterr().err


TOKENS = [
    *',,,;;\t\t  \n\n\n"\r#%|:.-+e=(){}[]\0\\/',
    *(
        "1",
        "0",
        "0.5",
        "1,5",
        "1e999",
        "-7",
        "1.200",
        "9" * 30,
        "nan",
        "inf",
        "True",
        "µ",
        "中",
        "->",
    ),
    *("time", "t (ms)", "x", "fs", "Sample rate: ", "Units", "g", "rpm", "Hz", "10:15:50.1", "X:"),
    *("file", "label", "a.wav", "alert (mm/s)", "2024-03-01", "channel", "plant", "skip_rows"),
]
ROW_TEMPLATES = [
    "{t},{x},{y}",
    "{x}",
    "{t} {x}",
    "{i};{x};{y};ok",
    "10:15:{t:07.4f},{x}",
    "a:{x},b:{y}",
]
MANIFEST_HEADER = "file,label,rpm,time,fs,unit,channel,alert,teeth,delimiter,start,time_column\n"
MANIFEST_ROW = "a.csv,rub,1200,2024-03-01 10:00,2 kHz,g,0,4.5 mm/s,23,comma,0,none\n"


def mutate_text(text, rng):
    for _ in range(rng.integers(1, 5)):
        offset = rng.integers(min(len(text), rng.choice([60, 10**6])) + 1)
        tokens = "".join(TOKENS[i] for i in rng.integers(len(TOKENS), size=rng.integers(8)))
        repeat_count = rng.choice([1, 1, 1, 1, 12, 300])
        text = text[:offset] + tokens * repeat_count + text[offset + rng.choice([0, 1, 5, 10**6]) :]
    return text


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::shaftwise.errors.ShaftwiseWarning")
@pytest.mark.parametrize("target", ["text", "manifest"])
def test_read_mutated_text(target, signal, write_file):
    rng, outcomes = np.random.default_rng(0), set()
    write_file("".join(f"{x}\n" for x in signal[0, :50]), "a.csv")
    for _ in range(4 * FUZZ_COUNT):
        template, length = rng.choice(ROW_TEMPLATES), rng.choice([2, 12, 90])
        rows = (
            template.format(i=i, t=i / 2000, x=x, y=y) for i, (x, y) in enumerate(signal.T[:length])
        )
        text = (
            "\n".join(["t,x,y", *rows, ""])
            if target == "text"
            else MANIFEST_HEADER + MANIFEST_ROW * 2
        )
        try:
            for entry in collect_inputs(write_file(mutate_text(text, rng), "fuzz.csv"), fs=2000):
                entry.read()
                entry.get_machine()
            outcomes.add("read")
        except sw.ShaftwiseError as error:
            outcomes.add(error.code)
            str(error)
    assert "read" in outcomes
    assert len(outcomes) > 3
