from datetime import datetime, timedelta
from pathlib import Path

import pytest

import shaftwise as sw
from shaftwise.monitoring.ranking import InputResult
from shaftwise.monitoring.task import Outcome, Task
from shaftwise.report.fleet import MAX_UNFOLDED_COUNT, build_fleet_page
from shaftwise.report.page import write_page

SUMMARIES = {"healthy": "normal", "attention": "rub", "danger": "rub"}


def create_fleet(*rows):
    """Create a result from rows of machine, point, day, status and optional outcome fields."""
    results = []
    for index, (machine, point, day, status, *extra_fields) in enumerate(rows):
        time = day and datetime(2024, 12, 31, 9, 30) + timedelta(day)
        name = f"{index}.wav"
        entry = sw.Entry(Path(name), name, machine=machine, point=point, time=time)
        fields = {"summary": SUMMARIES.get(status, status), "rows": [], "status": status}
        fields |= {} if status == "failed" else {"level_rms": 1.0, "unit": "mm/s"}
        results.append(InputResult(index, entry, Outcome(**fields | dict(*extra_fields))))
    return sw.FleetResult(Task("Diagnosis", str, str), results)


@pytest.fixture
def open_fleet_page(tmp_path, open_report):
    def open_page(fleet, evidence, **options):
        write_page(build_fleet_page(fleet, evidence), tmp_path / "fleet.html")
        assert (tmp_path / "fleet.html").stat().st_size < 15e6
        return open_report(tmp_path / "fleet.html", **options)

    return open_page


def test_get_ranking_only_later_result_of_same_point_supersedes():
    fleet = create_fleet(
        ("repaired", "DE", 2, "healthy"),
        ("repaired", "DE", 1, "attention"),
        ("unread", "DE", 1, "attention"),
        ("unread", "DE", 2, "failed"),
        ("two points", "DE", 1, "attention"),
        ("two points", "NDE", 2, "healthy"),
        ("no points", None, 1, "attention"),
        ("no points", None, 2, "healthy"),
        ("repaired", "DE", None, "attention"),
        ("repaired", "DE", 1, "failed"),
    )
    assert [result.index for result in fleet.get_ranking()] == [2, 4, 6, 8, 3, 9, 0, 5, 7]


@pytest.mark.parametrize("status", ["stopped", "bad_data", "incomplete", "uncertain"])
def test_build_fleet_page_inconclusive_result_keeps_alarm(status):
    fleet = create_fleet(
        ("faulty", "DE", 1, "danger"),
        ("faulty", "DE", 2, status),
        ("faulty", "DE", 3, status),
        ("sound", "DE", 1, "healthy"),
        ("sound", "DE", 2, status),
    )
    assert [result.index for result in fleet.get_ranking()] == [0, 2, 4]
    page = build_fleet_page(fleet, {})
    assert page.summary.startswith("1 of 2 machines needs attention.")
    tables = {block.anchor: block.blocks[0] for block in page.sections if hasattr(block, "anchor")}
    assert tables["attention"].rows[0]["note"].startswith("Not cleared")
    assert len(tables[status].rows) == 2


def test_build_fleet_page_lists_worst_first_and_links_evidence(open_fleet_page):
    fleet = create_fleet(
        ("fine", "DE", 1, "healthy"),
        ("mild", "DE", 1, "attention", {"severity": 0.6}),
        ("unsure", "DE", 1, "uncertain"),
        ("clear", "DE", 1, "attention", {"severity": 0.9}),
        ("unread", "DE", 1, "failed", {"error": "4.wav is empty."}),
        ("idle", "DE", 1, "stopped"),
        ("worst", "DE", 1, "danger", {"severity": 1.1}),
    )
    evidence = {index: f"<p>about {index}.wav</p>" for index in (0, 1, 2, 3, 5, 6)}
    page = open_fleet_page(fleet, evidence, unfold=0)
    assert page.inner_text(".summary") == (
        "3 of 7 machines need attention. The worst is worst, DE: rub (danger)."
    )
    assert page.locator(".tiles strong").all_inner_texts() == ["3", "1", "1", "1", "1", "1"]
    assert page.locator("main section").first.get_attribute("id") == "attention"
    assert page.locator("#attention td:first-child").all_inner_texts() == ["worst", "clear", "mild"]
    assert "unsure" in page.inner_text("#uncertain")
    assert "idle" in page.inner_text("#stopped")
    assert "4.wav is empty." in page.inner_text("#failed")
    assert not page.get_by_text("about 1.wav").is_visible()
    page.get_by_role("link", name="1.wav").click()
    assert page.get_by_text("about 1.wav").is_visible()


def test_build_fleet_page_trend_in_time_order_and_one_unit(open_fleet_page):
    limits = {"alert_level": 4.5, "danger_level": 7.1}
    in_inches = {"unit": "in/s", "level_rms": 0.1} | {name: limits[name] / 25.4 for name in limits}
    fleet = create_fleet(
        ("P-1", "DE", 30, "attention", limits | {"level_rms": 5.0}),
        ("P-1", "DE", 1, "healthy", in_inches),
        ("P-1", "DE", 20, "failed"),
        ("P-1", "DE", 10, "healthy", limits),
        ("P-1", "NDE", 1, "healthy"),
    )
    page = open_fleet_page(fleet, {})
    (traces,) = page.eval_on_selector_all(".chart", "all => all.map(chart => chart.data)")
    assert [time[:10] for time in traces[0]["x"]] == ["2025-01-01", "2025-01-10", "2025-01-30"]
    assert traces[0]["y"] == [2.54, 1, 5]
    values = {trace["name"]: trace["y"] for trace in traces[1:]}
    assert values["attention"] == [5]
    assert values["alert level"] == pytest.approx([4.5] * len(values["alert level"]))
    assert values["danger level"][0] == pytest.approx(7.1)
    assert page.locator(".ytitle").text_content() == "RMS (mm/s)"
    assert page.locator(".annotation-text").all_text_contents() == ["rub", "normal"]


@pytest.mark.parametrize(("point_count", "day_count"), [(5000, 2), (1, 10_000)])
def test_build_fleet_page_ten_thousand_inputs(open_fleet_page, point_count, day_count):
    statuses = ("attention", "uncertain", "healthy")
    fields = {"note": "a long explanation " * 30, "alert_level": 2.0, "danger_level": 3.0}
    fleet = create_fleet(
        *(
            (f"machine {point}", "DE", day + 1, statuses[(point + day) % 3], fields)
            for point in range(point_count)
            for day in range(day_count)
        )
    )
    html = f"<p hidden>{'x' * 400_000}</p>"
    page = open_fleet_page(fleet, {item.index: html for item in fleet.get_ranking()[:40]}, unfold=0)
    assert page.locator(".chart.drawn").count() <= MAX_UNFOLDED_COUNT
    assert page.locator("tr").count() < 200
    assert page.locator("[id^=input-]").count() > 0
    assert page.evaluate(
        "[...document.links].every(link => document.getElementById(link.hash.slice(1)))"
    )
    page.click("#earlier summary")
    page.fill("#earlier input", "9998.wav")
    assert page.locator("#earlier tbody tr").count() == 1


def test_build_fleet_page_counts_done_results_by_summary():
    summaries = ["inner", "outer", "outer"]
    fleet = create_fleet(*((None, None, None, "done", {"summary": text}) for text in summaries))
    assert build_fleet_page(fleet, {}).summary == "Recordings: 3 done. Results: 2 outer; 1 inner."
