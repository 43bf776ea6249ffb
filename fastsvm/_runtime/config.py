"""What this machine offers: an instruction set, some cores and some memory."""

import math
import os
import sys
import time
import warnings
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import fastsvm
from fastsvm._core import runtime

CGROUPS = "/sys/fs/cgroup"
MEMBERSHIP = "/proc/self/cgroup"
LIMITS = "/proc/self/limits"
MEMORY = "/proc/meminfo"
MOST_THREADS = 4096
QUOTA_SECONDS = 1.0  # between readings of the quota, which take as long as a small fit


def instruction_set() -> str:
    """The fastest one that the CPU runs, unless FASTSVM_ISA names another."""
    supported = runtime.supported()
    name = os.environ.get("FASTSVM_ISA") or supported[0]
    if name not in supported:
        raise ValueError(f"FASTSVM_ISA is {name!r}, but this CPU runs only {supported}. Choose one, or unset it.")
    return name


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for. As in joblib, -1 is all the cores, -2 all but one, and so on."""
    if n_jobs is not None and 0 < n_jobs <= MOST_THREADS:
        return int(n_jobs)
    spared = -1 - int(n_jobs) if n_jobs is not None and n_jobs < 0 else 0
    return max(1, usable_cores() - spared)


def usable_cores() -> int:
    """The cores that the process may run on, within OMP_NUM_THREADS, threadpoolctl's limit and any CPU quota."""
    cores = _all_cores()
    asked = fastsvm._OMP_NUM_THREADS.split(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        cores = min(cores, int(asked))
    if "threadpoolctl" in sys.modules:
        cores = min([cores, *(pool.num_threads or cores for pool in _limited_pools())])
    if cores <= 1:
        return 1
    return min([cores, *_cgroup_quotas(time.monotonic() // QUOTA_SECONDS)])


def _all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_share(threads: int) -> float:
    """The available bytes, times these threads' share of the cores, since other fits may be running on the rest.

    It is 0 where the system does not say, which is anywhere but Linux, or if the address space has a limit.
    """
    if _read(LIMITS).partition("Max address space")[2].split()[:1] != ["unlimited"]:
        return 0
    fields = _read(MEMORY).partition("MemAvailable:")[2].split()
    available = 1024 * int(fields[0]) if fields else 0
    room = min([available, *(room for group in _cgroups() for room in _memory_room(*group))])
    cores = min([_all_cores(), *_cgroup_quotas(time.monotonic() // QUOTA_SECONDS)])
    return room * min(threads / cores, 1)


@cache
def _limited_pools() -> list[Any]:
    """The libraries whose thread counts show threadpoolctl's limit, since it keeps none of its own.

    We follow OpenMP's, as we do its variable. Without OpenMP we follow the BLAS's, unless the environment holds that
    library back alone.
    """
    with warnings.catch_warnings(action="ignore"):  # its advice about other libraries is not ours to give
        pools = sys.modules["threadpoolctl"].ThreadpoolController()
    openmp = pools.select(user_api="openmp").lib_controllers
    if openmp:
        return list(openmp)
    blas = pools.select(user_api="blas").lib_controllers
    return [pool for pool in blas if f"{pool.internal_api.upper()}_NUM_THREADS" not in os.environ]


@lru_cache(1)
def _cgroup_quotas(_period: float) -> list[int]:
    """The CPU quota, in whole cores, of each control group that holds this process. A new `_period` reads anew."""
    quotas = []
    for controllers, folder in _cgroups():
        limit = _cpu_limit(controllers, folder)
        if limit and all(map(str.isdecimal, limit)):  # "max" and -1 are no limit
            quotas.append(math.ceil(int(limit[0]) / int(limit[1])))
    return quotas


def _cgroups() -> Iterator[tuple[str, str]]:
    """The controllers and the folder of each control group that holds this process."""
    for line in _read(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        parts = path.rstrip("/").split("/")
        for depth in range(1, len(parts) + 1):
            yield controllers, "/".join(parts[:depth])


def _memory_room(controllers: str, folder: str) -> Iterator[int]:
    """The bytes that one control group has left, if it has a limit."""
    if not controllers:
        limit, used = (_read(f"{CGROUPS}{folder}/memory.{name}") for name in ("max", "current"))
    elif "memory" in controllers.split(","):
        limit, used = (_read(f"{CGROUPS}/memory{folder}/memory.{name}_in_bytes") for name in ("limit", "usage"))
    else:
        return
    if limit.isdecimal() and used.isdecimal():
        yield int(limit) - int(used)


def _cpu_limit(controllers: str, folder: str) -> list[str]:
    """One control group's quota and period, as it writes them. Version 2 of cgroups names no controllers."""
    if not controllers:
        return _read(f"{CGROUPS}{folder}/cpu.max").split()
    if "cpu" in controllers.split(","):
        return [_read(f"{CGROUPS}/cpu{folder}/cpu.cfs_{name}_us") for name in ("quota", "period")]
    return []


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read()).strip()
    except OSError:
        return ""


def show_config() -> None:
    """Print the version, and the instruction set and thread count that a fit would use now.

    The environment variable `FASTSVM_ISA` forces one of the instruction sets that the CPU runs.

    Examples
    --------
    >>> import fastsvm
    >>> fastsvm.show_config()  # doctest: +ELLIPSIS
    fastsvm ...
    instruction set: ... (this CPU runs ...)
    threads: ...
    """
    print(f"fastsvm {fastsvm.__version__}")
    print(f"instruction set: {instruction_set()} (this CPU runs {', '.join(runtime.supported())})")
    print(f"threads: {thread_count(None)}")
