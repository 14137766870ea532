"""docs/python.md is generated from the docstrings, and leaves nothing out."""

import inspect

from quorum import Org, testing
from scripts import python_reference


def test_the_python_reference_is_up_to_date():
    assert python_reference.PAGE.read_text(encoding="utf-8") == python_reference.page(), "Run `make docs`."


def test_every_handle_of_an_org_is_in_the_reference(home):
    with home.open() as org:
        handles = {f"org.{name}": type(value) for name, value in vars(org).items() if not name.startswith("_")}
    del handles["org.root"]
    assert handles.items() <= python_reference.HANDLES.items()


def test_every_public_method_has_a_docstring():
    classes = [Org, *python_reference.HANDLES.values(), testing.Scripted, testing.Clock]
    methods = [method for cls in classes for method in python_reference.methods(cls).values()]
    functions = [value for name in testing.__all__ if inspect.isfunction(value := getattr(testing, name))]
    assert [each.__qualname__ for each in (*classes, *methods, *functions) if not each.__doc__] == []
