"""Turns a module and its tests into one program for the sandbox, and a mended module into a patch."""

import difflib
from pathlib import PurePath

RUNNER = """
import contextlib, io, json, linecache, sys, traceback, types, unittest

def load(name, text):
    linecache.cache[name + ".py"] = (len(text), None, text.splitlines(True), name + ".py")
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(text, name + ".py", "exec"), module.__dict__)
    return module

with contextlib.redirect_stdout(io.StringIO()):
    try:
        load(NAME, CODE)
        result = unittest.TestResult()
        unittest.defaultTestLoader.loadTestsFromModule(load("test_" + NAME, TESTS)).run(result)
        faults = [f"{test.id()}\\n{trace}" for test, trace in result.errors + result.failures]
        faults += [] if result.testsRun else ["No test was found."]
    except BaseException:
        faults = [traceback.format_exc(limit=-1)]
print(json.dumps({"reason": "\\n".join(faults)[:6000] or "All tests pass.", "pass": not faults}))
"""


def test_program(path: str, code: str, tests: str) -> str:
    """A program that prints a judge's verdict."""
    return f"NAME, CODE, TESTS = {(PurePath(path).stem, code, tests)!r}\n{RUNNER}"


def patch(path: str, old: str, new: str) -> str:
    ending = "\r\n" if "\r\n" in old else "\n"
    mended = old if new.splitlines() == old.splitlines() else "".join(line + ending for line in new.splitlines())
    lines = difflib.unified_diff(old.splitlines(True), mended.splitlines(True), path, path)
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)
