import gzip
import struct

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

SINE = 0.5 * np.sin(2 * np.pi * np.arange(4000) / 40)


@pytest.fixture
def wav_path(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.c_[SINE, -SINE], 8000, "PCM_16")
    return tmp_path / "a.wav"


def set_chunk_size(path, name, size):
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(name) + 4, size)
    path.write_bytes(content)


def append_bytes(path, content, *, update_riff_size):
    path.write_bytes(path.read_bytes() + content)
    if update_riff_size:
        set_chunk_size(path, b"RIFF", path.stat().st_size - 8)


@pytest.mark.parametrize(
    ("container", "subtype"),
    [("WAV", subtype) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
    + [("FLAC", "PCM_16"), ("FLAC", "PCM_24"), ("RF64", "PCM_24"), ("WAVEX", "FLOAT")]
    + [("W64", "PCM_16")],
)
def test_read_full_scale_is_one(container, subtype, tmp_path, read):
    soundfile.write(tmp_path / "a.dat", SINE, 8000, subtype, format=container)
    recording = read(tmp_path / "a.dat")
    assert (recording.fs, recording.units) == (8000, (None,))
    assert recording.samples.std() == pytest.approx(0.5 / np.sqrt(2), rel=1e-4)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "ULAW"])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_read_matches_libsndfile(subtype, channel_count, tmp_path, read):
    noise = np.random.default_rng(0).uniform(-1, 1, (70_001, channel_count))
    soundfile.write(tmp_path / "a.wav", noise, 1000, subtype)
    expected = soundfile.read(tmp_path / "a.wav", always_2d=True)[0].T
    assert_array_equal(read(tmp_path / "a.wav").samples, expected)
    span = read(tmp_path / "a.wav", channels=channel_count - 1, start_s=0.007, stop_s=69)
    assert_array_equal(span.samples, expected[-1:, 7:69_000])


@pytest.mark.parametrize("byte_count", [1, 4, 8000, 16_010])
@pytest.mark.parametrize(
    ("container", "endian"), [("WAV", "FILE"), ("WAV", "BIG"), ("W64", "FILE"), ("RF64", "FILE")]
)
def test_read_truncated_wav(container, endian, byte_count, tmp_path, truncate, read_error):
    soundfile.write(tmp_path / "a", np.c_[SINE, SINE], 8000, "PCM_16", endian, container)
    path = tmp_path / "a"
    byte_count += 8 * (endian == "BIG")
    assert read_error(truncate(path, byte_count)).code == "file_truncated"


def test_read_truncated_flac(tmp_path, signal, truncate, read_error):
    soundfile.write(tmp_path / "a.flac", np.tile(signal[0] / 4, 30), 8000)
    assert read_error(truncate(tmp_path / "a.flac", 3000)).code in (
        "file_truncated",
        "file_damaged",
    )


@pytest.mark.parametrize(
    ("riff_size", "data_size"),
    [(None, 20_000), (2**32 - 1, 2**32 - 1), (36, 0), (0, 0), (None, 8000)],
)
def test_read_wrong_data_size(riff_size, data_size, wav_path, read):
    expected = read(wav_path).samples
    set_chunk_size(wav_path, b"data", data_size)
    if riff_size is not None:
        set_chunk_size(wav_path, b"RIFF", riff_size)
    assert_array_equal(read(wav_path, warns="sample_count_mismatch").samples, expected)


@pytest.mark.parametrize(
    ("trailer", "is_within_riff", "warning"),
    [
        (b"LIST\x08\0\0\0INFO1234", True, None),
        (b"a-b!\x08\0\0\0" + bytes(range(200, 208)), True, None),
        (b"<?xml version='1.0'?><gain>1</gain>\n" * 10, True, None),
        (bytes(range(128, 256)), False, None),
        (bytes(range(128, 256)) * 50, False, "bytes_after_data"),
    ],
)
def test_read_bytes_after_data(trailer, is_within_riff, warning, wav_path, read):
    append_bytes(wav_path, trailer, update_riff_size=is_within_riff)
    assert read(wav_path, warns=warning).sample_count == 4000


@pytest.mark.parametrize("version", [b"1", b"7"])
def test_read_digiducer_calibration(version, wav_path, read):
    body = b"333D01  000042    " + version + b"000042" + b"32768" + b"65536" + b"250301  "
    append_bytes(wav_path, b"CAL1" + struct.pack("<I", len(body)) + body, update_riff_size=True)
    if version == b"7":
        assert read(wav_path, warns="calibration_unknown").units == (None, None)
        return
    recording = read(wav_path)
    assert recording.units == ("m/s^2", "m/s^2")
    assert_allclose(recording.samples, [256 * SINE, -128 * SINE], atol=0.01)


def test_read_gzipped_wav(wav_path, read_error):
    wav_path.write_bytes(gzip.compress(wav_path.read_bytes()))
    assert read_error(wav_path).code == "gzipped_binary"


def test_read_text_option_on_wav(wav_path, read):
    assert read(wav_path, delimiter=";", warns="read_option_not_applicable").sample_count == 4000


@pytest.mark.parametrize(
    ("container", "trailer", "warning"),
    [
        ("WAV", b"\xa9nam\4\0\0\0pump", None),
        ("WAV", b"\xff" * 64, "bytes_after_data"),
        ("W64", b"\xff" * 64, None),
    ],
)
def test_read_ignores_short_trailer(container, trailer, warning, signal, tmp_path, read):
    path = tmp_path / "a.wav"
    soundfile.write(path, signal.T, 8000, "DOUBLE", format=container)
    content = bytearray(path.read_bytes() + trailer)
    if container == "WAV":
        content[4:8] = (len(content) - 8).to_bytes(4, "little")
    path.write_bytes(content)
    assert_array_equal(read(path, warns=warning).samples, signal)
