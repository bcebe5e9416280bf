"""The script that adds harmonic and sideband cursors to the spectra of `plot.spectrum`."""

from importlib.resources import files


def get_cursor_script() -> str:
    """Return the JavaScript source that defines `attachSpectrumCursors(chart)`."""
    return files("shaftwise.plot").joinpath("cursors.js").read_text(encoding="utf-8")
