"""A program does the same under `python -m fastsvm.accel` as under `python`: output, errors, files and exit status."""

import multiprocessing
import os
import py_compile
import shutil
import signal
import subprocess
import sys
import zipapp
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.sweeps import long, sweep

ACCEL = ["-m", "fastsvm.accel"]
SCRIPT = ["../script.py"]
MODULE = ["-m", "module"]
POSIX = pytest.mark.skipif(os.name != "posix", reason="needs signals or symbolic links")

# It says who it is: while it runs, from a thread that outlives it, and from an exit handler.
SELF_PORTRAIT = """
'''Its docstring.'''
import atexit, pickle, sys, threading

class Own:
    pass

def describe(moment):
    main = sys.modules["__main__"]
    print(moment, vars(main) is globals(), sys.modules.get("__mp_main__", main) is main, list(globals()))
    print(sys.argv, sys.path, __name__, __doc__, __package__, globals().get("__file__"), globals().get("__cached__"))
    print(__spec__ and (__spec__.name, __spec__.origin), type(__builtins__), "numpy" in sys.modules)
    print(getattr(__loader__, "__name__", type(__loader__)), getattr(__loader__, "path", None))
    with open(f"{moment}.pickle", "wb") as file:
        pickle.dump(Own(), file)

def outlive():
    threading.main_thread().join()
    describe("thread")

describe("start")
import multiprocessing
print(type(multiprocessing.__loader__), type(multiprocessing.__spec__.loader))
atexit.register(describe, "exit")
threading.Thread(target=outlive).start()
"""

POOLS = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

@dataclass
class Own:
    value: object

def answer(question):
    return Own((question, __name__, sys.argv, sys.path[0]))

if __name__ == "__main__":
    for method in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context(method)
        with context.Pool(1) as pool:
            result = pool.apply_async(answer, [Own(method)]).get(60)
            print(result, type(result) is Own, flush=True)
        with ProcessPoolExecutor(1, context) as pool:
            print(pool.submit(answer, Own(method)).result(60), flush=True)
    from joblib import Parallel, delayed
    print(Parallel(2)(delayed(answer)(Own(k)) for k in range(2)))
    late = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    late.submit(answer, Own("after the last line")).add_done_callback(lambda done: print(done.result()))
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str
    files: dict[str, bytes]


@pytest.fixture
def python(tmp_path):
    """Runs Python in an empty folder, beside the programs that `tmp_path` holds."""

    def run(*arguments, given=""):
        folder = tmp_path / "work"
        folder.mkdir()
        paths = [str(tmp_path / "modules"), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        options = {"cwd": folder, "env": environment, "capture_output": True, "text": True, "timeout": 200}
        ran = subprocess.run([sys.executable, *arguments], input=given, **options)
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        shutil.rmtree(folder)
        return Outcome(ran.returncode, ran.stdout, ran.stderr, files)

    return run


@pytest.fixture
def write(tmp_path):
    """Stores one program in every form that Python can run."""

    def write(source):
        for name in ("script.py", "modules/module.py", "modules/package/__main__.py", "folder/__main__.py"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(source)
        (tmp_path / "modules/package/__init__.py").write_text("import sys; print(sys.argv)")
        zipapp.create_archive(tmp_path / "folder", tmp_path / "archive.zip")
        py_compile.compile(tmp_path / "script.py", tmp_path / "compiled.pyc", quiet=2)
        if os.name == "posix":
            (tmp_path / "link.py").symlink_to(Path("modules/module.py"))

    return write


@pytest.fixture
def same(python):
    """The outcome of a command line, which accel must not change."""

    def same(*program, options=(), given=""):
        plain = python(*options, *program, given=given)
        assert python(*options, *ACCEL, *program, given=given) == plain
        return plain

    return same


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    "program",
    [
        ["../script.py"],
        ["--", "../script.py"],
        ["../compiled.pyc"],
        pytest.param(["../link.py"], marks=POSIX),
        ["../folder"],
        ["../archive.zip"],
        ["-m", "module"],
        ["-mmodule"],
        ["-m", "package"],
        ["-c", SELF_PORTRAIT],
        ["-"],
    ],
    ids=lambda program: " ".join(program)[:16],
)
def test_what_a_program_knows_of_itself(program, write, same):
    write(SELF_PORTRAIT)
    ran = same(*program, "--", "-v", "--verbose", "-h", "-m", "", "-c", "two words", given=SELF_PORTRAIT)
    assert (ran.status, ran.err) == (0, "")
    assert [b"Own" in pickled for pickled in ran.files.values()] == [True] * 3


@pytest.mark.parametrize("program", [["../script.py"], ["../folder"], ["-c", SELF_PORTRAIT]], ids=["file", "dir", "c"])
def test_pythons_own_options(program, write, same):
    write(SELF_PORTRAIT + "assert False")
    assert same(*program, options=["-P", "-OO"]).status == 0


def test_standard_input(write, same):
    write("print(input()[::-1])")
    assert same("../script.py", given="data\n").out == "atad\n"
    assert same(given="import sys; print(sys.argv)").out == "['']\n"


@pytest.mark.parametrize("program", [SCRIPT, MODULE], ids=" ".join)
@pytest.mark.long
def test_the_programs_classes_go_to_workers_and_back(program, write, same):
    write(POOLS)
    ran = same(*program, "--verbose")
    assert ran.status == 0
    assert "after the last line" in ran.out


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("program", [SCRIPT, long(MODULE)], ids=" ".join)
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit()", 0),
        ("sys.exit(3)", 3),
        ("sys.exit('a reason')", 1),
        ("fail()", 1),
        ("raise StopIteration", 1),
        ("try: fail()\nexcept ZeroDivisionError as error: raise KeyError('second') from error", 1),
        ("sys.excepthook = lambda *error: print(traceback.format_exception(*error)); fail()", 1),
        ("def broken(:", 1),
        pytest.param("signal.raise_signal(signal.SIGINT)", -signal.SIGINT, marks=POSIX),
    ],
)
def test_how_a_program_ends(program, ending, status, write, same):
    write(
        "import atexit, signal, sys, traceback\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "atexit.register(lambda: print(sys.argv, sys.excepthook.__name__))\n"
        "def fail(): 1 / 0\n" + ending
    )
    assert same(*program).status == status


