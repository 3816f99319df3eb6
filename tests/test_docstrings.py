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


@pytest.mark.parametrize("value", [value for value in PUBLIC if value is not acdl.Comparison])
def test_a_type_follows_each_parameters_name(value):
    bases = getattr(value, "__mro__", [value])  # a class may refer to another's parameters
    docs = [base.__doc__ or "" for base in bases if base.__module__.startswith("acdl")]
    docs += [acdl.LocalCoordinateCoding.__doc__] if value is acdl.LCCClassifier else []
    typed = re.findall(r"^ *([\w, ]+) : \S.*\n", "".join(docs), re.MULTILINE)
    named = {name for names in typed for name in names.split(", ")}
    assert set(inspect.signature(value).parameters) <= named
