"""Calls spread over this machine's cores, by processes that never outlive their parent."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from joblib import Parallel, delayed

from gpcore.errors import RunError
from gpcore.study.lifeline import follow_parent

_ATTEMPTS = 3


def in_parallel(calls: Sequence[Callable[[], Any]], jobs: int) -> Generator[tuple[int, Any]]:
    """Each call's position and result, as soon as it ends. A killed worker's calls are redone."""
    waiting, failures = dict(enumerate(calls)), 0
    while waiting:
        pool = Parallel(
            n_jobs=jobs if len(waiting) > 1 else 1,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
            initializer=follow_parent,
            initargs=(os.getpid(),),
        )
        try:
            for index, result in pool([delayed(_numbered)(*item) for item in waiting.items()]):
                del waiting[index]
                failures = 0
                yield index, result
        except BrokenProcessPool:
            if (failures := failures + 1) == _ATTEMPTS:
                raise RunError(
                    f"A worker process died {_ATTEMPTS} times in a row, perhaps for lack of "
                    "memory. Try fewer jobs."
                ) from None


def _numbered(index: int, call: Callable[[], Any]) -> tuple[int, Any]:
    return index, call()
