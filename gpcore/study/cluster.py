"""Runs on a dask.distributed cluster. Workers share no disk: results come back to be stored."""

import logging
import sys
from collections.abc import Collection, Generator, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle

from gpcore.errors import InputError, RunError
from gpcore.fingerprint import package_fingerprint
from gpcore.study.task import Data, Result, Task, perform, versions

_CONNECT_SECONDS = 5  # seconds to wait for the scheduler's answer
_POLL_SECONDS = 1.0  # seconds without a result, after which we ask whether any worker is left


@cache
def identity() -> dict[str, str]:
    """What must be the same on every worker for its results to count as ours."""
    return {"gpcore source": package_fingerprint(), **versions()}


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client whose present workers all run our code."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install gpcore's `cluster` extra.") from None
    for name in ("distributed", "distributed.client"):  # what matters is said in our own words
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RunError(f"The Dask scheduler at {address} cannot be reached: {error}") from None
    with client:
        try:
            with _while_connected(client, address):
                identities = client.run(identity)
        except (ImportError, AttributeError) as error:
            raise RunError(f"A worker lacks this version of gpcore: {error}") from None
        for worker, theirs in identities.items():
            _refuse_other_code(worker, theirs, identity())
        yield client


def on_cluster(tasks: Mapping[str, Task], address: str) -> Generator[tuple[int, Result]]:
    """Each task's position and result, as soon as it ends.

    Tasks go by their keys, so a scheduler computes a run once for all the commands that ask.
    """
    with connected(address) as client, _while_connected(client, address):
        from distributed import KilledWorker

        positions = {future: index for index, future in enumerate(_submitted(tasks, client))}
        try:
            yield from _as_finished(positions, client, address)
        except KilledWorker:
            raise RunError("One run killed several workers, perhaps for lack of memory.") from None


@contextmanager
def _while_connected(client: Any, address: str) -> Iterator[None]:
    """Dask reports a lost scheduler by one of many errors, according to what it was doing."""
    try:
        yield
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise RunError(f"The scheduler at {address} was lost. Finished runs are stored.") from None


def _submitted(tasks: Mapping[str, Task], client: Any) -> Iterator[Any]:
    """A future for each task."""
    # A table is a task of its own: it reaches each worker once, and outlives any of them.
    tables: dict[str, Any] = {}
    ours = identity()
    for key, task in tasks.items():
        data = {name: value for name, value in task.arguments.items() if isinstance(value, Data)}
        for table in data.values():
            if table.digest not in tables:
                tables[table.digest] = client.submit(
                    _unpickled, ours, cloudpickle.dumps(table), key=f"table-{table.digest}"
                )
        rest = {name: value for name, value in task.arguments.items() if name not in data}
        shared = {name: tables[table.digest] for name, table in data.items()}
        call = cloudpickle.dumps((task.function, rest))
        yield client.submit(_perform, ours, call, shared, key=f"run-{key}")


def _as_finished(
    positions: dict[Any, int], client: Any, address: str
) -> Iterator[tuple[int, Result]]:
    """Like Dask's `as_completed`, but it says so whenever there is no worker to wait for."""
    finished: SimpleQueue[Any] = SimpleQueue()
    for future in positions:
        future.add_done_callback(finished.put)
    said, fetching = False, _POLL_SECONDS
    while positions:
        try:
            future = finished.get(timeout=_POLL_SECONDS)
            result = future.result(timeout=fetching)
        except Empty:
            pass
        except TimeoutError:
            if future.status == "error":  # the run's own
                raise
            # The result died with its worker, and will be made again. Or the network is slow.
            future.add_done_callback(finished.put)
            fetching = _POLL_SECONDS if said else 2 * fetching
        else:
            yield positions.pop(future), result
            continue
        has_no_worker = not _workers(client)
        if has_no_worker and not said:
            print(f"gpcore: waiting for a worker to join {address}.", file=sys.stderr)
        said = has_no_worker


def _workers(client: Any) -> Collection[str]:
    try:
        return client.nthreads()
    except OSError:  # a scheduler that is shut down in good order cancels nothing by itself
        raise CancelledError from None


def _unpickled(expected: dict[str, str], pickled: bytes) -> Any:
    from distributed import get_worker

    _refuse_other_code(get_worker().address, identity(), expected)  # it may have joined late
    return cloudpickle.loads(pickled)


def _perform(expected: dict[str, str], call: bytes, tables: dict[str, Data]) -> Result:
    function, arguments = _unpickled(expected, call)
    return perform(function, arguments | tables)


def _refuse_other_code(worker: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    for name, value in ours.items():
        if theirs.get(name) != value:
            raise RunError(
                f"The worker at {worker} is refused: it has another version of the code "
                f"({name} {theirs.get(name)}, not {value})."
            )
