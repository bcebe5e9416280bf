"""Fit the default method's weights and confidence rule, and score it on rigs left out of the fit.

    python benchmarks/fit_default.py

Each rig is scored with parameters that were fitted without it and its variants. The parameters
that are printed first are fitted on everything, and belong in the template package's parameters.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from default_trials import (
    DATA_SETS,
    OTHER_RIGS,
    RIGS,
    SIMULATED,
    SPECIMENS,
    fit_trial,
    get_rig,
    get_trials,
    iterate_tests,
    remove_each_class,
    score_trials,
)
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from shaftwise.classification.template.feature_groups import get_layout
from shaftwise.classification.template.margins import measure_margin
from shaftwise.classification.template.parameters import (
    TRAINED_SPEED_RULE,
    DecisionParameters,
    MarginStatistics,
    TemplateParameters,
)
from shaftwise.cli.terminal import print_stdout, print_table

GROUPS = [group.name for group in get_layout(2).groups]
L2_PENALTY = 0.02
# The loss of a test is -log(p + this), so that hopeless tests do not dominate the fit.
MIN_PROBABILITY = 0.05
STATISTICS = (
    *("agreement", "fine_retention", "coarse_retention"),
    *("order_margin", "has_two_classes", "seen_novelty"),
)
# The threshold lets this fraction of the classes that training lacks pass as confident.
UNKNOWN_CLASS_RATE = 0.08
# In the fit of the confidence rule: the weight of such a class, and of any data set but a rig.
UNKNOWN_CLASS_IMPORTANCE, MINOR_IMPORTANCE = 2.0, 0.25


def get_importance(name, names):
    """Return a data set's weight in a fit. A rig's variants share one weight."""
    if "." in name:
        return 0.7 / sum("." in other and get_rig(other) == get_rig(name) for other in names)
    return 0.5 if name in OTHER_RIGS + SIMULATED else 1.0


@cache
def collect_group_costs(name):
    """Return the cost by test, class and group at a new speed, the labels and the test weights."""
    parameters = TemplateParameters(group_weights=dict.fromkeys(GROUPS, 1.0), prior_sigma=0)
    costs, labels, weights = [], [], []
    for trial in get_trials(name):
        classifier, classes = fit_trial(trial, parameters)
        for weight, label, (features, *_) in iterate_tests(trial):
            comparison = classifier.compare(features)
            row = np.zeros((len(classes), len(GROUPS)))
            for group, blocks in classifier.scorer.layout.slices.items():
                if (block_weights := comparison.weights[blocks]).any():
                    means = comparison.block_costs[:, blocks] @ block_weights / block_weights.sum()
                    row[:, GROUPS.index(group.name)] = means - means.mean()
            costs.append(row)
            labels.append(classes.index(label))
            weights.append(weight)
    return np.array(costs), np.array(labels), np.array(weights) / sum(weights)


def fit_group_weights(group_costs):
    """Return non-negative logit weights that maximise the likelihood of the true classes."""
    importances = np.array([get_importance(name, group_costs) for name in group_costs])
    importances /= importances.sum()
    data = list(zip(importances, group_costs.values(), strict=True))
    # Each group is scaled to unit spread.
    variances = np.array([weights @ (costs**2).mean(axis=1) for _, (costs, _, weights) in data])
    scales = np.sqrt(importances @ variances) + 1e-9

    def compute_loss(parameters):
        loss, gradient = L2_PENALTY * parameters @ parameters, 2 * L2_PENALTY * parameters
        for importance, (costs, labels, weights) in data:
            probabilities = softmax(costs @ (-parameters / scales), axis=1)
            true = probabilities[np.arange(len(labels)), labels]
            loss -= importance * weights @ np.log(true + MIN_PROBABILITY)
            probabilities[np.arange(len(labels)), labels] -= 1
            factors = importance * weights * true / (true + MIN_PROBABILITY)
            gradient -= np.einsum("t,tk,tkg->g", factors, probabilities, costs) / scales
        return loss, gradient

    start, bounds = np.full(len(GROUPS), 0.1), [(0, None)] * len(GROUPS)
    result = minimize(compute_loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6})
    return dict(zip(GROUPS, (result.x / scales).round(2).tolist(), strict=True))


def collect_statistics(trials, parameters):
    """Return each test's statistics, whether it is right, and whether no guard rejects it."""
    rows = []
    for trial in trials:
        classifier, classes = fit_trial(trial, parameters)
        # The stand-in has the costly statistics, and accepts every margin.
        rule = MarginStatistics(constant=1, fine_retention=1e-9)
        decision = replace(parameters.decision, confidence_rules=(rule, TRAINED_SPEED_RULE))
        classifier = replace(classifier, scorer=replace(classifier.scorer, parameters=decision))
        for _, label, (features, segment, _) in iterate_tests(trial):
            comparison = classifier.compare(features)
            best, offset = (
                comparison.best_index,
                classifier.templates.get_speed_offset(features.rpm),
            )
            statistics = measure_margin(classifier.scorer, comparison, best, offset)
            passes = classifier.predict_features(features, segment).rejection is None
            values = [getattr(statistics, name) for name in STATISTICS]
            rows.append([*values, classes[best] == label, passes])
    return np.array(rows, float).reshape(-1, len(STATISTICS) + 2)


