# What the dual solver may cimport.

cimport cython

from fastsvm._core.runtime cimport Buffer, Team, simd_isa, simd_ops

include "kernel/source.pxd"
include "kernel/cache.pxd"
include "kernel/bound.pxd"
