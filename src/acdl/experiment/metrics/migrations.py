"""Results of format 1: a report's results.csv and timings.csv, with the rest in its pages."""

import json
import re
from pathlib import Path

import pandas as pd

from acdl.experiment.metrics.results import TIMES, Results, fits_table
from acdl.experiment.records import DatasetRecord, MethodRecord
from acdl.experiment.scores import METRIC_NAMES

_CONTROLS = ("logistic", "lda", "nearest", "kmeans", "rbf_svm", "network", "naikal", "mlp")
_ROLES = {
    **dict.fromkeys([*_CONTROLS, "boosting", "intersection_svm"], "control"),
    **dict.fromkeys(["acdl", "acdl_plus"], "automatic"),
    **dict.fromkeys(["acdl_demo", "acdl_printed", "acdl_no_nn", "acdl_no_s2o"], "ablation"),
}


def is_format_1(report: Path) -> bool:
    return (report / "results.csv").is_file() and (report / "README.md").is_file()


def read_format_1(report: Path) -> tuple[list[Results], str]:
    fits = _table(report / "results.csv")
    if "headline" not in fits:
        raise ValueError("results.csv has no column `headline`")
    if (report / "timings.csv").exists():
        fits[TIMES] = _table(report / "timings.csv")[TIMES]
    fits["settings"] = [json.loads(text) if text else None for text in fits.settings.fillna("")]
    page = (report / "README.md").read_text(encoding="utf-8")
    [title, *paragraphs] = (re.sub(r"\\(.)", r"\1", text) for text in page.split("\n\n"))
    metric = next(
        (key for key, name in METRIC_NAMES.items() if re.search(f"(Test|chosen by) {name} ", page)),
        "accuracy",
    )
    table = _table(report / "table.csv")
    if "dataset" in fits:
        header = next(text for text in paragraphs if text.startswith("| Data set |"))
        shown = header.partition("\n")[0].strip("| ").split(" | ")
        titles = dict(zip(map(_text, table.columns), shown, strict=False))
        datasets = [DatasetRecord(name, name, metric) for name in fits.dataset.unique()]
        preface = "" if paragraphs[0] == header else paragraphs[0]
    else:
        sizes = fits[~fits.on_path].drop_duplicates(["method", "asked"])
        titles = dict(zip(sizes.method, table.Method, strict=True))
        end = next(i for i, text in enumerate(paragraphs) if text.startswith("!["))
        description = re.sub(r" Settings, and the size.*", "", paragraphs[1])
        fits["dataset"], preface = report.resolve().name.removesuffix(".report"), ""
        datasets = [
            DatasetRecord(fits.dataset[0], title[2:], metric, description, paragraphs[2:end])
        ]
    all_results = []
    for dataset in datasets:
        own = fits_table(fits[fits.dataset == dataset.name])
        methods = {n: MethodRecord(titles.get(n, n), _ROLES.get(n, "baseline")) for n in own.method}
        all_results.append(Results(dataset, methods, own))
    return all_results, preface


def _table(file: Path) -> pd.DataFrame:
    texts = ["dataset", "method", "Method", "note", "step", "settings"]
    converters = dict.fromkeys(texts, _text)
    return pd.read_csv(file, converters=converters, keep_default_na=False, na_values=[""])


def _text(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return re.sub(r"^'(?=\s*[=@+-].)", "", cell)
