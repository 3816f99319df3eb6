"""Small dictionaries that classify well."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acdl.coding.lasso import lasso_encode
    from acdl.coding.omp import omp_encode
    from acdl.coding.simplex import simplex_encode
    from acdl.datasets.files import read_data
    from acdl.experiment.comparison import Comparison, load_results
    from acdl.experiment.runners.in_memory import compare
    from acdl.exporting.sources import export
    from acdl.models.acdl import ACDLClassifier
    from acdl.models.copar import COPARClassifier
    from acdl.models.dlsi import DLSIClassifier
    from acdl.models.dpl import DPLClassifier
    from acdl.models.fddl import FDDLClassifier
    from acdl.models.gmlvq import GMLVQClassifier
    from acdl.models.ksvd import DKSVDClassifier, KSVDClassifier, LCKSVDClassifier
    from acdl.models.lcc import LCCClassifier, LocalCoordinateCoding
    from acdl.models.lrsdl import LRSDLClassifier
    from acdl.models.plus.classifier import ACDLPlusClassifier
    from acdl.models.protonn import ProtoNNClassifier
    from acdl.models.sdl import SDLClassifier
    from acdl.models.src import SRCClassifier
    from acdl.storage.files import load, save

__version__ = "0.1.0"

__all__ = [
    "ACDLClassifier",
    "ACDLPlusClassifier",
    "COPARClassifier",
    "Comparison",
    "DKSVDClassifier",
    "DLSIClassifier",
    "DPLClassifier",
    "FDDLClassifier",
    "GMLVQClassifier",
    "KSVDClassifier",
    "LCCClassifier",
    "LCKSVDClassifier",
    "LRSDLClassifier",
    "LocalCoordinateCoding",
    "ProtoNNClassifier",
    "SDLClassifier",
    "SRCClassifier",
    "compare",
    "export",
    "lasso_encode",
    "load",
    "load_results",
    "omp_encode",
    "read_data",
    "save",
    "simplex_encode",
]

# Names load on first use, so that the command line starts without scikit-learn and Numba.
_HOMES = {
    "ACDLClassifier": "models.acdl",
    "ACDLPlusClassifier": "models.plus.classifier",
    "COPARClassifier": "models.copar",
    "Comparison": "experiment.comparison",
    "DKSVDClassifier": "models.ksvd",
    "DLSIClassifier": "models.dlsi",
    "DPLClassifier": "models.dpl",
    "FDDLClassifier": "models.fddl",
    "GMLVQClassifier": "models.gmlvq",
    "KSVDClassifier": "models.ksvd",
    "LCCClassifier": "models.lcc",
    "LCKSVDClassifier": "models.ksvd",
    "LRSDLClassifier": "models.lrsdl",
    "LocalCoordinateCoding": "models.lcc",
    "ProtoNNClassifier": "models.protonn",
    "SDLClassifier": "models.sdl",
    "SRCClassifier": "models.src",
    "compare": "experiment.runners.in_memory",
    "export": "exporting.sources",
    "lasso_encode": "coding.lasso",
    "load": "storage.files",
    "load_results": "experiment.comparison",
    "omp_encode": "coding.omp",
    "read_data": "datasets.files",
    "save": "storage.files",
    "simplex_encode": "coding.simplex",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'acdl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"acdl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
