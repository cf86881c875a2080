"""exp, log, sine, tanh and arctan from plain arithmetic.

The C library's versions cannot be vectorised, and pick their code by processor. These give the
same bits everywhere, within a few units in the last place of the true value.
"""

import math

import numpy as np

from gpcore.engine.compiled import inlined, kernel

EXP_LIMIT = 100.0

# Constants split in parts whose products with a modest integer are exact.
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_HALF_PI = (1.57079632673412561417e00, 6.07710050630396597660e-11, 2.02226624879595063154e-21)
SINE_LIMIT = 1e6

# Adding this rounds to an integer, which then sits in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52

_EXP_SERIES = np.array([1 / math.factorial(n) for n in range(13, -1, -1)])
_ATANH_SERIES = np.array([2 / n for n in range(23, 1, -2)])
_SIN_SERIES = np.array([(-1) ** (n // 2) / math.factorial(n) for n in range(17, 0, -2)])
_COS_SERIES = np.array([(-1) ** (n // 2) / math.factorial(n) for n in range(16, -1, -2)])
_SINH_SERIES = np.array([1 / math.factorial(n) for n in range(15, 0, -2)])
_ATAN_SERIES = np.array([(-1) ** (n // 2) / n for n in range(23, 0, -2)])


@inlined
def exp(x: float) -> float:
    """e to the power of x, with x held within ±EXP_LIMIT."""
    x = EXP_LIMIT if x > EXP_LIMIT else x
    x = -EXP_LIMIT if x < -EXP_LIMIT else x
    shifted = x * (1 / _LN2_HIGH) + _ROUNDER
    halvings = shifted - _ROUNDER
    rest = x - halvings * _LN2_HIGH - halvings * _LN2_LOW
    series = _EXP_SERIES[0]
    for i in range(1, 14):
        series = series * rest + _EXP_SERIES[i]
    return series * np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)


@inlined
def log(x: float) -> float:
    """The natural logarithm of |x|, and 0 at 0."""
    x = abs(x)
    subnormal = x < 1e-300
    bits = np.float64(x * 2.0**64 if subnormal else x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between √½ and √2
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    power = np.float64(np.int32(exponent)) - (64.0 if subnormal else 0.0)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = _ATANH_SERIES[0]
    for i in range(1, 11):
        series = series * (ratio * ratio) + _ATANH_SERIES[i]
    value = power * _LN2_HIGH + (2.0 * ratio + (ratio * ratio * ratio * series + power * _LN2_LOW))
    return value if (x > 0.0) & (x < np.inf) else x


@inlined
def sine(x: float, quarter_turns: int) -> float:
    """sin(x + quarter_turns · π/2), for |x| up to SINE_LIMIT."""
    shifted = x * (2 / np.pi) + _ROUNDER
    turns = shifted - _ROUNDER
    rest = x - turns * _HALF_PI[0] - turns * _HALF_PI[1] - turns * _HALF_PI[2]
    odd, even = _SIN_SERIES[0], _COS_SERIES[0]
    for i in range(1, 9):
        odd = odd * (rest * rest) + _SIN_SERIES[i]
        even = even * (rest * rest) + _COS_SERIES[i]
    quadrant = np.float64(shifted).view(np.int64) + quarter_turns
    value = even if quadrant & 1 else odd * rest
    return -value if quadrant & 2 else value


@inlined
def tanh(x: float) -> float:
    """Near 0, sinh comes from its series: the difference of two exponentials would lose digits."""
    rising = exp(x)
    series = _SINH_SERIES[0]
    for i in range(1, 8):
        series = series * (x * x) + _SINH_SERIES[i]
    twice_sinh = 2.0 * x * series if abs(x) < 0.5 else rising - 1.0 / rising
    return twice_sinh / (rising + 1.0 / rising)


@inlined
def arctan(x: float) -> float:
    """The angle is folded below 45° and halved twice, which leaves the series little to do."""
    steep = abs(x) > 1.0
    slope = 1.0 / abs(x) if steep else abs(x)
    for _ in range(2):
        slope = slope / (1.0 + np.sqrt(1.0 + slope * slope))
    series = _ATAN_SERIES[0]
    for i in range(1, 12):
        series = series * (slope * slope) + _ATAN_SERIES[i]
    angle = np.pi / 2 - 4.0 * slope * series if steep else 4.0 * slope * series
    return -angle if x < 0.0 else angle


@inlined
def within_one(x: float) -> float:
    return 1.0 if x > 1.0 else (-1.0 if x < -1.0 else x)


@inlined
def arcsin(x: float) -> float:
    return arctan(x / np.sqrt((1.0 - x) * (1.0 + x)))


@inlined
def arccos(x: float) -> float:
    return 2.0 * arctan(np.sqrt((1.0 - x) / (1.0 + x)))


@kernel
def exact_log(x: float) -> float:
    """`log` for Python code in a search. The last bit of `math.log` follows the processor."""
    return log(x)
