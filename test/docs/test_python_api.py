"""The Python API page, held against the code and against the examples on the other pages."""

import ast
import importlib
import inspect
import re
import textwrap

import gymnasium
import pytest
from support.paths import ROOT

from sim2real_ros.drivers import interface
from sim2real_ros.policy import terms

PAGE = (ROOT / "docs/reference/python-api.md").read_text()
ALL_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
IMPORT_STATEMENT = re.compile(
    r"^ *(?:from sim2real_ros\S* import (?:\([^)]*\)|.*)|import sim2real_ros.*)", re.MULTILINE
)
NAME_TABLE = re.compile(r"^\| Name \| What it does \|\n\|[-|]+\n((?:\|.*\n)+)", re.MULTILINE)


def imports_in(text):
    """Return (module, name) for each import of ours in `text`. The name is "" for a whole module."""
    found = set()
    for line in IMPORT_STATEMENT.findall(text):
        statement = ast.parse(textwrap.dedent(line)).body[0]
        for alias in statement.names:
            if isinstance(statement, ast.ImportFrom):
                found.add((statement.module, alias.name))
            else:
                found.add((alias.name, ""))
    return found


def first_cells(rows):
    return re.findall(r"^\| (.*?) \|", rows, re.MULTILINE)


def section(title):
    return PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]


LISTED = imports_in(PAGE)
MODULE_OF = {name: module for module, name in LISTED if name}
# The first cell of each row, such as "Limit" or "Sampler.episode(seed)".
ENTRIES = [cell.strip("`") for rows in NAME_TABLE.findall(PAGE) for cell in first_cells(rows)]


def find_object(dotted_name):
    name, _, member = dotted_name.partition(".")
    found = getattr(importlib.import_module(MODULE_OF[name]), name)
    return getattr(found, member) if member else found


def matches_signature(shown, function):
    """Return whether the arguments `shown`, such as "a, b=1", are those of `function`.

    `b=...` stands for any default, and a last `...` for further arguments that all have defaults.
    """
    real = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    arguments = shown.split(", ") if shown else []
    if arguments and arguments[-1] == "...":
        arguments.pop()
        while len(real) > len(arguments) and real[-1].default is not inspect.Parameter.empty:
            real.pop()
    if len(arguments) != len(real):
        return False
    for argument, parameter in zip(arguments, real, strict=True):
        if parameter.default is inspect.Parameter.empty:
            spellings = [parameter.name]
        else:
            spellings = [f"{parameter.name}={parameter.default!r}", f"{parameter.name}=..."]
        if argument not in spellings:
            return False
    return True


@pytest.mark.parametrize("module", sorted({module for module, _ in LISTED}))
def test_each_module_is_listed_under_its_present_path(module):
    assert importlib.import_module(module).__name__ == module


def test_the_tables_describe_exactly_the_names_that_the_page_imports():
    described = {entry.partition("(")[0].partition(".")[0] for entry in ENTRIES}
    assert described == set(MODULE_OF)
    assert "saturate" in described


@pytest.mark.parametrize("entry", ENTRIES)
def test_each_name_imports_and_has_the_signature_shown(entry):
    name, parenthesis, arguments = entry.partition("(")
    found = find_object(name)
    if parenthesis:
        assert matches_signature(arguments.removesuffix(")"), found), inspect.signature(found)
    else:
        assert inspect.isclass(found), "only a class that users do not construct may have no signature"


@pytest.mark.parametrize("shown", ["a", "a, b", "a, b=2", "a, c=1", "b=1, a", "a, b=1, c=2", "..."])
def test_a_wrong_signature_is_noticed(shown):
    assert not matches_signature(shown, lambda a, b=1: None)


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_import_on_a_page_is_in_the_public_api(page):
    assert imports_in(page.read_text()) - LISTED == set()


def test_the_entry_point_groups_are_those_that_are_loaded():
    cells = first_cells(section("Entry points"))
    assert cells == ["Group", f"`{terms.ENTRY_POINTS}`", f"`{interface.ENTRY_POINTS}`"]


def test_the_environment_is_registered_and_takes_the_arguments_shown():
    text = section("The Gymnasium environment")
    [(module, _)] = imports_in(text)
    importlib.import_module(module)
    _heading, *cells = first_cells(text)
    shown = re.findall(r"`(\w+)`", " ".join(cells))
    for name in re.search(r"registers the environments `(.*?)` and `(.*?)`", text).groups():
        environment = gymnasium.envs.registration.load_env_creator(gymnasium.spec(name).entry_point)
        assert sorted(shown) == sorted(inspect.signature(environment).parameters)
