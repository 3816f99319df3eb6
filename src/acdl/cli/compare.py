"""acdl compare"""

from argparse import Namespace
from pathlib import Path

from acdl._errors import UsageError
from acdl._files import writable_cache
from acdl._numerics.threads import n_workers
from acdl.cli.options import assignments, layout_options
from acdl.datasets.dataset import Dataset
from acdl.datasets.files import read_files
from acdl.datasets.review import review_values
from acdl.experiment.comparison import Comparison, write_reports
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.config.project import import_from_working_folder
from acdl.experiment.config.requests import Request, named_methods
from acdl.experiment.protocol.extraction import load_data
from acdl.experiment.protocol.training import Effort
from acdl.experiment.records import Outcome
from acdl.experiment.runners.study import own_features, study
from acdl.experiment.spec import Experiment
from acdl.experiment.store.comparisons import claimed
from acdl.experiment.store.folders import file_name
from acdl.experiment.tracking.runs import log_outcomes
from acdl.experiment.tracking.store import tolerating_outage


def main(arguments: Namespace) -> None:
    import_from_working_folder()
    writable_cache()
    request, folder = _request(arguments), arguments.output
    found = _read_data(arguments, request.catalogue)
    experiments = [request.experiment_on(name, data) for name, data in found.items()]
    with claimed(folder) as work:
        outcomes = [
            _study(one, data, work / "data" / file_name(one.name) if len(found) > 1 else work)
            for one, data in zip(experiments, found.values(), strict=True)
        ]
        reports = write_reports(outcomes, folder)
        print(Comparison(outcomes), f"The report is {folder / 'README.md'}.", sep="\n")
        with tolerating_outage():
            log_outcomes(reports)
    if not any(outcome.has_results for outcome in outcomes):
        raise UsageError("Every method failed.")


def _study(experiment: Experiment, data: Dataset | str, work: Path) -> Outcome:
    data = load_data(experiment) if isinstance(data, str) else data
    features = own_features(data, experiment, work)
    return study(experiment, features, work, Effort(n_workers(), verbose=True, keep_going=True))


def _request(arguments: Namespace) -> Request:
    sizes = _listed(arguments.sizes)
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise UsageError(f"--sizes takes counts such as 10,20,40, not {arguments.sizes!r}.")
    return Request(
        named_methods(_listed(arguments.methods)) if arguments.methods else {},
        repeats=arguments.repeats,
        sizes=[int(size) for size in sizes] or None,
        metric=arguments.metric,
        features=arguments.features,
        highlight=_listed(arguments.highlight),
        seed=arguments.seed,
        assignments=list(assignments(arguments)),
        catalogue=Catalogue(arguments.config_dir),
    )


def _listed(text: str | None) -> list[str]:
    return [word.strip() for word in text.split(",")] if text else []


def _read_data(arguments: Namespace, catalogue: Catalogue) -> dict[str, Dataset | str]:
    """By name. What is no file may be the name of a data set's config."""
    paths, labels, tests = arguments.data, arguments.label, arguments.test
    if len(paths) == 1:  # as with any flag, the last one counts
        labels, tests = labels[-1:], tests[-1:]
    if len(labels) not in (0, 1, len(paths)) or len(tests) not in (0, len(paths)):
        raise UsageError("Give --label once or once for each data set, and --test once for each.")
    labels = (labels or [None]) * (1 if len(labels) == len(paths) else len(paths))
    stems = [path.resolve().stem for path in paths]
    found: dict[str, Dataset | str] = {}
    for path, stem, label, test in zip(
        paths, stems, labels, tests or [None] * len(paths), strict=True
    ):
        name = stem if stems.count(stem) == 1 else path.as_posix()
        if name in found:
            raise UsageError(f"{path} is given twice.")
        if not path.exists() and str(path) in catalogue.options("dataset"):
            found[str(path)] = str(path)
        else:
            found[name] = data = read_files(
                path, test, **layout_options(arguments) | {"label": label}
            )
            review_values(data, path)
    return found
