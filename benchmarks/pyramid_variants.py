"""Patch sizes and codings of the spatial pyramid, judged on training rows alone."""

import time

import numpy as np
from common import experiment_on, publish
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from acdl._utils.types import Array
from acdl.experiment.features.splitting import divide
from acdl.features import SpatialPyramid

_RIDGES = (0.03, 0.3)


def validate(features: Array, labels: Array) -> float:
    """The balanced accuracy of ridge regression in five folds, at its better penalty."""
    features = features - features.mean(axis=0)
    gram, (classes, codes) = features @ features.T, np.unique(labels, return_inverse=True)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(gram, codes))
    models = (KernelRidge(ridge, kernel="precomputed") for ridge in _RIDGES)
    scores = (
        cross_val_predict(model, gram, np.eye(len(classes))[codes], cv=folds) for model in models
    )
    return max(balanced_accuracy_score(codes, member.argmax(axis=1)) for member in scores)


def main() -> None:
    table = [["Data", "Patch sizes", "Coding", "Validation %", "CPU ms per image"]]
    for name in ("caltech101_30_per_class", "scene15"):
        problem = divide(experiment_on(name, []))
        rows = problem.partitions[0].train
        images, labels = problem.data.inputs[rows], problem.data.labels[rows]
        for sizes in ([16], [16, 24, 32]):
            pyramid = SpatialPyramid(patch_size=sizes, n_components=None, random_state=0).fit(
                images
            )
            for coding in ("soft", "llc"):
                start = time.process_time()
                features = pyramid.set_params(coding=coding).transform(images)
                cost = 1000 * (time.process_time() - start) / len(images)
                score = 100 * validate(features, labels)
                table.append(
                    [name, ", ".join(map(str, sizes)), coding, f"{score:.1f}", f"{cost:.0f}"]
                )
                print(*table[-1], flush=True)
    method = (
        "Balanced accuracy of ridge regression on the pyramid without its PCA, in five folds of "
        "the first split's training rows. No test row is read."
    )
    publish(
        "pyramid_variants", "Variants of the spatial pyramid", "pyramid_variants.py", method, table
    )


if __name__ == "__main__":
    main()
