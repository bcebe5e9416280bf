import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile


@pytest.fixture
def wav_path(tmp_path):
    soundfile.write(tmp_path / "pump.wav", np.random.default_rng(0).normal(0, 0.1, 4000), 4000)
    return tmp_path / "pump.wav"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_main_full_stdout_gives_one_line(wav_path, options):
    with Path("/dev/full").open("w") as stdout:
        process = subprocess.run(
            [sys.executable, "-m", "shaftwise", "info", wav_path, *options],
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert process.returncode == 1
    assert process.stderr == "Error: The output could not be written: No space left on device.\n"


def test_main_shows_parameters_as_flags(cli, wav_path):
    result = cli("analyze", wav_path, "--rpm", "-1")
    assert result.code == 2
    assert "--rpm" in result.err
    assert "`" not in result.err
