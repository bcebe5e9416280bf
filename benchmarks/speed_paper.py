"""The AMDA paper's parts: mSDA, KMMD, training one pair, and `evaluate`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from peers import create_minirocket
from sklearn.metrics.pairwise import rbf_kernel
from timing import Case, create_command, create_script

import shaftwise as sw
from shaftwise.classification.amda.spectra import WINDOW_LENGTH
from shaftwise.simulate import compressor
from shaftwise.simulate.export import write_dataset

CORRUPTION = 0.5
BLOCK_ROW_COUNT = 2000
# What a researcher would write for the svm row of Table 1.
SVM_SCRIPT = """
import numpy as np, pandas as pd
from nptdms import TdmsFile
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC
table, groups = pd.read_csv({directory!r} + "/manifest.csv"), {{}}
for row in table.itertuples():
    x = TdmsFile.read({directory!r} + "/" + row.file).groups()[0].channels()[0][:]
    spectra = np.abs(np.fft.rfft(x[: len(x) // 2000 * 2000].reshape(-1, 2000)))[:, 1:]
    groups.setdefault(row.rpm, []).append((minmax_scale(spectra, axis=1), row.label))
def stack_rows(parts):
    return np.vstack([x for x, _ in parts]), np.hstack([[y] * len(x) for x, y in parts])
for source in groups:
    model = SVC().fit(*stack_rows(groups[source]))
    for target in set(groups) - {{source}}:
        x, y = stack_rows([(x[len(x) // 2 :], y) for x, y in groups[target]])
        print(source, target, balanced_accuracy_score(y, model.predict(x)))
"""


def fit_reference_msda(rows):
    """Return one layer's W, by the paper's equations 5 to 7 as written."""
    x = np.vstack([rows.T, np.ones(len(rows))])
    q = np.r_[np.full(rows.shape[1], 1 - CORRUPTION), 1]
    scatter = x @ x.T
    expected_q = scatter * np.outer(q, q)
    np.fill_diagonal(expected_q, q * np.diag(scatter) + 1e-5)
    return np.linalg.solve(expected_q, (scatter[:-1] * q).T).T, x


def apply_reference_msda(rows):
    mapping, x = fit_reference_msda(rows)
    return np.tanh(mapping @ x).T


def compute_reference_mmd(x, y, bandwidth):
    """Return MMD^2 by scikit-learn's kernel, in blocks so that it fits in memory."""

    def compute_mean_kernel(a, b):
        blocks = np.array_split(a, max(len(a) // BLOCK_ROW_COUNT, 1))
        return np.mean([rbf_kernel(block, b, 0.5 / bandwidth**2).mean() for block in blocks])

    return compute_mean_kernel(x, x) + compute_mean_kernel(y, y) - 2 * compute_mean_kernel(x, y)


def create_training_case(count):
    """AMDA gets labelled recordings at 80 rpm and unlabelled ones at 100; MiniRocket the first."""
    pairs = list(compressor.dataset(rpms=(80, 100), count=count, duration_s=10))
    recordings = [item if item.rpm == 80 else item.crop(0, 5) for item, _ in pairs]
    labels = [row["label"] if row["rpm"] == 80 else None for _, row in pairs]
    windows = np.vstack(
        [item.samples.reshape(-1, 1, WINDOW_LENGTH) for item in recordings if item.rpm == 80]
    )
    classes = np.repeat(labels[: 2 * count], len(windows) // (2 * count))
    return Case(
        "train amda-pl, one pair",
        f"{len(windows)} windows",
        lambda: sw.train(recordings, labels, method="amda-pl"),
        "MiniRocket and ridge",
        lambda: create_minirocket().fit(windows, classes),
        rounds=3,
    )


def generate_cases():
    rng = np.random.default_rng(0)
    for count in (2000, 20_000):
        rows, size = rng.random((count, 1000)), f"{count} x 1000"
        estimator, peer = sw.MSDA(CORRUPTION), "NumPy, by the equations"
        for function, reference in (
            (estimator.fit, fit_reference_msda),
            (estimator.fit_transform, apply_reference_msda),
        ):
            yield Case(
                f"MSDA.{function.__name__}",
                size,
                partial(function, rows),
                peer,
                partial(reference, rows),
                3,
            )
    for count in (2000, 20_000):
        x, y = rng.standard_normal((2, count, 64))
        yield Case(
            "kmmd",
            f"{count} a side x 64",
            partial(sw.kmmd, x, y, bandwidth=10),
            "scikit-learn rbf_kernel",
            partial(compute_reference_mmd, x, y, 10),
            rounds=2,
        )
    yield from map(create_training_case, (1, 10))
    for count in (1, 10):
        with tempfile.TemporaryDirectory() as directory:
            manifest, _ = write_dataset("compressor", Path(directory), count=count, duration_s=10)
            options = "--method=svm", "--setting=none", "--single-windows", "--no-features"
            yield Case(
                "shaftwise evaluate, svm",
                f"{6 * count} files of 10 s",
                create_command("evaluate", manifest, *options),
                "scikit-learn script",
                create_script(SVM_SCRIPT.format(directory=directory)),
                rounds=2,
            )
