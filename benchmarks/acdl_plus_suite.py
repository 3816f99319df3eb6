"""ACDL+'s bytes beside an SVM's, and its accuracy beside small rivals of as many numbers."""

from dataclasses import replace

import numpy as np
from common import best_fit, publish, recipe_of
from development_suite import Problem, problems

RIVALS = {"protonn": "ProtoNN", "gmlvq": "GMLVQ", "mlp": "Network"}
_FLOAT32 = 4


def shapes(name: str, n_numbers: int, model) -> list[dict[str, int]]:
    """The largest models of at most so many numbers, or else the smallest that there is."""
    n_features, n_classes = model.n_features_in_, len(model.classes_)
    if name == "mlp":
        return [{"n_components": max((n_numbers - n_classes) // (n_features + n_classes + 1), 1)}]
    beside = n_classes if name == "protonn" else 1  # class weights, or a class
    widest = np.clip((n_numbers - n_classes * beside) // (n_features + n_classes), 1, n_features)
    found = []
    for n_axes in sorted(
        {int(min(widest, model.axes_.shape[1])), int(max(min(widest, 24) // 2, 1))}
    ):
        n_atoms = (n_numbers - n_features * n_axes) // (n_axes + beside)
        n_atoms = int(np.clip(n_atoms, n_classes, 4 * model.n_components_))
        found.append({"n_components": n_atoms, "n_dimensions": n_axes})
    return found


def rival(name: str, problem: Problem) -> float:
    recipe = recipe_of(name)
    split = problem.split
    sizes = shapes(name, problem.plus.count_numbers(), problem.plus)
    grid = [point | size for size in sizes for point in recipe.grid]
    return problem.percent(best_fit(replace(recipe, grid=grid), split.train)[0], split)


def main() -> None:
    rows, scores, ratios, is_table = [], [], [], []
    for problem in problems():
        plus, svm = problem.plus, problem.svm
        theirs = _FLOAT32 * (svm.components_.size + svm.coef_.size)
        scores.append(
            [problem.percent(plus), problem.percent(svm), *(rival(n, problem) for n in RIVALS)]
        )
        ratios.append(theirs / plus.n_bytes_)
        is_table.append(problem.is_table)
        sizes = [f"{plus.n_bytes_:,}", f"{theirs:,}", f"{ratios[-1]:.0f}"]
        rows.append([problem.name, *(f"{score:.1f}" for score in scores[-1]), *sizes])
        print(*rows[-1], flush=True)
    scores, is_table = np.array(scores), np.array(is_table)
    lead = scores[:, :1] - scores[:, 1:]
    names = ["ACDL+", "RBF-SVM", *RIVALS.values()]
    summary = [
        ["", *names],
        [f"Mean of {is_table.sum()} tables, %", *map("{:.1f}".format, scores[is_table].mean(0))],
        [
            f"Mean of {(~is_table).sum()} wide problems, %",
            *map("{:.1f}".format, scores[~is_table].mean(0)),
        ],
        ["ACDL+'s median lead, points", "", *map("{:+.1f}".format, np.median(lead, axis=0))],
        [
            "ACDL+'s wins, ties and losses",
            "",
            *(f"{sum(g > 0)}, {sum(g == 0)}, {sum(g < 0)}" for g in lead.T),
        ],
        ["Its losses by over 1.5 points", "", *map(str, (lead < -1.5).sum(axis=0))],
        ["Median bytes, in times ACDL+'s", "1", f"{np.median(ratios):.0f}", *[""] * len(RIVALS)],
    ]
    method = (
        "Test accuracy on one split of the suite's development part. ACDL+'s defaults were chosen "
        "on these problems, so its lead is optimistic; [the report part]"
        "(../summary/suite_report/README.md) chose nothing. The SVM's bytes are its vectors and "
        "coefficients in float32. ProtoNN, GMLVQ and the network may store as many numbers as "
        "ACDL+ does, in up to four times its atoms, and validation chooses their settings and "
        "between two widths of projection."
    )
    header = ["Problem", *(f"{name} %" for name in names), "ACDL+ bytes", "SVM bytes", "Ratio"]
    publish(
        "acdl_plus_suite", "ACDL+ in bytes", "acdl_plus_suite.py", method, summary, [header, *rows]
    )


if __name__ == "__main__":
    main()
