"""A recipe to and from JSON and arrays. docs/saving.md describes the layout.

An expression is stored as its tree. A loaded tree can reach only the formula's own functions,
the library functions and the methods listed here, and what the user supplies by name.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from ..checks import require
from ..design.encoding import Coding
from ..design.formula import Factor, Formula, Term
from ..design.functions import CONSTANTS, FUNCTIONS
from ..design.interpreter import look_up
from ..design.recipe import Recipe
from ..design.syntax import Node
from ..design.transforms import TRANSFORMS, BoxCox, NormalScores, Transform, YeoJohnson
from ..design.variables import Kind, index_of
from ..errors import SDRError
from ..numerics.arrays import Array
from .plain import NotPlain, from_plain, to_plain

_NUMPY = """
    abs absolute fabs sign negative reciprocal sqrt cbrt square power float_power exp exp2 expm1
    log log2 log10 log1p logaddexp sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh
    arcsinh arccosh arctanh deg2rad rad2deg radians degrees floor ceil trunc rint round around
    add subtract multiply divide floor_divide mod fmod minimum maximum fmin fmax clip heaviside
    greater greater_equal less less_equal equal not_equal logical_and logical_or logical_not
    logical_xor isnan isfinite isin nan_to_num where select digitize interp array asarray
    column_stack float64 float32 int64 int32
"""
_PANDAS = "cut isna notna isnull notnull to_numeric"
_LIBRARY: dict[str, Any] = {
    **{f"numpy.{name}": getattr(np, name) for name in _NUMPY.split()},
    **{f"pandas.{name}": getattr(pd, name) for name in _PANDAS.split()},
}
# apply, agg, transform and pipe are left out: given a text, they call the method of that name.
_COLUMN_METHODS = """
    abs add sub mul div truediv floordiv mod pow round clip between eq ne lt le gt ge isin
    isna notna isnull notnull fillna where mask replace map astype combine_first to_numpy
    lower upper title strip lstrip rstrip startswith endswith contains len slice get split
