"""The tokens of one expression to a tree.

The grammar is R's, with Python's methods, lists and dicts added. Text is never given to `eval`.
"""

import ast
import copy
import importlib
import re
from collections.abc import Collection, Iterator, Mapping, Sized
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..errors import SDRError
from .frames import no_column
from .functions import CONSTANTS, FUNCTIONS
from .tokens import END, Token

# From the loosest to the tightest, as in R's ?Syntax. Words and // and % are Python's.
_NOT = 3
_COMPARISON = 4
_SIGN = 9
_POWER = 10
_BINDING = {
    **dict.fromkeys(["|", "||", "or"], 1),
    **dict.fromkeys(["&", "&&", "and"], 2),
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">=", "in", "not in"], _COMPARISON),
    **dict.fromkeys(["+", "-"], 5),
    **dict.fromkeys(["*", "/", "//", "%"], 6),
    **dict.fromkeys(["%in%", "%%", "%/%"], 7),
    ":": 8,
    **dict.fromkeys(["^", "**"], _POWER),
}
_R_SPELLING = {
    **{"||": "|", "or": "|", "&&": "&", "and": "&"},
    **{"in": "%in%", "not in": "%in%", "//": "%/%", "%": "%%", "**": "^"},
}


class Node(NamedTuple):
    """One step of an expression.

    ========= ================================ ==========================
    kind      value                            children
    ========= ================================ ==========================
    column    its position among the variables
    constant  a number, text, boolean or None
    name      a dotted name, such as np.pi
    call      a function's name or an operator the arguments
    method    its name                         the object, the arguments
    attribute its name                         the object
    keyword   the argument's name              its value
    ========= ================================ ==========================
    """

    kind: str
    value: Any
    children: tuple[Node, ...] = ()

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Module:
    """Stands for a module of the caller's, which would not pickle."""

    name: str

    def load(self) -> ModuleType:
        return importlib.import_module(self.name)


class Names:
    """What the names of a formula can mean. `borrowed` collects those of the caller."""

    def __init__(self, columns: Collection[str], caller: Mapping[str, Any]) -> None:
        self.columns = columns
        self.caller = caller
        self.borrowed: dict[str, Any] = {}

    def column(self, name: str) -> str:
        if name not in self.columns:
            raise no_column(name, self.columns)
        return name

    def function(self, word: str) -> str:
        root = word.partition(".")[0]
        if word not in FUNCTIONS and root not in CONSTANTS:
            if self._callers(root) is None:
                known = (name for name in FUNCTIONS if len(name) > 1)
                hint = " For a lag, write x.shift(1)." if word == "lag" else ""
                raise SDRError(
                    f"The function {word}() is not known.{hint or checks.suggest(word, known)}"
                )
            self._borrow(root)
        return word

    def constant(self, word: str, is_option: bool) -> Node:
        """A value of the caller's, but never a stand-in for a column."""
        root = word.partition(".")[0]
        if word in CONSTANTS or root in CONSTANTS:
            return Node("name", word)
        value = self._callers(root)
        if root == word and isinstance(value, bool | int | float | str | np.number | np.bool_):
            return Node("constant", value.item() if isinstance(value, np.generic) else value)
        is_vector = isinstance(value, Sized) and not isinstance(value, str | dict | type)
        if value is None or (is_vector and not is_option) or (callable(value) and not is_option):
            raise no_column(word, self.columns)
        self._borrow(root)
        return Node("name", word)

    def _callers(self, root: str) -> Any:
        return self.borrowed.get(root, self.caller.get(root))

    def _borrow(self, root: str) -> None:
        value = self._callers(root)
        is_module = isinstance(value, ModuleType)
        self.borrowed[root] = Module(value.__name__) if is_module else copy.copy(value)


