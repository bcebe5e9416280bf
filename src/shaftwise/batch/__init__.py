"""Any function over many inputs: in this process, in local processes or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NoReturn

from shaftwise.batch.executor import Executor, map_with_recovery
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.errors import ShaftwiseError, UsageError, collect_warnings, warn

INVALID_JOBS = Message("invalid_jobs", "`jobs` must be an integer of at least 1, got {jobs}.")
JOBS_WITH_SCHEDULER = Message(
    "jobs_with_scheduler",
    "`jobs={jobs}` cannot be combined with `scheduler`: a cluster has its own workers.",
)
WORKER_CRASHED = Message(
    "worker_crashed",
    "An input crashed its worker process, also when retried alone. The usual cause is "
    "insufficient memory: give each worker more, or use shorter recordings.",
)


def run[Item, Value](
    function: Callable[[Item], Value],
    items: Iterable[Item],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    on_worker_crash: Callable[[Item], Value] | None = None,
) -> Iterator[Value]:
    """Apply a function to each item, holding only a few items at a time.

    Exceptions and shaftwise's warnings reach the caller wherever the function ran. The items of a
    worker that dies are retried.

    Args:
        function: Picklable, unless it runs in this process. Bind a model to it with
            `functools.partial`: on a cluster it is sent to each worker once.
        items: Picklable too. On a cluster, paths in them must be absolute.
        jobs: Number of local processes. With 1, no process is started.
        scheduler: Address of a Dask scheduler to use instead of local processes.
        on_worker_crash: Returns the value for an item that crashes its worker again when it is
            retried alone. By default such an item raises.

    Returns:
        An iterator over `function(item)`, in the order of `items`.

    Raises:
        UsageError: `jobs` is below 1, or is combined with `scheduler`.
        ShaftwiseError: The cluster is unavailable, or an item crashes its worker.

    >>> list(run(abs, [-1, 2, -3]))
    [1, 2, 3]
    """
    validate_run_options(jobs=jobs, scheduler=scheduler)
    if scheduler is None and jobs == 1:
        return (function(item) for item in items)
    return _run_on_workers(
        _open_executor(partial(_call_collecting_warnings, function), jobs, scheduler),
        iter(items),
        partial(_call_collecting_warnings, on_worker_crash or _raise_worker_crashed),
    )


def validate_run_options(*, jobs: int = 1, scheduler: str | None = None) -> None:
    """Raise `UsageError` unless `run` accepts these options."""
    if not hasattr(jobs, "__index__") or jobs < 1:
        raise UsageError(INVALID_JOBS(jobs=jobs))
    if scheduler is not None and jobs > 1:
        raise UsageError(JOBS_WITH_SCHEDULER(jobs=jobs))


def _open_executor(
    function: Callable[[Any], Any], jobs: int, scheduler: str | None
) -> AbstractContextManager[Executor]:
    if scheduler is not None:
        from shaftwise.batch.cluster import open_cluster_executor

        return open_cluster_executor(function, scheduler)
    from shaftwise.batch.processes import ProcessExecutor

    return nullcontext(ProcessExecutor(function, jobs))


def _run_on_workers(
    executor_context: AbstractContextManager[Executor],
    items: Iterator[Any],
    on_worker_crash: Callable[[Any], Any],
) -> Iterator[Any]:
    with executor_context as executor:
        for value, diagnostics in map_with_recovery(executor, items, on_worker_crash):
            for diagnostic in diagnostics:
                warn(diagnostic)
            yield value


def _raise_worker_crashed(item: Any) -> NoReturn:
    raise ShaftwiseError(WORKER_CRASHED())


def _call_collecting_warnings[Item, Value](
    function: Callable[[Item], Value], item: Item
) -> tuple[Value, list[Diagnostic]]:
    with collect_warnings() as diagnostics:
        return function(item), diagnostics