"""
_MEMBERS = {"method": _COLUMN_METHODS.split(), "attribute": ["str", "values"]}
_TRANSFORMS: dict[str, Any] = {
    "normal-scores": NormalScores,
    "box-cox": BoxCox,
    "yeo-johnson": YeoJohnson,
}
# The least and the most children of each kind of node.
_CHILDREN = {
    **dict.fromkeys(["column", "constant", "name"], (0, 0)),
    **dict.fromkeys(["attribute", "keyword"], (1, 1)),
    "call": (0, np.inf),
    "method": (1, np.inf),
}
# Stands for the code of a response, or of an expression of all the rows. Neither is replayed.
_NO_CODE = Node("constant", None)


def recipe_to_data(recipe: Recipe) -> tuple[dict[str, Any], dict[str, Array]]:
    """Strict JSON, and the numeric arrays that it names. Their names start with "recipe"."""
    formula = recipe.formula
    arrays: dict[str, Array] = {}
    plain = partial(to_plain, arrays=arrays, prefix="recipe")
    position = {factor: i for i, factor in enumerate(formula.every_factor)}
    replayed = {*formula.factors, *formula.linear_factors} - recipe.whole
    names: dict[str, Any] = {}
    factors = []
    for factor in position:
        code = factor.code and (factor.code if factor in replayed else _NO_CODE)
        try:
            if code:
                names |= {name: _name_data(name, formula, plain) for name in _foreign_names(code)}
            factors.append(_factor_data(recipe, factor, code, plain))
        except (NotPlain, SDRError) as error:
            raise SDRError(
                f"{factor.label} cannot be saved: {error}. Compute it as a column, or in a "
                "function of your own, and write levels as text or numbers."
            ) from error
    data = {
        "formula": formula.text,
        "kinds": dict(recipe.kinds),
        "names": names,
        "factors": factors,
        "responses": [position[factor] for factor in formula.responses],
        "event": None if formula.event is None else position[formula.event],
        "terms": [[position[factor] for factor in term.factors] for term in formula.terms],
        "covariates": [[position[one] for one in term.factors] for term in formula.covariates],
        "offsets": [position[factor] for factor in formula.offsets],
        "transform": recipe.transform,
    }
    return data, arrays


def _factor_data(
    recipe: Recipe, factor: Factor, code: Node | None, plain: Callable[[Any], Any]
) -> dict[str, Any]:
    def tree(node: Node) -> list[Any]:
        return [node.kind, plain(node.value), *map(tree, node.children)]

    data: dict[str, Any] = {"label": factor.label, "variables": list(factor.variables)}
    if code is not None:
        data["code"] = tree(code)
        data["state"] = [] if code is _NO_CODE else plain(recipe.states[factor])
        data["suffixes"] = list(recipe.suffixes[factor])
        data["whole"] = factor in recipe.whole
    if factor in recipe.levels:
        data["levels"] = plain(list(recipe.levels[factor]))
        data["ordered"] = factor in recipe.ordered
    if factor in recipe.codings:
        data["contrasts"] = plain([recipe.codings[factor].suffixes, recipe.codings[factor].matrix])
    if factor in recipe.transforms:
        learned: Any = recipe.transforms[factor]
        data["transform"] = plain(list(astuple(learned)))
    return data


def _name_data(name: str, formula: Formula, plain: Callable[[Any], Any]) -> list[Any]:
    value = look_up(name, formula.scope)
    for key, function in _LIBRARY.items():
        if value is function:
            return ["library", key]
    try:
        return ["constant", plain(value)]
    except NotPlain:
        return ["supplied", None]


def _foreign_names(tree: Node) -> list[str]:
    """The names that are not built in. Any method or attribute must be a listed one."""
    names = []
    for node in tree.walk():
        if node.kind in _MEMBERS and node.value not in _MEMBERS[node.kind]:
            raise SDRError(f"a saved formula may not use the {node.kind} .{node.value}")
        if node.kind == "name" and node.value == "np":
            raise SDRError("a saved formula may not use a whole module")
        built_in = {"call": FUNCTIONS, "name": CONSTANTS}.get(node.kind)
        if built_in is not None and node.value not in built_in:
            names.append(node.value)
    return names


def recipe_from_data(
    data: Any, arrays: Mapping[str, Array], functions: Mapping[str, Any] | None = None
) -> Recipe:
    """`functions` holds the user's own, each by the name that the formula calls it."""
    if not isinstance(functions, Mapping | None):
        raise SDRError("functions must be a dict, such as {'cube': cube}.")
    try:
        return _recipe(data, partial(from_plain, arrays=arrays), functions or {})
    except SDRError:
        raise
    except Exception as error:
        raise SDRError(
            f"The saved formula is damaged ({type(error).__name__}: {error}). Save the fit again."
        ) from error


def _recipe(data: Any, plain: Callable[[Any], Any], functions: Mapping[str, Any]) -> Recipe:
    entries = {_factor(entry, plain): entry for entry in data["factors"]}
    factors = dict(enumerate(entries))
    require(len(factors) == len(data["factors"]), "a factor is repeated")
    names = [name for factor in entries if factor.code for name in _foreign_names(factor.code)]
    formula = Formula(
        _texts([data["formula"]])[0],
        responses=tuple(factors[i] for i in data["responses"]),
        terms=tuple(Term(tuple(factors[i] for i in term)) for term in data["terms"]),
        borrowed={name: _named(name, data["names"][name], plain, functions) for name in names},
        event=None if data["event"] is None else factors[data["event"]],
        covariates=tuple(Term(tuple(factors[i] for i in term)) for term in data["covariates"]),
        offsets=tuple(factors[i] for i in data["offsets"]),
    )

    def each(key: str) -> dict[Factor, Any]:
        return {factor: plain(entry[key]) for factor, entry in entries.items() if key in entry}

    recipe = Recipe(
        formula,
        kinds={name: data["kinds"][name] for factor in entries for name in factor.variables},
        states={one: list(plain(entries[one]["state"])) for one in entries if one.code},
        suffixes={one: _texts(entries[one]["suffixes"]) for one in entries if one.code},
        levels={factor: index_of(levels) for factor, levels in each("levels").items()},
        codings={one: Coding(_texts(x), matrix) for one, (x, matrix) in each("contrasts").items()},
        ordered=frozenset(factor for factor, flag in each("ordered").items() if flag),
        whole=frozenset(factor for factor, flag in each("whole").items() if flag),
        transform=data["transform"],
        transforms={one: _transform(data["transform"], x) for one, x in each("transform").items()},
    )
    _check_recipe(recipe)
    return recipe


