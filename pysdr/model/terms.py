"""From the terms that a user names to the columns that a hypothesis covers."""

from collections.abc import Iterable, Sequence

import numpy as np

from .. import checks
from ..design.formula import Term
from ..design.frames import tidy
from ..errors import SDRError
from ..numerics.arrays import Array
from ..smooth.terms import Hypothesis
from .fit import Model


def _spelling(label: object) -> tuple[str, ...]:
    """A term's label, whatever its spacing, quoting or order of factors."""
    bare = "".join(tidy(label).replace("`", "").replace("**", "^").split())
    return tuple(sorted(bare.split(":")))


def find(terms: Sequence[Term], names: str | Iterable[str], argument: str) -> list[int]:
    """The positions of the named terms."""
    labels = [term.label for term in terms]
    known: dict[object, int] = {_spelling(label): i for i, label in enumerate(labels)}
    known |= {label: i for i, label in enumerate(labels)}
    found = []
    for name in names if isinstance(names, Iterable) and not isinstance(names, str) else [names]:
        position = known.get(str(name), known.get(_spelling(name)))
        if position is None:
            raise SDRError(
                f"{argument} names {name!r}, which is not a term.{checks.suggest(name, labels)} "
                f"The terms are {checks.listing(labels)}."
            )
        found.append(position)
    return list(dict.fromkeys(found))


def containing(terms: Sequence[Term]) -> list[list[int]]:
    """For each term, the terms that use all of its variables, itself included.

    x cannot be irrelevant while x:g or I(x^2) matters, so it is tested along with them.
    That also frees its p-value of the coding of g.
    """
    users: dict[str, set[int]] = {}
    for i, term in enumerate(terms):
        for name in term.variables:
            users.setdefault(name, set()).add(i)
    return [sorted(set.intersection(*(users[name] for name in term.variables))) for term in terms]


def _precedes(terms: Sequence[Term], j: int, i: int) -> bool:
    """Whether term j is a simpler form of the same variables: x itself, or else the earlier."""

    def rank(k: int) -> tuple[bool, int]:
        return any(factor.code for factor in terms[k].factors), k

    return terms[j].variables == terms[i].variables and rank(j) < rank(i)


def extending(terms: Sequence[Term]) -> list[list[int]]:
    """As `containing`, less simpler forms of each term: I(x^2) is then tested beyond x."""
    found = []
    for i, above in enumerate(containing(terms)):
        if any(_precedes(terms, j, i) for j in above):
            own = set(terms[i].factors)
            above = [j for j in above if _precedes(terms, i, j) or own <= set(terms[j].factors)]
        found.append(above)
    return found


def droppable(terms: Sequence[Term]) -> list[bool]:
    """Marginality: no other term may contain it. Of x and I(x^2), the square goes first."""
    return [
        all(j == i or _precedes(terms, j, i) for j in above)
        for i, above in enumerate(containing(terms))
    ]


def columns_of(model: Model, sets: Iterable[Iterable[int]]) -> list[Array]:
    """The positions, among the columns in use, of those of each set of terms."""
    owners = np.array([model.design.columns[j].term for j in model.active])
    return [np.flatnonzero(np.isin(owners, list(chosen))) for chosen in sets]


def with_relatives(model: Model, hypotheses: Iterable[Array]) -> list[Hypothesis]:
    """Each set of columns, with those that share a variable with it."""
    terms = model.design.formula.terms
    variables = [terms[model.design.columns[j].term].variables for j in model.active]
    users: dict[str, set[int]] = {}
    for j, names in enumerate(variables):
        for name in names:
            users.setdefault(name, set()).add(j)
    found = []
    for columns in hypotheses:
        tested = set(columns.tolist())
        sharing = [users[name] for name in frozenset().union(*(variables[j] for j in tested))]
        related = np.array(sorted(tested.union(*sharing)))
        found.append(Hypothesis(columns, related))
    return found
