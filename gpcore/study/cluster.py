"""Runs on a dask.distributed cluster. Workers share no disk: results come back to be stored."""

import logging
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cloudpickle

from gpcore.errors import InputError, RunError
from gpcore.fingerprint import package_fingerprint
from gpcore.study.task import Data, Result, Task, libraries, perform

_PATIENCE = 5  # seconds to wait for the scheduler's answer


def identity() -> dict[str, str]:
    """What must be the same on every worker for its results to count as ours."""
    return {"gpcore source": package_fingerprint(), **libraries()}


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client whose present workers all run our code."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install gpcore's `cluster` extra.") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RunError(f"The Dask scheduler at {address} cannot be reached: {error}") from None
    with client:
        try:
            identities = client.run(identity)
        except (ImportError, AttributeError) as error:
            raise RunError(f"A worker lacks this version of gpcore: {error}") from None
        for worker, theirs in identities.items():
            _refuse_stranger(worker, theirs, identity())
        if not identities:
            print(f"gpcore: waiting for a worker to join {address}.", file=sys.stderr)
        yield client


def on_cluster(tasks: Sequence[Task], address: str) -> Generator[tuple[int, Result]]:
    """Each task's position and result, as soon as it ends."""
    with connected(address) as client:
        from distributed import KilledWorker, as_completed

        # A table is a task of its own: it reaches each worker once, and outlives any of them.
        tables: dict[str, Any] = {}
        positions, ours = {}, identity()
        for index, task in enumerate(tasks):
            data = {
                name: value for name, value in task.arguments.items() if isinstance(value, Data)
            }
            for table in data.values():
                if table.digest not in tables:
                    key = f"table-{table.digest}"
                    tables[table.digest] = client.submit(
                        cloudpickle.loads, cloudpickle.dumps(table), key=key
                    )
            rest = {name: value for name, value in task.arguments.items() if name not in data}
            shared = {name: tables[table.digest] for name, table in data.items()}
            call = cloudpickle.dumps((task.function, rest))
            positions[client.submit(_perform, ours, call, shared, key=f"run-{task.key}")] = index
        for future in as_completed(positions, loop=client.loop):
            if future.cancelled():
                raise RunError(f"The scheduler at {address} was lost. Finished runs are stored.")
            try:
                yield positions.pop(future), future.result()
            except KilledWorker:
                raise RunError(
                    "One run killed several workers, perhaps for lack of memory."
                ) from None


def _perform(expected: dict[str, str], call: bytes, tables: dict[str, Data]) -> Result:
    from distributed import get_worker

    _refuse_stranger(get_worker().address, identity(), expected)  # it may have joined late
    function, arguments = cloudpickle.loads(call)
    return perform(function, arguments | tables)


def _refuse_stranger(worker: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    for name, value in ours.items():
        if theirs.get(name) != value:
            raise RunError(
                f"The worker at {worker} is refused: it has another version of the code "
                f"({name} {theirs.get(name)}, not {value})."
            )
