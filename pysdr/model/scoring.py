"""Cross-validated scores of a fit, and of the linear model of its terms."""

import numpy as np

from ..inference.baseline import linear_predictions
from ..inference.ranking import concordance
from ..inference.validation import held_out, total_variance
from ..numerics.arrays import Array
from ..sample.losses import mean_and_error
from ..sample.sample import Sample
from ..smooth.families import Binary, Categorical, Family, Multinomial
from .fit import Fit

VALIDATED_ROWS = 20_000

Scores = dict[str, float]


def cross_validated(fit: Fit, folds: int, seed: int) -> tuple[Scores, Scores]:
    """The fit's scores and the linear model's, from the same folds."""
    source = fit.model.source
    rows = source.subsample(VALIDATED_ROWS)
    families = fit.model.analysis.families
    widths = [len(one.values) if isinstance(one, Categorical) else 1 for one in families]
    own, linear = ([np.empty((width, len(rows))) for width in widths] for _ in range(2))
    for test, forecast, points in held_out(fit.model.method, families, rows, fit.d, folds, seed):
        train = np.setdiff1d(np.arange(len(rows)), test)
        training = rows.take(train, compact=False)
        tested = rows.take(test, compact=False)
        baseline = linear_predictions(families, training, tested, source.n_groups)
        for j, family in enumerate(families):
            linear[j][:, test] = baseline[j]
            if isinstance(family, Categorical):
                own[j][:, test] = forecast.apply(family.probabilities, points, j)
            else:
                own[j][:, test] = forecast.expected(points, j)
    return _scores(families, own, rows), _scores(families, linear, rows)


def _scores(families: tuple[Family, ...], predictions: list[Array], rows: Sample) -> Scores:
    if rows.events is not None:
        index, influences = concordance(rows.y[:, 0], predictions[0][0], rows.counts, rows.events)
        standard_error = float(np.linalg.norm(np.bincount(rows.unit_codes, influences)))
        return {"error": 1 - index, "se": standard_error, "concordance": index}
    labelled = [
        bool(k) or isinstance(one, Multinomial)
        for one, k in zip(families, rows.classes, strict=True)
    ]
    relative_errors = []
    for family, y, predicted, is_label in zip(
        families, rows.y.T, predictions, labelled, strict=True
    ):
        truth = y[:, None]
        if isinstance(family, Categorical) and is_label:
            truth = np.eye(len(predicted))[family.codes(y)]
        if isinstance(family, Categorical) and not is_label:
            predicted = family.values[None] @ predicted
        errors = truth - predicted.T
        relative_errors.append((errors**2).sum(axis=1) / total_variance(truth, rows))
    error, standard_error = map(float, mean_and_error(np.mean(relative_errors, axis=0), rows))
    scores = {"error": error, "se": standard_error}
    if len(families) > 1:
        return scores
    if not labelled[0]:
        scores |= {"r2": 1 - error, "median_error": _median(np.abs(errors[:, 0]), rows.weights)}
    (family,) = families
    if isinstance(family, Categorical) and (labelled[0] or isinstance(family, Binary)):
        scores |= _of_classes(family.codes(rows.y[:, 0]), predictions[0], rows.counts)
    return scores


def _median(values: Array, weights: Array | None) -> float:
    if weights is None:
        return float(np.median(values))
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _of_classes(codes: Array, chances: Array, weights: Array) -> Scores:
    """The AUC of several classes is the mean of each one's against the rest."""
    of_truth = np.maximum(chances[codes, np.arange(len(codes))], np.finfo(float).eps)
    areas = [concordance(codes == k, chances[k], weights)[0] for k in np.unique(codes)]
    return {
        "accuracy": float(np.average(chances.argmax(axis=0) == codes, weights=weights)),
        "log_loss": float(np.average(-np.log(of_truth), weights=weights)),
        "auc": float(np.mean(areas)),
    }
