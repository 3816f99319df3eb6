"""Draw one data set's tables, figures and page from its results."""

from pathlib import Path

from acdl._utils.files import write_text
from acdl.experiment.layout import Place
from acdl.experiment.metrics.result_files import read_results, write_results
from acdl.experiment.metrics.results import Results
from acdl.experiment.reporting.report import write_report
from acdl.experiment.workflows.stages.plans import planned


def main(place: Place) -> None:
    with planned(place, "report"):
        write_results(read_results(place.output("results"))[0], place.report)
        write_text(place.curves, draw(place.report).curves().round(4).to_csv(index=False))


def draw(folder: Path) -> Results:
    [results], _ = read_results(folder)
    for kind in ("confusion", "atoms"):  # of methods that may be highlighted no more
        for picture in folder.glob(f"pictures/{kind}_*.png"):
            picture.unlink()
    write_report(results, folder, pictures=folder / "pictures")
    return results
