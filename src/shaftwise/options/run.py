"""The options that select where a batch of inputs is processed."""

from typing import Annotated, TypedDict

from shaftwise.options.spec import OptionSpec


class RunOptions(TypedDict, total=False):
    """The keywords of every function that processes many inputs. The default is in-process."""

    jobs: Annotated[int, OptionSpec("N", "Number of local processes.", int)]
    scheduler: Annotated[str | None, OptionSpec("ADDRESS", "Run on this Dask cluster.")]
