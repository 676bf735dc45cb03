"""The gate for any change to the index model: every design, paired with version 0.2.0's results.

    python benchmarks/gate.py [section ...] [--only TEXT] [--draws N] [--out FILE]

It prints each design's means beside the stored ones, and marks with ! a difference that is worse
by three of its standard errors. With no arguments it also rewrites gate.md, and fails if a
section's mean is so marked.
"""

import argparse
import sys
import time
import warnings
import zlib
from itertools import product

import index_model
import numpy as np
import pandas as pd
import real_responses
import study_designs
import sweep
from harness import FOLDER, pool, publish, short
from index_designs import (
    FRESH_LINKS,
    FRESH_MATRICES,
    LINKS,
    LONG_MATRICES,
    MATRICES,
    SHAPES,
    TUNING_LINKS,
)
from real_responses import EVERY_TABLE, TABLES, UNSEEN_TABLES

STORED = FOLDER / "gate-0.2.0.csv"
KEYS = ["section", "design", "case", "draw", "measure"]
# 1 where more is better, and -1 where less is. Levels and coverages have a band, and no direction.
BETTER = {"d right": 1, "Power": 1, "same d": 1, "R²": 1, "concordance": 1}
BETTER |= dict.fromkeys(["Error", "movement", "not converged", "far behind", "failed"], -1)
# Pages of their own have these sections, with more draws or more peers.
UNPUBLISHED = ["studies", "wide", "cross-validated"]
JUDGED = ["Size", "Power", "True d rejected", "Coverage"]


def named(rng, names, function, *arguments):
    values = np.atleast_1d(function(rng, *arguments))
    return {name: value for name, value in zip(names, values, strict=False) if name}


def sine_bump(rng, family):
    *loadings, _, covered = study_designs.sine_bump(rng, family)
    return {"Error": np.linalg.norm(np.subtract(loadings, 3**-0.5)), "Coverage": covered}


def swept(rng, seed):
    found = sweep.tried(seed)
    return {
        "failed": found["outcome"] in ("traceback", "NaN"),
        "not converged": not found.get("converged", True),
        "far behind": found.get("ours", 0) < found.get("line", 0) - 0.05,
        "R²": max(found.get("ours", np.nan), -1),
    }


def _links(matrices, links, draws, n=400):
    pairs = product(links, matrices)
    return [(link, matrix, draws, index_model.measured, matrix, link, n) for link, matrix in pairs]


def _real(tables, part, draws):
    return [(name, part.__name__, draws, part, name) for name in tables]


def _study(design, draws, names, function, *arguments):
    return design, "", draws, named, names, function, *arguments


def sections():
    """For each section its jobs: a design, a case of it, the draws, a function, its arguments."""
    numbers = {name: link for name, link in LINKS.items() if name != "binary"}
    studies = study_designs
    parts = [(real_responses.stability, 3), (real_responses.prediction, 1)]
    return {
        "shapes": _links(MATRICES, numbers | SHAPES, 6),
        "hard": _links(MATRICES, [*TUNING_LINKS, "binary"], 4),
        "fresh": _links(FRESH_MATRICES, FRESH_LINKS | LINKS, 4),
        "50 rows": _links(MATRICES, LINKS, 3, 50),
        "150 rows": _links(MATRICES, LINKS, 3, 150),
        "20,000 rows": _links(LONG_MATRICES, LINKS, 4, 20_000),
        "50,000 rows": _links(["diamonds"], LINKS, 5, 50_000),
        "studies": [
            _study("30 clusters", 60, JUDGED, studies.clustered, 30, "numbers"),
            _study("30 clusters, classes", 60, JUDGED, studies.clustered, 30, "binary"),
            _study("survey", 60, JUDGED, studies.surveyed, "numbers"),
            _study("censored", 60, JUDGED, studies.censored, True),
            _study("censored bend", 60, ["Error"], studies.censored_error),
            *(
                _study(name, 3, ["concordance"], studies.held_out_concordance, name)
                for name in studies.SURVIVAL
            ),
            *((f"sine bump, {x}", "", 60, sine_bump, x) for x in ("normal", "binomial", "Poisson")),
            _study("study 1", 20, ["Error", "d right"], index_model.contaminated, "study-1", {}),
            _study("study 2", 20, ["Error", "d right"], index_model.contaminated, "study-2", {}),
        ],
        "wide": [
            *(
                _study(link, 12, ["Error"], studies.sparse, link, 0.5)
                for link in ("t + e", "t³/2 + e", "t + e/2 > 0")
            ),
            *(_study(x, 6, ["R²"], studies.spectra, x) for x in ("fat", "water", "protein")),
        ],
        "cross-validated": [
            _study(name, 1, ["R²", "", "", "90% covers"], index_model.cross_validated, name)
            for name in index_model.REAL
        ],
        "real": [job for part in parts for job in _real(TABLES, *part)],
        "validity": _real(TABLES, real_responses.validity, 40),
        "sweep": [("sweep", str(seed), 1, swept, seed) for seed in range(1_000, 1_100)],
        "unseen": [job for part in parts for job in _real(UNSEEN_TABLES, *part)],
        "unseen validity": _real(UNSEEN_TABLES, real_responses.validity, 40),
    }


