"""Which samples are trained on and which are tested, in each setting."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from shaftwise.diagnostics import Message
from shaftwise.errors import SignalError
from shaftwise.evaluation.dataset import LabeledRecording
from shaftwise.names import get_natural_sort_key
from shaftwise.recording import Recording

type Setting = Literal["none", "unlabelled", "partial", "healthy", "others", "machines"]

SETTINGS: dict[Setting, str] = {
    "none": "nothing from the target condition",
    "unlabelled": "unlabelled target recordings of every class",
    "partial": "unlabelled target recordings of every second class",
    "healthy": "labelled target recordings of the healthy class only",
    "others": "nothing from the target, and every other condition labelled",
    "machines": "nothing from the target machine, and every other machine labelled",
}
"""What training gets in each setting, besides the labelled source."""
TARGET_TRAINING_SETTINGS = ("unlabelled", "partial", "healthy")
"""The settings in which training gets the first half of target recordings."""
SAME_MACHINE, NEW_MACHINE = "same machine, new condition", "new machine"
ALL_OTHERS = "all others"
MIN_SEGMENT_S, MIN_SEGMENT_REVOLUTIONS = 1.0, 10
# With more machines than this, several are held out at a time.
MAX_MACHINE_FOLDS = 10

SEGMENT_EXCEEDS_RECORDING = Message(
    "segment_exceeds_recording",
    "{file} lasts {duration_s:.3g} s, so its second half holds no test segment of "
    "{segment_s:.3g} s. Choose a shorter `segment_s`, or record for longer.",
)


class Segment(NamedTuple):
    """A range of one recording's sample indices, and whether training sees its label."""

    parent: LabeledRecording
    start: int
    stop: int
    is_labeled: bool = False

    @property
    def start_s(self) -> float:
        """The time of the first sample."""
        return self.start / self.parent.recording.fs

    @property
    def stop_s(self) -> float:
        """The time after the last sample."""
        return self.stop / self.parent.recording.fs

    def copy_anonymously(self) -> Recording:
        """Return a copy of the samples that refers to neither the file nor the rest of it."""
        return self._crop().replace(name="A recording", starts_s=None)

    def require_usable(self, min_sample_count: int) -> None:
        """Raise a `SignalError` that names the file, which a method cannot, if one applies."""
        name = f"{self.parent.file} from {self.start_s:.3g} to {self.stop_s:.3g} s"
        self._crop().replace(name=name, copy=False).require_usable(min_samples=min_sample_count)

    def _crop(self) -> Recording:
        return self.parent.recording.crop(self.start_s, self.stop_s)


@dataclass(frozen=True)
class Split:
    """One row of Table 1: the segments that a method is trained on and tested on."""

    setting: Setting
    source: str
    target: str
    training: tuple[Segment, ...]
    tests: tuple[Segment, ...]

    @property
    def training_classes(self) -> set[str]:
        """The classes that have a labelled training segment."""
        return {segment.parent.label for segment in self.training if segment.is_labeled}

    @property
    def is_trainable(self) -> bool:
        """Whether training has two classes or more."""
        return len(self.training_classes) > 1

    @property
    def claim(self) -> str:
        """What a good score on this split would show."""
        trained = {segment.parent.machine_name for segment in self.training}
        tested = {segment.parent.machine_name for segment in self.tests}
        return SAME_MACHINE if trained & tested or None in trained | tested else NEW_MACHINE


class Fold(NamedTuple):
    """The recordings on each side of a split."""

    source: str
    target: str
    sources: list[LabeledRecording]
    targets: list[LabeledRecording]


@dataclass(frozen=True)
class Protocol:
    """The recordings that may be on each side of a split, and how test segments are cut.

    Attributes:
        sources: The recordings that may be labelled for training.
        targets: The recordings that may be tested.
        healthy: The healthy class.
        segment_length: The samples in a test segment. By default, the longer of `MIN_SEGMENT_S`
            and `MIN_SEGMENT_REVOLUTIONS`, and at most half the recording.
        max_segments: The largest number of test segments from one recording.
        whole_recordings: Test each recording whole, instead of segments of its second half.
        pooled_source_name: What the results call the source of "others" and "machines".
    """

    sources: Sequence[LabeledRecording]
    targets: Sequence[LabeledRecording]
    healthy: str | None
    segment_length: int | None = None
    max_segments: int | None = None
    whole_recordings: bool = False
    pooled_source_name: str = ALL_OTHERS

    def generate_splits(self, setting: Setting) -> Iterator[Split]:
        """Yield the splits of one setting."""
        for source, target, sources, targets in self.generate_folds(setting):
            training = [Segment(item, 0, item.recording.sample_count, True) for item in sources]
            classes = sorted({item.label for item in targets})
            given = {"unlabelled": classes, "partial": classes[::2], "healthy": [self.healthy]}
            training += [
                Segment(item, 0, item.recording.sample_count // 2, setting == "healthy")
                for item in targets
                if item.label in given.get(setting, ())  # type: ignore[operator]
            ]
            tests = [segment for item in targets for segment in self._cut_test_segments(item)]
            yield Split(setting, source, target, tuple(training), tuple(tests))

    def generate_folds(self, setting: Setting) -> Iterator[Fold]:
        """Yield the two sides of each split. No condition, or no machine, is on both."""
        if setting == "machines":
            names = {item.machine_name for item in self.targets if item.machine_name}
            machines = sorted(names, key=get_natural_sort_key)
            candidates = [item for item in self.sources if item.machine_name]
            for index in range(min(len(machines), MAX_MACHINE_FOLDS)):
                held_out = machines[index::MAX_MACHINE_FOLDS]
                targets = [item for item in self.targets if item.machine_name in held_out]
                if sources := [item for item in candidates if item.machine_name not in held_out]:
                    yield Fold(self.pooled_source_name, ", ".join(held_out), sources, targets)
        elif setting == "others":
            for target, targets in _group_by_condition(self.targets).items():
                if sources := [item for item in self.sources if item.condition != target]:
                    yield Fold(self.pooled_source_name, target, sources, targets)
        else:
            target_groups = _group_by_condition(self.targets)
            for source, sources in _group_by_condition(self.sources).items():
                for target, targets in target_groups.items():
                    if source != target:
                        yield Fold(source, target, sources, targets)

    def _cut_test_segments(self, item: LabeledRecording) -> list[Segment]:
        """Return the segments of a recording that each get one decision."""
        recording, length = item.recording, self.segment_length
        sample_count = recording.sample_count
        if self.whole_recordings:
            return [Segment(item, 0, sample_count)]
        middle = sample_count // 2
        if length is None:
            revolutions_s = MIN_SEGMENT_REVOLUTIONS * 60 / recording.rpm if recording.rpm else 0
            length = round(max(MIN_SEGMENT_S, revolutions_s) * recording.fs)
            length = min(length, sample_count - middle)
        if not 0 < length <= sample_count - middle:
            raise SignalError(
                SEGMENT_EXCEEDS_RECORDING(
                    file=item.file, duration_s=recording.duration_s, segment_s=length / recording.fs
                )
            )
        starts = range(middle, sample_count - length + 1, length)[: self.max_segments]
        return [Segment(item, start, start + length) for start in starts]


def _group_by_condition(items: Iterable[LabeledRecording]) -> dict[str, list[LabeledRecording]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.condition].append(item)
    return groups