class Parser:
    """Reads one expression by precedence climbing, and notes the columns that it uses."""

    def __init__(self, label: str, tokens: list[Token], names: Names) -> None:
        self.label = label
        self.tokens = tokens
        self.names = names
        self.position = 0
        self.variables: list[str] = []

    def parse(self) -> Node:
        tree = self.expression()
        if self.peek() is not END:
            raise self.unexpected(self.peek())
        return tree

    def peek(self, ahead: int = 0) -> Token:
        position = self.position + ahead
        return self.tokens[position] if 0 <= position < len(self.tokens) else END

    def take(self) -> Token:
        self.position += 1
        return self.peek(-1)

    def accept(self, word: str) -> bool:
        found = self.peek().word == word
        self.position += found
        return found

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.unexpected(self.peek())

    def unexpected(self, token: Token) -> SDRError:
        cause = "it ends too soon" if token is END else f"it cannot have {token.word} there"
        hint = " To compare, write ==." if token.word == "=" else ""
        return SDRError(f"{self.label} is not a valid expression: {cause}.{hint}")

    def expression(self, floor: int = 0, *, ranges: bool = True) -> Node:
        """Join operands by the operators that bind more tightly than `floor`."""
        left = self.signed(ranges)
        while (binding := _BINDING.get(word := self.operator(), 0)) > floor:
            if word == ":" and not ranges:
                break
            self.position += len(word.split())
            right = self.expression(binding - (binding == _POWER), ranges=ranges)
            left = Node("call", _R_SPELLING.get(word, word), (left, right))
            if word == "not in":
                left = Node("call", "!", (left,))
            if binding == _COMPARISON == _BINDING.get(self.peek().word):
                raise SDRError(f"{self.label} chains two comparisons. Join them with &.")
        return left

    def operator(self) -> str:
        is_two_words = (self.peek().word, self.peek(1).word) == ("not", "in")
        return "not in" if is_two_words else self.peek().word

    def signed(self, ranges: bool) -> Node:
        word = self.peek().word
        if word == "!" or (word == "not" and word not in self.names.columns):
            self.take()
            return Node("call", "!", (self.expression(_NOT, ranges=ranges),))
        if word in ("-", "+", "~"):
            self.take()
            operand = self.expression(_SIGN, ranges=ranges)
            if word == "~":
                return Node("call", "!", (operand,))
            return Node("call", word, (Node("constant", 0), operand))
        return self.suffixed(self.operand())

    def suffixed(self, node: Node) -> Node:
        while True:
            if self.peek().kind == "name" and self.peek().word.startswith("."):
                node = self.members(node, self.take().word)
            elif self.accept("["):
                node = Node("call", "[", (node, self.subscript()))
            else:
                return node

    def members(self, node: Node, path: str) -> Node:
        """Follow a path such as ".str.upper", whose last step may be called."""
        *steps, last = path.split(".")[1:]
        for step in steps:
            node = Node("attribute", step, (node,))
        if self.accept("("):
            return Node("method", last, (node, *self.items(")")))
        return Node("attribute", last, (node,))

    def subscript(self) -> Node:
        bounds: list[Node] = []
        while not bounds or self.accept(":"):
            is_open = self.peek().word in (":", "]")
            bounds.append(Node("constant", None) if is_open else self.expression(ranges=False))
        self.expect("]")
        return bounds[0] if len(bounds) == 1 else Node("call", "[:]", tuple(bounds))

    def items(self, closing: str) -> tuple[Node, ...]:
        items = []
        while not self.accept(closing):
            if self.peek().kind == "name" and self.peek(1).word == "=":
                keyword = self.take().word
                self.take()
                items.append(Node("keyword", keyword, (self.expression(),)))
            else:
                items.append(self.expression())
            if self.peek().word != closing:
                self.expect(",")
        return tuple(items)

    def operand(self) -> Node:
        token = self.take()
        if token.kind in ("number", "string"):
            return self.literal(token)
        if token.kind == "quoted":
            return self.column(self.names.column(token.name))
        if token.kind == "name":
            return self.named(token.word)
        if token.word == "(":
            items = self.items(")")
            is_tuple = len(items) != 1 or self.peek(-2).word == "," or items[0].kind == "keyword"
            return Node("call", "()", items) if is_tuple else items[0]
        if token.word == "[":
            return Node("call", "[]", self.items("]"))
        if token.word == "{":
            return self.braces()
        raise self.unexpected(token)

    def literal(self, token: Token) -> Node:
        try:
            if token.kind == "string":
                return Node("constant", ast.literal_eval(token.word))
            is_whole = token.word.isdecimal()
            return Node("constant", int(token.word) if is_whole else float(token.word))
        except (SyntaxError, ValueError) as error:
            raise self.unexpected(token) from error

    def braces(self) -> Node:
        """A dict, as its keys and values in turn; or a set, as a list."""
        parts = []
        is_dict = False
        while not self.accept("}"):
            parts.append(self.expression(ranges=False))
            if self.accept(":"):
                is_dict = True
                parts.append(self.expression())
            if self.peek().word != "}":
                self.expect(",")
        return Node("call", "{}" if is_dict else "[]", tuple(parts))

    def column(self, name: str) -> Node:
        if name not in self.variables:
            self.variables.append(name)
        return Node("column", self.variables.index(name))

    def named(self, word: str) -> Node:
        before = self.peek(-2).word
        after = self.peek().word
        if word in ("T", "F") and (before == "=" or word not in self.names.columns):
            return Node("constant", word == "T")
        # Dots may be part of a column's name, as in Sepal.Length.shift(1).
        column = word.rpartition(".")[0] if after == "(" else word
        while column and column not in self.names.columns:
            column = column.rpartition(".")[0]
        if column == word:
            return self.column(word)
        if column and word not in FUNCTIONS and word not in CONSTANTS:
            if after not in ("(", "["):
                raise no_column(word, self.names.columns)
            return self.members(self.column(column), word[len(column) :])
        if self.accept("("):
            return Node("call", self.names.function(word), self.items(")"))
        if re.fullmatch(r"[0-9]{1,18}L|[0-9]{1,3}(_[0-9]{3}){1,5}", word):
            return Node("constant", int(word.rstrip("L")))
        opens_method = before == "(" and "." in self.peek(-3).word
        return self.names.constant(word, before in ("=", ",", "%in%", "in") or opens_method)
