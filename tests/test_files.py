import os
import stat

import pytest

from shaftwise.errors import WriteError
from shaftwise.files import write_atomically


@pytest.mark.skipif(os.name == "nt", reason="POSIX file modes")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_write_atomically_keeps_file_mode(tmp_path, mode):
    path = tmp_path / "table.csv"
    path.write_text("old")
    path.chmod(mode)
    with write_atomically(path) as temporary:
        temporary.write_text("new")
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_write_atomically_failure_keeps_existing_file(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")

    def write_until_disk_is_full():
        with write_atomically(path) as temporary:
            temporary.write_text("new")
            raise OSError(28, "No space left on device")

    with pytest.raises(WriteError, match="No space left"):
        write_until_disk_is_full()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
