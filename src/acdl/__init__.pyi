from .coding.lasso import lasso_encode as lasso_encode
from .coding.omp import omp_encode as omp_encode
from .coding.simplex import simplex_encode as simplex_encode
from .datasets.files import read_data as read_data
from .experiment.workflows.compare import compare as compare
from .experiment.workflows.comparison import Comparison as Comparison
from .experiment.workflows.comparison import load_results as load_results
from .exporting.sources import export as export
from .models.acdl.classifier import ACDLClassifier as ACDLClassifier
from .models.acdl.paper import PaperACDL as PaperACDL
from .models.acdl_plus.classifier import ACDLPlusClassifier as ACDLPlusClassifier
from .models.baselines.copar import COPARClassifier as COPARClassifier
from .models.baselines.dlsi import DLSIClassifier as DLSIClassifier
from .models.baselines.dpl import DPLClassifier as DPLClassifier
from .models.baselines.fddl import FDDLClassifier as FDDLClassifier
from .models.baselines.gmlvq import GMLVQClassifier as GMLVQClassifier
from .models.baselines.ksvd import DKSVDClassifier as DKSVDClassifier
from .models.baselines.ksvd import KSVDClassifier as KSVDClassifier
from .models.baselines.ksvd import LCKSVDClassifier as LCKSVDClassifier
from .models.baselines.lrsdl import LRSDLClassifier as LRSDLClassifier
from .models.baselines.protonn import ProtoNNClassifier as ProtoNNClassifier
from .models.baselines.sdl import SDLClassifier as SDLClassifier
from .models.baselines.src import SRCClassifier as SRCClassifier
from .models.lcc import LCCClassifier as LCCClassifier
from .models.lcc import LocalCoordinateCoding as LocalCoordinateCoding
from .storage.files import load as load
from .storage.files import save as save

__version__: str

_IMPORTED_AT: float
