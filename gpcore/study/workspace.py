"""Where results go and what computes them.

These do not change a result, so they are not parameters. Notebooks get them from the
environment, which also keeps local paths out of executed notebooks.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from joblib import cpu_count

from gpcore.errors import InputError


@dataclass(frozen=True)
class Workspace:
    out: Path
    jobs: int
    scheduler: str | None = None

    @classmethod
    def of(
        cls, out: str | Path | None = None, jobs: int | None = None, scheduler: str | None = None
    ) -> "Workspace":
        """What is not given comes from GPCORE_OUT, GPCORE_JOBS and GPCORE_SCHEDULER."""
        count = str(os.environ.get("GPCORE_JOBS", -1) if jobs is None else jobs)
        if count != "-1" and not (count.isdecimal() and int(count) > 0):
            raise InputError(f"jobs cannot be {count}: give 1 or more, or -1 for every core.")
        return cls(
            Path(out or os.environ.get("GPCORE_OUT") or "results"),
            cpu_count() if count == "-1" else int(count),
            scheduler or os.environ.get("GPCORE_SCHEDULER") or None,
        )

    @property
    def store(self) -> Path:
        return self.out / "store"

    def figures(self, study: str) -> Path:
        """`gpcore reproduce` has its notebooks write to a staging folder first."""
        return Path(os.environ.get("GPCORE_STAGING") or self.out) / "figures" / study
