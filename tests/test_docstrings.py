"""Every public name has an example that runs, and gives its parameters' types."""

import doctest
import inspect
import re

import pytest

import acdl
import acdl.features

pytestmark = pytest.mark.slow

PUBLIC = [getattr(module, name) for module in (acdl, acdl.features) for name in module.__all__]
each = pytest.mark.parametrize("value", PUBLIC, ids=lambda value: value.__name__)


@each
def test_the_example_runs(value, here):
    example = doctest.DocTestParser().get_doctest(value.__doc__, {}, value.__name__, None, None)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0


@each
def test_a_type_follows_each_parameters_name(value):
    typed = re.findall(r"^ *([\w, ]+) : \S.*\n", value.__doc__, re.MULTILINE)
    named = {name for names in typed for name in names.split(", ")}
    if "parameters" not in value.__doc__:  # it refers to another class's
        assert set(inspect.signature(value).parameters) <= named
