"""Imports, threads, forks, memory and the caller's arrays."""

import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import fastsvm
from fastsvm import SVC, SVR, LinearSVC
from fastsvm._runtime import config
from fastsvm.kernels import kernel_matrix
from tests.problems import assert_same_bits, blobs, noise


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_fit_imports_nothing_heavy():
    code = """if True:
        import sys, fastsvm
        fastsvm.SVC().fit([[0], [1]], [0, 1]).predict([[2]])
        print(*{"sklearn", "scipy", "tqdm", "pandas", "matplotlib", "numpy.random"} & set(sys.modules))"""
    assert run_python(code) == ""


def test_importing_an_estimator_loads_neither_its_solver_nor_its_model():
    code = """if True:
        import sys
        from fastsvm import SVC
        later = "fastsvm._solve.dual.", "fastsvm._model.", "fastsvm._predict."
        print(*[name for name in sys.modules if name.startswith(later)])"""
    assert run_python(code) == ""


def test_errors_and_warnings_work_without_scikit_learn():
    code = """if True:
        import warnings, fastsvm
        warnings.simplefilter("error")
        for misuse in (lambda m: m.predict([[0]]), lambda m: m.fit([[0], [1]], [0, 1])):
            try:
                misuse(fastsvm.SVC(max_iter=0))
            except (ValueError, UserWarning) as error:
                print(type(error).__name__)"""
    assert run_python(code).split() == ["NotFittedError", "ConvergenceWarning"]


