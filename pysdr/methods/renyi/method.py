"""Robust recovery of the central subspace by Rényi divergence (Sriram and Iaci 2023)."""

from dataclasses import dataclass, replace

import numpy as np

from ... import checks
from ...errors import SDRError
from ...numerics.arrays import TIE_DECIMALS, Array
from ...numerics.linalg import orthonormal
from ...numerics.subspaces import sample_influence
from ...progress import track
from ...sample.needs import Needs
from ...sample.sample import Sample, Source
from ...smooth.fitted import Fitted
from ...smooth.optimiser import TOLERANCE
from ..index.analysis import Analysis
from ..index.method import Index
from ..protocols import VARIANTS, Deleted, Detail, Estimate, Method, MethodInfo, limit
from .screen import Screen, learn_screen
lazy from .search import Problem, Solution

# A dataclass reads its annotations at once, which would load the search and with it numba.
type _Problem = Problem

# The grid of Sriram and Iaci (2023).
ALPHAS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# Past these a fit would take hours.
_PUBLISHED_ROWS = 30_000
_MOST_PREDICTORS = 300
_MOST_DIRECTIONS = 10
# Our choice: the rows on which a rule for d repeats the search.
_RULE_ROWS = 2_000
# One row moves the maximum very little, so a refit must find it finely.
_REFIT_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False, kw_only=True)
class RenyiEstimate(Estimate):
    """`maximum` maximises the index of `problem`, and `refined` is its refinement, if any."""

    problem: _Problem
    maximum: Array
    refined: Fitted | None

    def refit(self, sample: Sample) -> Array:
        problem = replace(self.problem, rows=sample.rows)
        if self.refined is not None:
            return self.refined.refitted_basis(_kept(problem), TOLERANCE / len(sample) ** 2)
        start = orthonormal(
            np.linalg.solve(problem.whitening, self.problem.whitening @ self.maximum)
        )
        return problem.whitening @ problem.index.maximise(start, _REFIT_TOLERANCE).basis

    def leave_one_out(self) -> Deleted:
        problem = self.problem
        bases = np.tile(self.basis, (len(problem.kept), 1, 1))
        if self.refined is None:
            bases[problem.kept] = problem.whitening @ problem.deleted(self.maximum)
        else:
            bases[problem.kept] = self.refined.deleted_bases(_kept(problem))
        return Deleted(bases, approximate=self.refined is not None)


def _kept(problem: Problem) -> Sample:
    return problem.rows.pick(np.flatnonzero(problem.kept))


