from .coding.lasso import lasso_encode as lasso_encode
from .coding.omp import omp_encode as omp_encode
from .coding.simplex import simplex_encode as simplex_encode
from .datasets.files import read_data as read_data
from .experiment.comparison import Comparison as Comparison
from .experiment.comparison import load_results as load_results
from .experiment.runners.in_memory import compare as compare
from .exporting.sources import export as export
from .models.acdl import ACDLClassifier as ACDLClassifier
from .models.copar import COPARClassifier as COPARClassifier
from .models.dlsi import DLSIClassifier as DLSIClassifier
from .models.dpl import DPLClassifier as DPLClassifier
from .models.fddl import FDDLClassifier as FDDLClassifier
from .models.gmlvq import GMLVQClassifier as GMLVQClassifier
from .models.ksvd import DKSVDClassifier as DKSVDClassifier
from .models.ksvd import KSVDClassifier as KSVDClassifier
from .models.ksvd import LCKSVDClassifier as LCKSVDClassifier
from .models.lcc import LCCClassifier as LCCClassifier
from .models.lcc import LocalCoordinateCoding as LocalCoordinateCoding
from .models.lrsdl import LRSDLClassifier as LRSDLClassifier
from .models.plus.classifier import ACDLPlusClassifier as ACDLPlusClassifier
from .models.protonn import ProtoNNClassifier as ProtoNNClassifier
from .models.sdl import SDLClassifier as SDLClassifier
from .models.src import SRCClassifier as SRCClassifier
from .storage.files import load as load
from .storage.files import save as save

__version__: str
