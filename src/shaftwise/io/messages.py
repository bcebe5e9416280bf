"""The diagnostics about a recording's file. `attach_path` supplies the value of `path`."""

from shaftwise.diagnostics import Message

_EXPORT = "Export the waveform as WAV, TDMS, UFF, MAT or CSV."
_SPLIT = "Split it, or export it as WAV, FLAC, TDMS or NumPy, which are read in blocks."
_UNEVEN = " Export it again, or set `fs` to take its samples as evenly spaced."

# Access and format
NOT_FOUND = Message("file_not_found", "{path} does not exist. Check its name and directory.")
UNREADABLE = Message(
    "file_unreadable",
    "{path} cannot be read: {cause}. Check its permissions, and that no program has locked it.",
)
IS_DIRECTORY = Message("file_is_directory", "{path} is a directory. Name one recording in it.")
EMPTY = Message("file_empty", "{path} is empty, or not a regular file. Copy or export it again.")
OUT_OF_MEMORY = Message(
    "file_out_of_memory", "{path} does not fit in memory, or is damaged. Split or export it again."
)
NO_TEMPORARY_SPACE = Message(
    "no_temporary_space",
    "{path} needs more space in the temporary directory. Free some, or set TMPDIR.",
)
DAMAGED = Message(
    "file_damaged", "{path} is damaged or cut off ({cause}). Copy or export it again."
)
TRUNCATED = Message("file_truncated", "{path} is cut off: {evidence}. Copy or export it again.")
UNKNOWN_FORMAT = Message("unknown_format", "{path} is in no supported format. " + _EXPORT)
GZIPPED_BINARY = Message(
    "gzipped_binary", "{path} is gzipped, but holds no delimited text. Unpack it first."
)
NOT_A_WORKBOOK = Message(
    "not_a_workbook",
    "{path} is an archive, or a workbook that is cut off or has a password. Unpack it, or save it "
    "again.",
)
INVALID_OPTION = Message("invalid_read_option", "`{keyword}` must be {expected}, got {value!r}.")
OPTION_NOT_APPLICABLE = Message(
    "read_option_not_applicable", "{path} is read as {format}, so `{keyword}` was not used."
)

# Limits
TOO_LARGE = Message(
    "file_too_large",
    "{path} is {size_gib:.1f} GiB, and the limit for its format is {limit_gib:g} GiB. " + _SPLIT,
)
EXPANDS_TOO_FAR = Message(
    "file_expands_too_far",
    "{path} expands to more than {limit_mib:,.0f} MiB, the limit for a file of its size. " + _SPLIT,
)
TOO_MANY_CHANNELS = Message(
    "too_many_channels",
    "{path} has {count:,} channels, and the limit is {limit:,}. Export one recording to a file, "
    "with one sample per row and not a waveform in each row.",
)
TOO_MANY_SAMPLES = Message(
    "too_many_samples",
    "{path} holds {count:,} samples, and the limit at one time is {limit:,}. Select a part with "
    "`channels`, `start_s` and `stop_s`.",
)
SHEET_TOO_LARGE = Message(
    "sheet_too_large",
    "{path} has a sheet that spans {count:,} cells, and the limit is {limit:,}. Delete the cells "
    "far from the table, or save it as CSV.",
)
MANIFEST_TOO_LARGE = Message(
    "manifest_too_large", "{path} exceeds {limit_mib} MiB, the limit for a manifest. Split it."
)

