"""Mutation testing of the code that guards the robot: `make mutants`, or `python tools/mutants.py [PART OF A PATH…]`.

It fails if under 95% of a group's mutants are killed, or if mutant_survivors.yaml does not explain a survivor.
Each mutant runs in a fork, against the tests that reach its line, quickest first, to the first failure.
Hypothesis tests are left out, so every kill is by a worked example. Results are kept in mutants/, and
stand while the source file and the tests that decided them are unchanged. No source file is written to.
"""

from __future__ import annotations

import ast
import functools
import gc
import hashlib
import importlib
import importlib.machinery
import inspect
import json
import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import coverage
import pytest
import yaml
from _pytest.runner import runtestprotocol
from mutations import Mutant, mutants_of

ROOT = Path(__file__).resolve().parents[1]
# By package, the modules that are mutated. Each group is tried against its own tests: test/PACKAGE/test_MODULE.py.
GROUPS = {
    "safety": ("*",),
    "gates": ("*",),
    "deployment": ("safety_limits", "joint_roles"),
    "control": ("supervisor_loop*",),
    "drivers": ("bridge", "run_latch"),
}
TARGET = 0.95
PATIENCE = 10  # s of CPU for one test, after which the mutant counts as killed by an endless loop
RESULTS = ROOT / "mutants" / "results.jsonl"
SURVIVORS = ROOT / "tools" / "mutant_survivors.yaml"
# What imports none of them, and so can be loaded once for every fork.
PRELOADED = (
    *("hypothesis.stateful", "mcap.writer", "mcap.stream_reader", "unittest.mock"),
    *("cryptography.hazmat.primitives.serialization", "sim2real_ros.policy.residual"),
    *("sim2real_ros.robot.loading", "sim2real_ros.robot.sensing", "sim2real_ros.wire.commands"),
)
OPTIONS = ("-o", "addopts=", "--import-mode=importlib", "--assert=plain", "--tb=no", "-p", "no:cacheprovider")


def sources_of(package: str) -> list[Path]:
    folder = ROOT / "sim2real_ros" / package
    return sorted(file for module in GROUPS[package] for file in folder.glob(f"{module}.py"))


def tests_of(package: str) -> list[Path]:
    folder = ROOT / "test" / package
    return sorted(file for module in GROUPS[package] for file in folder.glob(f"test_{module}.py"))


def forked(work: Callable[[], Any]) -> Any:
    """What `work` returns in a process of its own, or None if it runs out of patience."""
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch, "answer.json")
        if not (child := os.fork()):
            try:
                os.environ["PYTEST_DEBUG_TEMPROOT"] = scratch
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                answer.write_text(json.dumps({"value": work()}))
            except BaseException:
                answer.write_text(json.dumps({"error": traceback.format_exc()}))
            finally:
                os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGPROF:
            return None
        said = json.loads(answer.read_text())
    if "error" in said:  # a fault of this tool must never count as a kill
        raise RuntimeError(said["error"])
    return said["value"]


def in_pytest(paths: Iterable[str], work: Callable[[dict[str, pytest.Item]], Any]) -> Any:
    """Collect tests, and hand them to `work` by name. None if they cannot be collected."""
    answers = []

    class Plugin:
        def pytest_runtestloop(self, session: pytest.Session) -> bool:
            if not session.testsfailed:
                plain = (item for item in session.items if not hasattr(item.obj, "is_hypothesis_test"))
                answers.append(work({item.nodeid: item for item in plain}))
            return True

    if pytest.main([*paths, *OPTIONS], [Plugin()]) == pytest.ExitCode.INTERNAL_ERROR:
        raise RuntimeError("pytest had an internal error")
    return answers[0] if answers else None


def first_failure(tests: Iterable[pytest.Item]) -> str:
    for test in tests:
        signal.setitimer(signal.ITIMER_PROF, PATIENCE)
        test.repr_failure = test._repr_failure_py = lambda *_, **__: "failed"  # a traceback is slow to make
        if any(report.failed for report in runtestprotocol(test, log=False)):
            return test.nodeid
    signal.setitimer(signal.ITIMER_PROF, 0)
    return ""


