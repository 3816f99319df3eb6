"""Draw one data set's tables, figures and page from its results."""

from pathlib import Path

from acdl._utils.files import write_text
from acdl.experiment.metrics.result_files import read_results
from acdl.experiment.metrics.results import Results
from acdl.experiment.reporting.report import write_report
from acdl.experiment.workflows.stages.plans import Place, planned


def main(place: Place) -> None:
    with planned(Place(place.study), "report"):
        curves = draw(place.report).curves().round(4).to_csv(index=False)
        write_text(Path("data/curves", place.study, f"{place.dataset}.csv"), curves)


def draw(folder: Path) -> Results:
    [results], _ = read_results(folder)
    write_report(results, folder, pictures=folder / "pictures")
    return results
