"""Estimators for Dask arrays and frames. docs/large-data.md describes them.

They run the local estimators' solvers over rows that stay on the workers. The exact ones reach the same optimum.
"""

from fastsvm.dask._budget_estimators import BudgetSVC, BudgetSVR
from fastsvm.dask._kernel_estimators import SVC, SVR
from fastsvm.dask._linear_estimators import LinearSVC

__all__ = ["SVC", "SVR", "BudgetSVC", "BudgetSVR", "LinearSVC"]
