"""The levels of a factor over every partition, in the order that they would have in memory."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import SDRError
from .bases import State
from .expressions import Expression, Value
from .formula import Factor, Formula, variables_of
from .frames import Frame
from .passes import Passes
from .rows import Pooled
from .syntax import Node
from .table import Table

_LABELLERS = ("factor", "as.factor", "droplevels", "ordered", "as.ordered")


def examples(part: pd.DataFrame, factor: Factor, value: Value) -> pd.DataFrame:
    """One row at each of the factor's levels, of the columns that it uses."""
    levels = value.as_factor().levels
    assert levels is not None
    first = np.flatnonzero(~pd.Series(levels.codes).duplicated())
    labels = list(map(Frame(part).label, factor.variables))
    return part[labels].iloc[first]


def levels_of(
    factor: Factor, parts: Sequence[pd.DataFrame], scope: Mapping[str, Any], state: State
) -> pd.Index:
    """Evaluate the factor on the `examples` of all the partitions together."""
    levels = _value(factor, _joined(parts), scope, state).as_factor().levels
    assert levels is not None
    return levels.remove_unused_categories().categories


def _value(factor: Factor, part: pd.DataFrame, scope: Mapping[str, Any], state: State) -> Value:
    table = Table.of(Frame(part))
    if factor.code is None:
        return Value.of(table[factor.label])
    return Expression.of(factor, table, scope).learn(np.ones(len(part)), pooled=state).value


def _joined(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    joined = pd.concat(parts, ignore_index=True)
    for label, dtype in parts[0].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            each = [part[label].cat.categories for part in parts]
            categories = _common_order(label, each, dtype.ordered)
            joined[label] = pd.Categorical(joined[label].astype(object), categories, dtype.ordered)
    return joined


def _common_order(label: Any, each: Sequence[pd.Index], is_ordered: bool) -> pd.Index:
    """Categories that Dask calls unknown differ from one partition to the next."""
    every = each[0].append(list(each[1:])).unique()
    if not is_ordered:
        return every
    for order in (max(each, key=len), every.sort_values()):
        if len(order) == len(every) and all(order[order.isin(one)].equals(one) for one in each):
            return order
    raise SDRError(
        f"The partitions do not agree on the order of the categories of {label!r}. Set them with "
        "astype(pandas.CategoricalDtype([...], ordered=True))."
    )


def _labelled(node: Node) -> Iterator[Node]:
    """The first argument of each call such as factor(x, labels=), in the order of evaluation."""
    for child in node.children:
        yield from _labelled(child)
    if node.kind == "call" and node.value in _LABELLERS:
        given = [child for child in node.children if child.kind != "keyword"]
        keywords = {child.value for child in node.children if child.kind == "keyword"}
        if len(given) == 1 and "labels" in keywords and "levels" not in keywords:
            yield given[0]


def labelled_levels(data: Any, *formulas: Formula) -> Pooled:
    """The levels that each factor(x, labels=) names. They cost a pass over the columns of x."""
    pooled: dict[Factor, State] = {}
    for formula in formulas:
        for factor in formula.every_factor:
            if factor.code is None or factor in pooled:
                continue
            state = pooled[factor] = []
            for argument in _labelled(factor.code):
                inner = factor._replace(code=argument)
                passes = Passes.over(data, variables_of([inner]))
                found = passes(partial(_inner_examples, inner, formula.scope))
                parts = [one for one in found if one is not None]
                state.append(levels_of(inner, parts, formula.scope, []).tolist() if parts else [])
    return pooled


def _inner_examples(
    factor: Factor, scope: Mapping[str, Any], part: pd.DataFrame, _: int
) -> pd.DataFrame | None:
    return examples(part, factor, _value(factor, part, scope, [])) if len(part) else None
