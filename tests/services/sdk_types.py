"""Checks each [protocol, body] of a JSON file against the TypedDict that the vendor's SDK has for that request."""

import collections.abc
import json
import sys
import types
import typing

import typing_extensions
from anthropic.types import MessageCreateParams
from openai.types.chat import CompletionCreateParams
from openai.types.responses import ResponseCreateParams

TYPES = {"chat": CompletionCreateParams, "responses": ResponseCreateParams, "messages": MessageCreateParams}
# OpenRouter's field goes back only to a server that sent it.
EXTENSIONS = {"reasoning_details"}


def faults(value, kind, place):
    """Why `value` is no `kind`. Unlike pydantic, it refuses unknown keys and looks inside an Iterable."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return faults(value, arguments[0], place)
    if origin in (typing.Union, types.UnionType):
        branches = [faults(value, branch, place) for branch in arguments]
        return [] if [] in branches else max(branches, key=lambda found: (len(found[0].split(":")[0]), -len(found)))
    if origin is typing.Literal:
        return [] if value in arguments else [f"{place}: {value!r} is none of {arguments}"]
    if kind in (object, typing.Any):
        return []
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        fields = typing.get_type_hints(kind, include_extras=True)
        required = {key for key, field in fields.items() if typing.get_origin(field) is typing.Required}
        found = [f"{place}: {key} is missing" for key in required - set(value)]
        found += [f"{place}: {key} is unknown" for key in set(value) - set(fields) - EXTENSIONS]
        known = [key for key in value if key in fields]
        return found + [each for key in known for each in faults(value[key], fields[key], f"{place}/{key}")]
    if origin is dict and isinstance(value, dict):
        return [each for key in value for each in faults(value[key], arguments[1], f"{place}/{key}")]
    if isinstance(value, list) and (origin in (list, collections.abc.Iterable, collections.abc.Sequence)):
        return [each for index, item in enumerate(value) for each in faults(item, arguments[0], f"{place}/{index}")]
    is_match = type(value) is kind or kind is float and type(value) is int
    return [] if is_match else [f"{place}: {value!r} is no {getattr(kind, '__name__', kind)}"]


assert faults({"model": "m", "max_tokens": 1, "messages": [], "seed": 1}, MessageCreateParams, "")
assert faults({"input": [{"role": "user", "content": [{"type": "text", "text": "a"}]}]}, ResponseCreateParams, "")
with open(sys.argv[1]) as file:
    requests = json.load(file)
for protocol, body in requests:
    for fault in faults(body, TYPES[protocol], protocol):
        print(fault)
print(len(requests), "valid")
