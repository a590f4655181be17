"""Every example in the pages and the docstrings runs, and the reference is complete and true to the signatures."""

import ast
import doctest
import inspect
import re
import shlex
import shutil
from functools import cached_property
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from typer.testing import CliRunner

import parcornet
from parcornet.cli import app

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Examples run in a temporary directory, with the checkout's files that they may read."""
    for directory in ("examples", "tests/reference"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def require_imports(code):
    """An example that imports an extra stops, as a skip, where that extra is not installed."""
    for module in set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)) - {"parcornet"}:
        pytest.importorskip(module)


def extract_examples(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run_examples(page):
    names = {"__name__": "__main__"}
    for language, code in extract_examples(page):
        if language == "python":
            require_imports(code)
            exec(code, names)
            continue
        for arguments in re.findall(r"(?:^|bin/)parcornet (.*)", code.replace("\\\n", ""), re.MULTILINE):
            result = CliRunner().invoke(app, shlex.split(arguments))
            assert result.exit_code == 0, (arguments, result.output)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[] if page == ROOT / "README.md" else pytest.mark.slow)
        for page in PAGES
        if extract_examples(page)
    ],
)
def test_examples_run(page, checkout, request):
    if any(re.search(r"(?<![\w/])data/", code) for _, code in extract_examples(page)):
        Path("data").symlink_to(request.getfixturevalue("public_data"))
    run_examples(page)


def test_examples_run_as_scripts_do(tmp_path):
    (tmp_path / "page.md").write_text('```python\nif __name__ == "__main__":\n    1 / 0\n```')
    with pytest.raises(ZeroDivisionError):
        run_examples(tmp_path / "page.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in parcornet.__all__ if f"`{name}" not in reference or not hasattr(parcornet, name)] == []


def iter_exports(module):
    for name in module.__all__:
        value = getattr(module, name)
        yield from iter_exports(value) if inspect.ismodule(value) else [value]


def is_package_function(function):
    return (getattr(function, "__module__", None) or "").startswith("parcornet.")


def iter_members(owner):
    """The public methods and properties that this package wrote, as plain functions."""
    for name, member in inspect.getmembers(owner) if inspect.isclass(owner) else ():
        function = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        if not name.startswith("_") and inspect.isroutine(function) and is_package_function(function):
            yield function


EXPORTED = list(iter_exports(parcornet))
PUBLIC = list(dict.fromkeys([*EXPORTED, *(member for owner in EXPORTED for member in iter_members(owner))]))


def parametrize_public(objects):
    return pytest.mark.parametrize("public", list(objects), ids=lambda public: public.__qualname__)


def get_section(public, title):
    match = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n---|\Z)", inspect.getdoc(public) or "", re.M | re.S)
    return match[1] if match else ""


def get_documented_parameters(public):
    """Each name under Parameters, with what follows its colon."""
    lines = re.findall(r"^(\S.*?)(?: : (.*))?$", get_section(public, "Parameters"), re.MULTILINE)
    return {name.strip("* "): kind for names, kind in lines for name in names.split(",")}


def get_signature_parameters(public):
    if inspect.isclass(public) and issubclass(public, Exception):
        return {}
    return {
        name: parameter.default for name, parameter in inspect.signature(public).parameters.items() if name != "self"
    }


def get_documented_default(kind):
    match = re.search(r"\bdefault(?:=|: | )(.*)", kind)
    return match and match[1]


@parametrize_public(public for public in PUBLIC if ">>>" in (inspect.getdoc(public) or ""))
def test_docstring_examples_run(public, checkout):
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(public), {}, public.__qualname__, None, None)
    require_imports("".join(example.source for example in test.examples))
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    assert not runner.run(test, out=report.append).failed, "".join(report)


@parametrize_public(filter(get_documented_parameters, PUBLIC))
def test_docstrings_match_signatures(public):
    documented, actual = get_documented_parameters(public), get_signature_parameters(public)
    assert set(documented) == set(actual)
    for name, kind in documented.items():
        if stated := get_documented_default(kind):
            assert ast.literal_eval(stated) == actual[name], name
        elif kind.endswith("optional"):
            assert actual[name] is not inspect.Parameter.empty, name


@parametrize_public(PUBLIC)
def test_docstrings_are_complete(public):
    documented, actual = get_documented_parameters(public), get_signature_parameters(public)
    is_result = get_section(public, "Attributes") and not documented  # Users are given these, and do not make them.
    missing = [] if public.__doc__ else ["a docstring"]
    for name, default in actual.items():
        if name not in documented:
            missing += [] if is_result else [f"the parameter {name}"]
        elif default not in (inspect.Parameter.empty, None, ()) and not get_documented_default(documented[name]):
            missing.append(f"the default of {name}")
    returns_value = not inspect.isclass(public) and inspect.signature(public).return_annotation is not None
    if actual and returns_value and not get_section(public, "(?:Returns|Yields)"):
        missing.append("Returns")
    if actual and public in EXPORTED and not get_section(public, "Examples"):
        missing.append("Examples")
    assert missing == []
