"""Heston's model of the S&P 500, from prices alone and then with the VIX as its variance.

The data ship with the arch package. The first fit never sees the VIX, yet its filtered volatility
follows it. The VIX usually lies higher, since it prices in a premium for variance risk.
"""

import argparse

import numpy as np
import pandas as pd
from arch.data import sp500, vix
from matplotlib.figure import Figure

from sdemodels import GBM, Heston


def draw(volatility: pd.Series, implied: pd.Series) -> Figure:
    figure = Figure(figsize=(10, 7), layout="constrained")
    whole, shared = figure.subplots(2, 1)
    for axes, days in [(whole, volatility.index), (shared, implied.index)]:
        axes.plot(volatility[days], linewidth=0.9, label="Filtered from prices alone")
        axes.plot(implied, linewidth=0.9, label="VIX")
        axes.set(ylabel="Volatility, % a year", ylim=0)
        axes.margins(x=0)
    whole.set_title("Volatility of the S&P 500 under Heston's model")
    whole.legend(frameon=False)
    shared.set_title(f"The years with VIX data: correlation {volatility.corr(implied):.2f}")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", help="where to save the plot, such as heston.png")
    parser.add_argument("--reps", type=int, default=99, help="bootstrap replicates (default: 99)")
    args = parser.parse_args()

    prices = sp500.load()["Adj Close"]
    implied = vix.load()["vix"].reindex(prices.index).dropna()

    heston = Heston(prices).fit()
    print(heston.summary())
    draw(100 * np.sqrt(heston.states.filtered["variance"]), implied).savefig(args.picture, dpi=120)

    # The comparison refits many times, and the approximate filter is ample for so clear a case.
    gbm, quick = GBM(prices).fit(), Heston(prices, approx="filter").fit()
    print(f"\n{gbm.bootstrap_compare(quick, reps=args.reps, rng=0).summary()}")

    both = pd.DataFrame({"price": prices, "variance": (implied / 100) ** 2}).dropna()
    print(f"\nWith the VIX as the observed variance:\n{Heston(both).fit().summary()}")


if __name__ == "__main__":
    main()
