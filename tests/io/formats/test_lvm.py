import pytest
from numpy.testing import assert_array_equal


def format_lvm(
    signal, *, x_columns, segment_count=1, repeat_header=False, delimiter="\t", decimal=".",
    counts=None, steps_s=(0.0005, 0.0005), starts_s=(0, 0),
):  # fmt: skip
    def format_setting(key, first, second):
        return [key, first, *([""] if x_columns == "Multi" else []), second, ""]

    length = signal.shape[1] // segment_count
    header = [[""], ["Channels", 2], format_setting("Samples", *(counts or [length] * 2))]
    header += [format_setting("Time", "09:51:40.72", "09:51:40.72")]
    header += [format_setting("Y_Unit_Label", "g", "Volts")]
    header += [format_setting("X_Dimension", "Time", "Time"), format_setting("X0", *starts_s)]
    header += [format_setting("Delta_X", *steps_s), ["***End_of_Header***", ""]]
    header += [["X_Value", "a", *(["X_Value"] if x_columns == "Multi" else []), "b", "Comment"]]
    rows = [["LabVIEW Measurement", ""], ["Writer_Version", 2], ["***End_of_Header***", ""]]
    for i, (a, b) in enumerate(signal.T):
        rows += header if i == 0 or (repeat_header and i % length == 0) else []
        time = "" if x_columns == "No" else f"{i * steps_s[0]:.6f}"
        is_filled = not counts or i % length < counts[1]
        rows.append([time, f"{a:.6f}", *([time] if x_columns == "Multi" else [])])
        rows[-1] += [f"{b:.6f}" if is_filled else "", *(["a comment"] if i in (0, 70) else [])]
    return "".join(delimiter.join(map(str, row)) + "\r\n" for row in rows).replace(".", decimal)


@pytest.mark.parametrize("x_columns", ["No", "One", "Multi"])
@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"decimal": ","},
        {"delimiter": ","},
        {"segment_count": 3},
        {"segment_count": 3, "repeat_header": True},
    ],
)
def test_read_variants(x_columns, variant, signal, write_file, read):
    is_untimed_join = "repeat_header" in variant and x_columns == "No"
    path = write_file(format_lvm(signal, x_columns=x_columns, **variant))
    recording = read(path, warns="segments_joined" if is_untimed_join else None)
    assert (recording.channels, recording.units, recording.fs) == (("a", "b"), ("g", "V"), 2000)
    assert_array_equal(recording.samples, signal)


@pytest.mark.parametrize("x_columns", ["No", "One"])
def test_read_slow_rate(x_columns, signal, write_file, read):
    assert read(write_file(format_lvm(signal, x_columns=x_columns, steps_s=(0.25, 0.25)))).fs == 4


def test_read_channels_at_different_rates(signal, write_file, read, read_error):
    text = format_lvm(signal, x_columns="One", counts=(600, 1), steps_s=(0.0005, 1))
    assert (read(write_file(text)).channels, read(write_file(text)).units) == (("a",), ("g",))
    path = write_file(
        format_lvm(
            signal, x_columns="One", segment_count=100, counts=(6, 1), steps_s=(0.001, 0.006)
        )
    )
    assert read_error(path).code == "channels_differ"
    slow = read(path, channels="b")
    assert (slow.units, slow.fs) == (("V",), pytest.approx(1 / 0.006))
    assert_array_equal(slow.samples, signal[1:, ::6])


def test_read_start_offsets(signal, write_file, read):
    path = write_file(format_lvm(signal, x_columns="No", starts_s=(1.0, 1.5)))
    assert read(path, warns="channels_not_simultaneous").starts_s == (0, 0.5)


def test_read_invalid_files(signal, write_file, read, truncate, read_error):
    path = write_file(format_lvm(signal, x_columns="No", counts=(4096, 4096)))
    assert read(path, warns="sample_count_mismatch").sample_count == 600
    assert read_error(truncate(path, 5)).code == "file_truncated"
    text = format_lvm(signal, x_columns="One").replace("Time\tTime", "Frequency\tFrequency")
    assert read_error(write_file(text)).code == "spectrum_not_waveform"
    text = format_lvm(signal, x_columns="No", segment_count=2, repeat_header=True)
    assert read_error(write_file(text.replace("\tg\t", "\tN\t", 1))).code == "segments_differ"
