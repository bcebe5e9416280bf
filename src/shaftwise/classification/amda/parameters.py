"""The values that the paper leaves open, and the settings of one fit."""

from dataclasses import dataclass
from typing import Literal

from shaftwise.classification.method import Progress

type Adaptation = Literal["dann", "dan", "deep-coral"]


@dataclass(frozen=True)
class Schedule:
    """How a network is trained by Adam. The learning rate decays linearly in the second half."""

    step_count: int = 300
    """Fitted: the number of optimiser steps."""
    batch_size: int = 32
    """Fitted: labelled windows in a step. An adaptation loss draws as many unlabelled ones."""
    learning_rate: float = 3e-3
    """Fitted: the initial learning rate."""
    bag_size: int = 1
    """Fitted: the loss is on the mean score of this many windows of one class."""
    label_smoothing: float = 0.1
    """Standard: the value of Szegedy et al. (2016). It bounds the activations that mSDA reads."""


@dataclass(frozen=True)
class Hyperparameters:
    """The sizes and rates of the built-in methods. One set serves every machine."""

    schedule: Schedule = Schedule()
    """Fitted: the training of every network without augmentation."""
    augmented_schedule: Schedule = Schedule(step_count=100, bag_size=4)
    """Fitted: with augmentation, the loss is on bags of windows, as a verdict is. A loss on single
    windows makes a network memorise those that contain no sign of the fault."""
    refinement_schedule: Schedule = Schedule(learning_rate=8e-3, bag_size=4)
    """Fitted: further training of the CNN on pseudo-labelled windows."""
    feature_count: int = 64
    """Fitted: the width of each network's last hidden layer."""
    filter_count: int = 8
    """Fitted: filters in each convolution."""
    stride_bins: int = 5
    """Fitted: the stride of the first convolution."""
    kernel_steps: tuple[int, int] = (2, 3)
    """Fitted: the length of each convolution's kernel, in its strides."""
    rbm_unit_count: int = 128
    """Fitted: hidden units of the first restricted Boltzmann machine."""
    rbm_step_count: int = 60
    """Fitted: steps of contrastive divergence for each machine."""
    rbm_learning_rates: tuple[float, float] = (0.003, 0.05)
    """Fitted: for the Gaussian and the binary machine."""
    component_count: int = 32
    """Fitted: principal components."""
    svm_penalty: float = 1.0
    """Fitted: the SVM's C, on centred rows whose mean squared norm is 1."""
    corruption: float = 0.5
    """Fitted: mSDA's probability that a feature is set to zero."""
    msda_layer_count: int = 1
    """Fitted: stacked mSDA layers."""
    msda_input_std: float = 0.5
    """Derived: at this standard deviation tanh is nonlinear and not saturated."""


@dataclass(frozen=True)
class FitSettings:
    """Everything but the data that determines one fit."""

    seed: int
    device: str
    progress: Progress
    pseudo_labels: bool = False
    hyperparameters: Hyperparameters = Hyperparameters()
