"""Calls the functions of one Python file: a JSON line in, a JSON line out."""

import importlib.util
import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any


@cache
def load(path: str) -> ModuleType:
    sys.path[0] = os.path.dirname(path)
    name = os.path.splitext(os.path.basename(path))[0]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def apply(function: Callable[..., Any], argument: Any) -> Any:
    """An object's fields are keyword arguments if the function names them all; anything else is the one argument."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return function(argument)
    if not signature.parameters:
        return function()
    if isinstance(argument, dict) and (argument or len(signature.parameters) > 1):
        try:
            signature.bind(**argument)
        except TypeError:
            return function(argument)
        return function(**argument)
    return function(argument)


def answer(path: str, name: str, argument: Any) -> str:
    try:
        result = apply(getattr(load(path), name), argument)
        if inspect.iscoroutine(result):
            import asyncio  # Slow to import, and seldom needed.

            result = asyncio.run(result)
        return json.dumps({"Ok": result}, default=str, allow_nan=False)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - any failure is the call's answer
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
        lines = traceback.format_exception_only(type(error), error) + traceback.format_list(frames[-3:])
        return json.dumps({"Err": "".join(lines).replace(os.path.dirname(path) + os.sep, "").rstrip()})


def main() -> None:
    # What a function prints or reads must not touch the requests and the answers.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for line in requests:
        text = answer(*json.loads(line))
        sys.stdout.flush()
        print(text, file=answers, flush=True)


main()
