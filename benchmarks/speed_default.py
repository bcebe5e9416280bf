"""The default method, and start-up. All recordings are simulated."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from peers import MiniRocketRidge
from scipy.signal import welch
from sklearn.svm import SVC
from timing import Case, create_command, create_script

import shaftwise as sw
from shaftwise.simulate.bearing import FAULTS, bearing

SVM_TRAINING = """
import pandas as pd, numpy as np, soundfile, pickle
from scipy.signal import welch
from sklearn.svm import SVC
table = pd.read_csv({manifest!r})
rows = [np.log(welch(soundfile.read(file)[0], nperseg=512)[1]) for file in table.file]
pickle.dumps(SVC().fit([row - row.mean() for row in rows], table.label))
"""
SVM_DIAGNOSIS = """
import numpy as np, soundfile, pickle
from scipy.signal import welch
row = np.log(welch(soundfile.read({file!r})[0], nperseg=512)[1])
print(pickle.load(open({model!r}, "rb")).predict([row - row.mean()]))
"""


def simulate_pump(fault, *, rpm, seed, fs=25_600, duration_s=1.0, channel_count=1):
    parts = [
        bearing(
            fault, rpm=rpm, fs=fs, duration_s=duration_s, seed=seed + row, machine_seed=row + 40
        )
        for row in range(channel_count)
    ]
    return sw.Recording(np.vstack([p.samples for p in parts]).astype("float32"), fs=fs, rpm=rpm)


def compute_welch_features(recording):
    levels = np.log(welch(recording.samples, nperseg=512)[1]).ravel()
    return levels - levels.mean()


def fit_welch_svm(recordings, labels):
    return SVC().fit([compute_welch_features(recording) for recording in recordings], labels)


def map_calls(function, recordings):
    return lambda: [function(recording) for recording in recordings]


def generate_diagnosis_cases():
    for fs, duration_s, channel_count in (
        (12_000, 1, 1),
        (25_600, 1, 1),
        (51_200, 1, 1),
        (12_000, 1, 3),
        (25_600, 1, 3),
        (25_600, 10, 1),
    ):
        simulate = partial(simulate_pump, fs=fs, channel_count=channel_count)
        training = [simulate(fault, rpm=1500, seed=1, duration_s=4) for fault in FAULTS]
        model, svm = sw.train(training, FAULTS), fit_welch_svm(training, FAULTS)
        tests = [
            simulate(f, rpm=rpm, seed=2, duration_s=duration_s)
            for f in FAULTS
            for rpm in (1100, 2300)
        ]
        yield Case(
            "Model.diagnose, ten calls",
            f"{channel_count} × {duration_s} s at {fs / 1000:g} kHz",
            map_calls(model.diagnose, tests),
            "Welch, SVM",
            map_calls(
                lambda recording, svm=svm: svm.predict([compute_welch_features(recording)]), tests
            ),
            rounds=30,
        )
    options = {"bearing": "6205"}
    model = sw.train([simulate_pump(f, rpm=1500, seed=1, duration_s=4) for f in FAULTS], FAULTS)
    described = sw.train(
        [simulate_pump(f, rpm=1500, seed=1, duration_s=4) for f in FAULTS], FAULTS, **options
    )
    tests = [simulate_pump(fault, rpm=1500, seed=2, duration_s=4) for fault in FAULTS]
    yield Case(
        "Model.diagnose with a bearing, five calls",
        "1 × 4 s at 25.6 kHz",
        map_calls(partial(described.diagnose, **options), tests),
        "analyze, and diagnose without it",
        map_calls(lambda test: (sw.analyze(test, **options), model.diagnose(test)), tests),
    )


def generate_training_cases(directory):
    unique_recordings = [
        simulate_pump(FAULTS[i % 5], rpm=(1200, 1800)[i % 2], seed=i) for i in range(500)
    ]
    for count in (50, 500, 5000):
        recordings, labels = (unique_recordings * 10)[:count], [*FAULTS] * (count // 5)
        ours = partial(sw.train, recordings, labels)
        yield Case(
            "train",
            f"{count} × 1 s",
            ours,
            "Welch, SVM",
            partial(fit_welch_svm, recordings, labels),
        )
        if count == 50:
            rocket = partial(ours, method=MiniRocketRidge)
            yield Case("train", f"{count} × 1 s", ours, "MiniRocket, ridge", rocket)
        half_labels = [label if i % 2 else None for i, label in enumerate(labels)]
        yield Case(
            "train, half unlabelled", f"{count} × 1 s", partial(sw.train, recordings, half_labels)
        )

    lines = ["file,label,rpm"]
    for index, recording in enumerate(unique_recordings):
        soundfile.write(
            directory / f"{index}.wav", recording.samples[0], int(recording.fs), subtype="FLOAT"
        )
        lines.append(f"{directory / f'{index}.wav'},{FAULTS[index % 5]},{recording.rpm}")
    for count in (50, 500):
        (manifest := directory / f"{count}.csv").write_text("\n".join(lines[: count + 1]))
        ours = create_command("train", manifest, "-o", directory / "pump.model")
        peer = create_script(SVM_TRAINING.format(manifest=str(manifest)))
        yield Case("shaftwise train", f"{count} × 1 s", ours, "Welch, SVM script", peer)
    sw.train(unique_recordings[:50], [*FAULTS] * 10).save(directory / "pump.model")
    (directory / "svm.pickle").write_bytes(
        pickle.dumps(fit_welch_svm(unique_recordings[:50], [*FAULTS] * 10))
    )


def generate_startup_cases(directory):
    yield Case(
        "shaftwise --help",
        "",
        create_command("--help"),
        "import numpy",
        create_script("import numpy"),
    )
    ours = create_command("diagnose", directory / "pump.model", directory / "0.wav", "--rpm", 1200)
    script = SVM_DIAGNOSIS.format(
        file=str(directory / "0.wav"), model=str(directory / "svm.pickle")
    )
    for name, code in (
        ("import sklearn.svm, scipy.signal", "import sklearn.svm, scipy.signal"),
        ("Welch, SVM script", script),
    ):
        yield Case("shaftwise diagnose", "one WAV", ours, name, create_script(code))


def generate_cases():
    yield from generate_diagnosis_cases()
    with tempfile.TemporaryDirectory() as directory:
        yield from generate_training_cases(Path(directory))
        yield from generate_startup_cases(Path(directory))
