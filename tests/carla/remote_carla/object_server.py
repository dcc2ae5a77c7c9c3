"""Runs in the client's interpreter (Python 3.8 or later), and evaluates operations on `carla`'s objects."""

import itertools
import json
import operator
import os
import sys

replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # The client prints to standard output.

import carla  # noqa: E402

FUNCTIONS = {
    **vars(operator),
    "getattr": getattr,
    "setattr": setattr,
    "list": list,
    "int": int,
    "call": lambda function, arguments, keywords: function(*arguments, **keywords),
}
objects, handles = {0: carla}, itertools.count(1)


def encode_value(value):
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        return [encode_value(item) for item in value]
    if type(value) is dict:
        return {key: encode_value(item) for key, item in value.items()}
    handle = next(handles)
    objects[handle] = value
    return {"$handle": handle}


def decode_object(fields):
    return objects[fields["$handle"]] if "$handle" in fields else fields


for line in sys.stdin:
    name, arguments, released_handles = json.loads(line, object_hook=decode_object)
    for handle in released_handles:
        if not isinstance(objects[handle], (carla.Client, carla.World)):  # Their destructors can hang.
            del objects[handle]
    try:
        reply = None, encode_value(FUNCTIONS[name](*arguments))
    except Exception as error:
        reply = type(error).__name__, str(error)
    print(json.dumps(reply), file=replies, flush=True)
os._exit(0)
