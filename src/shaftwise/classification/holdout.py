"""A model's accuracy on each condition and each machine, when that is left out of training."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Literal

import numpy as np

from shaftwise.classification.method import ignore_progress
from shaftwise.classification.model import HeldOutScore, Model
from shaftwise.classification.preparation import Example, Mapper, PreparedTrainingData
from shaftwise.errors import collect_warnings

# These bound the time of the validation, whatever the amount of training data.
MAX_FOLD_COUNT, MAX_TESTS_PER_CLASS = 8, 10


def score_held_out(
    data: PreparedTrainingData, *, seed: int, device: str, mapper: Mapper
) -> tuple[HeldOutScore, ...]:
    """Score each machine and each condition of which the others have two classes or more."""
    folds: dict[Literal["condition", "machine"], list[str]] = {
        "machine": [example.machine_name or "" for example in data.examples],
        "condition": [example.condition or "" for example in data.examples],
    }
    # Training on all the data has already issued every warning.
    with collect_warnings():
        return tuple(
            score
            for kind, names in folds.items()
            for score in _score_folds(data, kind, names, seed=seed, device=device, mapper=mapper)
        )


def _score_folds(
    data: PreparedTrainingData,
    kind: Literal["condition", "machine"],
    names: Sequence[str],
    *,
    seed: int,
    device: str,
    mapper: Mapper,
) -> Iterator[HeldOutScore]:
    labels, folds = np.array([example.label or "" for example in data.examples]), np.array(names)
    fold_names = list(dict.fromkeys(folds[(labels != "") & (folds != "")].tolist()))
    for name in _subsample_items(fold_names, MAX_FOLD_COUNT):
        is_held_out = folds == name
        trained_classes = set(labels[~is_held_out]) - {""}
        classes = sorted(set(labels[is_held_out]) & trained_classes)
        # A specimen has one class. A condition with one class would not test a distinction.
        if len(trained_classes) < 2 or len(classes) < (1 if kind == "machine" else 2):
            continue
        remaining = data.select(np.flatnonzero(~is_held_out).tolist())
        model = remaining.fit(seed=seed, device=device, progress=ignore_progress)
        indices = [
            index
            for label in classes
            for index in _subsample_items(
                np.flatnonzero(is_held_out & (labels == label)).tolist(), MAX_TESTS_PER_CLASS
            )
        ]
        results = mapper(
            partial(_predict_example, model), [data.examples[index] for index in indices]
        )
        predicted, is_confident = map(np.array, zip(*results, strict=True))
        is_right = predicted == labels[indices]
        yield HeldOutScore(
            kind,
            name,
            len(indices),
            fmean(is_right[labels[indices] == label].mean() for label in classes),
            int(is_confident.sum()),
            int((is_confident & ~is_right).sum()),
        )


def _predict_example(model: Model, example: Example) -> tuple[str, bool]:
    machine = example.point.machine if example.point else None
    verdict = model.predict(example.read(), machine=machine)
    return verdict.label, verdict.confident


def _subsample_items[Item](items: list[Item], max_count: int) -> list[Item]:
    return items[:: max(math.ceil(len(items) / max_count), 1)]
