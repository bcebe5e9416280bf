"""Selection of the methods, settings, sources and targets of an evaluation."""

import importlib.util
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from shaftwise.classification.amda.methods import PAPER_METHODS, parse_method_name
from shaftwise.classification.conditions import SAME_SPEED_RATIO
from shaftwise.classification.method import Method, resolve_method
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.errors import ShaftwiseError, UsageError
from shaftwise.evaluation.dataset import LabeledRecording
from shaftwise.evaluation.protocol import SETTINGS, TARGET_TRAINING_SETTINGS, Protocol, Setting
from shaftwise.names import get_natural_sort_key, normalize_name

type Methods = Iterable[Any] | Mapping[str, Any] | Any
type DomainNames = str | float | Iterable[str | float]

TORCH_METHODS_SKIPPED = Message(
    "torch_methods_skipped", "torch is not installed, so {methods} were left out."
)
DUPLICATE_METHOD_NAME = Message(
    "duplicate_method_name", "Two methods are called {name}. Name them in a dictionary."
)
NO_METHODS = Message("no_methods", "`methods` is empty. Name one or more, or leave it out.")
UNKNOWN_SETTING = Message("unknown_setting", "`settings` must be among {choices}, got {names}.")
UNKNOWN_DOMAIN = Message(
    "unknown_domain", "`{parameter}={name}` is no condition or machine. Choose from {choices}."
)
SETTING_IMPOSSIBLE = Message(
    "setting_impossible", "{manifest} cannot be evaluated in the setting {setting}: {obstacle}"
)
SETTINGS_SKIPPED = Message("settings_skipped", "Left out {settings}: {obstacle}")
UNNAMED_MACHINES_SKIPPED = Message(
    "unnamed_machines_skipped", "{count} recordings name no machine, and are left out of machines."
)
HALVES_OF_ONE_RECORDING = Message(
    "halves_of_one_recording",
    "In unlabelled, partial and healthy, the target's training data and its tests are the two "
    "halves of one recording. That is usual in benchmarks, and flatters every method that adapts.",
)

NO_HEALTHY_CLASS = Message(
    "no_healthy_class_to_evaluate", "no class is labelled normal or healthy. Set `healthy`."
)
SINGLE_CONDITION = Message(
    "single_condition",
    "source and target have one condition only ({condition}), and a comparison across conditions "
    "needs two. Add another speed, or an 'rpm' or 'condition' column.",
)
TOO_FEW_MACHINES = Message(
    "too_few_machines",
    "source and target name fewer than two machines in a 'machine' or 'specimen' column.",
)
TARGET_NOT_HELD_OUT = Message(
    "target_not_held_out",
    "training gets the first half of target recordings, so `whole_recordings` cannot test them.",
)


@dataclass(frozen=True, eq=False)
class NamedMethod:
    """A method under its name in the tables."""

    name: str
    method: Method


def has_torch() -> bool:
    """Return whether networks can be trained."""
    return importlib.util.find_spec("torch") is not None


def select_methods(methods: Methods | None) -> tuple[list[NamedMethod], list[Diagnostic]]:
    """Resolve the methods and give them distinct names.

    Args:
        methods: See `evaluate`. None selects the paper's seven and the default method.

    Returns:
        The methods, and a diagnostic if any of the default ones needs torch and is left out.
    """
    diagnostics = []
    if methods is None:
        skipped = [name for name in PAPER_METHODS if parse_method_name(name).requires_torch]
        if has_torch():
            skipped = []
        else:
            diagnostics.append(TORCH_METHODS_SKIPPED(methods=skipped))
        methods = [name for name in (*PAPER_METHODS, "default") if name not in skipped]
    if isinstance(methods, Mapping):
        resolved = {str(name): resolve_method(method) for name, method in methods.items()}
    else:
        resolved = {}
        is_single = isinstance(methods, str) or hasattr(methods, "fit") or callable(methods)
        for given in [methods] if is_single or not isinstance(methods, Iterable) else methods:
            method = resolve_method(given)
            name = given.strip().lower() if isinstance(given, str) else method.name
            if name in resolved and resolved[name] != method:
                raise UsageError(DUPLICATE_METHOD_NAME(name=name))
            resolved[name] = method
    if not resolved:
        raise UsageError(NO_METHODS())
    return [NamedMethod(name, method) for name, method in resolved.items()], diagnostics


