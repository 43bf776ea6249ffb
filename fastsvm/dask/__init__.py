"""SVC, SVR and LinearSVC for Dask arrays and frames. docs/large-data.md describes them.

They run the local estimators' solvers over rows that stay on the workers, and reach the same optimum.
"""

from fastsvm.dask._kernel_estimators import SVC, SVR
from fastsvm.dask._linear_estimators import LinearSVC

__all__ = ["SVC", "SVR", "LinearSVC"]
