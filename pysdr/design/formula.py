"""Formula text to responses, terms, covariates and offsets.

Every column and expression gets a safe alias before formulaic expands the terms. So any name
can be used, none can collide with a function or run as code, and a misspelt one is caught
even where it is only subtracted.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from .. import checks
from ..errors import SDRError
from .algebra import expand
from .syntax import Module, Names, Node, Parser
from .tokens import Span

# The letters of a term that a refusal quotes.
_QUOTED_LETTERS = 60
# A longer order of interaction is no order, and need not be converted to find that out.
_MOST_ORDER_DIGITS = 8


class Factor(NamedTuple):
    """A column (`code` is None), or an expression of the columns `variables`."""

    label: str
    variables: tuple[str, ...]
    code: Node | None = None

    @classmethod
    def of_column(cls, name: str) -> Factor:
        return cls(name, (name,))

    @property
    def text(self) -> str:
        if self.code is not None or self.label.isidentifier():
            return self.label
        return f"Q('{self.label}')" if "`" in self.label else f"`{self.label}`"

    @property
    def is_offset(self) -> bool:
        return self.code is not None and self.code[:2] == ("call", "offset")


def _is_log(code: Node | None) -> bool:
    return code is not None and code[:2] in (("call", "log"), ("call", "np.log"))


class Term(NamedTuple):
    factors: tuple[Factor, ...]

    @property
    def label(self) -> str:
        return ":".join(factor.label for factor in self.factors)

    @property
    def text(self) -> str:
        return ":".join(factor.text for factor in self.factors)

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(name for factor in self.factors for name in factor.variables)

    @property
    def meaning(self) -> frozenset[Any]:
        """Equal for two spellings of one term."""
        return frozenset(factor[1:] for factor in self.factors)


@dataclass(frozen=True, eq=False)
class Formula:
    """`event` is the second argument of Surv(), whose first is the response.

    `borrowed` holds the caller's functions and vectors. Only `link()` heeds `intercept`.
    """

    text: str
    responses: tuple[Factor, ...]
    terms: tuple[Term, ...]
    borrowed: dict[str, Any]
    event: Factor | None = None
    covariates: tuple[Term, ...] = ()
    offsets: tuple[Factor, ...] = ()
    intercept: bool = True

    @cached_property
    def factors(self) -> list[Factor]:
        """The distinct factors of the terms."""
        return factors_of(self.terms)

    @property
    def linear_factors(self) -> list[Factor]:
        """Those of the covariates, and the offsets."""
        return [*factors_of(self.covariates), *self.offsets]

    @property
    def offset_is_log(self) -> bool:
        """Whether the offsets are all written as logarithms, and no response is."""
        offsets = [one.code.children[0] for one in self.offsets if one.code]
        is_response_log = any(_is_log(one.code) for one in self.responses)
        return bool(offsets) and all(map(_is_log, offsets)) and not is_response_log

    @property
    def outcomes(self) -> list[Factor]:
        """The factors of the left side."""
        return [*self.responses, *([self.event] if self.event else [])]

    @cached_property
    def every_factor(self) -> list[Factor]:
        return list(dict.fromkeys([*self.outcomes, *self.factors, *self.linear_factors]))

    @property
    def scope(self) -> dict[str, Any]:
        return scope_of(self.borrowed)

    @property
    def left(self) -> str:
        parts = [factor.text for factor in self.outcomes]
        return f"Surv({', '.join(parts)})" if self.event else " + ".join(parts)

    def with_terms(self, terms: tuple[Term, ...]) -> Formula:
        right = " + ".join([*(term.text for term in terms), *(one.text for one in self.offsets)])
        return replace(self, text=f"{self.left} ~ {right or 1}", terms=terms)


def factors_of(terms: Iterable[Term]) -> list[Factor]:
    return list(dict.fromkeys(factor for term in terms for factor in term.factors))


def variables_of(factors: Iterable[Factor]) -> list[str]:
    return list(dict.fromkeys(name for factor in factors for name in factor.variables))


def scope_of(borrowed: Mapping[str, Any]) -> dict[str, Any]:
    return {name: one.load() if isinstance(one, Module) else one for name, one in borrowed.items()}


def parse(
    text: str,
    columns: Collection[str],
    reserved: Collection[str],
    caller: Mapping[str, Any],
    covariates: str | None = None,
) -> Formula:
    """`.` stands for the columns that are not `reserved` and have no other part in the model."""
    reader = Reader(Names(columns, caller))
    left, right = reader.sides(text)
    responses, event = reader.outcomes(left)
    formula = Formula(text, responses, (), reader.names.borrowed, event)
    formula = replace(formula, covariates=reader.covariates(covariates, None))
    taken = {*reserved, *variables_of(formula.every_factor)}
    words = list(reader.aliased(right))
    taken.update(variables_of(one for one in reader.factors.values() if one.is_offset))
    rest = [name for name in columns if name not in taken] if "." in words else []
    check_width(len(rest) - words.count("-"), checks.MAX_WIDE_PREDICTORS)
    dot = [Term((Factor.of_column(name),)) for name in rest]
    formula = reader.with_right(formula, words, dot)
    if not formula.terms:
        raise SDRError(f"formula={text!r} has no predictors. Name some to the right of ~.")
    return formula


def update(
    old: Formula,
    text: str | None,
    columns: Collection[str],
    caller: Mapping[str, Any],
    covariates: str | None = ".",
) -> Formula:
    """As in R, `.` stands for the same side of `old`; in `covariates`, for its covariates.

    The left side may be left out. The result may have no terms.
    """
    reader = Reader(Names(columns, caller))
    reader.names.borrowed.update(old.borrowed)
    for factor in old.every_factor:
        reader.alias(factor)
    left, right = reader.sides(". ~ ." if text is None else text, needs_left=False)
    formula = replace(old, borrowed=reader.names.borrowed)
    if [token.word for token in left.tokens] not in ([], ["."]):
        responses, event = reader.outcomes(left.with_dot_as(old.left))
        formula = replace(formula, responses=responses, event=event)
    formula = replace(formula, covariates=reader.covariates(covariates, old.covariates))
    dot = [*old.terms, *(Term((offset,)) for offset in old.offsets)]
    formula = reader.with_right(formula, list(reader.aliased(right)), dot)
    return formula.with_terms(formula.terms)


def parse_expression(text: str, names: Names) -> Factor:
    """One column, or one expression of columns."""
    return Reader(names).factor(Span.of(text))


def check_width(terms: int, limit: int) -> None:
    if terms > limit:
        penalty = ", or a penalty, as in method='lasso-sir'"
        raise SDRError(
            f"The formula has {terms:,} terms; the limit is {limit:,} predictor columns. Use fewer "
            f"predictors{penalty if terms <= checks.MAX_WIDE_PREDICTORS else ''}."
        )


class Reader:
    """Swaps each factor for an alias, and turns the expanded aliases back into terms."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.aliases: dict[tuple[Any, ...], str] = {}
        self.factors: dict[str, Factor] = {}

    def sides(self, text: str, needs_left: bool = True) -> tuple[Span, Span]:
        if not isinstance(text, str):
            raise SDRError(
                f"formula must be text such as 'y ~ a + b', not a {type(text).__name__}."
            )
        check_width(text.count("+") + 1 - text.count("-"), checks.MAX_WIDE_PREDICTORS)
        sides = Span.of(text).split("~")
        if len(sides) == 1 and not needs_left:
            sides.insert(0, Span(text, []))
        if len(sides) != 2 or not sides[1].tokens or (needs_left and not sides[0].tokens):
            raise SDRError(f"formula={text!r} needs the form 'response ~ predictors', with one ~.")
        return sides[0], sides[1]

    def outcomes(self, left: Span) -> tuple[tuple[Factor, ...], Factor | None]:
        """The responses, and the event of a censored one."""
        if (arguments := left.arguments_of("Surv")) is not None:
            return self.survival(left, arguments)
        words = list(self.aliased(left))
        found = [self.factors.get(word) for word in words if word not in ("+", "(", ")")]
        if not found or not all(factor and not factor.is_offset for factor in found):
            raise SDRError(
                f"The left side of {left.source!r} must be a response, or several joined by +. "
                "Put arithmetic in I(), as in I(after - before)."
            )
        return tuple(term.factors[0] for term in self.terms(words, [], left.source)), None

    def survival(
        self, left: Span, arguments: list[Span]
    ) -> tuple[tuple[Factor, ...], Factor | None]:
        named = {one.word(0): one for one in arguments if one.word(1) == "="}
        named = {key: one.between(2, len(one.tokens)) for key, one in named.items()}
        positional = [one for one in arguments if one.word(1) != "="]
        if "type" in named and named["type"].text[1:-1] == "right":
            del named["type"]
        for key in ("time", "event"):
            if key not in named and positional:
                named[key] = positional.pop(0)
        if positional or set(named) != {"time", "event"}:
            raise SDRError(
                f"{left.text} must have the form Surv(time, event). Only right censoring is "
                "supported, with no start times or intervals."
            )
        return (self.factor(named["time"]),), self.factor(named["event"])

    def covariates(self, text: str | None, dot: tuple[Term, ...] | None) -> tuple[Term, ...]:
        if text is None:
            return ()
        span = Span.of(text) if isinstance(text, str) else None
        if span is not None and span.word(0) == "~":
            span = span.between(1, len(span.tokens))
        if span is None or not span.tokens or len(span.split("~")) > 1:
            raise SDRError(
                f"covariates={text!r} must be the right side of a formula, such as 'sex + C(site)'."
            )
        words = list(self.aliased(span))
        terms = self.terms(words, list(dot or ()), text)
        if "." in words and dot is None:
            raise SDRError("covariates= cannot have a dot. Name each covariate.")
        if any(factor.is_offset for factor in factors_of(terms)):
            raise SDRError("offset() belongs in the formula, not in covariates=.")
        return terms

    def with_right(self, formula: Formula, words: list[str], dot: list[Term]) -> Formula:
        """`formula` with the terms and offsets of an aliased right side."""
        found = self.terms(words, dot, formula.text)
        offsets = [term for term in found if any(factor.is_offset for factor in term.factors)]
        for term in offsets:
            if len(term.factors) > 1:
                raise SDRError(f"The term {term.label} crosses an offset. Add the offset with +.")
        formula = replace(
            formula,
            terms=tuple(term for term in found if term not in offsets),
            offsets=tuple(term.factors[0] for term in offsets),
            intercept=_has_intercept(words),
        )
        _check_parts(formula)
        return formula

    def alias(self, factor: Factor) -> str:
        alias = self.aliases.setdefault(factor[1:], f"f{len(self.aliases)}")
        self.factors.setdefault(alias, factor)
        return alias

    def terms(self, words: list[str], dot: list[Term], source: str) -> tuple[Term, ...]:
        aliased = [tuple(map(self.alias, term.factors)) for term in dot] if "." in words else []
        found = expand(words, aliased, source)
        return tuple(Term(tuple(self.factors[alias] for alias in term)) for term in found)

    def factor(self, span: Span) -> Factor:
        label = span.text
        if span.word(0) == "{":
            span = span.between(1, len(span.tokens) - 2)
        parser = Parser(label or "''", span.tokens, self.names)
        try:
            tree = parser.parse()
            list(tree.walk())
        except RecursionError as error:
            start = label[:_QUOTED_LETTERS]
            raise SDRError(f"{start}... is too long. Compute it as a column.") from error
        if not parser.variables:
            raise SDRError(f"{label} uses no column of the data. Check the names in it.")
        if tree.kind == "column":
            return Factor.of_column(parser.variables[0])
        return Factor(label, tuple(parser.variables), tree)

    def aliased(self, span: Span) -> Iterator[str]:
        i = depth = 0
        cbind_end = -1
        while i < len(span.tokens):
            token = span.tokens[i]
            word = token.word
            last = i
            if word == "cbind" and span.word(i + 1) == "(":
                cbind_end = span.closing(i + 1)
            elif word == "," and i < cbind_end:
                yield "+"
            elif word == "Surv" and span.word(i + 1) == "(":
                raise SDRError("Surv(time, event) must be the whole left side of the formula.")
            elif (end := span.end_of_expression(i)) > i:
                last = end
                yield self.alias(self.factor(span.between(i, last)))
            elif word in ("^", "**"):
                last = i + 1
                yield from ("**", _order(span, i))
            elif word in (".", "%in%") or (depth == 0 and self.is_intercept(span, i)):
                yield word
            elif token.kind in ("quoted", "name") or (
                token.kind == "number" and word in self.names.columns
            ):
                self.refuse_intercept_as_name(word)
                yield self.alias(Factor.of_column(self.names.column(token.name)))
            elif word in ("(", ")") or (word in ("+", "-", "*", "/", ":") and i > cbind_end):
                depth += token.nesting
                yield word
            else:
                raise SDRError(
                    f"The formula {span.source!r} cannot have {word} there. Put arithmetic in I(), "
                    "unusual names in backticks, and the factor of a partial fit in group=."
                )
            i = last + 1

    def is_intercept(self, span: Span, i: int) -> bool:
        """Anywhere else, as in 1/x or (x + 1)^2, the algebra of terms would drop the number."""
        self.refuse_intercept_as_name(span.word(i))
        return span.word(i) in ("0", "1") and {span.word(i - 1), span.word(i + 1)} <= {"+", "-", ""}

    def refuse_intercept_as_name(self, word: str) -> None:
        if word in ("0", "1") and word in self.names.columns:
            raise SDRError(
                f"In a formula, {word} refers to the intercept. For the column of that name, "
                f"write `{word}`."
            )


