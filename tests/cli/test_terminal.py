import io
import json
import sys

from shaftwise.cli.terminal import print_json, print_stderr, print_stdout, print_table


def test_print_table_aligns_and_omits_empty_columns(capsys):
    print_table([{"name": "泵", "none": None, "rms": 12.5}, {"name": "pump 1", "rms": 0.25}])
    assert capsys.readouterr().out == "name     rms\n泵      12.5\npump 1  0.25\n"


def test_print_table_escapes_control_characters(capsys):
    print_table([{"file": "[bold]\x1b[2J<b>"}])
    print_stderr("\x1b]0;title\x07")
    assert tuple(capsys.readouterr()) == ("file\n[bold]\\x1b[2J<b>\n", "\\x1b]0;title\\x07\n")


def test_print_table_wraps_on_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    words = [f"word{number}" for number in range(30)]
    for columns in (60, 30):
        monkeypatch.setenv("COLUMNS", str(columns))
        print_table([{"file": "pump.wav", "note": " ".join(words)}])
        output = capsys.readouterr().out
        assert max(map(len, output.splitlines())) <= columns
        assert output.split() == ["file", "note", "pump.wav", *words]


def test_print_stdout_ascii_encoding(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    print_stdout("5 µm")
    assert sys.stdout.buffer.getvalue().strip() == rb"5 \xb5m"


def test_print_json_streams_one_document(capsys):
    for items in ([], [{"a": 1}, {"a": None}]):
        print_json(iter(items))
        assert json.loads(capsys.readouterr().out) == items
