"""The distinct fits that a set of splits needs, their execution, and their scores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from shaftwise import batch
from shaftwise.classification.method import Progress
from shaftwise.errors import SignalError
from shaftwise.evaluation.plan import NamedMethod
from shaftwise.evaluation.protocol import Segment, Split
from shaftwise.evaluation.scores import Prediction, Score, compute_balanced_accuracy
from shaftwise.evaluation.trials import Decision, Trial, shuffle_segments


class FitKey(NamedTuple):
    """What determines a model. Splits that agree in this share one fit."""

    named_method: NamedMethod
    training: tuple[Segment, ...]
    seed: int


class FitResult(NamedTuple):
    """A model's decision on each segment that any split tests it on, or the error."""

    decisions: Mapping[Segment, Decision]
    fit_s: float | None
    error: str | None


def run_fits(
    splits: Sequence[Split],
    methods: Sequence[NamedMethod],
    seeds: range,
    *,
    healthy: str | None,
    device: str,
    progress: Progress | None,
    run_options: Mapping[str, Any],
) -> dict[FitKey, FitResult]:
    """Train and test each distinct model once."""
    segments: dict[FitKey, set[Segment]] = defaultdict(set)
    for split in splits:
        for method in methods:
            for key in _get_fit_keys(split, method, seeds):
                segments[key].update(split.tests)
    tests = {key: shuffle_segments(segments[key], key.seed) for key in segments}
    trials = (
        Trial.from_segments(
            key.named_method.method,
            key.training,
            tests[key],
            healthy=healthy,
            seed=key.seed,
            device=device,
        )
        for key in tests
    )
    results = {}
    for key, (decisions, fit_s, error) in zip(
        tests, batch.run(Trial.run, trials, **run_options), strict=True
    ):
        if error:
            error = _find_unusable_segment([*key.training, *tests[key]], key.named_method) or error
        results[key] = FitResult(dict(zip(tests[key], decisions, strict=not error)), fit_s, error)
        if progress:
            progress("Training and testing", len(results), len(tests))
    return results


def score_fits(
    splits: Sequence[Split],
    methods: Sequence[NamedMethod],
    seeds: range,
    results: Mapping[FitKey, FitResult],
) -> tuple[list[Score], list[Prediction]]:
    """Return a score for each split and method, and every decision behind those."""
    scores, all_predictions = [], []
    for split in splits:
        note = _describe_missing_classes(split)
        for method in methods:
            score = Score(split.setting, method.name, split.source, split.target, claim=split.claim)
            keys = _get_fit_keys(split, method, seeds)
            if error := next(filter(None, (results[key].error for key in keys)), None):
                scores.append(score._replace(note=f"{method.name}: {error}", failed=True))
                continue
            predictions = [
                row for key in keys for row in _label_decisions(split, key, results[key])
            ]
            fit_s = fmean(results[key].fit_s or 0 for key in keys) if keys else None
            accuracy = compute_balanced_accuracy(predictions)
            scores.append(score._replace(accuracy=accuracy, fit_s=fit_s, note=note))
            all_predictions += predictions
    return scores, all_predictions


def _get_fit_keys(split: Split, named_method: NamedMethod, seeds: range) -> list[FitKey]:
    uses_unlabeled = named_method.method.uses_unlabeled
    training = tuple(segment for segment in split.training if segment.is_labeled or uses_unlabeled)
    return [FitKey(named_method, training, seed) for seed in seeds] if split.is_trainable else []


def _find_unusable_segment(segments: Sequence[Segment], named_method: NamedMethod) -> str | None:
    """Return the error for the first segment that the method cannot take, with its file name."""
    try:
        for segment in sorted(segments, key=lambda segment: (segment.parent.file, segment.start)):
            fs = segment.parent.recording.fs
            segment.require_usable(named_method.method.get_min_sample_count(fs))
    except SignalError as error:
        return str(error)
    return None


def _label_decisions(split: Split, key: FitKey, result: FitResult) -> Iterator[Prediction]:
    training_classes = split.training_classes
    for segment in split.tests:
        item, decision = segment.parent, result.decisions[segment]
        yield Prediction(
            setting=split.setting,
            method=key.named_method.name,
            seed=key.seed,
            source=split.source,
            target=split.target,
            file=item.file,
            start_s=segment.start_s,
            stop_s=segment.stop_s,
            label=item.label,
            predicted=decision.label,
            confident=decision.confident,
            scored=item.label in training_classes,
            machine=item.machine_name,
        )


def _describe_missing_classes(split: Split) -> str:
    """Return the `note` of a split's scores: the classes that one of its sides lacks."""
    if not split.is_trainable:
        return "training has one class only"
    trained, tested = split.training_classes, {segment.parent.label for segment in split.tests}
    notes = []
    if untrained := sorted(tested - trained):
        notes.append(f"not in training, so not scored: {', '.join(untrained)}")
    if (untested := sorted(trained - tested)) and split.setting != "machines":
        notes.append(f"not in the target: {', '.join(untested)}")
    conditions = {segment.parent.condition for segment in split.training}
    if split.setting == "healthy" and len(conditions) == 1:
        notes.append("training got nothing from the target")
    return "; ".join(notes)
