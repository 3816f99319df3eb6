"""The sentences beside a table, which say how it was measured and what limits it."""

from collections.abc import Sequence

from acdl.experiment.metrics.results import Results
from acdl.experiment.scores import METRIC_NAMES


def remarks(results: Results) -> list[str]:
    """Return the sentences that say how one data set's scores were measured."""
    metric = METRIC_NAMES[results.dataset.metric]
    selection = f"Settings and sizes were chosen by {metric} on validation data, and gaps are in"
    protocol = f"{results.dataset.description} {selection} {metric}.".strip()
    return [protocol, *caveats([results]), *results.dataset.notes]


def unequal_preprocessing(all_results: Sequence[Results]) -> list[str]:
    """Return a warning if the results predate the baselines' choice of preprocessing.

    It can be worth nine points, so a page puts this caveat above its first table.
    """
    for results in all_results:
        fits = results.fits
        unrecorded = fits.method[(fits.status == "ok") & (fits.preprocessing == "")]
        if {"automatic", "baseline"} <= {results.methods[name].role for name in unrecorded}:
            return [
                "In these results ACDL could whiten its features, and the dictionary baselines "
                "could not, so they overstate its lead. A new run offers all the same choice."
            ]
    return []


def caveats(all_results: Sequence[Results]) -> list[str]:
    """Return a sentence for each thing that limits the comparison of these methods."""
    methods = [method for results in all_results for method in results.methods.values()]
    notes = dict.fromkeys(method.note for method in methods if method.note)
    sentences = [*unequal_preprocessing(all_results), *notes]
    without_predictions: dict[str, None] = {}  # their titles
    for results in all_results:
        fits = results.fits
        names = fits.method[fits.headline & (fits.status == "ok") & fits.predicted.isna()]
        without_predictions |= {results.methods[name].title: None for name in names}
        hashed = [method for method in results.methods.values() if method.features]
        if deviants := [method.title for method in hashed if method.features != hashed[0].features]:
            sentences.append(
                f"On {results.name}, the features of {', '.join(deviants)} came out differently "
                "from the other methods', as they may on another machine or with other libraries."
            )
    if without_predictions:
        is_all = without_predictions.keys() == {method.title for method in methods}
        whose = "These results" if is_all else f"The results of {', '.join(without_predictions)}"
        sentences.append(
            f"{whose} were stored without predictions, so their gaps have no intervals."
        )
    return sentences
