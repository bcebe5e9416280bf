"""The result of `portrait`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.diagnostics import Diagnostic, Message, format_diagnostics
from shaftwise.dsp.spectrum import Spectrum
from shaftwise.errors import SignalError, collect_warnings
from shaftwise.features.revolutions import OrbitMeasures
from shaftwise.phase.cao import CaoStatistics, compute_cao_statistics
from shaftwise.phase.coordinates import Coordinates
from shaftwise.phase.fault_markers import FaultMarkers, locate_fault_markers
from shaftwise.phase.nonlinear import NonlinearMeasures, nonlinear_measures
from shaftwise.phase.pairs import Pair, Projection, build_paper_projections
from shaftwise.phase.settings import DimensionSource
from shaftwise.results import Result, Row
from shaftwise.rules.finding import Finding
from shaftwise.rules.result import Analysis
from shaftwise.status import Status, decide_status

RULES_SKIPPED = Message("rules_skipped", "The fault rules could not run. {reason}", "incomplete")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Portrait(Result):
    """The phase-space embedding of one channel, and the fault that the channel shows.

    Attributes:
        fs: The sampling rate of the recording, of `denoised` and of `residual`, in Hz.
        rpm: The reference speed of the orders, if one is established.
        window: The samples in a delay vector, after decimation.
        decimation: The ratio of `fs` to the rate of the embedding.
        dimension: The number of coordinates. It is 0 if the signal has no structure.
        dimension_source: "cao", "components" (those above the noise) or "setting".
        neighbourhood: The rule that defined the patches.
        patch_sizes: The number of points in each patch.
        coordinate_fs: The sampling rate after decimation, in Hz.
        pairs: The projections of `coordinates`, by decreasing power.
        denoised: The signal without its white noise.
        residual: The signal less `denoised`. It may hold a single impact.
        embedded: The signal as it was embedded: repaired, centred and decimated.
        trajectory: `embedded` without its white noise.
        delay: The lag, in samples, at which `trajectory` is plotted against itself.
        mean_revolution: The synchronous average, at equal steps of angle.
        cycle_hz: The frequency of the revolutions: the shaft's, or else the fundamental line's.
        measures: How the revolutions repeat, or None if there is no 1x to track.
        diagnostics: What was repaired or assumed for the embedding.
    """

    _plot_function = "portrait.plot_portrait"

    name: str
    channel: str
    unit: str | None
    fs: float
    rpm: float | None
    window: int
    decimation: int
    dimension: int
    dimension_source: DimensionSource
    neighbourhood: str
    patch_sizes: IntArray
    coordinate_fs: float
    pairs: tuple[Pair, ...]
    denoised: FloatArray
    residual: FloatArray
    embedded: FloatArray
    trajectory: FloatArray
    delay: int
    mean_revolution: FloatArray | None
    cycle_hz: float | None
    measures: OrbitMeasures | None
    diagnostics: tuple[Diagnostic, ...]
    _unrotated: Coordinates | None
    _rotated: Coordinates | None
    _analyze: Callable[[], Analysis]

    def __repr__(self) -> str:
        return f"<Portrait: {self.summary}>"

    @property
    def summary(self) -> str:
        """The components in a few words, such as "1x and 2x, in 4 dimensions"."""
        if not self.dimension:
            return "no structure"
        *others, last = dict.fromkeys(pair.name for pair in self.pairs)
        names = f"{', '.join(others)} and {last}" if others else last
        return f"{names}, in {self.dimension} dimensions"

    @property
    def notes(self) -> tuple[str, ...]:
        """The text of `diagnostics`."""
        return format_diagnostics(self.diagnostics)

    @property
    def coordinates(self) -> FloatArray:
        """The coordinates rotated into pairs, (vector_count, dimension), in the signal's unit."""
        return self._rotated.values if self._rotated else np.zeros((0, 0))

    @property
    def spectra(self) -> Spectrum | None:
        """The peak amplitudes of each of `coordinates`."""
        return self._rotated.spectrum if self._rotated else None

    @property
    def ltsa_coordinates(self) -> FloatArray:
        """LTSA's own coordinates, by increasing alignment error, scaled to the signal's unit."""
        return self._unrotated.values if self._unrotated else np.zeros((0, 0))

    @property
    def ltsa_spectra(self) -> Spectrum | None:
        """The peak amplitudes of each of `ltsa_coordinates`."""
        return self._unrotated.spectrum if self._unrotated else None

    @cached_property
    def projections(self) -> tuple[Projection, ...]:
        """The paper's projections of `ltsa_coordinates`: 1x, and 1x against high frequencies."""
        return (
            tuple(build_paper_projections(self._unrotated, self.cycle_hz))
            if self._unrotated
            else ()
        )

    @cached_property
    def _analysis_or_reason(self) -> Analysis | Diagnostic:
        # Its warnings are also among its diagnostics, and `portrait` has issued those on speed.
        with collect_warnings():
            try:
                return self._analyze()
            except SignalError as error:
                # The embedding needs fewer samples than the rules, and no baseline.
                return RULES_SKIPPED(reason=str(error))

    @property
    def analysis(self) -> Analysis | None:
        """The result of `analyze` for this channel alone, or None if the signal allows none.

        It is computed on first use.
        """
        result = self._analysis_or_reason
        return result if isinstance(result, Analysis) else None

    @property
    def status(self) -> Status:
        """The status of `analysis`, or "incomplete" without one."""
        result = self._analysis_or_reason
        if isinstance(result, Analysis):
            return result.status
        return decide_status([], [result], passed=False)

    @property
    def reason(self) -> str:
        """The main reason for the status, as text. It is empty for a healthy result."""
        result = self._analysis_or_reason
        return result.reason if isinstance(result, Analysis) else str(result)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of `analysis`, the most severe first."""
        return self.analysis.findings if self.analysis else ()

    @property
    def findings_summary(self) -> str:
        """The faults in a few words; otherwise "no finding", or why there is none."""
        return self.analysis.summary if self.analysis else "not judged"

    @property
    def severity(self) -> float:
        """The severity of `analysis`, or 0."""
        return self.analysis.severity if self.analysis else 0.0

    @property
    def fault(self) -> str | None:
        """The first finding's fault, such as "rub". Only `status` says whether None is healthy."""
        return self.findings[0].fault if self.findings else None

    @cached_property
    def fault_markers(self) -> FaultMarkers | None:
        """The points of `trajectory` at which the first rotor fault with a feature shows."""
        if not (self.dimension and self.cycle_hz):
            return None
        samples_per_rev = self.coordinate_fs / self.cycle_hz
        markers = (
            locate_fault_markers(finding.fault, self.trajectory, samples_per_rev)
            for finding in self.findings
        )
        return next(filter(None, markers), None)

    @property
    def harmonic_series_ratio(self) -> float | None:
        """The root sum of squares of 3x to 12x without the largest of them, over 1x.

        Contact excites many harmonics, whereas a healthy rotor may have one large one.
        """
        if self.mean_revolution is None:
            return None
        amplitudes = np.abs(np.fft.rfft(self.mean_revolution))
        return float(np.linalg.norm(np.sort(amplitudes[3:13])[:-1]) / amplitudes[1])

    @cached_property
    def cao(self) -> CaoStatistics:
        """Cao's E1 and E2 of the embedded signal. They are computed on first use."""
        return compute_cao_statistics(self.embedded, delay=self.delay)

    @cached_property
    def nonlinear(self) -> NonlinearMeasures:
        """The nonlinear measures of the embedded signal. They are computed on first use."""
        return nonlinear_measures(self.embedded, fs=self.coordinate_fs)

    def format_measures(self) -> dict[str, str]:
        """Return the label and the rounded value of each of `measures`."""
        if (measures := self.measures) is None:
            return {}
        corners = measures.sudden_changes_per_rev
        return {
            "Orbit stability": f"{measures.orbit_stability:.0%}",
            "1x amplitude variation": f"{measures.size_wander:.0%}",
            "Sudden changes per revolution": "unresolved" if corners is None else f"{corners:.1f}",
            "Harmonic share": f"{measures.harmonic_share:.0%}",
            "Harmonic series over 1x": f"{self.harmonic_series_ratio:.0%}",
            "Subsynchronous share": f"{measures.subsynchronous_share:.0%}",
        }

    def to_row(self, *, include_nonlinear: bool = True) -> Row:
        """Return the fault, the settings and the measures, as plain values."""
        names = "channel", "rpm", "window", "decimation", "dimension", "neighbourhood", "fault"
        row = {name: getattr(self, name) for name in names}
        row["other_faults"] = [finding.fault for finding in self.findings[1:]]
        row["evidence"] = self.reason or None
        row |= self.measures._asdict() if self.measures else dict.fromkeys(OrbitMeasures._fields)
        row["harmonic_series_ratio"] = self.harmonic_series_ratio
        return row | self.nonlinear._asdict() if include_nonlinear else row

    def to_dict(self, *, include_nonlinear: bool = True) -> Row:
        """Return `to_row` with the status, the findings, the pairs and the notes."""
        return self.to_row(include_nonlinear=include_nonlinear) | {
            "status": self.status,
            "findings": [finding.to_dict() for finding in self.findings],
            "pairs": self.rows(),
            "notes": self.notes,
        }

    def rows(self) -> list[Row]:
        """Return a row for each pair."""
        return [
            {
                "pair": pair.label,
                "coordinates": "{} and {}".format(*pair.columns),
                "frequency_hz": pair.frequency_hz,
                "order": pair.order,
                "amplitude_peak": pair.amplitude,
                "unit": self.unit,
                "share": pair.share,
                "purity": pair.purity,
            }
            for pair in self.pairs
        ]
