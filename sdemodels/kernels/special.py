"""The normal tail and the gamma function's logarithm, in a form that vectorises.

They are built as the functions of `sdemodels.kernels.elementary` are, can likewise be called from
compiled code only, and have a relative error under 1e-14.
"""

import math
from math import nan

from sdemodels.kernels.elementary import (
    Value,
    clip,
    emitted,
    exp_of_product,
    log_of,
    log_of_normal,
    polynomial,
    where,
)

# Each pair is a numerator P and a denominator Q, lowest power first, with Q(0) = 1 and P(0) = f(0).
# The rest minimise the sum of ((P / f - Q) / Q_previous)^2 over 100 Chebyshev nodes u of [0, 1]:
# five rounds of linear least squares (Sanathanan and Koerner), in mpmath at 100 digits, starting
# from Q = (1 + t)^degree. Every coefficient is positive, so nothing cancels.
# fmt: off
# f(t) = Phi(-t) exp(t^2 / 2) on [0, inf), at t = 4 u / (1 - u)
_SCALED_TAIL = (
    (0.5, 0.8011943338808054, 0.6328058364656629, 0.3174196813551201, 0.11048929255575844,
     0.027589758072805944, 0.004945995989732682, 0.0006166188683238353, 4.8965689569439055e-05,
     1.9215121463237457e-06),
    (1.0, 2.4002732285644353, 2.6807526237128316, 1.8395953984690165, 0.8617673568650129,
     0.28910787923641607, 0.0706932689598053, 0.012520512175697357, 0.0015504508066896835,
     0.00012273878196155486, 4.816516676022004e-06),
)
# f(t) = lgamma(1 + t) / (t (t - 1)) on [0, 7], at t = 8^u - 1
_LGAMMA = (
    (0.5772156649015329, 1.5701499912619776, 1.6254197884560713, 0.8069364840271277,
     0.19990174739339797, 0.023542357674736912, 0.0011454297014169752, 1.646172844340908e-05,
     1.380553506246171e-08),
    (1.0, 3.145100644650789, 3.8829953795989036, 2.400379323872255, 0.788190639183622,
     0.13526431119875457, 0.011227727621486144, 0.00038133403986084937, 3.562566554544951e-06),
)
# f(t) = digamma(1 + t) / (1 + t - root) on [0, 7], at t = 8^u - 1
_DIGAMMA = (
    (1.2503801375034054, 2.0755324133212554, 1.2801574201967627, 0.3762632660305198,
     0.05570454541674301, 0.004010162791259525, 0.00012310240416126548, 1.1523491386472629e-06,
     5.676658194296206e-10),
    (1.0, 2.3434679470946573, 2.023893028343141, 0.8455241751060633, 0.18521799513393156,
     0.02129610360357247, 0.001205730289472764, 2.8721024316802422e-05, 1.946854638061076e-07),
)
# fmt: on

_DIGAMMA_ROOT = (1.4616321449683622, 9.549995429965697e-17)  # an unevaluated sum

# The asymptotic series, in Bernoulli's numbers B_2, B_4, ..., take over from the fits at 8.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
_LGAMMA_SERIES = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, start=1)]
_DIGAMMA_SERIES = [b / (2 * k) for k, b in enumerate(_BERNOULLI, start=1)]

# Out here log Phi(x) is -x^2 / 2 and its slope is -x to every digit, and the fit's powers are safe.
_FAR = 1e15


def _rational(t: Value, fit: tuple[tuple[float, ...], ...]) -> Value:
    return polynomial(t, fit[0]) / polynomial(t, fit[1])


def _normal_parts(x: Value) -> tuple[Value, Value, Value]:
    """exp(-x^2 / 2), Phi(-|x|), and Phi(x), which is divided by the first where x < 0."""
    z = clip(abs(x), high=40)
    bell = exp_of_product(z, -0.5 * z)
    scaled_tail = _rational(clip(abs(x), high=_FAR), _SCALED_TAIL)
    tail = bell * scaled_tail
    return bell, tail, where(x < 0, scaled_tail, 1 - tail)


@emitted
def log_ndtr(x: Value) -> Value:
    """log Phi(x), the logarithm of the standard normal distribution function."""
    _, tail, scaled_cdf = _normal_parts(x)
    left = clip(x, high=0)  # this also carries NaN to the result
    return log_of_normal(scaled_cdf, minus_one=-tail) - 0.5 * left * left


@emitted
def log_ndtr_slope(x: Value) -> Value:
    """phi(x) / Phi(x). Beside `log_ndtr` of the same x, it costs little more than a division."""
    bell, _, scaled_cdf = _normal_parts(x)
    scaled_pdf = where(x < 0, 1, bell) * (1 / math.sqrt(math.tau))
    return where(x < -_FAR, -x, scaled_pdf / scaled_cdf)


@emitted
def erfc(x: Value) -> Value:
    """The complementary error function."""
    z = clip(abs(x), high=28)
    tail = 2 * _rational(math.sqrt(2) * z, _SCALED_TAIL) * exp_of_product(z, -z)
    return where(x < 0, 2 - tail, tail)


@emitted
def lgamma(x: Value) -> Value:
    """log Gamma(x) for x > 0, else NaN."""
    log_x = log_of(x)
    # The zeros at 1 and 2 are factors, to keep their digits. Below 1, Gamma(x) = Gamma(1 + x) / x.
    t = where(x < 1, x, x - 1)
    near = t * (t - 1) * _rational(t, _LGAMMA) - where(x < 1, log_x, 0)
    inverse = 1 / x
    series = inverse * polynomial(inverse * inverse, _LGAMMA_SERIES)
    far = (x - 0.5) * (log_x - 1) + (series + (math.log(math.tau) - 1) / 2)
    return where(x > 0, where(x < 8, near, far), nan)


@emitted
def digamma(x: Value) -> Value:
    """The derivative of `lgamma` for x > 0, else NaN."""
    t, inverse = where(x < 1, x, x - 1), 1 / x
    from_root = t - (_DIGAMMA_ROOT[0] - 1) - _DIGAMMA_ROOT[1]
    near = from_root * _rational(t, _DIGAMMA) - where(x < 1, inverse, 0)
    series = inverse * (0.5 + inverse * polynomial(inverse * inverse, _DIGAMMA_SERIES))
    return where(x > 0, where(x < 8, near, log_of(x) - series), nan)
