"""The evaluation protocols on cached features of the default method, for fitting its parameters.

A data set is a rig, or a variant of one that is named RIG.VARIANT: a single channel, or a lower
sampling rate. The variants of a rig are always left out of a fit together with it.
"""

import os
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

import shaftwise as sw
from shaftwise.classification.conditions import name_conditions_by_speed
from shaftwise.classification.machine_evidence import collect_machine_evidence
from shaftwise.classification.method import TrainingSet
from shaftwise.classification.template.feature_groups import get_layout
from shaftwise.classification.template.features import extract_window_features, summarize_recording
from shaftwise.classification.template.method import TemplateMethod
from shaftwise.dsp.rate import resample_signal
from shaftwise.errors import collect_warnings
from shaftwise.features.feature_set import FeatureSet
from shaftwise.machine.description import Machine
from shaftwise.rules.engine import analyze_features
from shaftwise.simulate import bearing, compressor, gearbox, rotor

DATA = Path(os.environ.get("SHAFTWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))
RIGS = ("adi", "cwru", "engine", "hit", "mafaulda", "motor-audio", "paderborn")
VARIANTS = (
    *("adi.channel0", "adi.channel1", "adi.channel2", "hit.rate16"),
    *(f"{rig}.rate4" for rig in RIGS[1:]),
)
SPECIMENS = tuple(f"{rig}.specimens" for rig in ("cwru", "hit", "hust", "paderborn"))
OTHER_RIGS = ("hust", "air-compressor")
SIMULATED = ("simulated-compressor", "simulated-bearing", "simulated-gearbox", "simulated-rotor")
DATA_SETS = RIGS + VARIANTS + OTHER_RIGS + SIMULATED
SEED = 2027


class Example(NamedTuple):
    """A recording's labels, the summaries of it and of its first half, and its test segments."""

    label: str
    condition: str
    machine: str | None
    summary: object
    first_half: object
    segments: list
    evidence: dict | None


class Trial(NamedTuple):
    """A training set, and the test examples of each target condition."""

    training: list
    labels: list
    targets: list


def get_rig(name):
    return name.partition(".")[0]


def simulate(name):
    match name.removeprefix("simulated-"):
        case "compressor":
            return compressor.dataset(seed=SEED, count=2, fs=10_000)
        case "bearing":
            return bearing.dataset(seed=SEED, count=2)
        case "gearbox":
            return gearbox.dataset(seed=SEED, count=2)
    return [
        pair
        for rpm in (1800, 2400, 3000)
        for pair in rotor.dataset(seed=SEED + rpm, count=3, rpm=rpm, fs=4096, duration_s=4)
    ]


def read_recordings(name):
    """Return a data set's recordings, labels, condition names and machine names."""
    rig, _, variant = name.partition(".")
    if rig in SIMULATED:
        rows = [
            (recording, row["label"], None, None, Machine()) for recording, row in simulate(rig)
        ]
    else:
        path = DATA / "rigs" / rig / "by-specimen.csv"
        if name not in SPECIMENS or not path.exists():
            path = path.with_name("manifest.csv")
        rows = [
            (entry.read(), entry.label, entry.condition, entry.machine, entry.get_machine())
            for entry in sw.read_manifest(path)
        ]
    speeds = name_conditions_by_speed([row[0].rpm for row in rows])
    for (recording, label, condition, *machine), speed in zip(rows, speeds, strict=True):
        if variant.startswith("channel"):
            recording = recording.pick(int(variant.removeprefix("channel")))
        elif variant.startswith("rate"):
            fs = recording.fs / int(variant.removeprefix("rate"))
            samples = resample_signal(recording.samples, recording.fs, fs)
            recording = recording.replace(samples=samples, fs=fs)
        yield recording, label, condition or speed, *machine


def get_test_segments(recording, name):
    """Return up to two segments of the second half, or a short recording whole."""
    if name == "air-compressor" or name in SPECIMENS:
        return [recording]
    half_s = recording.duration_s / 2
    segment_s = min(max(1, 600 / recording.rpm), half_s)
    starts = half_s + segment_s * np.arange(min(int(half_s / segment_s + 1e-9), 2))
    return [recording.crop(start, start + segment_s) for start in starts]


def measure_evidence(recording, machine):
    if not machine.bearings:
        return None
    return collect_machine_evidence(analyze_features(FeatureSet(recording, machine)))


@cache
def load_examples(name):
    examples = []
    with collect_warnings():
        for recording, *names, machine in read_recordings(name):
            layout = get_layout(len(recording.channels))
            segments = [
                (
                    extract_window_features(segment, layout),
                    segment,
                    measure_evidence(segment, machine),
                )
                for segment in get_test_segments(recording, name)
            ]
            half = (
                recording
                if name == "air-compressor"
                else recording.crop(0, recording.duration_s / 2)
            )
            examples.append(
                Example(
                    *names,
                    summarize_recording(recording),
                    summarize_recording(half),
                    segments,
                    measure_evidence(recording, machine),
                )
            )
    return examples


def get_trials(name, setting="none"):
    """Return the trials of a setting of `sw.evaluate`, or of "same": halves at one condition."""
    conditions = {}
    for example in load_examples(name):
        key = example.machine if name in SPECIMENS else example.condition
        conditions.setdefault(key, []).append(example)

    def create_trial(sources, targets, extra=(), extra_label=None):
        halves = [example._replace(summary=example.first_half) for example in extra]
        labels = [example.label for example in sources] + [extra_label] * len(extra)
        return Trial([*sources, *halves], labels, targets)

    if name == "air-compressor":
        targets = conditions["rerecorded"]
        # Each half of the files is tested, with the other half as the unlabelled data.
        return [
            create_trial(conditions["original"], [tests], extra if setting == "unlabelled" else ())
            for tests, extra in permutations([targets[::2], targets[1::2]])
        ]
    groups = list(conditions.values())
    if setting == "same":
        halves = [[row._replace(summary=row.first_half) for row in group] for group in groups]
        return [create_trial(group, [group]) for group in halves]
    if setting == "none" and name not in SPECIMENS:
        return [create_trial(g, [other for other in groups if other is not g]) for g in groups]
    if setting == "others" or name in SPECIMENS:
        return [
            create_trial([row for other in groups if other is not g for row in other], [g])
            for g in groups
        ]
    trials = []
    for sources, targets in permutations(groups, 2):
        classes = sorted({example.label for example in targets})
        given = {
            "unlabelled": classes,
            "partial": classes[::2],
            "healthy": ["normal"],
            "one class": classes[:1],
        }[setting]
        if extra := [example for example in targets if example.label in given]:
            label = "normal" if setting == "healthy" else None
            trials.append(create_trial(sources, [targets], extra, label))
    return trials


def fit_trial(trial, parameters):
    """Return the fitted classifier and its classes."""
    classes = tuple(sorted({label for label in trial.labels if label}))
    machines = [example.machine or "" for example in trial.training]
    training_set = TrainingSet(
        features=[example.summary for example in trial.training],
        labels=[label and classes.index(label) for label in trial.labels],
        conditions=np.unique([row.condition for row in trial.training], return_inverse=True)[1],
        classes=classes,
        healthy_index=classes.index("normal") if "normal" in classes else None,
        machines=np.unique(machines, return_inverse=True)[1] if any(machines) else None,
        machine_evidence=[example.evidence for example in trial.training],
    )
    with collect_warnings():
        method = TemplateMethod(parameters)
        return method.fit(training_set, seed=0, device="cpu", progress=print), classes


def iterate_tests(trial):
    """Yield each test's weight in the balanced accuracy, its label, and the classifier's input."""
    for targets in trial.targets:
        labels = [example.label for example in targets for _ in example.segments]
        for example in targets:
            weight = 1 / (labels.count(example.label) * len(set(labels)))
            for test in example.segments:
                yield weight, example.label, test


def remove_each_class(trial):
    """Yield trials that test one class which training lacks, if two classes remain."""
    classes = sorted(set(trial.labels))
    for removed in classes if len(classes) > 2 else ():
        kept = [example for example in trial.training if example.label != removed]
        targets = [[row for row in group if row.label == removed] for group in trial.targets]
        yield Trial(kept, [example.label for example in kept], [rows for rows in targets if rows])


def score_trials(trials, parameters):
    """Return the balanced accuracy, the confident fraction, and the accuracy within that."""
    rows = []
    for trial in trials:
        classifier, classes = fit_trial(trial, parameters)
        for weight, label, test in iterate_tests(trial):
            prediction = classifier.predict_features(*test)
            is_right = classes[prediction.scores.argmax()] == label
            rows.append((weight, is_right, prediction.rejection is None))
    if not rows:
        return np.full(3, np.nan)
    weights, is_right, is_confident = np.array(rows).T
    precision = is_right @ is_confident / is_confident.sum() if is_confident.any() else np.nan
    return 100 * np.array([np.average(is_right, weights=weights), is_confident.mean(), precision])
