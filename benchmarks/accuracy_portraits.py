"""The figures of docs/portraits.md.

python benchmarks/accuracy_portraits.py [--first-seed N] [--seeds N] [SECTION...]
python benchmarks/accuracy_portraits.py --manifest MANIFEST     the faults of labelled recordings
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.integrate import odeint

import shaftwise as sw
from shaftwise.cli.terminal import print_table
from shaftwise.monitoring.tasks.portrait import compute_entry_portraits
from shaftwise.phase.nonlinear import nonlinear_measures
from shaftwise.phase.settings import PortraitSettings
from shaftwise.simulate import lorenz, rotor, studies

DIMENSIONS = {"lorenz": 3, "fluid": 6, "clipped_rub": 4, "wandering_rub": 4}
NEIGHBORHOODS = [("som", None), ("som", 8), ("som-radius", 3), ("contraction", 30)]
NEIGHBORHOODS += [("fixed", 10), ("fixed", 30)]
# The distribution of a Swiss roll's points along it, from the inner end.
DISTRIBUTIONS = {
    "even": lambda rng, n: rng.random(n),
    "dense inside (u^2)": lambda rng, n: rng.random(n) ** 2,
    "dense outside (u^0.5)": lambda rng, n: rng.random(n) ** 0.5,
    "dense in the middle (beta 2, 2)": lambda rng, n: rng.beta(2, 2, n),
    "thinning to nothing (beta 2, 5)": lambda rng, n: rng.beta(2, 5, n),
    "a sparse region (80% on the first 30%)": lambda rng, n: (
        rng.random(n) * np.where(rng.random(n) < 0.8, 0.3, 1)
    ),
}


def compute_snr_db(clean, estimate):
    return 10 * np.log10(clean.var() / np.var(clean - estimate))


def compute_r2(coordinates, truth):
    """Return how well an affine map of the coordinates gives each column of the truth."""
    design = np.column_stack([coordinates, np.ones(len(truth))])
    return 1 - (truth - design @ np.linalg.lstsq(design, truth)[0]).var(axis=0) / truth.var(axis=0)


def compute_components(samples, window):
    """Return the delay vectors' principal components, largest first, and their axes."""
    vectors = sliding_window_view(samples - samples.mean(), window)
    axes = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1]
    return vectors @ axes, axes


def compute_best_ssa_db(noisy, clean):
    """Return singular spectrum analysis at the window and rank that the truth shows to be best."""
    best = -np.inf
    for window in (15, 30, 60, 120, 240):
        scores, axes = compute_components(noisy, window)
        counts = np.convolve(np.ones(len(scores)), np.ones(window))
        reconstructions = [
            np.convolve(scores[:, j], axes[:, j]) / counts for j in range(min(window, 60))
        ]
        best = max(
            best,
            *(compute_snr_db(clean, estimate) for estimate in np.cumsum(reconstructions, axis=0)),
        )
    return best


def format_mean_and_minimum(values, digits=1):
    return f"{np.mean(values):.{digits}f} (lowest {np.min(values):.{digits}f})"


def score_denoising(seeds):
    for name, study in studies.STUDIES.items():
        denoised_db, ssa, purity, dimensions = [], [], [], set()
        for recording, clean in map(study, seeds):
            portrait = sw.portrait(recording)
            denoised_db.append(compute_snr_db(clean, portrait.denoised))
            ssa.append(compute_best_ssa_db(recording.samples[0], clean))
            purity += [pair.purity for pair in portrait.pairs if pair.label.startswith("1x")]
            dimensions.add(portrait.dimension)
        yield {
            "signal": name,
            "denoised, dB": format_mean_and_minimum(denoised_db),
            "best SSA, dB": format_mean_and_minimum(ssa),
            "margin, dB": format_mean_and_minimum(np.subtract(denoised_db, ssa)),
            "1x purity": format_mean_and_minimum(purity, 3) if purity else None,
            "dimension": ", ".join(map(str, sorted(dimensions))),
        }


