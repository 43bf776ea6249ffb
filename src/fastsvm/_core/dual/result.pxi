"""How a solve ended, and which way it went.

From shard.pxi it takes Certificate.
"""

cdef enum Status:
    RUNNING, CONVERGED, MAX_ITER, BUDGET, MAX_TIME, CALLBACK, STALLED, UNBOUNDED, VANISHED, OVERFLOW, NO_MARGIN

STATUS_NAMES = ("running", "converged", "max_iter", "budget", "max_time", "callback", "stalled", "unbounded",
                "vanished", "overflow", "no_margin")


cdef enum:  # flags for the detours: what a solve used besides SMO in this process, on the bound kernel's values
    ON_WORKERS = 1
    LINEAR_SHORTCUT = 2
    PIVOTED = 4
    IN_FLOAT64 = 8
    MERGED = 16

DETOURS = {"Dask workers": ON_WORKERS, "merged rows": MERGED, "linear shortcut": LINEAR_SHORTCUT,
           "active-set method": PIVOTED, "float64 steps": IN_FLOAT64}


cdef struct RoundCounts:  # how many rounds took each route
    Py_ssize_t nested, lazy, whole_block, working_set, neighbourhood, fresh, own_rows, float64, pivoting


cdef struct Result:
    Certificate proof
    Status status
    Py_ssize_t steps
    Py_ssize_t evaluations  # of the kernel
    double seconds
    double raised_nu  # where the nu that was asked for has no margin, the one that was used; else 0
    int detours