@pytest.mark.parametrize("program", [["absent.py"], ["-m", "absent"], ["-m", "json.absent"], ["."]], ids=" ".join)
def test_a_program_that_is_not_there(program, same):
    assert same(*program).status in (1, 2)


@pytest.mark.parametrize(("arguments", "words"), [(["-m"], "needs an argument"), (["-u", "x.py"], "go before -m")])
def test_a_wrong_command_line(arguments, words, python):
    ran = python(*ACCEL, *arguments)
    assert ran.status == 2
    assert words in ran.err


@pytest.mark.long
def test_a_script_sets_its_environment_before_the_libraries_load(write, same):
    write(
        "import os\n"
        "os.environ.update(OMP_NUM_THREADS='1', OPENBLAS_NUM_THREADS='1', SKLEARN_ASSUME_FINITE='1')\n"
        "import sklearn.svm, threadpoolctl\n"
        "from fastsvm._runtime.config import thread_count\n"
        "print({pool['num_threads'] for pool in threadpoolctl.threadpool_info()}, thread_count(None))\n"
        "print(sklearn.get_config()['assume_finite'])\n"
    )
    assert same("../script.py").out == "{1} 1\nTrue\n"


@pytest.mark.parametrize(
    ("start", "fits"),
    [
        ("import sklearn.linear_model", 1),  # it imports sklearn.svm, which imports it in turn
        long("import importlib.util; importlib.util.find_spec('sklearn.svm').loader.is_package('sklearn.svm')", 1),
        long("import fastsvm.accel; fastsvm.accel.uninstall()", 0),
    ],
)
def test_scikit_learn_is_patched_when_it_is_imported(start, fits, python):
    ran = python(*ACCEL, "-v", "-c", f"{start}\nfrom sklearn.svm import SVC\nSVC().fit([[0], [1]], [0, 1])")
    assert (ran.status, ran.err) == (0, "fastsvm.accel: SVC.fit ran in fastsvm\n" * fits)


@pytest.mark.parametrize("method", sweep(multiprocessing.get_all_start_methods(), quick=["spawn"]))
def test_workers_inherit_accel_from_a_program_that_never_imports_scikit_learn(method, write, python):
    write(
        "import multiprocessing\n"
        "def fit():\n"
        "    from sklearn.svm import SVC\n"
        "    SVC().fit([[0], [1]], [0, 1])\n"
        "def start(method, job, *arguments):\n"
        "    worker = multiprocessing.get_context(method).Process(target=job, args=arguments)\n"
        "    worker.start()\n"
        "    worker.join()\n"
        "if __name__ == '__main__':\n"
        f"    start({method!r}, start, {method!r}, fit)\n"
    )
    ran = python(*ACCEL, "-v", "../script.py")
    assert ran.err == "fastsvm.accel: SVC.fit ran in fastsvm\n"