def _order(span: Span, i: int) -> str:
    """Outside I(), a power crosses the terms of a sum and leaves a single term unchanged."""
    opening = i - 1
    depth = span.token(opening).nesting
    while depth < 0 and opening > 0:
        opening -= 1
        depth += span.token(opening).nesting
    is_call = span.token(opening - 1).kind == "name"
    is_sum = any(span.word(j) in ("+", "*", "/", ".") for j in range(opening, i))
    order = span.word(i + 1)
    is_order = order.isascii() and order.isdecimal() and len(order) <= _MOST_ORDER_DIGITS
    if is_call or not is_sum or not is_order:
        power = span.between(max(opening - is_call, 0), i + 1).text
        raise SDRError(f"In a formula, {power} is not a power. Write I({power}).")
    return order


def _has_intercept(words: list[str]) -> bool:
    """The last of + 1, - 1, + 0 and - 0 decides."""
    signed = [
        (before == "-") == (word == "0")
        for before, word in zip(["+", *words], words, strict=False)
        if word in ("0", "1") and before != "**"
    ]
    return signed[-1] if signed else True


def _is_lag(node: Node) -> bool:
    if (node.kind, node.value) != ("method", "shift"):
        return False
    for argument in node.children[1:]:
        if argument.kind != "keyword" or argument.value == "periods":
            periods = argument.children[0] if argument.kind == "keyword" else argument
            return (
                isinstance(periods.value, int | float)
                and periods.kind == "constant"
                and periods.value > 0
            )
    return True


