"""What the spatial pyramid and LeNet cost."""

import resource
import time

import numpy as np
from common import load, machine, publish

from acdl.features import LeNet, SpatialPyramid


def main() -> None:
    images = np.random.default_rng(0).permutation(load("caltech101").inputs)
    pyramid = SpatialPyramid(random_state=0, verbose=True).fit(images[:3060])
    start = time.process_time()
    pyramid.transform(images)
    per_image = 1000 * (time.process_time() - start) / len(images)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    digits, start = load("mnist"), time.perf_counter()
    train, test = ~digits.is_test, digits.is_test
    network = LeNet(random_state=0, verbose=True).fit(digits.inputs[train], digits.labels[train])
    seconds = time.perf_counter() - start
    accuracy = np.mean(network.predict(digits.inputs[test]) == digits.labels[test])
    table = [
        ["Work", "Measured"],
        ["Spatial pyramid with PCA, Caltech101", f"{per_image:.0f} CPU ms per image"],
        ["Fitting it on 3,060 images and transforming all", f"{peak:.1f} GB peak resident memory"],
        ["LeNet on 60,000 MNIST images", f"{seconds:.0f} s, {accuracy:.2%} test accuracy"],
    ]
    publish("extractors", "Cost of the extractors", "extractors.py", machine(), table)


if __name__ == "__main__":
    main()
