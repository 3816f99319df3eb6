"""acdl compare"""

import sys
from argparse import Namespace
from pathlib import Path

from acdl._checks import check_name
from acdl._errors import UsageError
from acdl._files import read_json, write_json
from acdl._messages import note
from acdl._types import Settings
from acdl.cli.options import assignments, features_name, layout_options
from acdl.datasets.files import read_files
from acdl.experiment.config import composition as config
from acdl.experiment.reporting import tables
from acdl.experiment.reporting.formats import as_text
from acdl.experiment.reporting.report import write_report
from acdl.experiment.reporting.summary import entries, failure
from acdl.experiment.runners.plan import report_plan
from acdl.experiment.runners.study import Study
from acdl.experiment.tracking.runs import track


def main(arguments: Namespace) -> None:
    folder, work = arguments.output, arguments.output / "work"
    if folder.is_file() or (folder.exists() and any(folder.iterdir()) and not _is_ours(work)):
        raise UsageError(f"{folder} exists and is not a comparison. Give -o a new or empty folder.")
    data = read_files(arguments.data, arguments.test, **layout_options(arguments))
    experiment = _experiment(arguments, data.holds_images)
    write_json(work / "experiment.json", experiment)
    study = Study(experiment, data, work, work, folder)

    found, failed, acdl_size = [], [], None
    for number, name in enumerate(experiment["methods"], 1):
        print(f"[{number}/{len(experiment['methods'])}] {name}", file=sys.stderr)
        try:
            found += study.run(name, acdl_size)
        except Exception as error:  # one method must not lose the rest
            note(f"{name} failed: {error}")
            failed.append(name)
            result = failure(f"{type(error).__name__}: {error}")
            write_json(study.folders.results / f"{name}.json", result)
            found += entries(name, result)
        else:
            if name == "acdl":
                acdl_size = read_json(study.folders.models / "acdl/size.json")

    plan = report_plan(experiment)
    write_report(plan, study.folders, every_confusion=True)
    table, notes = tables.comparison(found, plan)
    print(as_text(table), *(f"{n}. {text}" for n, text in enumerate(notes, 1)), sep="\n")
    print(f"The report is {folder / 'README.md'}, and the figure {folder / 'accuracy.pdf'}.")
    track(experiment, study.folders)
    if len(failed) == len(experiment["methods"]):
        raise UsageError("Every method failed.")


def _is_ours(work: Path) -> bool:
    return (work / "experiment.json").exists()


def _experiment(arguments: Namespace, holds_images: bool) -> Settings:
    features = features_name(arguments, holds_images, "standardised")
    check_name("features", features, config.options("features"))
    experiment = config.compose(["dataset=files", f"features={features}", f"seed={arguments.seed}"])
    dataset = experiment["dataset"]
    if arguments.methods:
        names = [name.strip() for name in arguments.methods.split(",")]
    else:
        suite = config.load_suite("pipeline")
        names = suite["leading"] + suite["sized"] + suite["unsized"] + dataset["controls"]
    # ACDL goes first, since the others are also trained at its size.
    names.sort(key=lambda name: name != "acdl")
    methods = {name: config.load_option("method", name) for name in names}
    if arguments.sizes:
        if not all(size.strip().isdecimal() and int(size) for size in arguments.sizes.split(",")):
            raise UsageError(f"--sizes takes counts such as 10,20,40, not {arguments.sizes!r}.")
        dataset["sizes"] = [int(size) for size in arguments.sizes.split(",")]
    if arguments.repeats is not None:
        dataset["split"]["repeats"] = arguments.repeats
    parts = {"features": experiment["features"], **{k: dataset[k] for k in ("split", "tuning")}}
    for key, value in assignments(arguments):
        owner, _, setting = key.partition(".")
        check_name("method or section (as in --set sdl.purity=1)", owner, [*methods, *parts])
        config.assign((methods | parts)[owner], setting, value, owner)
    return experiment | {"name": arguments.data.resolve().stem, "methods": methods}
