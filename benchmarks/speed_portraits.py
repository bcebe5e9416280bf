"""Portraits beside scikit-learn's LTSA, MiniSom and nolds, on the simulated fluid signal."""

import runpy
import tempfile
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import soundfile
from sklearn.datasets import make_swiss_roll
from sklearn.manifold import LocallyLinearEmbedding
from timing import Case, create_command, create_script

import shaftwise as sw
from shaftwise.errors import import_extra
from shaftwise.phase import nonlinear
from shaftwise.phase.embedding import make_delay_vectors
from shaftwise.phase.som import train_map
from shaftwise.simulate import lorenz, studies

PEER = "scikit-learn LTSA"
PEER_SCRIPT = """
import numpy, soundfile
from sklearn.manifold import LocallyLinearEmbedding
vectors = numpy.lib.stride_tricks.sliding_window_view(soundfile.read({path!r})[0], 30)
LocallyLinearEmbedding(n_neighbors=30, n_components=6, method="ltsa", random_state=0).fit(vectors)
"""


def create_peer(points, neighbor_count, dimension):
    peer = LocallyLinearEmbedding(
        n_neighbors=neighbor_count, n_components=dimension, method="ltsa", random_state=0
    )
    return partial(peer.fit_transform, points)


def diagnose_by_portrait(recording):
    return sw.portrait(recording).fault


def generate_cases():
    recording = studies.fluid(0, 5000).recording
    vectors = make_delay_vectors(recording.samples[0], 30)
    ours, peer = partial(sw.SOMLTSA(6).fit_transform, vectors), create_peer(vectors, 30, 6)
    portrait = partial(diagnose_by_portrait, recording)
    yield Case("SOMLTSA", "5,000 samples", ours, PEER, peer, rounds=2)
    yield Case("portrait with its fault", "5,000 samples", portrait, PEER, peer, rounds=2)
    # The peer's time grows about as the square of the length, so it is omitted here.
    for length in (50_000, 1_000_000):
        long_recording = studies.fluid(0, length).recording
        yield Case(
            "portrait with its fault",
            f"{length:,} samples",
            partial(diagnose_by_portrait, long_recording),
            rounds=2,
        )

    roll = make_swiss_roll(2000, random_state=0)[0]
    unroll = partial(sw.SOMLTSA().fit_transform, roll)
    yield Case("SOMLTSA", "swiss roll of 2,000", unroll, PEER, create_peer(roll, 12, 2))
    yield from _generate_component_cases(vectors)

    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory) / "fluid.wav")
        soundfile.write(path, recording.samples[0], round(recording.fs), "FLOAT")
        script = create_script(PEER_SCRIPT.format(path=path))
        yield Case(
            "shaftwise portrait", "5,000 samples", create_command("portrait", path), PEER, script, 2
        )
        soundfile.write(path, long_recording.samples[0], round(long_recording.fs), "FLOAT")
        report_command = create_command(
            "portrait", path, "--report", Path(directory) / "portrait.html"
        )
        yield Case("shaftwise portrait --report", "1,000,000 samples", report_command, rounds=1)


def _generate_component_cases(vectors):
    minisom = import_extra("minisom", extra="bench", needed_by="This benchmark")
    # The nolds package imports pkg_resources, which setuptools has dropped. Its measures do not.
    measures = distribution("nolds").locate_file("nolds/measures.py")
    nolds = SimpleNamespace(**runpy.run_path(str(measures)))

    def train_online_map():
        minisom.MiniSom(10, 10, vectors.shape[1], random_seed=0).train(vectors, len(vectors))

    ours = partial(train_map, vectors, np.random.default_rng(0))
    yield Case("self-organising map", "5,000 points", ours, "MiniSom, one epoch", train_online_map)
    x, size = lorenz.integrate_trajectory()[0], "5,000 samples"
    ours = partial(nonlinear.correlation_dimension, x)
    peer = partial(nolds.corr_dim, x, 4, lag=18, fit="poly")
    yield Case("correlation dimension", size, ours, "nolds", peer)
    ours = partial(nonlinear.lyapunov_exponent, x, fs=100)
    peer = partial(nolds.lyap_r, x, emb_dim=4, lag=18, min_tsep=72, trajectory_len=200, fit="poly")
    yield Case("Lyapunov exponent", size, ours, "nolds", peer)
    ours = partial(nonlinear.approximate_entropy, x)
    yield Case("approximate entropy", size, ours, "nolds sample entropy", partial(nolds.sampen, x))
