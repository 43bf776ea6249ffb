"""Reading and writing the svmlight format."""

import numpy as np

cimport cython
from cpython.conversion cimport PyOS_double_to_string
from cpython.mem cimport PyMem_Free
from libc.math cimport isfinite
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint64_t
from libc.string cimport strncmp

include "text/parser.pxi"
include "text/writer.pxi"
