# What stochastic gradient descent may cimport.

cimport cython

from fastsvm._core.runtime cimport MatrixView

include "linear/design.pxd"
