"""`evaluate`: every method on every split, under one protocol."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Unpack

from shaftwise.classification.amda.spectra import WINDOW_LENGTH
from shaftwise.classification.labels import find_healthy_class
from shaftwise.classification.method import Progress
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.errors import ModelError, SignalError, UsageError, require_positive
from shaftwise.evaluation import plan
from shaftwise.evaluation.dataset import LabeledRecording, Manifest, get_manifest_name, load_dataset
from shaftwise.evaluation.feature_study import FeatureStudy, study_features
from shaftwise.evaluation.fits import run_fits, score_fits
from shaftwise.evaluation.protocol import ALL_OTHERS, Protocol, Segment, Setting, Split
from shaftwise.evaluation.result import Evaluation
from shaftwise.evaluation.scores import Prediction, Score, Summary, summarize_scores
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions
from shaftwise.options.spec import reject_unknown_options, select_options
from shaftwise.results import Row

BASELINE_METHOD = "svm"

FEATURE_STUDY_SKIPPED = Message("feature_study_skipped", "Table 2 was left out. {cause}")


class EvaluateOptions(ReadOptions, MachineOptions, RunOptions, total=False):
    """The further keywords of `evaluate`."""


def evaluate(
    manifest: Manifest,
    methods: plan.Methods | None = None,
    *,
    settings: Setting | Iterable[Setting] | None = None,
    source: plan.DomainNames | None = None,
    target: plan.DomainNames | None = None,
    seed: int = 0,
    repeats: int = 1,
    segment_s: float | None = None,
    single_windows: bool = False,
    whole_recordings: bool = False,
    max_segments: int | None = None,
    features: bool = True,
    healthy: str | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
    **options: Unpack[EvaluateOptions],
) -> Evaluation:
    """Compare methods across conditions and machines, without leakage.

    Args:
        manifest: Its path, its entries, or (Recording, row) pairs as the simulators yield them.
        methods: Names, scikit-learn or skada classifiers, factories of torch modules,
            `WindowMethod` or `TorchMethod` objects. A dictionary gives them their names in the
            tables. By default, the AMDA paper's seven methods and the default method.
        settings: What training gets from the target. By default, all that the manifest allows.
        source: The conditions, speeds in rpm or machines that may be trained on. By default, all.
        target: Those that are tested. By default, all.
        seed: The first seed.
        repeats: The number of seeds.
        segment_s: The duration that gets one decision. By default, the longer of one second and
            ten revolutions.
        single_windows: Decide on each 2000-sample window, as the paper does.
        whole_recordings: Decide on each whole recording. This excludes the settings that train on
            the first half of a target recording.
        max_segments: The largest number of decisions on one recording.
        features: Whether to compute Table 2 and the feature figures.
        healthy: The healthy class, if it is not labelled normal or healthy.
        device: Where torch methods train.
        progress: Called with a description, the number of finished models and their total.
        options: Read and machine options for the rows that do not set them, and `jobs` or
            `scheduler`. Each row's machine options reach `train` and the model.

    Returns:
        The scores, every decision, the splits and the learned features.

    Raises:
        UsageError: An argument or keyword is invalid.
        ShaftwiseError: A file cannot be read, two rows share samples, or the manifest does not
            allow a requested setting. A method that fails on a split only marks its score.
    """
    reject_unknown_options(options, EvaluateOptions, function_name="evaluate")
    for name, value, minimum in (
        ("seed", seed, 0),
        ("repeats", repeats, 1),
        ("max_segments", 1 if max_segments is None else max_segments, 1),
    ):
        if not (isinstance(value, Integral) and value >= minimum):
            raise UsageError(f"`{name}` must be an integer of {minimum} or more, got {value}.")
    if segment_s is not None:
        segment_s = require_positive(segment_s, "`segment_s`")
    if (segment_s is not None) + single_windows + whole_recordings > 1:
        raise UsageError("Set only one of `segment_s`, `single_windows` and `whole_recordings`.")
    requested_settings = plan.parse_settings(settings)
    named_methods, method_diagnostics = plan.select_methods(methods)

    input_options = select_options(options, ReadOptions) | select_options(options, MachineOptions)
    dataset, diagnostics = load_dataset(manifest, input_options)
    classes = tuple(sorted({item.label for item in dataset}))
    healthy = find_healthy_class(classes, healthy)
    sources, source_names = plan.select_domains(dataset, source, "source")
    targets, target_names = plan.select_domains(dataset, target, "target")
    segment_length = None if segment_s is None else round(segment_s * dataset[0].recording.fs)
    protocol = Protocol(
        sources,
        targets,
        healthy,
        segment_length=WINDOW_LENGTH if single_windows else segment_length,
        max_segments=max_segments,
        whole_recordings=whole_recordings,
        pooled_source_name=", ".join(source_names) or ALL_OTHERS,
    )
    manifest_name = get_manifest_name(manifest)
    names, setting_diagnostics = plan.select_settings(requested_settings, protocol, manifest_name)
    splits = [split for name in names for split in protocol.generate_splits(name)]

    seeds = range(seed, seed + repeats)
    results = run_fits(
        splits,
        named_methods,
        seeds,
        healthy=healthy,
        device=device,
        progress=progress,
        run_options=select_options(options, RunOptions),
    )
    scores, predictions = score_fits(splits, named_methods, seeds, results)
    study, study_diagnostics = (
        _study_first_pair(protocol, named_methods, seed, device) if features else (None, [])
    )
    durations_s = {test.stop_s - test.start_s for split in splits for test in split.tests}
    domains = {"source": source_names, "target": target_names}
    return Evaluation(
        summaries=_summarize_methods(scores, predictions, healthy),
        scores=tuple(scores),
        predictions=tuple(predictions),
        splits=tuple(row for split in splits for row in _list_roles(split)),
        features=study,
        classes=classes,
        diagnostics=(*diagnostics, *method_diagnostics, *setting_diagnostics, *study_diagnostics),
        options={
            "manifest": manifest_name,
            "seeds": list(seeds),
            "decision_s": sorted({float(f"{duration_s:.2g}") for duration_s in durations_s}),
            "healthy": healthy,
            **{key: names for key, names in domains.items() if names},
        },
    )


def _summarize_methods(
    scores: Sequence[Score], predictions: Sequence[Prediction], healthy: str | None
) -> tuple[Summary, ...]:
    score_groups, prediction_groups = defaultdict(list), defaultdict(list)
    for score in scores:
        score_groups[score.setting, score.method].append(score)
    for prediction in predictions:
        prediction_groups[prediction.setting, prediction.method].append(prediction)
    summaries = [
        summarize_scores(group, prediction_groups[key], healthy)
        for key, group in score_groups.items()
    ]
    baselines = {row.setting: row.mean for row in summaries if row.method == BASELINE_METHOD}
    return tuple(
        row
        if row.mean is None or (baseline := baselines.get(row.setting)) is None
        else row._replace(over_svm=row.mean - baseline)
        for row in summaries
    )


def _study_first_pair(
    protocol: Protocol, methods: Sequence[plan.NamedMethod], seed: int, device: str
) -> tuple[FeatureStudy | None, list[Diagnostic]]:
    split = next((s for s in protocol.generate_splits("unlabelled") if s.is_trainable), None)
    if split is None:
        return None, []
    spaces = ["msda", "amda"] if plan.has_torch() else ["msda"]
    if any(named.method.name == "amda-pl" for named in methods):
        spaces.append("amda-pl")
    try:
        return study_features(split, spaces, seed=seed, device=device), []
    except (ModelError, SignalError) as error:
        return None, [FEATURE_STUDY_SKIPPED(cause=error.diagnostic or str(error))]


def _list_roles(split: Split) -> Iterator[Row]:
    """Yield a row for each training segment, and one for the tested span of each recording."""
    tested: dict[LabeledRecording, Segment] = {}
    for test in split.tests:
        tested[test.parent] = tested.get(test.parent, test)._replace(stop=test.stop)
    roles = [("labelled" if part.is_labeled else "unlabelled", part) for part in split.training]
    for role, segment in [*roles, *(("test", span) for span in tested.values())]:
        yield {
            "setting": split.setting,
            "source": split.source,
            "target": split.target,
            "role": role,
            "file": segment.parent.file,
            "start_s": segment.start_s,
            "stop_s": segment.stop_s,
        }
