"""Prints the names that a Python file defines, without running it; `*` if it imports all of another's."""

import ast
import symtable
import sys
import tokenize

try:
    with tokenize.open(sys.argv[1]) as file:
        source = file.read()
    symbols = symtable.symtable(source, sys.argv[1], "exec").get_symbols()
except SyntaxError as error:
    sys.exit(f"line {error.lineno}: {error.msg}")
except (OSError, ValueError) as error:
    sys.exit(str(error))
print(*(symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()))
if any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(ast.parse(source))):
    print("*")
