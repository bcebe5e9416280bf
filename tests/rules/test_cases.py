"""Synthetic recordings from independent models, each with its expected status and fault."""

import pytest

import shaftwise as sw


@pytest.mark.parametrize("name", ["status", "bearing", "drive_train", "compressor"])
def test_analyze_fleet_casing_cases(measured, name):
    manifest = measured.parent / "cases" / "casing" / f"{name}.csv"
    if not manifest.exists():
        pytest.skip("the synthetic cases are not beside the measured data")
    rows = sw.analyze_fleet(manifest).rows()
    for entry, row in zip(sw.read_manifest(manifest), rows, strict=True):
        for column, actual in (
            ("expected_status", row["status"]),
            ("expected_fault", row["fault"]),
        ):
            expected = entry.extra_columns.get(column, "")
            assert expected == "*" or (actual or "") in expected.split("|"), entry.file
