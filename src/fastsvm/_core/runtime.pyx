"""What every solver runs on: instruction sets, memory, threads, a Cholesky solve and an active-set method."""

import _thread
from contextvars import ContextVar

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
)
from cython cimport floating
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memmove, memset

cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int is_interruptible) nogil

include "runtime/simd.pxi"
include "runtime/memory.pxi"
include "runtime/thread.pxi"
include "runtime/team.pxi"
include "runtime/cholesky.pxi"
include "runtime/pivoting.pxi"
include "runtime/random.pxi"
include "runtime/scans.pxi"
