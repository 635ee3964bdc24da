"""The statsmodels face of an equation. It checks what users pass, and delegates.

``SDEModel`` is built up in steps: ``base`` binds data, ``evaluating`` gives the likelihood,
``cloning`` moves to other data, ``fitting`` and ``batching`` estimate, and ``simulating`` draws
paths.
"""

from sdemodels.model.simulating import SimulatingModel


class SDEModel(SimulatingModel):
    """A stochastic differential equation, dx = drift dt + diffusion dW, and data to fit it to.

    Declare a model by subclassing. ``drift`` and ``diffusion`` are text, and ``parameters`` gives
    the order and bounds. ``states``, ``support``, ``transforms``, ``fixed`` and ``start_params``
    are optional.

    Parameters
    ----------
    endog
        The observations: a list, array, Series or DataFrame. Leave it out to simulate, or to
        evaluate densities. Columns named after states are matched by name, and others by position.
        A state without a column is hidden.
    dt
        The length of one step, or an array with one entry between each two rows. With dates it may
        be left out, and time is then in years.
    approx
        How to compute the transition density: a name, or a ``TransitionApprox``.
    groups
        A label for each row. Each group is a path of its own, and all share the parameters.
    observed
        The states that the columns hold.
    noise
        Whether each observed state has Gaussian measurement error, whose standard deviation is
        then a parameter ``noise_<state>``. The error is added to the equation's own state, which is
        the logarithm if it is transformed.

    Examples
    --------
    >>> from math import inf
    >>> class SineVolatility(SDEModel):
    ...     drift = "kappa * (mu - x)"
    ...     diffusion = "1 + a / 2 * sin(x)"
    ...     parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (0, inf)}
    >>> path = SineVolatility(dt=0.01).simulate([0.5, 2, 1.5], 5000, rng=0)
    >>> results = SineVolatility(path, dt=0.01).fit()
    >>> print(results.params[2].round(1))
    1.5
    """
