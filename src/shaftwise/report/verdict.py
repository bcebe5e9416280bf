"""The report of one verdict: the class and its evidence, and then the rules' findings."""

from shaftwise.classification.template.evidence import Evidence, FeatureContribution
from shaftwise.classification.template.feature_groups import BLOCK_SIZE
from shaftwise.classification.verdict import Verdict
from shaftwise.plot import verdict as plots
from shaftwise.report import analysis as analysis_report
from shaftwise.report.page import Block, Chart, Columns, Section, Table, Text
from shaftwise.results import Row

MAX_BAND_COUNT = 5


def build_evidence(verdict: Verdict) -> list[Block]:
    """Return a verdict as blocks of a page."""
    blocks: list[Block] = [Text(str(item), "warn") for item in verdict.diagnostics if item.impact]
    if len(verdict.timeline) > 1:
        blocks.append(plots.plot_timeline(verdict))
    if verdict.evidence is None:
        blocks.append(plots.plot_scores(verdict))
    else:
        blocks += _build_template_blocks(verdict, verdict.evidence)
    if verdict.analysis is not None:
        evidence = analysis_report.build_evidence(verdict.analysis)
        blocks.append(Section("Levels and rules", evidence, folded=not verdict.findings))
    return blocks


def _build_template_blocks(verdict: Verdict, evidence: Evidence) -> list[Block]:
    caption = "Bars to the right support the verdict."
    blocks: list[Block] = [
        Columns([plots.plot_scores(verdict), Chart(plots.plot_contributions(verdict), caption)]),
        plots.plot_noise_floor(verdict),
    ]
    if verdict.analysis is None:
        blocks.append(plots.plot_spectra(verdict))
    best_by_title: dict[str, FeatureContribution] = {}
    for contribution in evidence.reasons():
        if contribution.margin > 0 and contribution.group.band_count > BLOCK_SIZE:
            best_by_title.setdefault(contribution.group.title, contribution)
    if rows := list(map(_build_band_row, best_by_title.values()))[:MAX_BAND_COUNT]:
        blocks.append(Table(rows, "The bands that support the verdict most"))
    return blocks


def _build_band_row(contribution: FeatureContribution) -> Row:
    digits = ".0f" if contribution.high >= 100 else ".3g"
    band = f"{contribution.low:{digits}} to {contribution.high:{digits}} {contribution.unit}"
    return {"feature": contribution.group.title, "band": band}
