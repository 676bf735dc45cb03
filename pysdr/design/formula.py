"""Formula text to responses and terms.

Every column and expression gets a safe alias before formulaic sees the text. So any name
can be used, none can collide with a function or run as code, and a misspelt one is caught
even where it is only subtracted.
"""

from __future__ import annotations

import ast
import copy
import importlib
import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from functools import partial, reduce
from types import ModuleType
from typing import Any, NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from .. import checks
from ..errors import SDRError
from .frames import no_column, tidy
from .functions import FUNCTIONS

_PLAIN = r"""[^\s`'"()\[\]{}+\-*/:^~|,=<>!&%@]"""
_TOKEN = re.compile(
    r"""(?P<quoted>`[^`]*`|Q\((?:'[^']*'|"[^"]*")\))|(?P<string>'[^']*'|"[^"]*")"""
    rf"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!{_PLAIN}))"
    rf"|(?P<name>{_PLAIN}+)|(?P<symbol>\*\*|[=!<>]=|%in%|\S)"
)
_SUM = re.compile(r"\w+(?: \+ \w+)*")
_SYNONYMS = {"as.factor": "factor", "as.numeric": "as_numeric"}
# Python's words, unlike its symbols, bind more loosely than a comparison, as R's symbols do.
_OPERATORS = {"^": "**", "&": "and", "|": "or", "!": "not"}


class Factor(NamedTuple):
    """A column (`code` is None), or an expression in which `_i_` stands for `variables[i]`."""

    label: str
    variables: tuple[str, ...]
    code: str | None = None

    @property
    def text(self) -> str:
        plain = self.code is not None or self.label.isidentifier()
        return self.label if plain else f"`{self.label}`"


class Term(NamedTuple):
    factors: tuple[Factor, ...]

    @property
    def label(self) -> str:
        return ":".join(factor.label for factor in self.factors)

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(name for factor in self.factors for name in factor.variables)


@dataclass(frozen=True)
class _Module:
    """Stands for a module of the caller's, which would not pickle."""

    name: str


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    responses: tuple[Factor, ...]
    terms: tuple[Term, ...]
    borrowed: dict[str, Any]

    @property
    def factors(self) -> list[Factor]:
        """The distinct factors of the right side."""
        return list(dict.fromkeys(factor for term in self.terms for factor in term.factors))

    @property
    def scope(self) -> dict[str, Any]:
        """The functions and constants that the expressions can see."""
        return FUNCTIONS | {
            name: importlib.import_module(value.name) if isinstance(value, _Module) else value
            for name, value in self.borrowed.items()
        }

    def with_terms(self, terms: tuple[Term, ...]) -> Formula:
        left = " + ".join(factor.text for factor in self.responses)
        right = " + ".join(":".join(factor.text for factor in term.factors) for term in terms)
        return replace(self, text=f"{left} ~ {right or 1}", terms=terms)


def variables_of(factors: Collection[Factor]) -> list[str]:
    return list(dict.fromkeys(name for factor in factors for name in factor.variables))


def parse(
    text: str, columns: Collection[str], reserved: Collection[str], caller: Mapping[str, Any]
) -> Formula:
    """Parse `text`. `.` stands for every column but the responses' and the `reserved` ones."""
    if not isinstance(text, str):
        raise SDRError(f"formula must be text such as 'y ~ a + b', not a {type(text).__name__}.")
    reader = _Reader(tidy(text), columns, caller)
    sides = " ".join(reader.aliased()).split("~")
    if len(sides) != 2 or not all(side.strip() for side in sides):
        raise SDRError(f"formula={text!r} needs the form 'response ~ predictors', with one ~.")
    if set(sides[0].split()) - {"+", "(", ")", *reader.factors}:
        raise SDRError(
            f"The left side of {text!r} must be a response, or several joined by +. Put "
            "arithmetic in I(), as in I(after - before)."
        )
    responses = tuple(term.factors[0] for term in reader.terms(sides[0], []))
    taken = set(variables_of(responses))
    rest = [name for name in columns if name not in taken and name not in reserved]
    terms = reader.terms(sides[1], rest)
    if not terms:
        raise SDRError(f"formula={text!r} has no predictors. Name some to the right of ~.")
    for term in terms:
        if any(set(response.variables) <= term.variables for response in responses):
            raise SDRError(f"The term {term.label} uses the response as a predictor. Remove it.")
    label, count = Counter(term.label for term in terms).most_common(1)[0]
    if count > 1:
        raise SDRError(f"{label} is both a column's name and another term. Rename the column.")
    return Formula(text, responses, terms, reader.borrowed)


