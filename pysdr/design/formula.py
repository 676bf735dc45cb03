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
from collections.abc import Collection, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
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
_SYNONYMS = {"as.factor": "factor", "as.numeric": "I"}


class Factor(NamedTuple):
    """A column (`code` is None), or an expression in which `_i_` stands for `variables[i]`."""

    label: str
    variables: tuple[str, ...]
    code: str | None = None

    @property
    def text(self) -> str:
        plain = self.code is not None or (self.label.isidentifier() and self.label != "in")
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
    left = reader.terms(sides[0], [])
    if not left or any(len(term.factors) > 1 for term in left):
        raise SDRError(f"The left side of {text!r} must be a response, or several joined by +.")
    responses = tuple(term.factors[0] for term in left)
    taken = set(variables_of(responses))
    rest = [name for name in columns if name not in taken and name not in reserved]
    terms = reader.terms(sides[1], rest)
    if not terms:
        raise SDRError(f"formula={text!r} has no predictors. Name some to the right of ~.")
    for term in terms:
        if any(set(response.variables) <= term.variables for response in responses):
            raise SDRError(f"The term {term.label} uses the response as a predictor. Remove it.")
    return Formula(text, responses, terms, reader.borrowed)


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
                self.check_power(i)
                last = i + 1
                yield f"** {self.word(last)}"
            elif word in ("0", "1", ".", "%in%", "in"):
                yield word.strip("%")
            elif kind in ("quoted", "name", "number"):
                name = self.column(_unquote(word) if kind == "quoted" else word)
                yield self.alias(Factor(name, (name,)))
            elif word in "+-*/:~()":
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

    def check_power(self, i: int) -> None:
        """Outside I(), a power crosses the terms of a sum and leaves a single term unchanged."""
        opening = i - 1
        if self.word(opening) == ")":
            opening = next(
                (j for j in range(i) if self.word(j) == "(" and self.closing(j) == i - 1), 0
            )
        called = opening > 0 and self.tokens[opening - 1].lastgroup == "name"
        if called or not any(self.word(j) in "+*." for j in range(opening, i)):
            start = self.tokens[max(opening - called, 0)].start()
            power = self.text[start : self.tokens[i].end()] + self.word(i + 1)
            raise SDRError(f"In a formula, {power} is not a power. Write I({power}).")

    def expression(self, first: int, last: int) -> Factor:
        label = self.text[self.tokens[first].start() : self.tokens[last].end()]
        variables: list[str] = []
        words = [self.python(i, variables) for i in range(first, last + 1)]
        if words[0] == "{":
            words[0], words[-1] = "(", ")"
        if not variables:
            raise SDRError(f"{label} uses no column of the data. Check the names in it.")
        try:
            return Factor(label, tuple(variables), ast.unparse(ast.parse(" ".join(words))))
        except SyntaxError as error:
            raise SDRError(f"{label} is not a valid expression: {error.msg}.") from error

    def python(self, i: int, variables: list[str]) -> str:
        """Translate one token of an expression, noting the columns that it uses."""
        kind, word, called = self.tokens[i].lastgroup, self.word(i), self.word(i + 1) == "("
        if kind not in ("name", "quoted") or self.word(i + 1) == "=":
            return "**" if word == "^" else word
        name = self.column(_unquote(word)) if kind == "quoted" else word
        if kind == "name" and called:
            name = name.rpartition(".")[0]
        while name and name not in self.columns:
            name = name.rpartition(".")[0]
        if name:
            if name not in variables:
                variables.append(name)
            return f"_{variables.index(name)}_" + (word[len(name) :] if kind == "name" else "")
        word = _SYNONYMS.get(word, word)
        root = word.partition(".")[0]
        if root and root not in FUNCTIONS and not keyword.iskeyword(root):
            self.borrow(root, word, called, option=self.word(i - 1) in ("=", ","))
        elif word in FUNCTIONS and callable(FUNCTIONS[word]) and self.word(i + 1) != "(":
            if self.word(i - 1) != "," and not isinstance(FUNCTIONS[word], type):
                raise no_column(word, self.columns)
        return word

    def borrow(self, root: str, word: str, called: bool, option: bool) -> None:
        """Take a function or a constant from the caller, but never a stand-in for a column."""
        value = self.caller.get(root)
        if value is None and called:
            raise SDRError(f"The function {word}() is not known.{checks.suggest(word, FUNCTIONS)}")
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
