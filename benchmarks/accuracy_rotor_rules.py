"""How often `analyze` names a rotor's fault, from two probes and from one.

    python benchmarks/accuracy_rotor_rules.py [DATA] [--seed 11] [--count 50]

DATA is the directory of measured recordings. Without it, only the models are evaluated.
"""

import argparse
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import rotor_models

import shaftwise as sw
from shaftwise.io.manifest import collect_inputs
from shaftwise.rules.rotor import RULES
from shaftwise.simulate import rotor

ROTOR_FAULTS = {fault for rule in RULES for fault in rule.faults}
UNSPECIFIC_FAULTS = {"high_vibration", "subsynchronous"}
OUTCOMES = ("First", "Also named", "No specific name", "Wrong name", "Healthy")
# Machines with healthy rotors. Those without a stated unit are read as if they were in g.
HEALTHY_ROTORS = {
    "rigs/hust": lambda entry: True,
    "rigs/paderborn": lambda entry: True,
    "rigs/cwru": lambda entry: True,
    "rigs/adi": lambda entry: entry.label == "normal",
    "rigs/mafaulda": lambda entry: entry.label == "normal",
    "histories/ims-1": lambda entry: True,
    "histories/ims-2": lambda entry: True,
}


def classify_outcome(expected_fault, recording, options):
    analysis = sw.analyze(recording, **options)
    faults = [f.fault for f in analysis.findings if f.fault in ROTOR_FAULTS | UNSPECIFIC_FAULTS]
    if expected_fault in faults:
        return "First" if faults[0] == expected_fault else "Also named"
    if set(faults) - UNSPECIFIC_FAULTS or (expected_fault is None and "subsynchronous" in faults):
        return "Wrong name"
    return "Healthy" if analysis.status == "healthy" else "No specific name"


def generate_probe_trials(name, fault, recording, options):
    yield f"{name}, two probes", fault, recording, options
    for index in (0, 1):
        single = {key: options[key] for key in options.keys() - {"probe_angles", "rotation"}}
        yield f"{name}, one probe", fault, recording.pick(index), single


def generate_trials(data_directory, seed, count):
    """Yield each trial's group, expected fault, recording and options."""
    for model, fault, recording in rotor_models.generate_trials(seed, count):
        yield from generate_probe_trials(f"Model: {model}", fault, recording, rotor_models.OPTIONS)
    for recording, truth in rotor.dataset(seed=seed, count=count):
        fault = None if truth["label"] == "normal" else truth["label"]
        options = {key: truth[key] for key in ("probe_angles", "rotation", "alert")}
        recording = recording.replace(tacho=None, rpm=0.97 * truth["rpm"])
        name = f"Simulator: {'faulty' if fault else 'healthy'}"
        yield from generate_probe_trials(name, fault, recording, options)
    if data_directory is None:
        return
    for entry in collect_inputs([data_directory / "rotor/wuhan/manifest.csv"]):
        fault = entry.label if entry.label in ("rub", "misalignment") else None
        yield f"wuhan: {entry.label}", fault, entry.read(), {}
    for name, has_healthy_rotor in HEALTHY_ROTORS.items():
        for entry in filter(
            has_healthy_rotor, collect_inputs([data_directory / name / "manifest.csv"])
        ):
            recording = entry.read()
            units = [unit or "g" for unit in recording.units]
            yield f"{name}: healthy rotors", None, recording.replace(units=units, copy=False), {}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--count", type=int, default=50, help="machines of each model")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sw.ShaftwiseWarning)
    counts = defaultdict(Counter)
    for group, *trial in generate_trials(arguments.data, arguments.seed, arguments.count):
        counts[group][classify_outcome(*trial)] += 1
    print(f"| Data | Records | {' | '.join(OUTCOMES)} |\n|---|{'--:|' * (1 + len(OUTCOMES))}")
    for group, counter in counts.items():
        cells = " | ".join(str(counter[outcome]) for outcome in OUTCOMES)
        print(f"| {group} | {counter.total()} | {cells} |")


if __name__ == "__main__":
    main()