def run(section, design, case, draw, function, *arguments):
    is_real = design in EVERY_TABLE
    stream = list(EVERY_TABLE).index(design) if is_real else zlib.crc32(section.encode())
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            found = function(np.random.default_rng([stream, draw]), *arguments)
        except Exception as error:
            print(f"{section}, {design}, {case}, draw {draw}: {error!r}", file=sys.stderr)
            found = {"failed": 1}
    found["seconds"] = time.process_time() - start
    return [(section, design, case, draw, name, float(value)) for name, value in found.items()]


def measure(wanted, only, most):
    with pool() as workers:
        jobs = [
            workers.submit(run, section, design, case, draw, *call)
            for section in wanted
            for design, case, draws, *call in sections()[section]
            if any(text in f"{design} {case}" for text in only)
            for draw in range(min(draws, most))
        ]
        return pd.DataFrame([row for job in jobs for row in job.result()], columns=[*KEYS, "new"])


def _cell(pairs):
    change = (pairs["new"] - pairs["old"]) * BETTER.get(pairs.name[-1], 0)
    is_worse = change.mean() < -3 * change.sem()
    return f"{short(pairs['new'].mean())} ({short(pairs['old'].mean())})" + "!" * int(is_worse)


def compared(found):
    """For each section, a table of designs by measures."""
    stored = pd.read_csv(STORED, dtype={"case": str}).fillna({"case": ""})
    pairs = found.merge(stored.rename(columns={"new": "old"}), "left", KEYS).dropna(subset="new")
    for section, own in pairs.groupby("section", sort=False):
        both = pd.concat([own, own.assign(design="**Mean**")]) if own.design.nunique() > 1 else own
        cells = both.groupby(["design", "measure"], sort=False)[["new", "old"]].apply(_cell)
        yield section, cells.unstack().loc[both.design.unique(), both.measure.unique()].fillna("")


def write(section, table):
    rows = table.filter(regex="^(?!seconds|time)").reset_index(names="Design")
    publish("gate.md", section, list(rows.columns), rows.to_numpy().tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=list(sections()))
    parser.add_argument("--only", nargs="+", default=[""], help="the designs with these texts")
    parser.add_argument("--draws", type=int, default=1_000, help="at most so many of each")
    parser.add_argument("--out", help="a file for the result of every draw")
    options = parser.parse_args()
    found = measure(options.sections or sections(), options.only, options.draws)
    if options.out:
        found.dropna().to_csv(options.out, index=False, float_format="%.4g")
    worse = []
    for section, table in compared(found):
        if sys.argv[1:] or section in UNPUBLISHED:
            print(f"\n{section}\n{table.to_string()}")
        else:
            write(section, table)
        worse += [section] * bool(table.iloc[-1].str.endswith("!").any())
    sys.exit(f"Worse than version 0.2.0: {', '.join(worse)}" if worse else 0)
