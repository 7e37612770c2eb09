"""Gives each function two bodies: the original, and one that runs inside a transform.

    def area(r):                      def area(r):
        return pi * pow(r, 2)   ->        if __is_plain__():
                                              return pi * pow(r, 2)
                                          else:
                                              return pi * __counterpart__(pow)(r, 2)

The module keeps the real NumPy, SciPy and `math`, and every statement keeps its line.
"""

from __future__ import annotations

import ast
import re
from typing import Any

IS_PLAIN, COUNTERPART = "__autograd_lite_is_plain__", "__autograd_lite_counterpart__"
ON_ORIGINALS, CHECKED_SOURCE = "__autograd_lite_on_originals__", "__autograd_lite_checked_source__"
_COMPILES = re.compile("jit|vectorize|cfunc|stencil|overload")  # Numba's decorators
_BRACKETED = ("r_", "c_", "mgrid", "ogrid")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def rewritten(module: ast.Module) -> ast.Module:
    """Rewrite a module's syntax tree so that each function has both bodies."""
    return _TwoBodies().visit(module)


def _name(node: ast.AST) -> str:
    """The last name in `a.b.c`."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _at(place: ast.AST) -> dict[str, int]:
    return {name: getattr(place, name) for name in place._attributes}


def _called(name: str, arguments: list[ast.expr], place: ast.AST) -> ast.Call:
    at = _at(place)
    return ast.Call(ast.Name(name, ast.Load(), **at), arguments, [], **at)


def _for_numba(node: ast.expr) -> ast.expr:
    return _called(ON_ORIGINALS, [node], node) if _COMPILES.search(_name(node)) else node


class _TwoBodies(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        decorators, node.decorator_list = node.decorator_list, []
        declarations = _take_declarations(node)
        start = int(ast.get_docstring(node, clean=False) is not None)
        other = _for_nodes(node.body[start:])
        self.generic_visit(node)
        if own := node.body[start:]:
            choice = ast.If(_called(IS_PLAIN, [], own[0]), own, other, **_at(own[0]))
            node.body[start:] = [*declarations, choice]
        node.decorator_list = [_for_numba(x) for x in decorators]
        return node

    visit_AsyncFunctionDef = visit_FunctionDef  # type: ignore[assignment]

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _for_numba(node.func)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        other = _for_nodes(node.body)
        self.generic_visit(node)
        node.body = ast.IfExp(_called(IS_PLAIN, [], node), node.body, other, **_at(node))
        return node


def _take_declarations(scope: ast.AST) -> list[ast.stmt]:
    """Replace a scope's `global` and `nonlocal`, which must come before both bodies, by `pass`."""
    found: list[ast.stmt] = []
    for _, statements in ast.iter_fields(scope):
        for i, node in enumerate(statements if isinstance(statements, list) else ()):
            if isinstance(node, ast.Global | ast.Nonlocal):
                found.append(node)
                statements[i] = ast.Pass(**_at(node))
            elif isinstance(node, ast.AST) and not isinstance(node, (*_SCOPES, ast.expr)):
                found += _take_declarations(node)
    return found


def _for_nodes(node: Any) -> Any:
    """Copy a syntax tree, replacing each call `f(...)` by `counterpart(f)(...)`."""
    if type(node) is list:
        return [_for_nodes(x) for x in node]
    if not (isinstance(node, ast.AST) and node._fields) or type(node) in (ast.Name, ast.Constant):
        return node
    twin: Any = type(node)(
        **{name: _for_nodes(x) for name, x in ast.iter_fields(node)}, **_at(node)
    )
    if isinstance(twin, ast.Call):
        if getattr(twin.func, "id", None) in ("eval", "exec") and twin.args:
            twin.args[0] = _called(CHECKED_SOURCE, twin.args[:1], twin)
        twin.func = _called(COUNTERPART, [_for_numba(twin.func)], twin.func)
    elif isinstance(twin, ast.FunctionDef):
        twin.decorator_list = [_for_numba(x) for x in twin.decorator_list]
    elif isinstance(twin, ast.Subscript) and _name(twin.value) in _BRACKETED:
        twin.value = _called(COUNTERPART, [twin.value], twin.value)
    return twin
