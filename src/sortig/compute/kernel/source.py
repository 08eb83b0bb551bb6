"""Finds the syntax tree of a kernel or a helper."""

import ast
import linecache
from functools import cache
from types import CodeType
from typing import Any


def code_facts(code: CodeType) -> tuple[object, ...]:
    """What a function does, apart from where it stands in its file."""
    arguments = code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount
    return code.co_code, code.co_consts, code.co_names, code.co_varnames, arguments


@cache
def definition(function: Any) -> ast.FunctionDef:
    code = function.__code__
    if code.co_qualname != code.co_name:
        raise TypeError(f"`{code.co_qualname}` is not defined at the top level of its module")
    linecache.checkcache(code.co_filename)
    found = _functions("".join(linecache.getlines(code.co_filename, function.__globals__)))
    node, compiled = found.get(code.co_firstlineno, (None, code))
    # The cache is keyed by the imported code, so text that was edited since would be kept under a wrong key.
    if node is None or code_facts(compiled) != code_facts(code):
        raise TypeError(f"the source of `{code.co_name}` is missing, or has changed since it was imported")
    return node


@cache
def _functions(text: str) -> dict[int, tuple[ast.FunctionDef, CodeType]]:
    """A module's functions by their first line, which is that of their decorator."""
    tree = ast.parse(text)
    constants = compile(tree, "", "exec", dont_inherit=True).co_consts
    codes = {code.co_firstlineno: code for code in constants if isinstance(code, CodeType)}
    nodes = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    lines = [min([node.lineno, *(part.lineno for part in node.decorator_list)]) for node in nodes]
    return {line: (node, codes[line]) for line, node in zip(lines, nodes, strict=True)}
