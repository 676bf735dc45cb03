"""Random damage to a saved fit, behind true checksums.

For a long run, in tests/: python -m saved.mutation COUNT SEED
"""

import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np
from saved.kinds import FOLDER, FUNCTIONS, answers

from pysdr import SDRError, load
from pysdr.storage import archive

VALUES = [None, True, -1, 0, 1, 2, 10**30, 0.5, -1e308, "", "x", "count", [], [0], [[]], ["x"], {}]
VALUES += [{"float": "nan"}, {"float": "inf"}, {"index": []}, {"tuple": [1]}]
ARRAY_CHANGES = [
    lambda x: x.T,
    lambda x: x[1:],
    lambda x: x[..., 1:],
    lambda x: x[:0],
    lambda x: x[::-1],
    lambda x: x[None],
    lambda x: np.concatenate([x, x]),
    lambda x: np.array(1.0),
    lambda x: x * np.nan,
    lambda x: x * 1e300,
    lambda x: x * 0,
    lambda x: x + 1,
    lambda x: x > 0,
]


def mutate(data, arrays, rng):
    if rng.random() < 0.3:
        name = rng.choice(list(arrays))
        arrays[name] = ARRAY_CHANGES[rng.integers(len(ARRAY_CHANGES))](arrays[name])
        return
    while True:
        keys = list(data) if isinstance(data, dict) else range(len(data))
        key = keys[rng.integers(len(keys))]
        if not (isinstance(data[key], dict | list) and data[key] and rng.random() < 0.9):
            break
        data = data[key]
    others = [*VALUES, {"array": rng.choice(list(arrays))}, data[keys[rng.integers(len(keys))]]]
    if rng.random() < 0.15:
        del data[key]
    else:
        data[key] = others[rng.integers(len(others))]


def survives_mutation(path, scratch, rng):
    """Whether the damaged file loads. If it does, every call must answer or raise SDRError."""
    contents = archive.read(path)
    mutate(contents.data, contents.arrays, rng)
    archive.write(scratch, contents)
    try:
        fit = load(scratch, FUNCTIONS)
    except SDRError:
        return False
    answers(fit, path.stem)
    fit.summary().as_text()
    fit.summary().as_latex()
    return True


if __name__ == "__main__":
    count, seed = map(int, sys.argv[1:])
    paths = sorted(FOLDER.glob("v*/*.sdr"))
    outcomes = []
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for i in range(count):
            rng = np.random.default_rng([seed, i])
            try:
                outcomes.append(survives_mutation(paths[i % len(paths)], Path(folder, "fit"), rng))
            except Exception:
                print(i, traceback.format_exc(-3))
    print(
        f"{sum(outcomes)} loaded, {outcomes.count(False)} refused, {count - len(outcomes)} failed"
    )
