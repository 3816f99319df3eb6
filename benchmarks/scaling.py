"""Time and peak memory at the usual number of rows, and at ten times that."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from common import first_split, load, machine, publish, race

import acdl
from acdl.features import SpatialPyramid, SurfWords


def measure(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds, and the peak megabytes allocated beyond the input. Tracing is not timed."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    return (min(seconds, *race(work)) if seconds < 2 else seconds), peak


def main() -> None:
    digits, _ = first_split("mnist_pixels")
    rows, labels = digits.rows, digits.labels
    atoms = rows[-200:] / np.linalg.norm(rows[-200:], axis=1, keepdims=True)
    images = np.random.default_rng(0).permutation(load("scene15").inputs)
    pyramid = SpatialPyramid(random_state=0).fit(images[-200:])
    surf = SurfWords(200, random_state=0).fit(images[-200:])
    plus = acdl.ACDLPlusClassifier(random_state=0)
    lcc = acdl.LocalCoordinateCoding(50, n_neighbors=10, max_iter=1, random_state=0)
    jobs = {
        "simplex_encode": (6000, lambda n: acdl.simplex_encode(rows[:n], rows[-200:])),
        "omp_encode": (6000, lambda n: acdl.omp_encode(rows[:n], atoms, 30)),
        "lasso_encode": (6000, lambda n: acdl.lasso_encode(rows[:n], atoms, 100)),
        "LocalCoordinateCoding.fit": (6000, lambda n: lcc.fit(rows[:n])),
        "ACDLPlusClassifier.fit": (6000, lambda n: plus.fit(rows[:n], labels[:n])),
        "SpatialPyramid.transform": (256, lambda n: pyramid.transform(images[:n])),
        "SurfWords.transform": (50, lambda n: surf.transform(images[:n])),
    }
    table = [["Work", "Rows", "Seconds", "at 10×", "Growth", "Peak MB", "at 10×", "Growth"]]
    for name, (n_rows, work) in jobs.items():
        work(50)
        small, large = (measure(lambda n=n, work=work: work(n)) for n in (n_rows, 10 * n_rows))
        times = [f"{small[0]:.2f}", f"{large[0]:.2f}", f"{large[0] / small[0]:.1f}×"]
        peaks = [f"{small[1]:.0f}", f"{large[1]:.0f}", f"{large[1] / small[1]:.1f}×"]
        table.append([name, str(n_rows), *times, *peaks])
        print(*table[-1], sep="  ", flush=True)
    method = (
        "Rows are MNIST's pixels in float32, or Scene15's images. The peak is what `tracemalloc` "
        f"sees allocated beyond the input, the output included. {machine()}"
    )
    publish("scaling", "Growth with the number of rows", "scaling.py", method, table)


if __name__ == "__main__":
    main()
