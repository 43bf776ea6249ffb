"""Exact support vector machines on SIMD tiles and threads, with scikit-learn's interface."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "SVC",
    "SVCCV",
    "SVDD",
    "SVR",
    "SVRCV",
    "BudgetSVC",
    "BudgetSVR",
    "KernelSGDClassifier",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "NystroemSVC",
    "NystroemSVR",
    "OneClassSVM",
    "QuantileSVR",
    "SGDClassifier",
    "SGDOneClassSVM",
    "SGDRegressor",
    "TableEncoder",
    "compress",
    "from_sklearn",
    "l1_min_c",
    "load",
    "save",
    "show_config",
    "to_sklearn",
]

# Read once, as OpenMP does: Dask's LocalCluster sets it for its workers, and leaves it set while it is open.
_OMP_NUM_THREADS = os.environ.get("OMP_NUM_THREADS", "")

# Each name's module is loaded when the name is first used, which keeps the import quick.
_NAMES = {
    "_runtime.config": ["show_config"],
    "_estimators.svm.classifiers": ["SVC", "NuSVC"],
    "_estimators.sgd.kernel": ["KernelSGDClassifier"],
    "_estimators.linear.svm": ["LinearSVC", "LinearSVR", "l1_min_c"],
    "_estimators.sgd.linear": ["SGDClassifier", "SGDRegressor"],
    "_estimators.sgd.outliers": ["SGDOneClassSVM"],
    "_estimators.svm.outliers": ["OneClassSVM", "SVDD"],
    "_estimators.svm.quantiles": ["QuantileSVR"],
    "_estimators.svm.regressors": ["SVR", "NuSVR"],
    "_estimators.nystroem": ["NystroemSVC", "NystroemSVR"],
    "_estimators.budget": ["BudgetSVC", "BudgetSVR"],
    "_compression.api": ["compress"],
    "_search.estimators": ["SVCCV", "SVRCV"],
    "_estimators.encoder": ["TableEncoder"],
    "_model_file": ["load", "save"],
    "_sklearn.conversion": ["from_sklearn", "to_sklearn"],
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
_MODULES = ["accel", "dask", "explain", "io", "kernels", "losses", "model_selection", "plot"]

if TYPE_CHECKING:
    from fastsvm._compression.api import compress
    from fastsvm._estimators.budget import BudgetSVC, BudgetSVR
    from fastsvm._estimators.encoder import TableEncoder
    from fastsvm._estimators.linear.svm import LinearSVC, LinearSVR, l1_min_c
    from fastsvm._estimators.nystroem import NystroemSVC, NystroemSVR
    from fastsvm._estimators.sgd.kernel import KernelSGDClassifier
    from fastsvm._estimators.sgd.linear import SGDClassifier, SGDRegressor
    from fastsvm._estimators.sgd.outliers import SGDOneClassSVM
    from fastsvm._estimators.svm.classifiers import SVC, NuSVC
    from fastsvm._estimators.svm.outliers import SVDD, OneClassSVM
    from fastsvm._estimators.svm.quantiles import QuantileSVR
    from fastsvm._estimators.svm.regressors import SVR, NuSVR
    from fastsvm._model_file import load, save
    from fastsvm._runtime.config import show_config
    from fastsvm._search.estimators import SVCCV, SVRCV
    from fastsvm._sklearn.conversion import from_sklearn, to_sklearn
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"fastsvm.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'fastsvm' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"fastsvm.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_MODULES})
