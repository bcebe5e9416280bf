import numpy as np
import pytest

import shaftwise as sw
from shaftwise.errors import collect_warnings


@pytest.fixture(scope="session")
def signal():
    """Two channels of 600 samples, which four decimals represent exactly."""
    angles = np.arange(600) / np.array([[3.1], [7.7]])
    samples = np.round(np.sin(angles + 1) + np.random.default_rng(0).normal(0, 0.3, (2, 600)), 4)
    samples.flags.writeable = False
    return samples


@pytest.fixture(scope="session")
def read():
    """`sw.read`, which must issue exactly the warning with the code `warns`, or none."""

    def read_checked(path, *, warns=None, **options):
        with collect_warnings() as diagnostics:
            recording = sw.read(path, **options)
        assert [diagnostic.code for diagnostic in diagnostics] == ([warns] if warns else [])
        assert all(path.name in str(diagnostic) for diagnostic in diagnostics)
        return recording

    return read_checked


@pytest.fixture(scope="session")
def read_error():
    """Return the diagnostic with which a file is rejected. Its text must name the file."""

    def get_diagnostic(path, **options):
        with pytest.raises(sw.ShaftwiseError) as error_info:
            sw.read(path, **options)
        assert path.name in str(error_info.value)
        return error_info.value.diagnostic

    return get_diagnostic


@pytest.fixture
def write_file(tmp_path):
    def write(content, name="pump.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def truncate():
    def remove_last_bytes(path, byte_count):
        path.write_bytes(path.read_bytes()[:-byte_count])
        return path

    return remove_last_bytes
