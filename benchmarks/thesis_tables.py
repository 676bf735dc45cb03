"""Tables 2.1-2.4 of Yang (2016): 500 replications, 5 slices, 500 permutations."""

from pathlib import Path

import numpy as np
import pandas as pd
from harness import pool, publish, replicate, short
from scipy.stats import fisher_exact

from pysdr import datasets, sdr

REPLICATIONS = 500


def rejections(rng, model, n, margins, rows):
    data = datasets.simulate(model, n, rng, **({"margins": margins} if margins else {})).data
    found = []
    for method, test, transform in rows:
        fit = sdr("y ~ .", data, method, d=1, slices=5, transform=transform or None, rng=rng)
        found.append(fit.coordinate_test(test=test, n_resamples=500).table["pvalue"] <= 0.05)
    return found


def differs(ours, printed):
    """Fisher's exact p-value for two rates, each of 500 replications."""
    counts = np.rint(np.array([ours, printed]) * REPLICATIONS)
    return fisher_exact([counts, REPLICATIONS - counts]).pvalue


def main():
    printed = pd.read_csv(Path(__file__).with_suffix(".csv"), dtype={"table": str}).fillna("")
    columns, lines, pvalues = [f"x{j}" for j in range(1, 11)], [], []
    with pool() as workers:
        for (table, model, n, margins), part in printed.groupby(["table", "model", "n", "margins"]):
            rows = part[["method", "test", "transform"]].to_numpy().tolist()
            rates = replicate(workers, REPLICATIONS, rejections, model, n, margins, rows).mean(0)
            for row, ours, theirs in zip(rows, rates, part[columns].to_numpy(), strict=True):
                chances = list(map(differs, ours, theirs, strict=True))
                cells = [
                    f"{short(a, 2)} ({short(b, 2)})" + " !" * int(chance < 0.002)
                    for a, b, chance in zip(ours, theirs, chances, strict=True)
                ]
                lines.append([table, n, " ".join(filter(None, [margins, *row])), *cells])
                pvalues += chances
    publish("thesis_tables.md", "tables", ["Table", "n", "Test", *columns], lines)
    counts = [
        [f"{level:g}", f"{level * len(pvalues):.1f}", np.less(pvalues, level).sum()]
        for level in (0.05, 0.01, 0.002)
    ]
    publish(
        "thesis_tables.md",
        "agreement",
        ["Level", "Cells expected by chance", "Cells that differ"],
        counts,
    )


if __name__ == "__main__":
    main()
