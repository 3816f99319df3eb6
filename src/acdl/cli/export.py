"""acdl export"""

from argparse import Namespace

import numpy as np

from acdl._files import write_text
from acdl._messages import note
from acdl.cli.outputs import claim_output
from acdl.cli.saved import Saved
from acdl.datasets.dataset import Dataset
from acdl.exporting.c_source import c_values
from acdl.exporting.portable import Portable, portable
from acdl.exporting.running import c_features, find_compiler, run_c, run_python
from acdl.exporting.sources import MARK, identifier, language, source


def main(arguments: Namespace) -> None:
    suffix, name = language(arguments.output), identifier(arguments.output)
    saved = Saved(arguments.model)
    model = portable(saved.model, saved.schema)
    claim_output(arguments, lambda start: MARK.encode() in start[:200])
    data = None if arguments.check is None else saved.read(arguments.check, arguments)
    write_text(arguments.output, source(model, name, suffix))
    if suffix == "h":
        values = c_values(model)
        print(f"Wrote {arguments.output}: int {name}_predict(const {values['input']} *features)")
        print(f"Weights: {values['flash']:,} bytes. Stack: about {values['stack']:,} bytes")
    else:
        print(f"Wrote {arguments.output}, which needs only NumPy")
    if data is not None:
        _check(saved, model, data, suffix == "h")


def _check(saved: Saved, model: Portable, data: Dataset, is_c: bool) -> None:
    expected = saved.last.predict(saved.features(data)).astype(str)
    samples = saved.steps[0].transform(data.inputs) if model.side else saved.samples(data)
    if is_c and (compiler := find_compiler()):
        title, answers = (
            "C",
            run_c(model, c_features(saved.steps[0], samples), compiler).astype(str),
        )
    else:
        if is_c:
            note("there is no C compiler (CC names one), so the same weights are run in Python.")
        title, answers = "Python", run_python(model, samples).astype(str)
    n_same = np.count_nonzero(answers == expected)
    share = n_same / len(answers)
    print(f"The {title} agrees with acdl on {n_same} of {len(answers)} rows ({share:.2%})")
    if (labelled := data.labels != "").any():
        ours, theirs = ((one == data.labels)[labelled].mean() for one in (expected, answers))
        print(f"Accuracy: {ours:.1%} in acdl, {theirs:.1%} in {title}")
