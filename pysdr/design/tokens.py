"""Formula text to tokens."""

import re
from typing import NamedTuple

from ..errors import SDRError
from .frames import tidy

_PLAIN = r"""[^\s`'"()\[\]{}+\-*/:^~|,=<>!&%@]"""
_TOKEN = re.compile(
    r"""(?P<quoted>`[^`]*`|Q\((?:'[^']*'|"[^"]*")\))"""
    r"""|(?P<string>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    rf"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_PLAIN}))"
    rf"|(?:(?:base|stats|splines|survival)::)?(?P<name>{_PLAIN}+)"
    r"|(?P<symbol>\*\*|//|&&|\|\||[=!<>]=|%in%|%/%|%%|\S)"
)


class Token(NamedTuple):
    """`kind` is "quoted", "string", "number", "name" or "symbol"."""

    kind: str
    word: str
    start: int
    end: int

    @property
    def name(self) -> str:
        """The column that the token would name."""
        if self.kind != "quoted":
            return self.word
        return tidy(self.word[1:-1] if self.word[0] == "`" else self.word[3:-2])

    @property
    def nesting(self) -> int:
        return (self.word in ("(", "[", "{")) - (self.word in (")", "]", "}"))


END = Token("end", "", 0, 0)


def tokenise(text: str) -> list[Token]:
    return [
        Token(str(match.lastgroup), match[str(match.lastgroup)], *match.span())
        for match in _TOKEN.finditer(text)
    ]


class Span(NamedTuple):
    """Some consecutive tokens of `source`."""

    source: str
    tokens: list[Token]

    @classmethod
    def of(cls, text: str) -> Span:
        return cls(tidy(text), tokenise(tidy(text)))

    @property
    def text(self) -> str:
        return self.source[self.tokens[0].start : self.tokens[-1].end] if self.tokens else ""

    def token(self, i: int) -> Token:
        return self.tokens[i] if 0 <= i < len(self.tokens) else END

    def word(self, i: int) -> str:
        return self.token(i).word

    def between(self, first: int, last: int) -> Span:
        return Span(self.source, self.tokens[first : last + 1])

    def closing(self, start: int) -> int:
        depth = 0
        for i in range(start, len(self.tokens)):
            depth += self.tokens[i].nesting
            if depth == 0:
                return i
        raise SDRError(f"The formula {self.source!r} has a bracket that is never closed.")

    def end_of_expression(self, start: int) -> int:
        """The last token of the braces, call or chain of methods there, or else `start`."""
        end = start
        if self.word(start) == "{":
            end = self.closing(start)
        elif self.token(start).kind == "name" and self.word(start + 1) == "(":
            end = self.closing(start + 1)
        elif self.token(start).kind != "quoted":
            return start
        while self.word(end + 1).startswith(".") and self.word(end + 2) == "(":
            end = self.closing(end + 2)
        return end

    def split(self, separator: str) -> list[Span]:
        """Cut at each separator that lies outside all brackets."""
        parts = [Span(self.source, [])]
        depth = 0
        for token in self.tokens:
            depth += token.nesting
            if depth == 0 and token.word == separator:
                parts.append(Span(self.source, []))
            else:
                parts[-1].tokens.append(token)
        return parts

    def arguments_of(self, function: str) -> list[Span] | None:
        """The arguments, if the span is one call of `function`."""
        last = len(self.tokens) - 1
        if (self.word(0), self.word(1)) != (function, "(") or self.closing(1) != last:
            return None
        return self.between(2, last - 1).split(",")

    def with_dot_as(self, text: str) -> Span:
        source = self.source[: self.tokens[-1].end]
        for token in reversed(self.tokens):
            if token.word == ".":
                source = source[: token.start] + text + source[token.end :]
        return Span.of(source)
