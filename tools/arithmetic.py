"""Exact arithmetic on model-written text. It is parsed, never evaluated as code."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

MAX_LENGTH = 200
MAX_DEPTH = 40

_NUMBER = re.compile(r"((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)( *%)?", re.ASCII)
_SIGNS = str.maketrans("×÷−", "*/-")
_BINARY = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_UNARY: dict[type, Callable[[Any], Any]] = {ast.UAdd: operator.pos, ast.USub: operator.neg}


def calculate(expression: str, digits: int = 2) -> str | None:
    """The value, bare if it is whole, and None if there is none.

    Any other has two decimals, or as many more as show that many significant `digits`. Halves go away from zero.
    """
    from sympy import Rational

    if len(expression) > MAX_LENGTH or not re.fullmatch(r"[-+*/(). ,%0-9×÷−]+", expression):
        return None
    numbers = {}

    def name(match: re.Match[str]) -> str:
        # Python would read "007" as an error and "0.1" as a float, so each number enters the parser as a name.
        key = f"n{match.start()}"
        whole, _, decimals = match[1].replace(",", "").partition(".")
        numbers[key] = Rational(int(whole + decimals), 10 ** len(decimals) * (100 if match[2] else 1))
        return f" {key} "

    try:
        tree = ast.parse(_NUMBER.sub(name, expression.translate(_SIGNS)).strip(), mode="eval")
        value = _evaluate(tree.body, numbers, MAX_DEPTH)
    except SyntaxError, ValueError:
        return None
    if value.q == 1:
        return str(value.p)
    places = 2
    while digits and abs(value) * 10**places < 10 ** (digits - 1):
        places += 1
    steps = (2 * 10**places * abs(value.p) + value.q) // (2 * value.q)
    whole, decimals = divmod(steps, 10**places)
    return f"{'-' if value.p < 0 and steps else ''}{whole}.{f'{decimals:0{places}}'.rstrip('0'):0<2}"


def _evaluate(node: ast.expr, numbers: dict[str, Any], depth: int) -> Any:
    if depth == 0:
        raise ValueError("nested too deeply")
    match node:
        case ast.Name(id=key):
            return numbers[key]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _UNARY:
            return _UNARY[type(op)](_evaluate(operand, numbers, depth - 1))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _BINARY:
            a, b = _evaluate(left, numbers, depth - 1), _evaluate(right, numbers, depth - 1)
            if isinstance(op, ast.Div) and b == 0:
                raise ValueError("division by zero")
            return _BINARY[type(op)](a, b)
    raise ValueError("not arithmetic")
