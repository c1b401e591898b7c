"""Prints the names that a Python file defines, without running it; `*` if it imports all of another's.

Each has null, or for a function its description and the JSON Schema of its parameters.
"""

import ast
import json
import symtable
import sys
import tokenize

TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}


def schema(hint: "ast.expr | None") -> "dict[str, object]":
    """A hint that is not one of the plain ones allows anything."""
    if isinstance(hint, ast.Name) and hint.id in TYPES:
        return {"type": TYPES[hint.id], **({"items": {}} if hint.id == "list" else {})}
    if isinstance(hint, ast.Subscript):
        outer = schema(hint.value)
        return {**outer, "items": schema(hint.slice)} if "items" in outer else outer
    return {}


def described(function: "ast.FunctionDef | ast.AsyncFunctionDef") -> "list[object]":
    given = function.args
    required = given.args[: len(given.args) - len(given.defaults)]
    required += [argument for argument, default in zip(given.kwonlyargs, given.kw_defaults) if default is None]
    properties = {argument.arg: schema(argument.annotation) for argument in given.args + given.kwonlyargs}
    if len(properties) == 1 and all(each.get("type", "object") == "object" for each in properties.values()):
        required = []  # It may be meant to get all the arguments, as one object.
    parameters = {"type": "object", "properties": properties, "required": [argument.arg for argument in required]}
    return [ast.get_docstring(function) or "", parameters]


try:
    with tokenize.open(sys.argv[1]) as file:
        source = file.read()
    symbols = symtable.symtable(source, sys.argv[1], "exec").get_symbols()
except SyntaxError as error:
    sys.exit(f"line {error.lineno}: {error.msg}")
except (OSError, ValueError) as error:
    sys.exit(str(error))
tree = ast.parse(source)
names: "dict[str, object]" = {each.get_name(): None for each in symbols if each.is_assigned() or each.is_imported()}
names |= {node.name: described(node) for node in tree.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))}
if any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree)):
    names["*"] = None
print(json.dumps(names))