def _present_variables(factor: Factor) -> set[str]:
    """Those that it reads other than through a lag."""

    def read(node: Node) -> set[str]:
        if node.kind == "column":
            return {factor.variables[node.value]}
        return set().union(*map(read, node.children[_is_lag(node) :]))

    return read(factor.code) if factor.code else set(factor.variables)


def _check_parts(formula: Formula) -> None:
    """No term may have two parts in the model, or share its label."""
    every = [*formula.terms, *formula.covariates]
    outcomes = [frozenset(factor.variables) for factor in formula.outcomes]
    for term in [*every, *(Term((offset,)) for offset in formula.offsets)]:
        present = {name for factor in term.factors for name in _present_variables(factor)}
        if any(outcome <= present for outcome in outcomes):
            raise SDRError(
                f"The term {term.label} uses the response as a predictor. Remove it, or lag it, "
                "as in y.shift(1)."
            )
    linear = {term.meaning for term in formula.covariates}
    for term in formula.terms if linear else ():
        if term.meaning in linear:
            raise SDRError(
                f"{term.label} is both in the formula and in covariates=. A term enters either "
                "through the indices or linearly, so remove it from one."
            )
    for label, count in Counter(term.label for term in every).most_common(1):
        if count > 1:
            raise SDRError(f"{label} is both a column's name and another term. Rename the column.")
