"""What preprocessing is worth on the paper's data, and how its own procedures then do."""

import warnings

from common import experiment_on, publish, results_of

import acdl
from acdl.experiment.reporting import tables

DATASETS = {"bmw": 40, "mnist": 20, "scene15": 45, "caltech101": 102}  # the size that chooses
BASELINES = ["lcksvd2", "dksvd", "sdl", "fddl"]
PROCEDURES = ["acdl_printed", "acdl_demo"]


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    gains = [
        ["Data", "Method", "Atoms", "Without %", "With %", "Chosen", "Gap to ACDL", "95% interval"]
    ]
    headings = ["Validation %", "Test %", "Atoms", "ε", "Radius", "Chosen", "Published % (atoms)"]
    paper = [["Data", "Procedure", *headings]]
    for name, size in DATASETS.items():
        overrides = [
            "dataset.split.repeats=1",
            f"dataset.sizes=[{size}]",
            "dataset.tuning.also_plain=true",
        ]
        results = results_of(
            name, ["acdl", *BASELINES, *PROCEDURES], *overrides, "dataset.published=[]"
        )
        gaps = acdl.Comparison([results]).gaps("acdl", same_size=True).set_index("method")
        for row in tables.preprocessing_rows(results):
            gap, low, high = gaps.loc[row["name"], ["gap", "low", "high"]]
            against = (
                ["", ""] if row["name"] == "acdl" else [f"{gap:z.1f}", f"{low:z.1f} to {high:z.1f}"]
            )
            keys = ("method", "atoms", "without", "with", "preprocessing")
            gains.append([name, *map(row.get, keys), *against])
        [cited] = (own for own in experiment_on(name, []).published if own.method == PROCEDURES[0])
        for fit in results.fits[results.fits.method.isin(PROCEDURES)].itertuples():
            settings = (f"{fit.settings[key]:g}" for key in ("epsilon", "radius"))
            scores = f"{100 * fit.validation:.1f}", f"{100 * fit.accuracy:.1f}", str(fit.size)
            title, published = results.methods[fit.method].title, f"{cited.accuracy} ({cited.size})"
            paper.append([name, title, *scores, *settings, fit.preprocessing, published])
    method = (
        "Test accuracy on each data set's first split. In the first table every method has ACDL's "
        "size, without preprocessing and with the one that validation chose. An interval counts "
        "the noise of the test rows only. In the second, validation chose ε and the radius too. On "
        "Caltech101, those procedures get the discriminant axes, since all the "
        "features would take too long. The published figures are cited from Song et al. (2016), "
        "and are on other features."
    )
    publish(
        "paper_protocol",
        "The paper's data under one protocol",
        "paper_protocol.py",
        method,
        gains,
        paper,
    )


if __name__ == "__main__":
    main()
