"""The base class of all results: a table, a figure and a notebook display."""

import pkgutil
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

type Row = dict[str, Any]


class Result:
    """The base class of the frozen objects that hold a computation's output.

    The plotting layer lies above every result, so it is resolved by name when it is first needed.
    """

    _plot_function: ClassVar[str]
    """The function under `shaftwise.plot` that draws the result, as "module.function"."""

    def rows(self) -> list[Row]:
        """Return the result's main table, as rows of plain values."""
        raise NotImplementedError

    # Quoted, because `inspect.signature` would fail on a name that is not imported.
    def plot(self, **options: Any) -> "Figure":  # noqa: UP037
        """Return the result's main figure, as a plotly figure that the caller may modify."""
        module, function = self._plot_function.split(".")
        return pkgutil.resolve_name(f"shaftwise.plot.{module}:{function}")(self, **options)

    def _repr_html_(self) -> str:
        return str(pkgutil.resolve_name("shaftwise.plot.notebook:render_html")(self))
