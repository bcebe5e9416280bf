"""Save a small model of each method, and its scores, in a directory named after the format.

Run this once for each new format version. The directories of earlier versions must never change.
"""

import gzip
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import shaftwise as sw
from shaftwise.classification.method import METHODS, get_method
from shaftwise.classification.model_file import FORMAT_VERSION
from shaftwise.simulate.bearing import bearing

MAX_NONZERO_WEIGHTS = 3000


def simulate(fault, rpm, seed, duration_s=2):
    return bearing(fault, rpm=rpm, fs=8000, duration_s=duration_s, seed=seed, severity=1)


def prune_weights(model):
    """Return the model with all but its largest weights set to 0, so that it compresses well."""
    arrays = dict(model.fitted.to_arrays())
    for key, array in arrays.items():
        if key.startswith("layer.") and array.size > MAX_NONZERO_WEIGHTS:
            threshold = np.sort(abs(array), axis=None)[-MAX_NONZERO_WEIGHTS]
            arrays[key] = np.where(abs(array) > threshold, array, 0)
    fitted = get_method(model.method).from_arrays(arrays, version=model.fitted.version)
    return replace(model, fitted=fitted)


def main():
    directory = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    directory.mkdir()
    faults = ["normal", "outer_race", "inner_race"] * 3
    recordings = [simulate(fault, 1900 if i > 5 else 1500, i) for i, fault in enumerate(faults)]
    samples = np.vstack([simulate(fault, 1700, 99, 0.5).samples for fault in faults[:3]])
    np.save(directory / "samples.npy", samples := samples.astype("float32"))
    tests = [sw.Recording(row, fs=8000, rpm=1700, units="g") for row in samples]
    scores = {}
    for method in METHODS:
        model = prune_weights(sw.train(recordings, [*faults[:6], None, None, None], method=method))
        with tempfile.TemporaryDirectory() as temporary_directory:
            model.save(path := Path(temporary_directory, "model"))
            content = gzip.compress(path.read_bytes(), mtime=0)
        (directory / f"{method}.model.gz").write_bytes(content)
        scores[method] = [model.diagnose(recording).scores for recording in tests]
    (directory / "scores.json").write_text(json.dumps(scores, indent=1) + "\n")


if __name__ == "__main__":
    main()