@dataclass(frozen=True)
class Renyi(Method):
    """The default takes a robust scale for y, and sets leverage rows aside."""

    alpha: float | str = 0.5
    refine: bool = False
    variant: str = "default"

    info = MethodInfo(
        "renyi", "Rényi divergence", Needs.CLASSES | Needs.CLUSTERS, rule_rows=_RULE_ROWS
    )

    def __post_init__(self) -> None:
        checks.choice("variant", self.variant, VARIANTS)
        checks.flag("refine", self.refine)
        auto = isinstance(self.alpha, str) and self.alpha == "auto"
        if not auto and not (checks.is_number(self.alpha) and 0 < float(self.alpha) <= 1):
            raise SDRError(
                f"alpha={self.alpha!r} is not valid: give a number in (0, 1], or 'auto'."
            )

    def prepare(self, source: Source) -> Source:
        limit(
            self, source.p, _MOST_PREDICTORS, "predictor columns", "Use method='dr' or 'lasso-sir'."
        )
        if self.variant == "published":
            remedy = "variant='published' compares all pairs of rows; use the default."
            limit(self, source.n, _PUBLISHED_ROWS, "rows", remedy)
        return source

    def max_d(self, source: Source) -> int:
        return min(source.p, _MOST_DIRECTIONS)

    def _problem(self, rows: Sample, screen: Screen | None = None) -> Problem:
        published = self.variant == "published"
        screen = screen or (Screen.open(rows.p) if published else learn_screen(rows.x))
        return Problem(rows, screen, 0.5 if self.alpha == "auto" else float(self.alpha), published)

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        problem = self._problem(source.rows)
        details = {}
        refined = None
        facts = {"Variant": self._variant(problem), "Alpha": f"{problem.alpha:g}"}
        by_row = {"set aside": ~problem.kept}
        if not d:
            return Estimate(basis=np.zeros((source.p, 0)), facts=facts, by_row=by_row)
        if self.alpha == "auto":
            problem, solution, details["auc"] = _least_auc(problem, d, seed)
            facts["Alpha"] = f"{problem.alpha:g}, chosen by the least AUC of the influence"
        else:
            solution = problem.solve(d, seed)
        q = solution.basis
        if self.refine:
            kept = _kept(problem)
            refined = Analysis(kept, Index().families(kept), [problem.whitening @ q]).given(d)
            q = orthonormal(np.linalg.solve(problem.whitening, refined.basis))
            facts["Refined"] = "by the index model, on the rows that were kept"
        q, indices = problem.ordered(q)
        details["index"] = _index_table(indices)
        facts["Search"] = (
            f"{'converged' if solution.converged else 'did not converge'}; "
            f"{solution.agreed} of {solution.starts} starts agreed"
        )
        return RenyiEstimate(
            basis=problem.whitening @ q,
            tuned=replace(self, alpha=problem.alpha),
            converged=solution.converged,
            kept=None if problem.kept.all() else _kept(problem),
            facts=facts,
            notes=_notes(solution),
            details=details,
            by_row=by_row,
            problem=problem,
            maximum=solution.basis,
            refined=refined,
        )

    def _variant(self, problem: Problem) -> str:
        if problem.published:
            return "published: standard deviation of the response, all rows"
        blocks = f", densities within {problem.parts} blocks of rows" if problem.parts > 1 else ""
        return f"default: robust scale of the response, leverage screen{blocks}"

    @property
    def default_permutations(self) -> int:
        """The fewest that can reject at 5%, since each needs a search."""
        return 19

    @property
    def permutation_notes(self) -> tuple[str, ...]:
        return ("The statistic is the largest Rényi index with one more direction.",)

    def permuted_dimension(
        self, source: Source, null: int, n_resamples: int, rng: np.random.Generator
    ) -> tuple[float, Array]:
        rows = source.case_control(self.info.rule_rows)
        return self._problem(rows).permuted(null, n_resamples, rng)


def _index_table(indices: Array) -> Detail:
    columns = {
        "directions": range(1, len(indices) + 1),
        "index": indices,
        "gain": np.diff(indices, prepend=0),
    }
    return Detail("Rényi index of the leading directions", columns)


def _least_auc(problem: Problem, d: int, seed: int) -> tuple[Problem, Solution, Detail]:
    problems = [replace(problem, alpha=alpha) for alpha in ALPHAS]
    solutions = []
    areas = []
    curves = []
    for one in track(problems, "Choosing alpha"):
        solutions.append(one.solve(d, seed))
        basis = one.pilot.ordered(solutions[-1].basis)
        sizes = -sample_influence(basis, one.deleted(basis))
        areas.append(sizes.mean())
        curves.append(sizes)
    best = int(np.argmin(np.round(areas, TIE_DECIMALS)))
    columns = {"alpha": ALPHAS, "auc": areas, "chosen": np.arange(len(ALPHAS)) == best}
    title = "Area under the curve of sample influence"
    return problems[best], solutions[best], Detail(title, columns, samples=np.array(curves))


def _notes(solution: Solution) -> tuple[str, ...]:
    if solution.agreed > 1:
        return ()
    return (
        "Only one start reached this index, so it has many local maxima and these directions "
        "are uncertain. Try a smaller d, fewer predictors or refine=True, and see bootstrap().",
    )
