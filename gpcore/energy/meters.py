"""Meters for the energy of a piece of work. Every reading says which kind took it."""

import logging
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gpcore.errors import RunError

ZONES = Path("/sys/class/powercap/intel-rapl")  # where Linux shows the counters, on AMD too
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
    """An estimate, for want of counters: the calling thread's CPU time at a stated wattage."""

    source, description = "estimated", f"CPU time × {WATTS:g} W"
    window = 0.002  # seconds for which work is repeated
    _BATCHES = 8  # in a window. The clock is read after each
    _LONG_ROUND = 0.25  # seconds in which even Windows' clock ticks 16 times

    def __init__(self, reason: str = ""):
        self.reason = reason  # why there are no counters

    def measure(self, work: Work, rounds: int = 5) -> Reading:
        work()  # the first call may compile, or fill caches
        joules = [self._round(work) for _ in range(rounds)]
        return Reading(statistics.median(joules), (max(joules) - min(joules)) / 2, self.source)

    def _round(self, work: Work) -> float:
        """Joules per call, over one round of repeated calls.

        Windows' CPU clock ticks only every 15.6 ms, so a round runs from one tick to another.
        Each tick is noticed at most a batch late, which is an eighth of the round or less.
        """
        start = now = self._until_tick(work, time.thread_time())[0]
        calls: list[int] = []
        while len(calls) < self._BATCHES and now - start < self._LONG_ROUND:
            now, batches = self._until_tick(work, now)
            calls += batches
        return WATTS * (now - start) / sum(calls)

    def _until_tick(self, work: Work, last: float) -> tuple[float, list[int]]:
        """The CPU time once it has moved on from `last`, and the calls in each batch until then."""
        calls, now = [], last
        while now == last:
            calls.append(self._repeat(work, self.window / self._BATCHES))
            now = time.thread_time()
        return now, calls

    def _repeat(self, work: Work, seconds: float) -> int:
        """Call `work` for this long, and at least once. Returns the number of calls."""
        calls, end = 0, time.perf_counter() + seconds
        while not calls or time.perf_counter() < end:
            work()
            calls += 1
        return calls


class RaplMeter(Meter):
    """The processor packages' own counters, less what they draw when idle."""

    source = "rapl"
    window = 0.05  # the counters advance about once a millisecond
    _TRIES = 5

    def __init__(self) -> None:
        super().__init__()
        self._counters = _open_counters()
        self.description = f"{self._counters.name}, all processor packages, idle power subtracted"
        idle = [self._counted(lambda: time.sleep(self.window)) for _ in range(3)]
        self.idle_watts = min(joules / seconds for joules, seconds, _ in idle)

    def _round(self, work: Work) -> float:
        for _ in range(self._TRIES):
            joules, seconds, calls = self._counted(lambda: self._repeat(work, self.window))
            if joules > self.idle_watts * seconds:
                return (joules - self.idle_watts * seconds) / calls
        raise RunError("The work drew no more than idle power. Measure on a quieter machine.")

    def _counted(self, work: Work) -> tuple[float, float, Any]:
        """The joules and the seconds that `work` took, and its result."""
        for _ in range(self._TRIES):
            started = time.perf_counter()
            microjoules, result = self._counters.during(work)
            # A counter that has wrapped reads negative.
            if microjoules and min(microjoules) >= 0 and sum(microjoules) > 0:
                return sum(microjoules) * 1e-6, time.perf_counter() - started, result
        raise RunError("The energy counters do not advance.")


def find_meter() -> Meter:
    """RAPL if its counters can be read, and otherwise the estimate, with the reason."""
    try:
        return RaplMeter()
    except PermissionError:
        return Meter("This account may not read the energy counters.")
    except RunError as error:
        return Meter(str(error))
    except (OSError, ValueError) as error:
        return Meter(f"The energy counters cannot be read: {error}.")


@cache
def best_meter() -> Meter:
    """The meter of this process. If it can only estimate, it says so, once."""
    meter = find_meter()
    if meter.reason:
        print(f"gpcore: {meter.reason} {ADVICE}", file=sys.stderr)
    return meter


def _open_counters() -> "_PyRapl | _Zones":
    """Through pyRAPL, as in the similarity paper, wherever it understands the machine.

    It refuses one with an offline CPU, or with a zone for each die of a package.
    """
    pyrapl = import_pyrapl()
    try:
        return _PyRapl(pyrapl)
    except (FileNotFoundError, pyrapl.PyRAPLException):
        return _Zones()


class _PyRapl:
    name = "pyRAPL"

    def __init__(self, pyrapl: Any) -> None:
        with warnings.catch_warnings(action="ignore", category=ResourceWarning):
            pyrapl.setup(devices=[pyrapl.Device.PKG])
        self._measurement = pyrapl.Measurement("gpcore")

    def during(self, work: Work) -> tuple[list[float], Any]:
        """How many microjoules each counter gained while `work` ran, and what `work` returned."""
        self._measurement.begin()
        result = work()
        self._measurement.end()
        return self._measurement.result.pkg or [], result  # None if all of them have wrapped


class _Zones:
    name = "Linux's powercap files"

    def __init__(self) -> None:
        # Other zones, such as `psys` for the whole board, would count the packages twice.
        packages: dict[str, list[Path]] = {}
        for name in sorted(ZONES.glob("*/name")):
            package = name.read_bytes().decode().strip().partition("-die-")[0]
            if package.startswith("package-"):
                counters, counter = packages.setdefault(package, []), name.with_name("energy_uj")
                if not any(_is_same_counter(counter, other) for other in counters):
                    counters.append(counter)
        self._files = [counter for counters in packages.values() for counter in counters]
        if not self._files:
            raise RunError("This machine has no readable energy counters.")

    def during(self, work: Work) -> tuple[list[float], Any]:
        before, result, after = self._read(), work(), self._read()
        return [end - start for start, end in zip(before, after, strict=True)], result

    def _read(self) -> list[float]:
        return [float(file.read_bytes()) for file in self._files]


def _is_same_counter(first: Path, second: Path) -> bool:
    """Whether two dies' zones show one counter, as on AMD before Linux 6.12.

    If so, a reading of one lies between two readings of the other. Separate counters soon drift
    far apart. The test for equality covers a counter that wraps just then.
    """
    before, other, after = (float(file.read_bytes()) for file in (first, second, first))
    return before <= other <= after or other in (before, after)


def import_pyrapl() -> Any:
    # The import logs to the root logger, which would give that logger a handler for good.
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)
    try:
        with warnings.catch_warnings(action="ignore"):
            import pyRAPL
    finally:
        root.removeHandler(silence)
    return pyRAPL