def survey(package: str) -> dict[str, Any]:
    """Each test's time, and the tests that reach each line. The test named "" is the import."""
    tracer = coverage.Coverage(None, config_file=False, include=list(map(str, sources_of(package))))
    tracer.set_option("run:core", "ctrace")
    tracer.start()

    def trace(tests: dict[str, pytest.Item]) -> dict[str, Any]:
        seconds = {}
        for name, test in tests.items():
            tracer.switch_context(name)
            began = time.process_time()
            if first_failure([test]):
                return {"failed": name}
            seconds[name] = time.process_time() - began
        tracer.stop()
        data = tracer.get_data()
        return {"seconds": seconds, "lines": {f: data.contexts_by_lineno(f) for f in data.measured_files()}}

    return in_pytest(map(str, tests_of(package)), trace)


@functools.cache
def parsed(path: Path) -> ast.Module:
    return ast.parse(path.read_text(encoding="utf-8"))


def swap_code(mutant: Mutant) -> None:
    """Change a function that is already imported."""
    assert mutant.function is not None
    mutant.apply(parsed(mutant.path))
    owner = importlib.import_module(f"sim2real_ros.{mutant.path.parent.name}.{mutant.path.stem}")
    function = functools.reduce(inspect.getattr_static, mutant.scope, owner)
    for inner in ("fget", "func", "__func__"):  # a property, a cached one, or a class's method
        function = getattr(function, inner, function)
    assert inspect.isfunction(function), f"{mutant.name} cannot be swapped in"
    # In a class, so that a method that calls super() gets the closure that it has in its module.
    if "__class__" in function.__code__.co_freevars:  # even if the mutant has lost that call
        mutant.function.body += ast.parse("__class__").body
    holder = ast.parse("class Holder: pass")
    holder.body[0].body = [mutant.function]
    (body,) = filter(inspect.iscode, compile(holder, mutant.path, "exec").co_consts)
    code = next(c for c in body.co_consts if inspect.iscode(c) and c.co_name == mutant.function.name)
    function.__code__ = code


def swap_module(mutant: Mutant) -> None:
    """Change a module that is yet to be imported."""
    mutant.apply(parsed(mutant.path))
    loader = importlib.machinery.SourceFileLoader
    original = importlib.machinery.SourceFileLoader.get_code
    code = compile(parsed(mutant.path), mutant.path, "exec", dont_inherit=True)
    loader.get_code = lambda self, name: code if self.path == str(mutant.path) else original(self, name)