def _factor(entry: Any, plain: Callable[[Any], Any]) -> Factor:
    label, *variables = _texts([entry["label"], *entry["variables"]])

    def tree(item: list[Any]) -> Node:
        kind, value, *children = item
        node = Node(kind, plain(value), tuple(map(tree, children)))
        least, most = _CHILDREN[kind]
        require(least <= len(children) <= most, f"a {kind} has {len(children)} parts")
        if kind == "column":
            require(type(value) is int and 0 <= value < len(variables), "no such column")
        elif kind == "constant":
            require(isinstance(node.value, bool | int | float | str | None), "no such constant")
        else:
            _texts([value])
        return node

    if "code" not in entry:
        require(variables == [label], f"{label} is neither a column nor an expression")
        return Factor.of_column(label)
    require(bool(variables), f"{label} uses no column")
    return Factor(label, tuple(variables), tree(entry["code"]))


def _named(name: str, entry: Any, plain: Callable[[Any], Any], functions: Mapping[str, Any]) -> Any:
    source, content = entry
    if source == "library":
        return _LIBRARY[content]
    if source == "constant":
        return plain(content)
    require(source == "supplied", f"{name} has no source")
    if name not in functions:
        raise SDRError(
            f"The saved formula uses {name}, and a file holds no code. If you trust the file "
            f"with it, give it as functions={{{name!r}: {name}}}."
        )
    return functions[name]


def _transform(name: str, fields: list[Any]) -> Transform:
    if name == "normal-scores":
        fields = [np.asarray(field, float) for field in fields]
    transform = _TRANSFORMS[name](*fields)
    with np.errstate(all="ignore"):
        require(transform(np.ones(1)).dtype == float, "a transform is not real")
    return transform


def _check_recipe(recipe: Recipe) -> None:
    formula = recipe.formula
    require(set(recipe.kinds.values()) <= set(get_args(Kind)), "a column has no known kind")
    require(recipe.transform is None or recipe.transform in TRANSFORMS, "no such transform")
    require(bool(formula.responses), "there is no response")
    require(all(term.factors for term in formula.terms + formula.covariates), "a term is empty")
    for factor, levels in recipe.levels.items():
        is_valid = 0 < len(set(levels)) == len(levels) and levels.is_unique and not levels.hasnans
        require(is_valid, f"the levels of {factor.label} are not distinct")
    for factor, coding in recipe.codings.items():
        shape = (len(recipe.levels[factor]), len(coding.suffixes))
        require(coding.matrix.shape == shape, f"the contrasts of {factor.label} do not fit")
    for factor in [*recipe.transforms, *formula.offsets]:
        is_column = factor not in recipe.levels and recipe.suffixes.get(factor, [""]) == [""]
        require(is_column, f"{factor.label} is not one numeric column")
    recipe.layout_of(formula.terms)
    recipe.layout_of(formula.covariates)


def _texts(items: Iterable[Any]) -> list[str]:
    require(isinstance(items, list) and all(isinstance(x, str) for x in items), "text is missing")
    return list(items)