def iterate_calibration_sets(name, setting):
    """Yield the trials of known and then of unknown classes, with whether they are unknown."""
    trials = get_trials(name, setting)
    reduced = [(trial, part) for trial in trials for part in remove_each_class(trial)]
    # Without these, two classes would occur only in tests of unknown classes.
    two_classes = [
        part._replace(
            targets=[[r for r in rows if r.label in part.labels] for rows in trial.targets]
        )
        for trial, part in reduced
        if len(set(part.labels)) == 2
    ]
    yield trials + two_classes, False
    if ".channel" not in name:
        yield [part for _, part in reduced], True


def fit_confidence_rule(names, parameters):
    """Fit a logistic regression of being right, and set its threshold on unknown classes."""
    tables, weights, is_unknown = [], [], []
    same_condition = [(name, "same") for name in names if name in RIGS + SIMULATED]
    for name, setting in [*((name, "none") for name in names), *same_condition]:
        importance = 1.0 if name in RIGS and setting == "none" else MINOR_IMPORTANCE
        for trials, unknown in iterate_calibration_sets(name, setting):
            tables.append(table := collect_statistics(trials, parameters))
            total = importance * (UNKNOWN_CLASS_IMPORTANCE if unknown else 1)
            weights += [total / max(len(table), 1)] * len(table)
            is_unknown += [unknown] * len(table)
    table, weights, is_unknown = np.concatenate(tables), np.array(weights), np.array(is_unknown)
    statistics, is_right, passes = table[:, :-2], table[:, -2], table[:, -1] > 0
    scales = statistics.std(axis=0)
    regression = LogisticRegression(alpha=1 / 9).fit(statistics / scales, is_right, weights)
    coefficients = regression.coef_[0] / scales
    scores = np.where(passes, statistics @ coefficients, -1e9)[is_unknown]
    threshold = np.quantile(
        scores, 1 - UNKNOWN_CLASS_RATE, weights=weights[is_unknown], method="inverted_cdf"
    )
    values = dict(zip(STATISTICS, coefficients.round(2).tolist(), strict=True))
    return MarginStatistics(constant=round(-float(threshold), 2), **values)


@cache
def fit_parameters(left_out_rig):
    names = [name for name in DATA_SETS if get_rig(name) != left_out_rig]
    weights = fit_group_weights({name: collect_group_costs(name) for name in names})
    parameters = TemplateParameters(group_weights=weights)
    rule = fit_confidence_rule(names, parameters)
    return replace(
        parameters, decision=DecisionParameters(confidence_rules=(rule, TRAINED_SPEED_RULE))
    )


def create_row(title, names, values):
    row = {get_rig(name): value for name, value in zip(names, values, strict=True)}
    row["mean"] = np.nanmean(values)
    return {"": title} | {key: None if np.isnan(v) else f"{v:.1f}" for key, v in row.items()}


def score(names, setting, transform=lambda trial: [trial]):
    """Return the accuracies, confident fractions and accuracies within those, of some rigs."""
    trials = {
        name: [t for trial in get_trials(name, setting) for t in transform(trial)] for name in names
    }
    return np.array([score_trials(trials[n], fit_parameters(get_rig(n))) for n in names]).T


def print_protocol(title, names, setting):
    accuracy, confident, precision = score(names, setting)
    rows = [
        create_row("accuracy", names, accuracy),
        create_row("confident", names, confident),
        create_row("of those, right", names, precision)
        | {"mean": f"{np.nansum(confident * precision) / confident.sum():.1f}"},
        create_row("unknown class, confident", names, score(names, setting, remove_each_class)[1]),
    ]
    print_table(rows, title=f"\n{title}")


def main():
    parameters = fit_parameters(None)
    print_stdout(f"GROUP_WEIGHTS = {parameters.group_weights}")
    print_stdout(f"CONFIDENCE_RULE = {parameters.decision.confidence_rules[0]}")
    print_protocol("New speed", RIGS, "none")
    print_protocol("New specimen", SPECIMENS, "others")
    print_protocol("Trained speed, on the other half of each recording", RIGS, "same")
    settings = "unlabelled", "partial", "one class", "healthy", "others"
    rows = [create_row(setting, RIGS, score(RIGS, setting)[0]) for setting in settings]
    print_table(rows, title="\nNew speed, with more data")
    names = ["air-compressor"]
    rows = [create_row(name, names, score(names, name)[0]) for name in ("none", "unlabelled")]
    print_table(rows, title="\nNew sensor")


if __name__ == "__main__":
    main()
