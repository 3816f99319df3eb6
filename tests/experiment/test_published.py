"""The committed results of each study that has a lock file follow from today's configs.

The README and the reports' prose say what those results show.
"""

import re

import pytest
from helpers import ROOT

from acdl import load_results
from acdl.experiment.config.composition import Catalogue
from acdl.experiment.records import as_json
from acdl.experiment.reporting.tables import preprocessing_rows

LOCKS = {
    "pipeline": "dvc.lock",
    "paper": "paper/dvc.lock",
    "suite_development": "suite/development/dvc.lock",
    "suite_report": "suite/report/dvc.lock",
}
CATALOGUE = Catalogue()
PAGE = (ROOT / "README.md").read_text()
README = " ".join(PAGE.split())
PROSE = " ".join((ROOT / "reports/README.md").read_text().split())
PAPERS = ["mnist", "bmw", "scene15", "caltech101"]
RIVALS = {"LC-KSVD2": "lcksvd2", "SDL": "sdl", "FDDL": "fddl"}


@pytest.fixture(scope="module")
def paper():
    return load_results(ROOT / "reports/summary/paper")


@pytest.mark.parametrize("name", [name for name, lock in LOCKS.items() if (ROOT / lock).exists()])
def test_a_published_table_has_the_settings_of_its_configs(name):
    study = CATALOGUE.study(name)
    published = load_results(ROOT / "reports/summary" / name).parts
    assert [results.name for results in published] == study.datasets
    for results in published:
        experiment = CATALOGUE.experiment_in(study, results.name)
        for key in ("source", "features", "split", "sizes", "tuning", "seed"):
            assert results.dataset.settings[key] == as_json(getattr(experiment, key)), key
        configured = {key: own.recipe.as_config() for key, own in experiment.methods.items()}
        assert {key: own.settings for key, own in results.methods.items()} == as_json(configured)


def row(*cells):
    return f"| {' | '.join(cells)} |"


def signed(points):
    return f"{points:z.1f}".replace("-", "−")


def test_the_readmes_table_of_the_paper_is_that_of_the_stored_results(paper):
    parts = {results.name: results for results in paper.parts}
    gaps = paper.gaps("acdl", same_size=True).set_index(["dataset", "method"])

    def cited(name):
        published = CATALOGUE.experiment_in(CATALOGUE.study("paper"), name).published
        return next(f"{p.accuracy} ({p.size})" for p in published if p.method == "acdl_printed")

    def score(name, method):
        own = parts[name].selected.loc[method]
        return f"{100 * own.accuracy:.1f} ({own['size']:,.0f})"

    def gap(name, method):
        return "{} ({} to {})".format(
            *map(signed, gaps.loc[(name, method), ["gap", "low", "high"]])
        )

    scored = {
        "The authors' demo": "acdl_demo",
        "Algorithm 1 as printed": "acdl_printed",
        "Our ACDL": "acdl",
    }
    lines = [row("As published", *map(cited, PAPERS))]
    lines += [row(title, *(score(name, own) for name in PAPERS)) for title, own in scored.items()]
    lines += [row(title, *(gap(name, own) for name in PAPERS)) for title, own in RIVALS.items()]
    assert "\n".join(lines) in PAGE


def test_the_readmes_table_of_the_suite_is_that_of_the_stored_results():
    suite = load_results(ROOT / "reports/summary/suite_report")
    titles = {own.title: name for name, own in suite.parts[0].methods.items()}
    titles["Logistic"] = "logistic"
    heading = next(line for line in PAGE.splitlines() if line.startswith("| | ACDL+ |"))
    shown = suite.ranks().loc[[titles[cell.strip()] for cell in heading.split("|")[2:-1]]]
    assert row("Mean accuracy, %", *map("{:.1f}".format, shown["mean"])) in README
    assert row("Median stored numbers", *map("{:,.0f}".format, shown.median_numbers)) in README


def test_the_readmes_figures_for_chips_and_coders_are_those_of_their_benchmarks():
    def cells(page, first):
        lines = (ROOT / f"reports/benchmarks/{page}.md").read_text().splitlines()
        return next(line for line in lines if line.startswith(f"| {first} |"))[2:-2].split(" | ")

    _, accuracy, _, ram, _ = cells("export_chips", "ACDL+")
    assert f"{accuracy}% on MNIST's pixels in 10 kB" in README
    assert f"{int(ram.replace(',', '')) / 1024:.0f} kB of RAM" in README
    digits = cells("export_chips", "digits, 1,024")
    assert f"{float(digits[2]):.1f}% on the digits, and takes {digits[5].split()[0]} ms" in README
    lines = (ROOT / "reports/benchmarks/speed_coders.md").read_text().splitlines()
    ratios = re.findall(r"([\d.]+)× \|", "".join(own for own in lines if "| scikit" not in own))
    assert f"{min(ratios, key=float)} to {max(ratios, key=float)} times as fast as SPAMS" in README


def test_the_prose_on_the_paper_has_the_figures_of_the_stored_results(paper):
    table = paper.table().loc[PAPERS]
    gaps = paper.gaps("acdl", same_size=True).set_index(["dataset", "method"])
    gaps = gaps.loc[PAPERS, list(RIVALS.values()), :]
    assert (gaps.gap < 0).all()
    assert (table.acdl - table[list(RIVALS.values())].max(axis=1)).between(-1, 1).all()
    lead = f"{-gaps.gap.max():.1f} to {-gaps.gap.min():.1f} points"
    assert f"by {lead}, and {sum(gaps.high < 0)} of the 12 intervals exclude zero" in README

    def lead_of(method, other, name):
        own = paper.select(datasets=[name]).gaps(other).set_index("method")
        return f"{own.gap[method]:.1f} points"

    def spread(method, name):
        fits = paper.select(methods=[method], datasets=[name]).results
        return f"from {100 * fits.accuracy.min():.0f} to {100 * fits.accuracy.max():.0f}%"

    pyramids = (results for results in paper.parts if results.name in PAPERS[2:])
    gains = [float(own["gain"]) for results in pyramids for own in preprocessing_rows(results)]
    for phrase in (
        f"is worth {min(gains):.0f} to {max(gains):.0f} points",
        f"{spread('acdl_demo', 'caltech101')} on Caltech101",
        f"{spread('acdl_demo', 'bmw')} on BMW",
        f"{spread('acdl_printed', 'mnist')} on MNIST",
        f"loses {lead_of('acdl', 'acdl_no_s2o', 'bmw')} without the sum",
        f"{lead_of('acdl', 'acdl_no_nn', 'bmw')} without non-negativity",
        f"k-means prototypes, by {lead_of('acdl_plus', 'kmeans', 'caltech101')}",
    ):
        assert phrase in PROSE


def test_on_pretrained_features_no_method_beats_logistic_regression(paper):
    gaps = paper.select(datasets=["scene15_dinov2", "caltech101_dinov2"]).gaps("logistic")
    assert (gaps.low <= 0).all()
