"""What ``studies.release_record`` reads from a model, through the public interface alone.

Each function gives pairs of a quantity's name and a function that computes it. A name that starts
with ``given.`` is at the case's given parameters, so that no optimiser has touched it.
"""

from functools import cache, partial

import numpy as np

import sdemodels as sde
from studies.release_cases import MONTH, panel, rates

QUIET = {"n_jobs": 1, "progress": False}
SEEDED = {"rng": 0, **QUIET}


def read(prefix, make, *names):
    """Some attributes of what ``make`` returns. It is called once."""
    make = cache(make)
    for name in names:
        yield prefix + name, lambda name=name: getattr(make(), name)


def _is_held(results):
    return np.isin(results.model.param_names, list(results.fixed_params))


def estimates(prefix, fit):
    yield from read(prefix, fit, "params", "llf", "notes")
    # Release 0.1 wrote the error of a held parameter as 0, and later versions write NaN.
    yield prefix + "bse", lambda: np.where(_is_held(fit()), 0.0, fit().bse)
    yield prefix + "converged", lambda: bool(fit().mle_retvals["converged"])
    yield prefix + "approx", lambda: fit().approx.name


def predictions(prefix, fit, exog):
    ahead = cache(lambda: fit().get_forecast(4, exog, repetitions=400, rng=0))
    yield from read(prefix, fit, "fittedvalues", "conditional_volatility", "pit")
    yield prefix + "one_step_quantile", lambda: fit().get_prediction().quantile(0.1)
    yield prefix + "forecast.mean", lambda: ahead().predicted_mean
    yield prefix + "forecast.se", lambda: ahead().se_mean
    yield prefix + "forecast.quantile", lambda: ahead().quantile(0.95)


def states(prefix, fit):
    names = ("filtered", "smoothed", "filtered_cov", "smoothed_cov")
    return read(f"{prefix}states.", lambda: fit().states, *names)


def labels(values):
    """The type of a result, its first and last labels, and its columns or name."""
    if isinstance(values, np.ndarray):
        return "ndarray"
    names = list(values.columns) if values.ndim == 2 else values.name
    return f"{type(values).__name__} {names} from {values.index[0]} to {values.index[-1]}"


def of_case(case):
    build, params = cache(case.model), np.array(case.params, dtype=float)
    fit = cache(lambda: build().fit(**case.options))
    approx = case.options.get("approx")

    @cache
    def held():
        values = dict(zip(build().param_names, params, strict=True))
        return build().fit(approx=approx, fixed=values)

    def model():
        return build() if approx is None else held().model

    yield from estimates("", fit)
    yield "summary", lambda: str(fit().summary())
    yield from read("", fit, "fittedvalues", "pit")
    yield "forecast", lambda: fit().forecast(4, case.exog, repetitions=400, rng=0)
    yield "labels", lambda: labels(fit().fittedvalues)
    yield "given.loglike", lambda: model().loglike(params)
    yield "given.score", lambda: model().score(params)
    yield "given.path", lambda: build().simulate(params, case.path_rows, **SEEDED)
    yield from predictions("given.", held, case.exog)
    yield "given.forecast.labels", lambda: labels(held().forecast(4, case.exog, repetitions=10))
    if len(build().states) > 1 or build().param_names[-1].startswith("noise_"):
        yield from states("given.", held)
        yield "states.smoothed", lambda: fit().states.smoothed
    for name in case.extras:
        yield from EXTRAS[name](build(), fit(), params)


def schemes(model, results, params):
    draw = partial(model.simulate, params, 30, repetitions=2, **SEEDED)
    for scheme in ("auto", "euler", "milstein"):
        yield f"given.path.{scheme}", partial(draw, scheme=scheme, substeps=3)
    # The Hessian comes from differences, so it cannot keep the tolerance of a ``given.`` name.
    yield "hessian", lambda: model.hessian(params)
    yield "simulate.end", lambda: results.simulate(5, anchor="end", repetitions=2, **SEEDED)


def exact_scheme(model, results, params):
    yield "given.path.exact", lambda: model.simulate(params, 30, scheme="exact", **SEEDED)


def bootstrap(model, results, params):
    return read("bootstrap.", lambda: results.bootstrap(12, **SEEDED), "params", "bse", "failed")


def profile(model, results, params):
    yield "interval.profile", lambda: results.conf_int(method="profile", **QUIET)


def calibrated(model, results, params):
    yield "interval.bootstrap", lambda: results.conf_int(0.1, "bootstrap", reps=39, **SEEDED)


def bias_corrected(model, results, params):
    return estimates("corrected.", cache(lambda: results.bias_corrected(reps=50, **SEEDED)))


def specification(model, results, params):
    test = partial(results.test_specification, reps=19, **SEEDED)
    return read("specification.", test, "uniformity", "independence", "simulated", "pvalue")


def comparison(model, results, params):
    rival = sde.GBM(rates()).fit()
    pair = cache(lambda: results.bootstrap_compare(rival, 19, **SEEDED))
    yield from read("pair.", pair, "statistic", "pvalue", "reverse_pvalue")
    yield from read("pair.forward.", lambda: pair().forward, "simulated", "failed", "outside")
    yield from read("pair.reverse.", lambda: pair().reverse, "simulated", "failed", "outside")
    yield "pair.summary", lambda: str(pair().summary())
    both = cache(lambda: sde.compare([results, rival], reps=19, **SEEDED))
    yield from read("compare.", both, "pvalues", "conclusion")
    yield "compare.summary", lambda: str(both().summary())


def monte_carlo(model, results, params):
    run = partial(type(model)(dt=MONTH).monte_carlo, params, 100, reps=12, **SEEDED)
    return read("monte_carlo.", run, "estimates", "bse", "table")


def batch(prefix, run):
    return read(prefix, run, "params", "bse", "llf", "converged", "reason", "notes")


def rolling(model, results, params):
    return batch("rolling.", lambda: model.fit_rolling(120, 40, **QUIET))


def each(model, results, params):
    return batch("each.", lambda: type(model).fit_each(panel(), **QUIET))


def new_data(model, results, params):
    other = rates(100, seed=7).to_numpy()
    for prefix, make in {
        "append.": cache(lambda: results.append(other[:12])),
        "append.refit.": cache(lambda: results.append(other[:12], refit=True)),
        "apply.": cache(lambda: results.apply(other, dt=MONTH)),
    }.items():
        yield from read(prefix, make, "params", "bse", "nobs", "notes", "llf_obs")
        yield prefix + "labels", lambda make=make: labels(make().resid)


def tests(model, results, params):
    yield from read("", lambda: results, "std_resid", "aic", "bic", "hqic", "nobs")
    yield "interval.wald", results.conf_int
    yield "test_normality", results.test_normality
    yield "test_heteroskedasticity", results.test_heteroskedasticity
    yield "test_serial_correlation", lambda: results.test_serial_correlation(lags=3)
    yield "dynamic", lambda: results.predict(200, dynamic=True, repetitions=400, rng=0)
    uncertain = partial(results.get_forecast, 4, parameter_uncertainty=True, repetitions=500, rng=0)
    yield "forecast.uncertain", lambda: uncertain().conf_int()


def error(model, results, params):
    yield "approximation_error", results.approximation_error


EXTRAS = {
    extra.__name__: extra
    for extra in (
        *(schemes, exact_scheme, bootstrap, profile, calibrated, bias_corrected, specification),
        *(comparison, monte_carlo, rolling, each, new_data, tests, error),
    )
}
