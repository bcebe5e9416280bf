"""Alarms on measured histories. `benchmarks/accuracy_monitoring.py` scores all of them."""

import random
from datetime import datetime, timedelta

import shaftwise as sw
from shaftwise.io.tables import write_table


def test_add_recordings_ims_2_outer_race(measured, tmp_path):
    entries = sw.read_manifest(measured / "histories" / "ims-2")
    rows = [
        {"file": entry.path, "machine": entry.machine, "time": entry.time, **entry.options}
        for entry in entries
        if entry.point == "bearing1"
    ]
    write_table(rows, tmp_path / "route.csv")
    history = sw.open_history(tmp_path / "ims.db")
    history.add_recordings(tmp_path / "route.csv")
    by_record = {int(row["file"][-9:-5]): row for row in history.get_measurements()}
    alarm_records = [record for record, row in by_record.items() if row["alarm"] != "none"]
    assert 500 <= alarm_records[0] <= 560
    assert alarm_records == [record for record in by_record if record >= alarm_records[0]]
    assert {by_record[record]["fault"] for record in alarm_records} == {"outer_race"}
    assert by_record[968]["alarm"] == "danger"
    assert (by_record[983]["status"], by_record[983]["alarm"]) == ("stopped", "danger")


def test_add_recordings_mafaulda_shuffled_speeds(measured, tmp_path):
    seconds = {"normal": [], "unbalance": [], "misalignment": []}
    for entry in sw.read_manifest(measured / "rigs" / "mafaulda"):
        row = {"file": entry.path, "machine": "rig", "rpm": entry.options["rpm"]}
        seconds[entry.label] += [row | {"start": start, "stop": start + 1} for start in range(3)]
    rows = random.Random(0).sample(seconds["normal"], 27) + seconds["unbalance"][:3]
    times = (datetime(2025, 1, 1) + timedelta(days=day) for day in range(len(rows)))
    write_table([row | {"time": next(times)} for row in rows], tmp_path / "route.csv")
    history = sw.open_history(tmp_path / "rig.db")
    alarms = [row["alarm"] for row in history.add_recordings(tmp_path / "route.csv").rows()]
    assert set(alarms[:27]) == {"none"}
    assert alarms[-1] != "none"
