import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from shaftwise.errors import UsageError
from shaftwise.io.tables import write_table


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r=1"])
def test_write_table_escapes_formulas_in_csv_only(tmp_path, text):
    for name in ("t.csv", "t.parquet"):
        write_table([{text: text}], tmp_path / name)
    assert read_csv_rows(tmp_path / "t.csv") == [[f"'{text}"], [f"'{text}"]]
    assert parquet.read_table(tmp_path / "t.parquet").to_pydict() == {text: [text]}


def test_write_table_preserves_numbers(tmp_path):
    write_table([{"a": -1.5, "b": "-3", "c": np.float64(0.1) + 0.2}], tmp_path / "t.csv")
    assert read_csv_rows(tmp_path / "t.csv")[1] == ["-1.5", "-3", "0.30000000000000004"]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_write_table_text_round_trip(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_table([{"text": text, "next": 1}], path)
    cell, next_cell = read_csv_rows(path)[1]
    assert (cell in (text, f"'{text}"), next_cell) == (True, "1")
    assert not cell.lstrip().startswith(("=", "@"))


def test_write_table_rows_with_different_keys(tmp_path):
    rows = [{"a": 1, "mixed": 1}, {"b": ["x", "y"], "mixed": "two", "c": float("nan")}]
    write_table(iter(rows), tmp_path / "t.csv")
    assert read_csv_rows(tmp_path / "t.csv") == [
        ["a", "mixed", "b", "c"],
        ["1", "1", "", ""],
        ["", "two", "x; y", ""],
    ]
    write_table(rows, tmp_path / "t.parquet")
    assert parquet.read_table(tmp_path / "t.parquet").to_pydict() == {
        "a": [1, None],
        "mixed": ["1", "two"],
        "b": [None, "x; y"],
        "c": [None, None],
    }


def test_write_table_failure_preserves_existing_file(tmp_path):
    class Interrupting:
        def __str__(self):
            raise KeyboardInterrupt

    path = tmp_path / "t.csv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table([{"a": 1}, {"a": Interrupting()}], path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_write_table_unknown_suffix(tmp_path):
    with pytest.raises(UsageError) as error_info:
        write_table([], tmp_path / "t.txt")
    assert error_info.value.code == "unknown_table_suffix"
