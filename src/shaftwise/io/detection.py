"""Detection of a file's format from its first bytes, since extensions are unreliable."""

import re
import stat
from pathlib import Path

from shaftwise.io import messages
from shaftwise.io.source import InvalidFileError

_HEAD_BYTES = 2056
# The first match wins. Text matches every file.
FORMATS = {
    "wav": rb"(RIFF|RIFX|RF64)....WAVE|riff\x2e\x91",
    "flac": rb"fLaC",
    "mat": rb"MATLAB \d\.\d MAT-file"
    # Level 4 has no signature, but a type, two dimensions, a flag and a name's length and text.
    rb"|[\x00-\x34]\0\0\0.{8}[\0\1]\0\0\0[\x02-\x40]\0\0\0[A-Za-z]"
    rb"|\0\0[\3\4].{9}\0\0\0[\0\1]\0\0\0[\x02-\x40][A-Za-z]",
    "hdf5": rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n\x1a\n",
    "tdms": rb"TDSm",
    "uff": rb"(\xef\xbb\xbf)?\s*    -1 *[\r\n]+ {1,5}\d{1,4}(?!(\s+-?\d+[\r\n]){4})[b\s]",
    "lvm": rb"(\xef\xbb\xbf)?LabVIEW Measurement",
    "npy": rb"\x93NUMPY",
    "npz": rb"PK\x03\x04.{26}[^\x00/]{1,200}\.npy",
    "parquet": rb"PAR1",
    "xlsx": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    # A line of JSON above rows of numbers is the preamble of a text file.
    "json": rb"(\xef\xbb\xbf)?\s*(\{\s*\"|\[\s*[\[{\r\n])(?![^\n]*\}\r?\n\s*[^\s{}\[\]\",])",
    "text": rb"",
}


def detect_format(path: Path) -> str:
    """Return the key of `FORMATS` for a file."""
    check_regular_file(path)
    with path.open("rb", buffering=0) as stream:
        return match_format(stream.read(_HEAD_BYTES))


def match_format(content: bytes) -> str:
    """Return the key of `FORMATS` for a file that begins with `content`."""
    head = content[:_HEAD_BYTES]
    return next(name for name, pattern in FORMATS.items() if re.match(pattern, head, re.DOTALL))


def check_regular_file(path: Path) -> None:
    """Reject a directory, a device or an empty file."""
    try:
        status = path.stat()
    except ValueError as error:  # The path contains a null character.
        raise InvalidFileError(messages.NOT_FOUND()) from error
    if stat.S_ISDIR(status.st_mode):
        raise InvalidFileError(messages.IS_DIRECTORY())
    if not stat.S_ISREG(status.st_mode) or not status.st_size:
        raise InvalidFileError(messages.EMPTY())
