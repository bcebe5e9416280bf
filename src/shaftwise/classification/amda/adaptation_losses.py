"""The losses of DANN, DAN and Deep CORAL, between a batch of source and of target features."""

import math

import torch
from torch import Tensor, nn

from shaftwise.classification.amda.parameters import Adaptation

DISCRIMINATOR_WIDTH = 64
# The squared bandwidths of DAN's kernels, relative to the mean squared distance in the batch.
KERNEL_SCALES = (0.25, 0.5, 1.0, 2.0, 4.0)
# Fitted: the weight of each loss beside the cross-entropy.
LOSS_WEIGHTS = {"dann": 0.3, "dan": 1.0, "deep-coral": 100.0}


def compute_coral_loss(source: Tensor, target: Tensor) -> Tensor:
    """Return |C_s - C_t|^2 / 4 d^2 for the covariances C: Sun and Saenko (2016), equation 1."""
    return (source.T.cov() - target.T.cov()).square().mean() / 4


def compute_mmd_loss(source: Tensor, target: Tensor) -> Tensor:
    """Return the squared MMD under a sum of Gaussian kernels: Long et al. (2015), equation 1."""
    features = torch.cat([source, target])
    gram = features @ features.T
    squared_distances = (gram.diag()[:, None] + gram.diag() - 2 * gram).clamp(min=0)
    mean = squared_distances.detach().sum() / (len(features) * (len(features) - 1))
    exponents = -squared_distances / mean.clamp(min=1e-12)
    kernel = torch.stack([(exponents / scale).exp() for scale in KERNEL_SCALES]).sum(dim=0)
    count = len(source)
    within = kernel[:count, :count].mean() + kernel[count:, count:].mean()
    return within - 2 * kernel[:count, count:].mean()


class AdaptationLoss(nn.Module):
    """One of the three losses, with the weight schedule of Ganin et al. (2016), section 5.2.2.

    For DANN it holds the domain discriminator, which is trained with the network.
    """

    def __init__(self, adaptation: Adaptation, feature_count: int) -> None:
        super().__init__()
        self.adaptation = adaptation
        if adaptation == "dann":
            self.discriminator = nn.Sequential(
                nn.Linear(feature_count, DISCRIMINATOR_WIDTH),
                nn.ReLU(),
                nn.Linear(DISCRIMINATOR_WIDTH, 1),
            )

    def forward(self, source: Tensor, target: Tensor, completed_fraction: float) -> Tensor:
        """Return the weighted loss, when `completed_fraction` of the training is done."""
        weight = LOSS_WEIGHTS[self.adaptation] * math.tanh(5 * completed_fraction)
        if self.adaptation == "dan":
            return weight * compute_mmd_loss(source, target)
        if self.adaptation == "deep-coral":
            return weight * compute_coral_loss(source, target)
        features = torch.cat([source, target])
        # Gradient reversal: the value of `features`, with its gradient times -weight.
        reversed_features = (1 + weight) * features.detach() - weight * features
        logits = self.discriminator(reversed_features)[:, 0]
        is_target = torch.arange(len(features), device=features.device) >= len(source)
        return nn.functional.binary_cross_entropy_with_logits(logits, is_target.to(logits.dtype))
