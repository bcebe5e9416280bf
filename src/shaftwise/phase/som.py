"""A self-organising map trained by expectation-maximisation (Heskes 2001).

With h the lattice's neighbourhood function and D(x, w) = |x - w|^2 / 2, it lowers the free energy

    F = sum_ir p_ir sum_s h_rs D(x_i, w_s) + (1 / beta) sum_ir p_ir log(p_ir K)

while beta rises and h narrows, until each point belongs to one node.
"""

import math
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.phase.geometry import compute_principal_axes, compute_squared_distances

MAX_LATTICE_SIDE = 10
MIN_POINTS_PER_NODE = 6
MAX_TRAINING_POINTS = 1500
"""More points only cost time. Fewer leave the sparse end of a folded sheet without nodes."""
LEARNING_RATIO = 1.1
"""The paper's factor between the values of beta in consecutive steps."""
INITIAL_BETA, INITIAL_WIDTH, FINAL_WIDTH = 2.0, 2.5, 0.3
CONVERGED_CERTAINTY = 0.9
"""The mean of each point's largest p at which training stops."""
MAX_STEPS = 70
"""Nodes that coincide, as they do on repeated points, never converge."""


class SelfOrganizingMap(NamedTuple):
    """The weights of a map's nodes, and their coordinates on a square lattice."""

    weights: FloatArray
    lattice: FloatArray

    def compute_distances(self, points: FloatArray) -> FloatArray:
        """Compute the squared distance from each point to each node."""
        return compute_squared_distances(points, self.weights)

    def select_nodes(self, nodes: slice) -> SelfOrganizingMap:
        """Return the map of some of the nodes."""
        return SelfOrganizingMap(self.weights[nodes], self.lattice[nodes])


def train_map(points: FloatArray, rng: np.random.Generator) -> SelfOrganizingMap:
    """Train a map that is initialised on the plane of the first two principal components."""
    side = min(max(math.isqrt(len(points) // MIN_POINTS_PER_NODE), 2), MAX_LATTICE_SIDE)
    lattice = np.indices((side, side), dtype=float).reshape(2, -1).T
    if len(points) > MAX_TRAINING_POINTS:
        points = points[rng.choice(len(points), MAX_TRAINING_POINTS, replace=False)]
    center = points.mean(axis=0)
    powers, axes = compute_principal_axes(points - center, 2)
    scale = math.sqrt(powers[0] / len(points)) or 1.0
    plane = (axes * np.sqrt(powers / len(points)) / scale).T
    weights = ((lattice / (side - 1) * 2 - 1)[:, : len(plane)] @ plane).astype(np.float32)
    normalized = ((points - center) / scale).astype(np.float32)
    for step in range(MAX_STEPS):
        factor = LEARNING_RATIO**step
        coupling = compute_lattice_coupling(lattice, max(FINAL_WIDTH, INITIAL_WIDTH / factor))
        weights, certainty = run_em_step(normalized, weights, coupling, beta=INITIAL_BETA * factor)
        if certainty >= CONVERGED_CERTAINTY:
            break
    return SelfOrganizingMap(weights.astype(float) * scale + center, lattice)


def compute_lattice_coupling(lattice: FloatArray, width: float) -> FloatArray:
    """Compute h: a Gaussian of the lattice distance, with each row summing to 1."""
    exponents = compute_squared_distances(lattice, lattice) / (-2 * width**2)
    coupling = _exponentiate_in_place(exponents.astype(np.float32))
    return coupling / coupling.sum(axis=1, keepdims=True)


def run_em_step(
    points: FloatArray, weights: FloatArray, coupling: FloatArray, *, beta: float
) -> tuple[FloatArray, float]:
    """Return the weights after one E and one M step, and the mean of each point's largest p."""
    # E: p_ir is proportional to exp(-beta sum_s h_rs D(x_i, w_s)); |x_i|^2 is common to all r.
    scores = (beta * coupling @ weights) @ points.T
    scores -= (beta / 2 * coupling @ np.square(weights).sum(axis=1))[:, None]
    scores -= scores.max(axis=0)
    likelihoods = _exponentiate_in_place(scores)
    max_probabilities = 1 / likelihoods.sum(axis=0)
    # M: w_s = sum_i (PH)_is x_i / sum_i (PH)_is
    sums = likelihoods @ (points * max_probabilities[:, None])
    totals = likelihoods @ max_probabilities
    return coupling.T @ sums / (coupling.T @ totals)[:, None], float(max_probabilities.mean())


def _exponentiate_in_place(exponents: FloatArray) -> FloatArray:
    """Exponentiate in place, with a lower bound that avoids slow subnormal numbers."""
    return np.exp(np.maximum(exponents, -30, out=exponents), out=exponents)