# Text and sheets
NO_NUMBERS = Message(
    "no_numeric_columns",
    "{path} holds no columns of numbers, and is in no other supported format. Set `delimiter`, "
    "`decimal` or `encoding` if it is text. " + _EXPORT,
)
NO_TABLE = Message(
    "no_table",
    "{path} has no table of numbers that begins in its first {limit:,} lines. Set `skip_rows`, or "
    "check that it has one row per sample.",
)
COMMA_AMBIGUOUS = Message(
    "comma_ambiguous",
    "{path} is ambiguous: {row} could be one number with a decimal comma, or two channels. Set "
    "`decimal` or `delimiter`.",
)
COMMA_OVERLOADED = Message(
    "comma_overloaded",
    "{path} uses commas both as the delimiter and as the decimal mark, as in {row}. Export it with "
    "semicolons or tabs between cells.",
)
NUMBERS_IN_TEXT = Message(
    "numbers_in_text",
    "{path} has numbers joined to other text, such as {cell!r}. Set `delimiter`, or export plain "
    "numbers with the unit in the column's title.",
)
LIST_IN_CELL = Message(
    "list_in_cell",
    "{path} holds a list in each cell of column {column}. Save one recording, with a row per "
    "sample and a column per channel.",
)
MALFORMED_LINE = Message(
    "malformed_line",
    "{path} has a line that does not fit its table: line {line:,}, {text!r}. Remove or correct "
    "it. If a second table begins there, give each its own file.",
)
LINE_NOT_READ = Message(
    "line_not_read",
    "{path} has a line above its table that resembles a row: line {line:,}, {text!r}. It was not "
    "read. If it holds samples, replace the text in or below it with NaN.",
)
TEXT_CELLS = Message(
    "text_cells",
    "{path} has text among its numbers, first on line {line:,}. Those cells were read as NaN.",
)
MISSING_ROWS = Message(
    "missing_rows",
    "{path} has rows of missing values, first on line {line:,}. They were read as NaN, so that "
    "the later samples keep their times.",
)
BLANK_LINES = Message(
    "blank_lines",
    "{path} has empty lines among its samples, first on line {line:,}. They were skipped; if they "
    "stand for missing samples, the later samples are shifted in time.",
)
REPEATED_HEADINGS = Message(
    "repeated_headings",
    "{path} repeats its headings, first on line {line:,}. The parts were joined.",
)
SPARSE_COLUMN = Message(
    "sparse_column",
    "{path} has numbers in only a few rows of column {column}, counted from 0. It was not read.",
)
STRAY_CELLS = Message(
    "stray_cells", "{path} has cells far from its table, such as {cell}. They were ignored."
)
SEVERAL_SHEETS = Message(
    "several_sheets",
    "{path} has waveforms on several sheets. Set `channels` to choose from {names}.",
)

# Content
NO_SAMPLES = Message("no_samples", "{path} holds no samples. Check that it records a waveform.")
SPECTRUM = Message(
    "spectrum_not_waveform",
    "{path} holds a spectrum, not a waveform: {evidence}. Export the time waveform instead.",
)
LONG_FORMAT = Message(
    "long_format",
    "{path} is in long format: its rows alternate between {names}. Export one column per channel.",
)
INTERLEAVED = Message(
    "interleaved_timestamps",
    "{path} has samples that alternate with timestamps or a counter, one in every {period} "
    "values. Export them in separate columns.",
)
WAVEFORM_PER_ROW = Message(
    "waveform_per_row",
    "{path} has {channel_count} columns of {sample_count} samples, so each row is probably a "
    "waveform. Export one sample per row, or set `channels` if the columns are channels.",
)
RECORD_PER_ROW = Message(
    "record_per_row",
    "{path} has a waveform in each row, after other cells such as its time. Save one recording "
    "to a file, with a row per sample and a column per channel.",
)
SAMPLE_COUNT_MISMATCH = Message(
    "sample_count_mismatch",
    "{path} declares {declared:,} samples but holds {actual:,}. Those that it holds were read.",
)
BYTES_AFTER_DATA = Message(
    "bytes_after_data",
    "{path} has {count:,} bytes after the end that its header declares. They were ignored.",
)
CALIBRATION_UNKNOWN = Message(
    "calibration_unknown",
    "{path} has a calibration chunk of an unknown version, which was not applied.",
)
PICKLED = Message(
    "pickled_objects", "{path} holds pickled objects, which are never loaded. Save plain numbers."
)
ARRAY_SHAPE = Message(
    "unsupported_array",
    "{path} holds an array of {dtype} with shape {shape}. Save one recording, as real numbers of "
    "shape (n,), (n, channels) or (channels, n).",
)
MATLAB_OBJECT = Message(
    "matlab_object",
    "{path} holds a MATLAB object, such as a table or timetable, which cannot be read. Save its "
    "variables as plain arrays.",
)
NO_UFF_FUNCTION = Message(
    "no_uff_function", "{path} holds no data set 58. Export the time waveform as UFF 58 or 58b."
)
SEGMENTS_DIFFER = Message(
    "segments_differ",
    "{path} has segments with different channels, units or rates. Save each measurement to its "
    "own file.",
)
SEGMENTS_JOINED = Message(
    "segments_joined", "{path} has segments but no time column. They were joined without gaps."
)
NOT_CLOSED = Message(
    "file_not_closed", "{path} was not closed by the program that wrote it. Its samples were read."
)
PROPERTY_CHANGES = Message(
    "channel_property_changes",
    "{path}: channel {channel} changes its {subject} between segments. Save each measurement to "
    "its own file.",
)
UNSUPPORTED_SCALE = Message(
    "unsupported_scale",
    "{path}: channel {channel} has a scale that cannot be applied ({scales}). Export it scaled, "
    "or set `channels` to others.",
)