class _AsInR(ast.NodeTransformer):
    """Logic works row by row, and TRUE + TRUE is 2, where numpy would make it True."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        name = "logical_and" if isinstance(node.op, ast.And) else "logical_or"
        return reduce(partial(self.call, name), map(self.visit, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not | ast.Invert):
            return self.call("logical_not", self.visit(node.operand))
        node.operand = self.counted(node.operand)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return ast.BinOp(self.counted(node.left), node.op, self.visit(node.right))

    def counted(self, node: ast.expr) -> ast.expr:
        node = self.visit(node)
        maybe_logical = isinstance(node, ast.Compare | ast.Call)
        return ast.BinOp(ast.Constant(1), ast.Mult(), node) if maybe_logical else node

    def call(self, name: str, *arguments: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(name), list(arguments), [])


class _Reader:
    """One pass over the tokens that swaps each factor for an alias."""

    def __init__(self, text: str, columns: Collection[str], caller: Mapping[str, Any]) -> None:
        self.text, self.columns, self.caller = text, columns, caller
        self.tokens = list(_TOKEN.finditer(text))
        self.aliases: dict[tuple[Any, ...], str] = {}
        self.factors: dict[str, Factor] = {}
        self.borrowed: dict[str, Any] = {}

    def word(self, i: int) -> str:
        return self.tokens[i].group() if 0 <= i < len(self.tokens) else ""

    def alias(self, factor: Factor) -> str:
        alias = self.aliases.setdefault(factor[1:], f"f{len(self.aliases)}")
        self.factors.setdefault(alias, factor)
        return alias

    def column(self, name: str) -> str:
        if name not in self.columns:
            raise no_column(name, self.columns)
        return name

    def aliased(self) -> Iterator[str]:
        i, binding = 0, -1
        while i < len(self.tokens):
            kind, word, last = self.tokens[i].lastgroup, self.word(i), i
            if word == "cbind" and self.word(i + 1) == "(":
                binding = self.closing(i + 1)
            elif word == "," and i < binding:
                yield "+"
            elif word == "{" or (kind == "name" and self.word(i + 1) == "("):
                last = self.closing(i + (word != "{"))
                yield self.alias(self.expression(i, last))
            elif word in ("^", "**"):
                last = i + 1
                yield f"** {self.power(i)}"
            elif word in ("0", "1") and word in self.columns:
                raise SDRError(
                    f"In a formula, {word} refers to the intercept. For the column of that name, "
                    f"write `{word}`."
                )
            elif word in (".", "%in%") or self.is_intercept(i):
                yield word
            elif kind in ("quoted", "name") or (kind == "number" and word in self.columns):
                name = self.column(_unquote(word) if kind == "quoted" else word)
                yield self.alias(Factor(name, (name,)))
            elif word in "+-*/:~()" and (i > binding or word in "()"):
                yield word
            else:
                raise SDRError(
                    f"The formula {self.text!r} cannot have {word} there. Put arithmetic in I(), "
                    "unusual names in backticks, and the factor of a partial fit in group=."
                )
            i = last + 1

    def closing(self, start: int) -> int:
        depth = 0
        for i in range(start, len(self.tokens)):
            depth += (self.word(i) in "([{") - (self.word(i) in ")]}")
            if depth == 0:
                return i
        raise SDRError(f"The formula {self.text!r} has a bracket that is never closed.")

    def is_intercept(self, i: int) -> bool:
        """Anywhere else, as in 1/x or (x + 1)^2, the algebra of terms would drop the number."""
        if self.word(i) not in ("0", "1") or {self.word(i - 1), self.word(i + 1)} - {*"+-~", ""}:
            return False
        before = Counter(map(self.word, range(i)))
        return before["("] == before[")"]

    def power(self, i: int) -> int:
        """Outside I(), a power crosses the terms of a sum and leaves a single term unchanged."""
        opening = i - 1
        if self.word(opening) == ")":
            opening = next(
                (j for j in range(i) if self.word(j) == "(" and self.closing(j) == i - 1), 0
            )
        called = opening > 0 and self.tokens[opening - 1].lastgroup == "name"
        inside, order = Counter(map(self.word, range(opening, i))), self.word(i + 1)
        size = 1 + inside["+"] + inside["*"] + inside["."] * len(self.columns)
        if called or size == 1 or not order.isdecimal():
            start = self.tokens[max(opening - called, 0)].start()
            power = self.text[start : self.tokens[i].end()] + order
            raise SDRError(f"In a formula, {power} is not a power. Write I({power}).")
        # formulaic lists every ordered choice of terms before it merges the repeats.
        if size ** min(int(order), size) > checks.MAX_WIDE_PREDICTORS:
            raise SDRError(
                f"^{order} in {self.text!r} makes too many interactions. Cross fewer terms."
            )
        return min(int(order), size)

    def expression(self, first: int, last: int) -> Factor:
        label = self.text[self.tokens[first].start() : self.tokens[last].end()]
        variables: list[str] = []
        words = [self.python(i, variables) for i in range(first, last + 1)]
        if words[0] == "{":
            words[0], words[-1] = "(", ")"
        if not variables:
            raise SDRError(f"{label} uses no column of the data. Check the names in it.")
        try:
            tree = ast.parse(" ".join(words))
        except SyntaxError as error:
            raise SDRError(f"{label} is not a valid expression: {error.msg}.") from error
        return Factor(label, tuple(variables), ast.unparse(_AsInR().visit(tree)))

    def python(self, i: int, variables: list[str]) -> str:
        """Translate one token of an expression, noting the columns that it uses."""
        kind, word, called = self.tokens[i].lastgroup, self.word(i), self.word(i + 1) == "("
        if kind not in ("name", "quoted") or self.word(i + 1) == "=":
            return _OPERATORS.get(word, word)
        if word in ("T", "F") and self.word(i - 1) == "=":
            return str(word == "T")
        name = self.column(_unquote(word)) if kind == "quoted" else word
        if kind == "name" and called:
            name = name.rpartition(".")[0]
        while name and name not in self.columns:
            name = name.rpartition(".")[0]
        if name:
            if kind == "name" and name != word and self.word(i + 1) not in ("(", "["):
                raise no_column(word, self.columns)
            if name not in variables:
                variables.append(name)
            return f"_{variables.index(name)}_" + (word[len(name) :] if kind == "name" else "")
        word = _SYNONYMS.get(word, word)
        root = word.partition(".")[0]
        if root and root not in FUNCTIONS and not keyword.iskeyword(root):
            self.borrow(root, word, called, option=self.word(i - 1) in ("=", ","))
        function = FUNCTIONS.get(word)
        if callable(function) and not (called or isinstance(function, type)):
            raise no_column(word, self.columns)
        return word

    def borrow(self, root: str, word: str, called: bool, option: bool) -> None:
        """Take a function or a constant from the caller, but never a stand-in for a column."""
        value = self.caller.get(root)
        if value is None and called:
            hint = checks.suggest(word, (name for name in FUNCTIONS if callable(FUNCTIONS[name])))
            raise SDRError(f"The function {word}() is not known.{hint}")
        many = isinstance(value, Sized) and not isinstance(value, str | dict | type)
        if value is None or (many and not option):
            raise no_column(word, self.columns)
        if isinstance(value, ModuleType):
            value = _Module(value.__name__)
        self.borrowed[root] = copy.copy(value)

    def terms(self, side: str, dot: list[str]) -> tuple[Term, ...]:
        """Expand one aliased side. A plain sum, the usual case, needs no algebra."""
        side = side.strip()
        every = [self.alias(Factor(name, (name,))) for name in dot] if "." in side else []
        if side == "." or (_SUM.fullmatch(side) and not {"0", "1"} & set(side.split())):
            found = [[alias] for alias in every or dict.fromkeys(side.split(" + "))]
        else:
            try:
                parsed = DefaultFormulaParser().get_terms(
                    side, context={"__formulaic_variables_available__": every}
                )
            except (FormulaicError, ValueError) as error:
                raise SDRError(
                    f"The formula {self.text!r} cannot be read. Join terms with + - * or :, and "
                    "put names that have spaces in backticks."
                ) from error
            found = [[factor.expr for factor in term.factors if factor != "1"] for term in parsed]
        found = sorted(filter(None, found), key=len)
        return tuple(Term(tuple(self.factors[alias] for alias in term)) for term in found)


def _unquote(word: str) -> str:
    return tidy(word[1:-1] if word[0] == "`" else word[3:-2])
