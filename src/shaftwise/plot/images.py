"""Figures as SVG, PDF and PNG files, through kaleido."""

import asyncio
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, get_args

import plotly.graph_objects as go

from shaftwise.diagnostics import Message
from shaftwise.errors import ShaftwiseError, UsageError, import_extra
from shaftwise.files import PathLike, write_atomically

type ImageFormat = Literal["svg", "pdf", "png"]

DEFAULT_WIDTH_PX = 900
PNG_SCALE = 2

UNKNOWN_IMAGE_FORMAT = Message(
    "unknown_image_format", "There is no image format {name!r}. Choose from {choices}."
)
BROWSER_UNAVAILABLE = Message(
    "browser_unavailable",
    "Writing images needs Chrome or Chromium, which could not be started ({cause}). Install one, "
    "or set the environment variable BROWSER_PATH to it.",
)


def check_image_export(formats: str | Iterable[str]) -> list[str]:
    """Return the distinct formats in lower case, after checking them and the extra.

    Raises:
        ShaftwiseError: A format is unknown, or kaleido is not installed.
    """
    names = [name.lower() for name in ([formats] if isinstance(formats, str) else formats)]
    choices = get_args(ImageFormat.__value__)
    if unknown := [name for name in names if name not in choices]:
        raise UsageError(UNKNOWN_IMAGE_FORMAT(name=unknown[0], choices=choices))
    import_extra("kaleido", extra="images", needed_by="Writing images")
    return list(dict.fromkeys(names))


def write_images(
    figures: Mapping[str, go.Figure], directory: PathLike, formats: str | Iterable[str]
) -> list[Path]:
    """Write each figure atomically as NAME.FORMAT, and return the paths."""
    jobs = {
        Path(directory, f"{name}.{image_format}"): (figure, image_format)
        for image_format in check_image_export(formats)
        for name, figure in figures.items()
    }
    # In a thread of its own, because a notebook's thread already runs an event loop.
    with ThreadPoolExecutor(1) as executor:
        images = executor.submit(asyncio.run, _render_images(jobs.values())).result()
    for path, image in zip(jobs, images, strict=True):
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(image)
    return list(jobs)


async def _render_images(jobs: Iterable[tuple[go.Figure, str]]) -> list[bytes]:
    from kaleido import Kaleido, errors

    try:
        # MathJax would be fetched from the network, and would typeset users' text.
        async with Kaleido(mathjax=False) as renderer:
            return [
                await renderer.calc_fig(figure, opts=_get_image_options(figure, image_format))
                for figure, image_format in jobs
            ]
    except (errors.ChromeNotFoundError, errors.BrowserFailedError) as error:
        raise ShaftwiseError(BROWSER_UNAVAILABLE(cause=type(error).__name__)) from error


def _get_image_options(figure: go.Figure, image_format: str) -> Any:
    return {
        "format": image_format,
        "width": figure.layout.width or DEFAULT_WIDTH_PX,
        "height": figure.layout.height,
        "scale": PNG_SCALE if image_format == "png" else 1,
    }
