"""Meters for the energy of a piece of work. Every reading says which kind took it."""

import logging
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from gpcore.errors import RunError

WATTS = 10.0  # assumed for one busy core, where there are no counters
ADVICE = (
    f"Energy is estimated as CPU time × {WATTS:g} W. For real readings, use Linux on an Intel or "
    "AMD machine that is not virtual, with read access to "
    "/sys/class/powercap/intel-rapl/*/energy_uj."
)
Work = Callable[[], Any]


class Reading(NamedTuple):
    joules: float  # per call: the median over the rounds
    spread: float  # half the range of the rounds
    source: str


class Meter:
    """The stand-in for counters: the calling thread's CPU time at a stated wattage."""

    source, description = "estimated", f"CPU time × {WATTS:g} W"
    window = 0.002  # seconds for which work is repeated

    def __init__(self, reason: str = ""):
        self.reason = reason  # why there are no counters

    def measure(self, work: Work, rounds: int = 5) -> Reading:
        work()  # the first call may compile, or fill caches
        joules = [self._round(work) for _ in range(rounds)]
        return Reading(statistics.median(joules), (max(joules) - min(joules)) / 2, self.source)

    def _round(self, work: Work) -> float:
        start, calls = time.thread_time(), 0
        while (spent := time.thread_time() - start) <= 0 or not calls:  # the clock may be coarse
            calls += self._repeat(work)
        return WATTS * spent / calls

    def _repeat(self, work: Work) -> int:
        calls, end = 0, time.perf_counter() + self.window
        while not calls or time.perf_counter() < end:
            work()
            calls += 1
        return calls


class RaplMeter(Meter):
    """The processor packages' own counters, through pyRAPL, less what they draw when idle."""

    source, description = "rapl", "pyRAPL, all processor packages, idle power subtracted"
    window = 0.05  # the counters advance about once a millisecond
    _TRIES = 5

    def __init__(self) -> None:
        super().__init__()
        self._rapl = _import_pyrapl()
        with warnings.catch_warnings(action="ignore", category=ResourceWarning):
            self._rapl.setup(devices=[self._rapl.Device.PKG])
        self._measurement = self._rapl.Measurement("gpcore")
        idle = [self._counted(lambda: time.sleep(self.window)) for _ in range(3)]
        self.idle_watts = min(joules / seconds for joules, seconds, _ in idle)

    def _round(self, work: Work) -> float:
        for _ in range(self._TRIES):
            joules, seconds, calls = self._counted(lambda: self._repeat(work))
            if joules > self.idle_watts * seconds:
                return (joules - self.idle_watts * seconds) / calls
        raise RunError("The work drew no more than idle power. Measure on a quieter machine.")

    def _counted(self, work: Work) -> tuple[float, float, Any]:
        for _ in range(self._TRIES):
            self._measurement.begin()
            result = work()
            self._measurement.end()
            microjoules = self._measurement.result.pkg
            # A counter that has wrapped reads negative, or None if all of them have.
            if microjoules and min(microjoules) >= 0 and sum(microjoules) > 0:
                return sum(microjoules) * 1e-6, self._measurement.result.duration * 1e-6, result
        raise RunError("The energy counters do not advance.")


def find_meter() -> Meter:
    """RAPL if its counters can be read, and otherwise the estimate, with the reason."""
    try:
        return RaplMeter()
    except PermissionError:
        return Meter("This account may not read the energy counters.")
    except RunError as error:
        return Meter(str(error))
    except (OSError, ValueError, _import_pyrapl().PyRAPLException):
        return Meter("This machine has no readable energy counters.")


@cache
def best_meter() -> Meter:
    """The meter of this process. If it can only estimate, it says so, once."""
    meter = find_meter()
    if meter.reason:
        print(f"gpcore: {meter.reason} {ADVICE}", file=sys.stderr)
    return meter


def _import_pyrapl() -> Any:
    # The import logs to the root logger, which would give that logger a handler for good.
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)
    try:
        with warnings.catch_warnings(action="ignore"):
            import pyRAPL
    finally:
        root.removeHandler(silence)
    return pyRAPL
