"""The statsmodels face of a fit. It labels, and delegates.

``SDEResults`` is built up in steps: ``base``, ``resampling``, ``forecasting`` and ``checks``.
"""

from __future__ import annotations

from typing import ClassVar

from statsmodels.base import wrapper
from statsmodels.base.model import LikelihoodResultsWrapper

from sdemodels.results.checks import CheckedResults


class SDEResults(CheckedResults):
    """The results of ``SDEModel.fit``. With pandas data, they are labelled.

    Attributes
    ----------
    params, bse, tvalues, pvalues
        As in statsmodels. A fixed parameter has a standard error of zero and no test.
    llf, aic, bic, hqic, nobs
        ``nobs`` counts transitions, and the criteria count free parameters.
    approx
        The strategy that was used.
    fixed_params
        The parameters that were held, with their values.
    notes
        What the fit warned of, and whatever else the summary notes.
    """

    def _wrapped(self) -> SDEResultsWrapper:
        return SDEResultsWrapper(self)


class SDEResultsWrapper(LikelihoodResultsWrapper):
    """Attaches pandas labels to results."""

    _wrap_attrs: ClassVar = LikelihoodResultsWrapper._wrap_attrs | dict.fromkeys(
        ("llf_obs", "std_resid", "conditional_volatility", "pit"), "rows"
    )
    _wrap_methods: ClassVar = LikelihoodResultsWrapper._wrap_methods | {
        "approximation_error": "columns",
    }

    def __repr__(self) -> str:
        results = self._results
        pairs = zip(results.model.param_names, results.params, strict=True)
        values = ", ".join(f"{name}={value:.4g}" for name, value in pairs)
        return f"<{type(results.model).__name__} results: {values}; llf={results.llf:.3f}>"


wrapper.populate_wrapper(SDEResultsWrapper, SDEResults)