def count_false_structure(seeds):
    """Count the portraits with a component that the signal lacks."""
    structured_count, counts, forced, run_count = 0, [], [], 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        for length in (200, 1000, 5000):
            for snr in (0, 10, 20, 40):
                per_rev = np.exp(rng.uniform(np.log(8), np.log(min(length / 10, 400))))
                noise, run_count = rng.standard_normal(length), run_count + 1
                options = {"fs": per_rev, "rpm": 60 if run_count % 2 else None}
                sine = np.sin(2 * np.pi * np.arange(length) / per_rev)
                healthy = sw.Recording(sine + noise * 10 ** (-snr / 20) / 2**0.5, **options)
                structured_count += sw.portrait(sw.Recording(noise, **options)).dimension > 0
                counts.append(len(sw.portrait(healthy).pairs))
                if length == 5000 and snr >= 10:
                    first, second = sw.portrait(healthy, dimension=4).pairs
                    forced.append(second.amplitude / first.amplitude)
    yield {
        "signals of each kind": run_count,
        "noise with structure": structured_count,
        "sines with no pair": counts.count(0),
        "with a second": sum(count > 1 for count in counts),
        "largest second pair when 4 dimensions are forced": max(forced),
    }


def score_neighborhoods(seeds):
    """Return the mean R^2 of the clean signal's leading components, at the paper's settings."""
    table = {}
    for name, dimension in DIMENSIONS.items():
        for recording, clean in (studies.STUDIES[name](seed, 2000) for seed in seeds):
            results = {"PCA": compute_components(recording.samples[0], 30)[0][:, :dimension]}
            for rule, count in NEIGHBORHOODS:
                results[f"{rule}, {count or 'default'}"] = sw.portrait(
                    recording, window=30, dimension=dimension, neighbourhood=rule, neighbours=count
                ).coordinates
            truth = compute_components(clean, 30)[0][:, :dimension]
            for method, coordinates in results.items():
                score = compute_r2(coordinates, truth).mean()
                table.setdefault(method, {}).setdefault(name, []).append(score)
    for method, scores in table.items():
        yield {"method": method} | {
            name: f"{np.mean(values):.3f}" for name, values in scores.items()
        }


def score_swiss_rolls(seeds):
    for name, draw in DISTRIBUTIONS.items():
        scores = []
        for rng in map(np.random.default_rng, seeds):
            angle, height = 1.5 * np.pi * (1 + 2 * draw(rng, 2000)), 21 * rng.random(2000)
            roll = np.column_stack([angle * np.cos(angle), height, angle * np.sin(angle)])
            arc_length = (angle * np.hypot(1, angle) + np.arcsinh(angle)) / 2
            truth = np.column_stack([arc_length, height])
            scores.append(compute_r2(sw.SOMLTSA().fit_transform(roll), truth).min())
        yield {
            "points": name,
            "median R^2": f"{np.median(scores):.3f}",
            "lowest": f"{min(scores):.3f}",
        }


def measure_known_systems(seeds):
    def iterate_map(step, seed):
        x = list(np.random.default_rng(seed).uniform(0.1, 0.2, 2))
        for _ in range(5100):
            x.append(step(x[-1], x[-2]))
        return np.array(x[-5000:])

    def integrate_rossler(seed):
        def compute_derivative(state, _):
            return (
                -state[1] - state[2],
                state[0] + 0.2 * state[1],
                0.2 + state[2] * (state[0] - 5.7),
            )

        start = np.random.default_rng(seed).random(3)
        return odeint(compute_derivative, start, np.arange(21_000) / 10)[1000:, 0]

    systems = {
        "logistic": (lambda seed: iterate_map(lambda x, _: 4 * x * (1 - x), seed), 1),
        "Henon": (lambda seed: iterate_map(lambda x, y: 1 - 1.4 * x * x + 0.3 * y, seed), 1),
        "Lorenz": (lambda seed: lorenz.integrate_trajectory(seed=seed, duration_s=200)[0], 100),
        "Rossler": (integrate_rossler, 10),
        "white noise": (lambda seed: np.random.default_rng(seed).standard_normal(5000), 1),
    }
    for name, (signal, fs) in systems.items():
        results = [nonlinear_measures(signal(seed), fs=fs) for seed in seeds]
        row = {"system": name}
        for measure, values in zip(results[0]._fields, zip(*results, strict=True), strict=True):
            defined = [value for value in values if value is not None]
            row[measure] = (
                f"{np.mean(defined):.3f} +- {np.std(defined):.3f} ({len(defined)})"
                if defined
                else "none"
            )
        yield row


