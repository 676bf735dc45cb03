"""The tests that some terms are not needed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import checks
from ..design.formula import Term
from ..errors import SDRError
from ..inference.dimension import index_table
from ..inference.gcm.test import obstacle, robust_test
from ..inference.requirements import INDEPENDENT, INDEX_MODEL, Requirement, available
from ..methods.protocols import Columns, PermutesTerms, TestsTerms
from ..sample.needs import Needs
from .fit import Model
from .index_test import index_pvalues
from .terms import columns_of, containing, extending

COORDINATE_TESTS = {
    "index": INDEX_MODEL,
    "robust": Requirement(INDEPENDENT, obstacle=lambda method, source: obstacle(source)),
    "permutation": Requirement(INDEPENDENT | Needs.CENSORING, (PermutesTerms,)),
    "asymptotic": Requirement(INDEPENDENT | Needs.CENSORING, (TestsTerms,)),
}
# Our choice: a p-value near .05 then has a simulation error of .005.
DEFAULT_RESAMPLES = 2_000
_LINEARITY = (
    "This test assumes that each predictor is linear in the others, with constant variance. "
    "Where that fails it can reject far too often; the default test does not assume it."
)


@dataclass(frozen=True)
class CoordinateTest:
    """A checked choice of coordinate test."""

    name: str
    n_resamples: int
    seed: int
    d: int | None = None

    @classmethod
    def of(
        cls, test: str, n_resamples: int | None = None, seed: int = 0, d: int | None = None
    ) -> CoordinateTest:
        checks.choice("test", test, COORDINATE_TESTS)
        if d is not None and test != "asymptotic":
            raise SDRError(
                f"d={d!r} applies only to test='asymptotic', with method 'sir', 'ire' or 'pfc'."
            )
        return cls(test, checks.resamples(n_resamples, DEFAULT_RESAMPLES), seed, d)

    def describe(self, model: Model) -> str:
        if self.name == "index":
            return "index model"
        if self.name == "robust":
            used = model.source.resident_case_control.n
            some = f", on a random {used:,} of the rows" if used < model.source.n else ""
            return f"robust (generalised covariance{some})"
        given = "" if self.d is None else f", given d = {self.d}"
        count = f", {self.n_resamples:,} permutations" if self.name == "permutation" else ""
        return f"{self.name} ({model.method.name}{count}{given})"

    @property
    def notes(self) -> tuple[str, ...]:
        return () if self.name in ("index", "robust") else (_LINEARITY,)

    def sets(self, terms: Sequence[Term]) -> list[list[int]]:
        """For each term, those that are tested with it. Only a model can tell I(x^2) from x."""
        return extending(terms) if self.name == "index" else containing(terms)

    def table(self, model: Model, sets: list[list[int]], labels: list[str]) -> pd.DataFrame:
        """Test each set of terms. One whose columns were all set aside gets no p-value."""
        hypotheses = columns_of(model, sets)
        used = [i for i, columns in enumerate(hypotheses) if len(columns)]
        found = self._run(model, [sets[i] for i in used]) if used else {}
        table = pd.DataFrame(found or {"statistic": [], "pvalue": []}, used).reindex(
            range(len(sets))
        )
        return table.set_axis(pd.Index(labels, name="term"))

    def _run(self, model: Model, sets: list[list[int]]) -> Columns:
        hypotheses = columns_of(model, sets)
        method = model.method
        source = model.source
        others = available(COORDINATE_TESTS, method, source)
        advice = f"Use test={' or '.join(map(repr, others))}." if others else "Use fewer terms."
        COORDINATE_TESTS[self.name].check(f"{self.name} coordinate test", method, source, advice)
        if self.name == "index":
            return index_table(index_pvalues(model, sets))
        if self.name == "robust":
            return robust_test(source, hypotheses)
        if self.name == "permutation":
            assert isinstance(method, PermutesTerms)
            rng = np.random.default_rng(self.seed)
            return method.permuted_terms(source, hypotheses, self.n_resamples, rng)
        assert isinstance(method, TestsTerms)
        if self.d is not None:
            checks.integer("d", self.d, 1, method.max_d(source))
            if self.d > source.p - max(map(len, hypotheses)):
                raise SDRError(
                    f"d={self.d} directions cannot lie in the predictors that this hypothesis "
                    "leaves. Give a smaller d, or test fewer terms."
                )
        return method.coordinate_test(source, hypotheses, self.d)
