"""Expand + - * / : ^ and %in% over aliases, by formulaic, once the size is known to be safe."""

from collections import deque

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from .. import checks
from ..errors import SDRError

Aliases = tuple[str, ...]

_CROSSING = ("*", "/", ":", "%in%")
# Even two terms pass the limit on interactions long before this order, so the count can stop.
_MOST_COUNTED_ORDER = 64


def expand(words: list[str], dot: list[Aliases], source: str) -> list[Aliases]:
    """The terms, main effects first. `dot` holds those that "." stands for."""
    signs = words[1::2]
    operands = words[::2]
    is_sum = len(words) % 2 and set(signs) <= {"+", "-"}
    if is_sum and all(word == "." or word.isalnum() for word in operands):
        return sorted(_add_up(["+", *signs], operands, dot), key=len)
    try:
        spelt = _spell(deque(words), dot, source)[0]
        parsed = DefaultFormulaParser().get_terms(spelt)
    except SDRError:
        raise
    except (FormulaicError, ValueError, IndexError, RecursionError) as error:
        raise SDRError(
            f"The formula {source!r} cannot be read. Join terms with + - * or :, and put names "
            "that have spaces in backticks."
        ) from error
    found = [tuple(factor.expr for factor in term.factors if factor != "1") for term in parsed]
    return sorted((term for term in found if term and "_" not in term), key=len)


def _add_up(signs: list[str], operands: list[str], dot: list[Aliases]) -> list[Aliases]:
    """A plain sum, the usual case, takes time in proportion to its length."""
    terms: dict[Aliases, None] = {}
    for sign, operand in zip(signs, operands, strict=True):
        for term in dot if operand == "." else [(operand,)]:
            if sign == "-":
                terms.pop(term, None)
            elif operand not in ("0", "1"):
                terms[term] = None
    return list(terms)


def _spell(words: deque[str], dot: list[Aliases], source: str, depth: int = 0) -> tuple[str, int]:
    """Consume a sum. Return its text for formulaic, and a bound on the terms that it lists."""
    text = []
    total = product = 0
    operator = "+"
    while words and words[0] != ")":
        word = words.popleft()
        if word in ("+", "-", *_CROSSING):
            operator = word
            text.append(word)
            continue
        size = 1
        if word == "(":
            inner, size = _spell(words, dot, source, depth + 1)
            word = f"({inner}{words.popleft()}"
        elif word == ".":
            # "_" stands for no term at all, which formulaic has no way to write.
            word = "(" + (" + ".join(map(":".join, dot)) or "_") + ")"
            size = max(len(dot), 1)
        if words and words[0] == "**":
            words.popleft()
            # formulaic lists every ordered choice of terms before it merges the repeats.
            order = min(int(words.popleft()), size)
            word = f"{word} ** {order}"
            size **= min(order, _MOST_COUNTED_ORDER)
        if operator in _CROSSING:
            product = product * size + (product + size if operator in ("*", "/") else 0)
        else:
            total += product
            product = size
        if total + product > checks.MAX_WIDE_PREDICTORS:
            raise SDRError(
                f"The formula {source!r} makes too many interactions. Cross fewer terms."
            )
        text.append(word)
    if words and depth == 0:
        raise ValueError("a bracket closes that was never opened")
    return " ".join(text), total + product