class Campaign:
    def __init__(self, package: str) -> None:
        self._package = package
        self._progress = os.fdopen(os.dup(2), "w", buffering=1)
        RESULTS.parent.mkdir(exist_ok=True)
        RESULTS.touch()
        self.read()

    def read(self) -> None:
        self.results = {row["name"]: row for row in map(json.loads, RESULTS.read_text().splitlines())}

    def decided(self, mutant: Mutant) -> bool:
        known = self.results.get(mutant.name)
        return known is not None and known["basis"] == self._basis(mutant, known["killer"])

    def run(self, mutants: list[Mutant]) -> None:
        found = forked(lambda: survey(self._package))
        if found is None or "failed" in found:
            sys.exit(f"The tests must pass first: {found['failed'] if found else 'they cannot be collected'}")
        self._seconds = found["seconds"]
        self._lines = found["lines"]
        at_import = [mutant for mutant in mutants if self._runs_at_import(mutant)]
        later = [mutant for mutant in mutants if not self._runs_at_import(mutant)]
        files = map(str, tests_of(self._package))
        forked(lambda: in_pytest(files, functools.partial(self._try_functions, later)))
        for mutant in at_import:
            self._note(mutant, self._try_module(mutant))
        self.read()

    def _reaching(self, mutant: Mutant, lines: Iterable[int]) -> set[str]:
        by_line = self._lines[str(mutant.path)]
        return {test for line in lines for test in by_line.get(str(line), ())}

    def _runs_at_import(self, mutant: Mutant) -> bool:
        function = mutant.function
        return function is None or "" in self._reaching(
            mutant, range(function.body[0].lineno, function.end_lineno + 1)
        )

    def _order(self, mutant: Mutant, tests: Iterable[str]) -> list[str]:
        """The test that killed it before, then its own file's, each group quickest first."""
        last = self.results.get(mutant.name, {}).get("killer")
        own = f"/test_{mutant.path.name}::"
        return sorted(tests, key=lambda test: (test != last, own not in test, self._seconds[test]))

    def _try_functions(self, mutants: list[Mutant], tests: dict[str, pytest.Item]) -> None:
        def attempt(mutant: Mutant, order: list[str]) -> str:
            gc.disable()
            swap_code(mutant)
            return first_failure(tests[name] for name in order)

        gc.freeze()
        for mutant in mutants:
            order = self._order(mutant, self._reaching(mutant, mutant.lines))
            self._note(mutant, forked(functools.partial(attempt, mutant, order)))

    def _try_module(self, mutant: Mutant) -> str | None:
        def attempt(names: list[str]) -> str | None:
            swap_module(mutant)
            files = dict.fromkeys(name.partition("::")[0] for name in names)
            killer = in_pytest(
                files, lambda tests: first_failure(tests[name] for name in names if name in tests)
            )
            return "import" if killer is None else killer

        reaching = self._reaching(mutant, map(int, self._lines[str(mutant.path)])) - {""}
        own = {name for name in self._seconds if f"/test_{mutant.path.name}::" in name}
        order = self._order(mutant, reaching | own)
        first = [name for name in order if name.partition("::")[0] == order[0].partition("::")[0]]
        killer = forked(functools.partial(attempt, first))
        rest = [name for name in order if name not in first]
        return forked(functools.partial(attempt, rest)) if killer == "" and rest else killer

    def _note(self, mutant: Mutant, killer: str | None) -> None:
        killer = "timeout" if killer is None else killer
        with RESULTS.open("a") as stream:
            row = {"name": mutant.name, "killer": killer, "basis": self._basis(mutant, killer)}
            print(json.dumps(row), file=stream)
        if not killer:
            print(f"line {mutant.lines[0]} of {mutant.name}", file=self._progress)

    def _basis(self, mutant: Mutant, killer: str) -> str:
        tests = [ROOT / killer.partition("::")[0]] if "::" in killer else tests_of(self._package)
        return "".join(map(_hash, (mutant.path, *tests)))


@functools.cache
def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes() if path.exists() else b"").hexdigest()[:8]


def main(wanted: list[str]) -> int:
    os.chdir(ROOT)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    explained = {
        name for entry in yaml.safe_load(SURVIVORS.read_text("utf-8")) or [] for name in entry["mutants"]
    }
    passed = True
    for package in GROUPS:
        files = sources_of(package)
        files = [
            file for file in files if not wanted or any(part in f"{package}/{file.name}" for part in wanted)
        ]
        mutants = [mutant for file in files for mutant in mutants_of(file, parsed(file))]
        if not mutants:
            continue
        campaign = Campaign(package)
        pending = [mutant for mutant in mutants if not campaign.decided(mutant)]
        print(f"{package}: {len(pending)} of {len(mutants)} mutants to try. Survivors so far:", flush=True)
        if pending:
            campaign.run(pending)
        killers = {mutant.name: campaign.results[mutant.name]["killer"] for mutant in mutants}
        survivors = {name for name, killer in killers.items() if not killer}
        for name in sorted(survivors - explained):
            print(f"NOT EXPLAINED: {name}")
        for name in sorted(explained - survivors):
            if name.startswith(tuple(f"{package}/{file.name} " for file in files)):
                print(f"Explained, but no survivor: {name}")
        killed = len(mutants) - len(survivors)
        timeouts = list(killers.values()).count("timeout")
        print(
            f"{package}: {killed} of {len(mutants)} killed ({killed / len(mutants):.1%}), {timeouts} by timeout"
        )
        passed &= killed >= TARGET * len(mutants) and survivors <= explained
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
