"""The files that a Python script in a command line writes, as far as its literals name them."""

import ast
import warnings

_WRITES = ("write_text", "write_bytes")


def written_by(script: str) -> list[str]:
    """Only statements at the top level count: any others may never have run."""
    if "write" not in script and "open(" not in script:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(script).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    names: dict[str, str] = {}
    written: list[str] = []
    for statement in statements:
        if isinstance(statement, ast.Expr | ast.Assign | ast.With):
            calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
            written += (_path(target, names) for target in map(_target, calls) if target)
        value = _path(statement.value, names) if isinstance(statement, ast.Assign) else ""
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names[node.id] = value
    return list(filter(None, written))


def _target(call: ast.Call) -> ast.expr | None:
    """What a call writes to."""
    match call:
        case ast.Call(ast.Attribute(path, method)) if method in _WRITES:
            return path
        case ast.Call(ast.Name("open"), [path, ast.Constant(str(mode)), *_]) if mode[:1] in ("w", "a"):
            return path
    return None


def _path(node: ast.expr, names: dict[str, str]) -> str:
    match node:
        case ast.Constant(str(path)) | ast.Call(
            ast.Name("Path") | ast.Attribute(_, "Path"), [ast.Constant(str(path))]
        ):
            return path
        case ast.Name(name) | ast.Call(ast.Name("Path") | ast.Attribute(_, "Path"), [ast.Name(name)]):
            return names.get(name, "")
    return ""
