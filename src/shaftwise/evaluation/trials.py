"""Training and testing one model, blind: nothing here holds a test label or a file name."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from shaftwise.classification.method import Method
from shaftwise.classification.model import Model
from shaftwise.classification.training import train
from shaftwise.errors import ModelError, SignalError
from shaftwise.evaluation.protocol import Segment
from shaftwise.recording import Recording


class Decision(NamedTuple):
    """A model's verdict on one test segment."""

    label: str
    confident: bool


class TrialResult(NamedTuple):
    """The decisions in the order of the test segments, or the error that prevented them."""

    decisions: list[Decision]
    fit_s: float | None
    error: str | None = None


@dataclass(frozen=True)
class Trial:
    """Everything that reaches a method.

    Attributes:
        method: The unfitted method.
        recordings: The training segments.
        metadata: The keywords of `train` that describe the training segments.
        tests: Each test segment, with its keywords for `Model.predict`.
        seed: The seed of the fit.
        device: Where torch methods train.
    """

    method: Method
    recordings: list[Recording]
    metadata: dict[str, Any]
    tests: list[tuple[Recording, dict[str, Any]]]
    seed: int
    device: str

    @classmethod
    def from_segments(
        cls,
        method: Method,
        training: Iterable[Segment],
        tests: Sequence[Segment],
        *,
        healthy: str | None,
        seed: int,
        device: str,
    ) -> Self:
        """Copy the segments without their names, and shuffle the training ones."""
        segments = shuffle_segments(training, seed)
        labels = [segment.parent.label if segment.is_labeled else None for segment in segments]
        metadata = {
            "labels": labels,
            "conditions": [segment.parent.condition for segment in segments],
            # A specimen has one class, so its name would label an unlabelled recording.
            "machines": [
                segment.parent.machine_name if segment.is_labeled else None for segment in segments
            ],
            "machine_options": list(map(_get_machine_options, segments)),
            "healthy": healthy if healthy in labels else None,
        }
        return cls(
            method=method,
            recordings=[segment.copy_anonymously() for segment in segments],
            metadata=metadata,
            tests=[(test.copy_anonymously(), _get_machine_options(test)) for test in tests],
            seed=seed,
            device=device,
        )

    def train_model(self) -> Model:
        """Train through the public function, as a user would."""
        return train(
            self.recordings, method=self.method, seed=self.seed, device=self.device, **self.metadata
        )

    def run(self) -> TrialResult:
        """Train, then classify each test segment as a recording of its own."""
        try:
            start_s = time.perf_counter()
            model = self.train_model()
            fit_s = time.perf_counter() - start_s
            verdicts = (model.predict(recording, **options) for recording, options in self.tests)
            decisions = [Decision(verdict.label, verdict.confident) for verdict in verdicts]
        except (ModelError, SignalError) as error:
            return TrialResult([], None, str(error))
        return TrialResult(decisions, fit_s)


def shuffle_segments(segments: Iterable[Segment], seed: int) -> list[Segment]:
    """Return segments in an order that depends only on their samples and the seed."""

    def compute_sort_key(segment: Segment) -> bytes:
        return hashlib.sha256(segment.parent.digest + f"{seed} {segment.start}".encode()).digest()

    return sorted(segments, key=compute_sort_key)


def _get_machine_options(segment: Segment) -> dict[str, Any]:
    machine = segment.parent.machine
    return {} if machine is None else {"machine": machine}
