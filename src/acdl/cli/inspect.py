"""acdl inspect"""

from argparse import Namespace

from sklearn.base import BaseEstimator

from acdl.cli.atoms import show_atoms
from acdl.cli.saved import Saved
from acdl.cli.summaries import column_lines
from acdl.experiment.reporting.formats import as_text


def main(arguments: Namespace) -> None:
    saved = Saved(arguments.model)
    if arguments.atoms or arguments.output or arguments.shape or arguments.data:
        show_atoms(saved, arguments)
        return
    steps, last, notes, header = saved.steps, saved.last, saved.notes, saved.header
    lines = [["Features:", f"{type(step).__name__} ({_settings(step)})"] for step in steps[:-1]]
    lines.append(["Method:", type(last).__name__])
    if hasattr(last, "classes_"):
        lines.append(["Classes:", ", ".join(map(repr, last.classes_.tolist()))])
    if getattr(last, "components_", None) is not None:
        lines.append(["Size:", "{} atoms of {} features".format(*last.components_.shape)])
    if hasattr(last, "n_bytes_"):
        lines.append(["Bytes:", f"{last.n_bytes_:,}"])
    lines.append(["Settings:", _settings(last)])
    if notes.get("columns"):
        lines.append(["Columns:", ", ".join(map(repr, notes["columns"]))])
    lines += column_lines(steps[0])
    if notes.get("validation_accuracy") is not None:
        lines.append(["Validation:", f"{notes['validation_accuracy']:.1%}"])
    versions = {"model format": header["format_version"], **header["versions"]}
    lines.append(["Versions:", ", ".join(f"{name} {number}" for name, number in versions.items())])
    print(as_text(lines))


def _settings(step: BaseEstimator) -> str:
    return ", ".join(f"{k}={v!r}" for k, v in step.get_params().items() if k != "verbose")