def compare_with_orbits(seeds):
    """Compare the portrait from probe X with the orbits from both probes and the keyphasor.

    It reports the SNR with which each recovers X, and the fraction of faulty-healthy pairs that one
    measure ranks correctly: harmonics over 1x for a rub, and unsteady power for fluid excitation.
    """
    turbine = {"rpm": studies.TURBINE_RPM, "fs": studies.TURBINE_FS, "snr_db": 10}
    compressor = {"rpm": studies.COMPRESSOR_RPM, "fs": studies.COMPRESSOR_FS, "snr_db": 20}
    for fault, machine in (("rub", turbine), ("fluid_excitation", compressor)):
        recovered, indicators = [], {fault: [], "normal": []}
        for seed in seeds:
            for label, values in indicators.items():
                run = rotor.Run(label, seed=seed, severity=seed % 10 / 9, **machine)
                run = run._replace(duration_s=2000 / run.fs)
                noisy, clean = rotor.recordings([run, run._replace(snr_db=np.inf)])
                orbit = sw.orbit(noisy, x=0, y=1, probe_angles=(0, 90), rotation="ccw")
                portrait = sw.portrait(noisy)
                if fault == "rub":
                    amplitude_1x, *others = (
                        item.major for item in orbit.holospectrum([1, 2, 3, 4])
                    )
                    values.append(
                        (np.linalg.norm(others) / amplitude_1x, portrait.measures.harmonic_share)
                    )
                else:
                    values.append((orbit.residual_fraction, portrait.measures.size_wander))
                if label == fault:
                    first = round(orbit.raw.start_s * noisy.fs)
                    span = slice(first, first + len(orbit.raw.x))
                    results = orbit.filtered().x, orbit.purified().x, portrait.denoised[span]
                    recovered.append(
                        [compute_snr_db(clean.samples[0, span], item) for item in results]
                    )
        ranked = (np.array(indicators[fault])[:, None] > np.array(indicators["normal"])).mean(
            axis=(0, 1)
        )
        names = "filtered, dB", "purified, dB", "denoised, dB", "orbit ranks", "portrait ranks"
        figures = [*np.median(recovered, axis=0), *ranked]
        yield {"fault": fault} | dict(zip(names, figures, strict=True))


def count_faults(manifest):
    """Count the first finding, or else the status, of each channel of each labelled recording."""
    outcomes = defaultdict(Counter)
    for entry in sw.read_manifest(manifest):
        expected = entry.label or entry.extra_columns.get("expected_fault", "none")
        channels = entry.read().channels
        all_channels = replace(entry, options={**entry.options, "channels": channels})
        for portrait in compute_entry_portraits(PortraitSettings(), None, all_channels):
            outcomes[expected][portrait.fault or portrait.status] += 1
    for expected, counts in outcomes.items():
        yield {"expected": expected, "result": [f"{n} {name}" for name, n in counts.most_common()]}


SECTIONS = {
    "denoising": score_denoising,
    "false-structure": count_false_structure,
    "neighbourhoods": score_neighborhoods,
    "swiss-roll": score_swiss_rolls,
    "nonlinear": measure_known_systems,
    "orbits": compare_with_orbits,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--manifest", type=Path)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    if arguments.manifest:
        print_table(count_faults(arguments.manifest))
        return
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for title in arguments.sections or SECTIONS:
        print_table(SECTIONS[title](seeds), title=f"\n{title}")


if __name__ == "__main__":
    main()