def select_domains(
    dataset: Sequence[LabeledRecording], names: DomainNames | None, parameter: str
) -> tuple[Sequence[LabeledRecording], list[str]]:
    """Select the recordings of some conditions or machines.

    Args:
        dataset: Every recording.
        names: Conditions, machines or speeds in rpm. None selects every recording.
        parameter: What an error calls `names`.

    Returns:
        The recordings, and the names as the dataset spells them.
    """
    if names is None:
        return dataset, []
    requested = [names] if isinstance(names, str) or not isinstance(names, Iterable) else [*names]
    if not requested:
        return dataset, []
    groups = dict(_find_domain(dataset, name, parameter) for name in requested)
    selected = {item for group in groups.values() for item in group}
    return [item for item in dataset if item in selected], list(groups)


def parse_settings(settings: Iterable[str] | None) -> list[Setting] | None:
    """Validate the requested settings, and remove duplicates."""
    if settings is None:
        return None
    names = list(dict.fromkeys([settings] if isinstance(settings, str) else settings))
    if not names or set(names) - set(SETTINGS):
        raise UsageError(UNKNOWN_SETTING(choices=list(SETTINGS), names=names or "none of them"))
    return cast("list[Setting]", names)


def select_settings(
    requested: Sequence[Setting] | None, protocol: Protocol, manifest_name: str
) -> tuple[Sequence[Setting], list[Diagnostic]]:
    """Return the settings to run, by default all that are possible, and diagnostics on them.

    Raises:
        ShaftwiseError: A requested setting is impossible, or every setting is.
    """
    obstacles = {name: cause for name in SETTINGS if (cause := _find_obstacle(name, protocol))}
    settings = requested or [name for name in SETTINGS if name not in obstacles] or ["none"]
    for setting in settings:
        if setting in obstacles:
            raise ShaftwiseError(
                SETTING_IMPOSSIBLE(
                    manifest=manifest_name, setting=setting, obstacle=obstacles[setting]
                )
            )
    items = {*protocol.sources, *protocol.targets}
    unnamed_count = sum(item.machine_name is None for item in items)
    skipped = defaultdict(list)
    for setting, obstacle in () if requested else obstacles.items():
        if setting != "machines" or unnamed_count < len(items):
            skipped[obstacle].append(setting)
    diagnostics = [
        SETTINGS_SKIPPED(settings=names, obstacle=obstacle) for obstacle, names in skipped.items()
    ]
    if "machines" in settings and unnamed_count:
        diagnostics.append(UNNAMED_MACHINES_SKIPPED(count=unnamed_count))
    if set(TARGET_TRAINING_SETTINGS) & set(settings):
        diagnostics.append(HALVES_OF_ONE_RECORDING())
    return settings, diagnostics


def _find_obstacle(setting: Setting, protocol: Protocol) -> Diagnostic | None:
    if next(protocol.generate_folds(setting), None) is None:
        if setting == "machines":
            return TOO_FEW_MACHINES()
        return SINGLE_CONDITION(condition=protocol.targets[0].condition)
    if protocol.whole_recordings and setting in TARGET_TRAINING_SETTINGS:
        return TARGET_NOT_HELD_OUT()
    return NO_HEALTHY_CLASS() if setting == "healthy" and protocol.healthy is None else None


def _find_domain(
    dataset: Sequence[LabeledRecording], name: str | float, parameter: str
) -> tuple[str, list[LabeledRecording]]:
    """Match a condition, else a machine, else the one condition that runs at a speed."""
    conditions, machines = defaultdict(list), defaultdict(list)
    for item in dataset:
        conditions[item.condition].append(item)
        if item.machine_name:
            machines[item.machine_name].append(item)
    key = normalize_name(str(name))
    for known, items in (*conditions.items(), *machines.items()):
        if normalize_name(known) == key:
            return known, items
    if (match := re.fullmatch(r"(\d+\.?\d*)(?:rpm)?", key)) and (rpm := float(match[1])):
        matches = {
            item.condition
            for item in dataset
            if item.recording.rpm
            and abs(math.log(item.recording.rpm / rpm)) <= math.log(SAME_SPEED_RATIO)
        }
        if len(matches) == 1:
            return (condition := matches.pop()), conditions[condition]
    choices = [*conditions, *sorted(machines, key=get_natural_sort_key)]
    raise UsageError(UNKNOWN_DOMAIN(parameter=parameter, name=name, choices=choices))
