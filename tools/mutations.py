"""The small wrong edits that `mutants.py` tries, one at a time. Text and annotations are left alone."""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def _both_ways(*pairs: tuple[Any, Any]) -> dict[Any, Any]:
    return dict(pairs) | {second: first for first, second in pairs}


_OPERATORS = {ast.Pow: ast.Mult} | _both_ways(
    *((ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)),
    *((ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.BitAnd, ast.BitOr), (ast.LShift, ast.RShift)),
)
_CALLS = {"fmax": "fmin"} | _both_ways(
    ("min", "max"), ("minimum", "maximum"), ("any", "all"), ("add", "subtract"), ("multiply", "divide")
)
_SKIPPED_FIELDS = ("annotation", "returns")


@dataclass(frozen=True)
class Mutant:
    path: Path
    name: str  # has no line number, so that it outlives edits elsewhere
    route: tuple[tuple[str, int | None], ...]  # the field and index of each node, from the module down
    new: ast.AST
    lines: range  # of the statement, or of the condition
    function: ast.FunctionDef | None  # the outermost one whose body it is in
    scope: tuple[str, ...]

    def apply(self, tree: ast.Module) -> None:
        node: Any = tree
        for field, index in self.route[:-1]:
            node = getattr(node, field) if index is None else getattr(node, field)[index]
        field, index = self.route[-1]
        if index is None:
            setattr(node, field, self.new)
        else:
            getattr(node, field)[index] = self.new


def mutants_of(path: Path, tree: ast.Module) -> Iterator[Mutant]:
    seen: Counter[str] = Counter()

    def visit(parent: Any, route: Any, scope: Any, function: Any, whole: Any) -> Iterator[Mutant]:
        for field, value in ast.iter_fields(parent):
            for index, node in enumerate(value) if isinstance(value, list) else [(None, value)]:
                if not isinstance(node, ast.AST) or field in _SKIPPED_FIELDS or isinstance(node, ast.Assert):
                    continue
                enters = function is None and field == "body" and isinstance(parent, ast.FunctionDef)
                inside = parent if enters else function
                here = (*route, (field, index))
                around = node if hasattr(node, "lineno") and _begins(node, whole) else whole
                for new in _edits(node):
                    shown = parent if isinstance(node, ast.Constant) and not hasattr(parent, "body") else node
                    after = _text(new) if shown is node else f"{_text(node)} as {_text(new)}"
                    name = (
                        f"{path.parent.name}/{path.name} {'.'.join(scope) or '-'}: {_text(shown)} → {after}"
                    )
                    seen[name] += 1
                    name += f" #{seen[name]}" if seen[name] > 1 else ""
                    lines = range(around.lineno, around.end_lineno + 1)
                    yield Mutant(path, name, here, _placed(new, node), lines, inside, scope)
                named = function is None and not enters and isinstance(node, ast.FunctionDef | ast.ClassDef)
                yield from visit(node, here, (*scope, node.name) if named else scope, inside, around)

    return visit(tree, (), (), None, None)


def _begins(node: ast.AST, whole: ast.AST | None) -> bool:
    """Whether a node is a statement, or a part of a compound statement's own line."""
    return isinstance(node, ast.stmt) or isinstance(getattr(whole, "body", None), list)


def _edits(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Compare):
        for index, operator in enumerate(node.ops):
            yield _with(node, ops=[*node.ops[:index], _OPERATORS[type(operator)](), *node.ops[index + 1 :]])
    elif isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in _OPERATORS:
        yield _with(node, op=_OPERATORS[type(node.op)]())
    elif isinstance(node, ast.BoolOp):
        for dropped in node.values:
            rest = [value for value in node.values if value is not dropped]
            yield _with(node, values=rest) if len(rest) > 1 else rest[0]
    elif isinstance(node, ast.UnaryOp):
        yield node.operand
    elif isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        value = node.value
        yield ast.Constant(
            not value if isinstance(value, bool) else value + 1 if value == int(value) < 1e6 else value * 2
        )
    elif isinstance(node, ast.Call):
        field = "id" if isinstance(node.func, ast.Name) else "attr"
        called = getattr(node.func, field, None)
        if called in _CALLS:
            yield _with(node, func=_with(node.func, **{field: _CALLS[called]}))
        elif called in ("abs", "clip", "nan_to_num") and node.args:
            yield node.args[0]
    stores = isinstance(node, ast.Assign) and any(
        isinstance(part, ast.Attribute | ast.Subscript) for part in ast.walk(node.targets[0])
    )
    acts = isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant)
    if stores or acts or isinstance(node, ast.AugAssign | ast.Raise | ast.Continue | ast.Delete):
        yield ast.Pass()


def _with(node: ast.AST, **fields: Any) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _placed(new: ast.AST, old: ast.AST) -> ast.AST:
    return new if hasattr(new, "lineno") else ast.copy_location(new, old)


def _text(node: ast.AST) -> str:
    text = " ".join(ast.unparse(node).split())
    return text if len(text) <= 90 else f"{text[:55]}…{text[-34:]}"
