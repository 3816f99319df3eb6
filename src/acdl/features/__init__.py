"""scikit-learn transformers from images and tables to features."""

from acdl.features._backbone import Backbone
from acdl.features._lenet import LeNet
from acdl.features._sparse_pca import SparsePCASelector
from acdl.features._spm import SpatialPyramid
from acdl.features._surf import SurfWords
from acdl.features._table import TableEncoder

__all__ = ["Backbone", "LeNet", "SparsePCASelector", "SpatialPyramid", "SurfWords", "TableEncoder"]