def test_fork_after_a_fit():
    code = """if True:
        import os, numpy as np, fastsvm
        X = np.random.default_rng(0).normal(size=(4000, 8))
        fit = lambda: fastsvm.SVC(n_jobs=2).fit(X, X[:, 0] * X[:, 1] > 0).dual_coef_
        expected = fit()
        if os.fork() == 0:
            os._exit(7 if np.array_equal(fit(), expected) else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert run_python(code) == "7"


@pytest.mark.threads
def test_concurrent_fits_and_predictions():
    problems = [blobs(1500, classes=2 + seed % 3, seed=seed) for seed in range(6)]
    threads = threading.enumerate()
    alone = [SVC(n_jobs=2).fit(*problem) for problem in problems]
    assert threading.enumerate() == threads
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda problem: SVC(n_jobs=2).fit(*problem), problems))
        shared = list(pool.map(together[1].decision_function, [X for X, _ in problems]))
    for model, other, (X, _), values in zip(alone, together, problems, shared, strict=True):
        assert_same_bits(model, other)
        np.testing.assert_array_equal(values, alone[1].decision_function(X))


@pytest.fixture
def eager_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.threads
@pytest.mark.usefixtures("eager_switches")
@pytest.mark.parametrize("batch", [1, 3, 8])
@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_matrix], ids=["float64", "float32", "csr"])
@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear"), SVR(), LinearSVC()], ids=repr)
def test_threads_that_share_a_model_each_get_their_own_rows_answers(model, container, batch):
    """numpy lets other threads run while it copies more than 500 numbers."""
    X, y = noise(120, 800, classes=3)
    model.fit(container(X), y)
    answer = getattr(model, "decision_function", model.predict)
    batches = [container(X[start : start + batch]) for start in range(100)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(answer, batches))
    np.testing.assert_array_equal(together, [answer(rows) for rows in batches])


def test_a_system_that_refuses_threads_gets_the_same_model(monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    X, y = blobs(4000, classes=3)
    expected = SVC(n_jobs=1).fit(X, y)
    monkeypatch.setattr("_thread.start_new_thread", refuse)
    assert_same_bits(SVC(n_jobs=6).fit(X, y), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads its own size from /proc")
def test_a_memory_cap_under_which_threads_cannot_start():
    code = """if True:
        import resource, numpy as np, fastsvm
        X = np.random.default_rng(0).normal(size=(3000, 8))
        fit = lambda n_jobs: fastsvm.SVC(n_jobs=n_jobs).fit(X, np.arange(3000) % 3 + (X[:, 0] > 1)).dual_coef_
        expected = fit(1)
        for spare in range(0, 40 << 20, 2 << 20):
            size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + spare, -1))
            try:
                outcome = np.array_equal(fit(8), expected)
            except MemoryError:
                outcome = "MemoryError"
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            print(outcome)"""
    outcomes = run_python(code).split()
    assert len(outcomes) == 20
    assert set(outcomes) <= {"True", "MemoryError"}


@pytest.mark.parametrize("imports", ["threadpoolctl", "threadpoolctl, sklearn.cluster"], ids=["BLAS", "OpenMP"])
@pytest.mark.quick_one_in(2)
def test_threadpoolctls_limit_is_obeyed(imports, monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    code = f"""if True:
        import os, numpy, {imports}
        from fastsvm._runtime import config
        os.sched_getaffinity = lambda _: range(8)
        config.MEMBERSHIP = os.devnull
        for limit in (1, 3):
            with threadpoolctl.threadpool_limits(limit):
                print(config.thread_count(None), config.thread_count(5))"""
    assert run_python(code).split() == ["1", "5", "3", "5"]


def test_ctrl_c_reaches_into_a_wide_gram_matrix(ctrl_c):
    X = np.random.default_rng(0).random((1500, 20_000), np.float32)
    assert ctrl_c(lambda: [kernel_matrix(X, kernel="chi2", gamma=1e-4) for _ in range(100)], after=0.5) < 2


def test_a_read_only_memmap_is_neither_changed_nor_copied(tmp_path):
    X, y = blobs(20000, 100, spread=0.05)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped, weights = np.load(tmp_path / "X.npy", mmap_mode="r"), np.ones(len(y))
    y.flags.writeable = weights.flags.writeable = False
    tracemalloc.start()
    score = SVC().fit(mapped, y, weights).score(mapped, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == 1
    assert peak < mapped.nbytes


def test_show_config(isa, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    out = run_python("import fastsvm; fastsvm.show_config()")
    assert f"instruction set: {isa} " in out
    assert out.endswith("threads: 1")


def test_omp_num_threads_is_read_once(monkeypatch):
    """Dask's LocalCluster sets it while it is open."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    code = """if True:
        import os, fastsvm
        os.sched_getaffinity, os.environ["OMP_NUM_THREADS"] = lambda _: range(8), "1"
        from fastsvm._runtime import config
        config.MEMBERSHIP = os.devnull
        fastsvm.show_config()"""
    assert run_python(code).endswith("threads: 8")


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("FASTSVM_ISA", "mmx")
    with pytest.raises(ValueError, match=r"FASTSVM_ISA is 'mmx'.*baseline"):
        SVC().fit(*blobs())


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_threads_follow_the_cgroup_quota(tmp_path, monkeypatch, membership, files, cores):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(config, "CGROUPS", str(tmp_path))
    monkeypatch.setattr(config, "MEMBERSHIP", str(tmp_path / "membership"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(fastsvm, "_OMP_NUM_THREADS", "")
    monkeypatch.setattr(config, "_limited_pools", list)
    monkeypatch.setattr(config, "QUOTA_SECONDS", 1e-9)
    assert [config.thread_count(n_jobs) for n_jobs in (None, -1, -2, -99, 20)] == [cores, cores, cores - 1, 1, 20]


@pytest.mark.parametrize(
    ("files", "megabytes"),
    [
        ({}, 16_384),
        ({"a/memory.max": str(40 << 30), "a/memory.current": str(8 << 30), "a/b/memory.max": "max"}, 8192),
        ({"memory/memory.limit_in_bytes": str(9 << 30), "memory/memory.usage_in_bytes": str(1 << 30)}, 2048),
        ({"a/memory.max": str(2 << 30), "a/memory.current": "0"}, 1024),
        ({"meminfo": ""}, 1024),
        ({"limits": "Max address space  4000000000  unlimited  bytes"}, 1024),
    ],
)
def test_an_automatic_cache_takes_its_share_of_the_free_memory(tmp_path, monkeypatch, files, megabytes):
    usual = {"membership": "0::/a/b\n4:memory:/", "meminfo": f"MemFree: 1 kB\nMemAvailable: {64 << 20} kB"}
    usual["limits"] = "Max address space  unlimited  unlimited  bytes"
    monkeypatch.setattr(config, "LIMITS", str(tmp_path / "limits"))
    for name, text in (usual | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(config, "CGROUPS", str(tmp_path))
    monkeypatch.setattr(config, "MEMBERSHIP", str(tmp_path / "membership"))
    monkeypatch.setattr(config, "MEMORY", str(tmp_path / "meminfo"))
    monkeypatch.setattr(config, "_all_cores", lambda: 8)
    monkeypatch.setattr(config, "QUOTA_SECONDS", 1e-9)

    def limit(**params):
        return fastsvm.SVC(**params)._begin().row_cache_bytes(10**6) / 2**20

    assert limit(n_jobs=8) == limit(n_jobs=50) == megabytes
    assert limit(n_jobs=2) == max(megabytes / 4, 1024)
    assert limit(n_jobs=8, cache_size=1024) == 1024