# Sampling rate
NO_RATE = Message(
    "no_sampling_rate",
    "{path} states no sampling rate and has no time column. Set `fs` or `time_column`.",
)
RATES_CONFLICT = Message("rates_conflict", "{path} states the rates {rates_hz:g} Hz. Set `fs`.")
RATE_CONTRADICTS_TIME = Message(
    "rate_contradicts_time",
    "{path} states {stated_hz:g} Hz, but its time column gives {measured_hz:g} Hz. Set `fs`.",
)
TIME_TOO_COARSE = Message(
    "time_too_coarse", "{path} has a time column too coarse to give a sampling rate. Set `fs`."
)
TIME_UNIT_UNKNOWN = Message(
    "time_unit_unknown",
    "{path} has times {step:.6g} apart, but does not state their unit. Set `fs`, or give the unit "
    "in `time_column`, as in 'time (ms)'.",
)
AXIS_NOT_TIME = Message(
    "axis_not_time",
    "{path} is sampled along an axis in {unit}, which gives no rate in hertz. Export the time "
    "waveform, or set `fs` to the samples per revolution times the shaft frequency.",
)
TIME_GAP = Message(
    "time_gap",
    "{path} has a gap in its time column after sample {sample:,}, from {before:.13g} to "
    "{after:.13g}, so samples are missing." + _UNEVEN,
)
TIME_REVERSED = Message(
    "time_reversed",
    "{path} has time running backwards after sample {sample:,}, from {before:.13g} to "
    "{after:.13g}." + _UNEVEN,
)
TIME_MISSING = Message("time_missing", "{path} has no time for sample {sample:,}." + _UNEVEN)
TIME_NONLINEAR = Message(
    "time_nonlinear", "{path} has a time column whose step changes over the recording." + _UNEVEN
)
COUNTER_GAP = Message(
    "counter_gap",
    "{path} has a gap in its sample counter, from {before:.13g} to {after:.13g}, so samples are "
    "missing." + _UNEVEN,
)
RATE_OVERRIDDEN = Message(
    "rate_overridden", "{path} states a rate of {stated_hz:g} Hz. `fs={fs:g}` was used instead."
)
NO_TIME_COLUMN = Message(
    "time_column_not_found",
    "{path} has no column {column!r} for `time_column`. Choose from {names}, by title or by "
    "index from 0.",
)


def get_uneven_template(template: str) -> str:
    """Reword an error about uneven sampling as the warning for when `fs` is set."""
    return template.replace(_UNEVEN, " Its samples were taken as evenly spaced.")


# Selection
NOT_SIMULTANEOUS = Message(
    "channels_not_simultaneous",
    "{path} has channels that are not simultaneous: {last} began {lag_s:.6g} s after {first}. "
    "Their phases cannot be compared sample by sample.",
)
CHANNELS_DIFFER = Message(
    "channels_differ",
    "{path} has channels of different lengths or rates: {descriptions}. Set `channels` to ones "
    "that match.",
)
CHANNEL_REPEATED = Message("channel_repeated", "{path}: `channels` names one channel twice.")
ONLY_TACHO = Message("only_tacho", "{path} has no channel besides the tacho. Omit `tacho`.")
TACHO_NOT_CONCURRENT = Message(
    "tacho_not_concurrent",
    "{path}: the tacho {channel} was not recorded at the same time as the channels, or has no "
    "sampling rate. Omit `tacho` and set `rpm`.",
)
SPAN_EMPTY = Message(
    "span_empty",
    "{path} lasts {duration_s:g} s and has nothing from {start_s:g} s on. Choose `start_s` and "
    "`stop_s` within it.",
)
