"""Keywords that several functions share, shown where people look for them.

Editors read `**keywords: Unpack[SomeKeywords]` and the strings under its keys. `help()` and
notebooks read a function's signature and docstring instead, so those get the same.
"""

import ast
import functools
import inspect
import textwrap
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar, get_args

F = TypeVar("F", bound=Callable[..., Any])


def spelled_out(defaults: object = None) -> Callable[[F], F]:
    """Lists a function's `**keywords` one by one. Each defaults to that attribute of `defaults`."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        (keywords,) = get_args(rest.annotation)
        added = [
            rest.replace(
                name=name,
                kind=rest.KEYWORD_ONLY,
                annotation=kind,
                default=getattr(defaults, name, None),
            )
            for name, kind in keywords.__annotations__.items()
        ]
        function.__signature__ = signature.replace(parameters=[*own, *added])
        function.__doc__ = f"{inspect.getdoc(function)}\n\nKeyword Args:\n{_explained(keywords)}"
        return function

    return decorate


@functools.cache
def _explained(keywords: type) -> str:
    try:
        (declared,) = ast.parse(inspect.getsource(keywords)).body
    except OSError:  # installed without its source
        return ""
    lines = []
    for pair in pairwise(ast.iter_child_nodes(declared)):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(meaning))):
                line = " ".join([f"{name}:", *meaning.split()])
                lines += textwrap.wrap(line, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return "\n".join(lines)
