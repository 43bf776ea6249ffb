"""scikit-learn's own classes on our solver: the same answers, errors and warnings, wherever they are called from."""

import inspect
import subprocess
import sys
import textwrap
import warnings
from itertools import product

import numpy as np
import pytest
import scipy.sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import fastsvm
from fastsvm import accel
from fastsvm._sklearn import private
from tests.problems import CONVEX, FAMILY, KERNELS, assert_alike, blobs, outputs, task, without_fastsvm
from tests.reference import dense
from tests.sweeps import in_turn, long

pytestmark = pytest.mark.filterwarnings("ignore:.*[Pp]rob.*deprecated:FutureWarning")
LINEAR = {"tol": 1e-8, "max_iter": 10**6, "random_state": 0}
MODELS = [
    *(getattr(svm, kind.__name__)(tol=1e-7, **KERNELS[name]) for kind in FAMILY for name in CONVEX),
    svm.SVC(tol=1e-7, class_weight="balanced", decision_function_shape="ovo"),
    svm.NuSVC(tol=1e-7, class_weight={0: 3}, break_ties=True),
    svm.SVC(tol=1e-7, kernel=lambda A, B: dense(A @ B.T) ** 2),
    svm.LinearSVC(**LINEAR, intercept_scaling=3, class_weight={0: 3}),
    svm.LinearSVC(**LINEAR, loss="hinge", fit_intercept=False),
    svm.LinearSVC(**LINEAR, penalty="l1"),
    svm.LinearSVC(**LINEAR, multi_class="crammer_singer"),
    svm.LinearSVR(**LINEAR, epsilon=0.1),
    svm.LinearSVR(**LINEAR, loss="squared_epsilon_insensitive", dual=False),
]


@pytest.fixture
def accelerated(capsys):
    """Calls a function with accel installed, and gives its result and the log."""

    def call(job):
        capsys.readouterr()
        assert accel.install(verbose=True)
        try:
            return job(), capsys.readouterr().err
        finally:
            accel.uninstall()

    return call


def python(tmp_path, code, *arguments):
    (tmp_path / "script.py").write_text(textwrap.dedent(code))
    return subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("model", "classes", "form"),
    in_turn(MODELS, product([2, 3], [np.asarray, scipy.sparse.csr_matrix])),
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else None,
)
@pytest.mark.quick_one_in(5)
def test_models_are_the_same(accelerated, model, classes, form):
    X, y = task(type(model), classes=classes)
    X[:, 0] += y  # or nu leaves no margin
    X, weights, queries = form(X), 1 + np.arange(len(y)) % 2, form(blobs(3000, seed=1)[0])
    theirs = clone(model).fit(X, y, weights)
    ours, log = accelerated(lambda: clone(model).fit(X, y, weights))
    assert log == f"fastsvm.accel: {type(model).__name__}.fit ran in fastsvm\n"
    assert vars(ours).keys() == vars(theirs).keys()
    for name, wanted in vars(theirs).items():
        got = vars(ours)[name]
        assert type(got) is type(wanted), name
        assert (getattr(got, "dtype", 0), getattr(got, "ndim", 0)) == (
            getattr(wanted, "dtype", 0),
            getattr(wanted, "ndim", 0),
        )
    assert_alike(outputs(ours, X), outputs(theirs, X), atol=2e-3 * np.abs(outputs(theirs, X)).max())
    served, _ = accelerated(lambda: [outputs(ours, queries), ours.predict(queries)])
    for got, wanted in zip(served, [outputs(ours, queries), ours.predict(queries)], strict=True):
        assert_alike(got, wanted, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities(accelerated, classes):
    X, y = blobs(1500, classes=classes)
    model = svm.SVC(probability=True, random_state=0)
    served, log = accelerated(lambda: model.fit(X, y).predict_proba(X))
    assert "SVC.predict_proba ran in fastsvm" in log
    assert_alike(served, model.predict_proba(X), atol=1e-9)
    assert np.abs(served - model.fit(X, y).predict_proba(X)).mean() < 0.01


class Removed:
    """An attribute that is gone, except for the code in `sklearn.svm` that would have gone with it."""

    def __init__(self, value):
        self.value = value

    def __get__(self, model, kind):
        if not sys._getframe(1).f_globals["__name__"].startswith("sklearn.svm"):
            raise AttributeError("It has been removed.")
        return self.value

    def __set__(self, model, value):
        pass


def drop_probability(monkeypatch, kind):
    original = kind.__init__
    signature = inspect.signature(original)

    def init(self, **params):
        new_signature.bind(self, **params)
        original(self, **params)

    kept = [each for name, each in signature.parameters.items() if name != "probability"]
    new_signature = signature.replace(parameters=kept)
    init.__signature__ = new_signature
    monkeypatch.setattr(kind, "__init__", init)


@pytest.fixture
def without_probability(monkeypatch):
    """scikit-learn as it has announced that it will be."""
    if not private.has_probabilities():
        return
    unset = {"probability": False, "_effective_probability": False, "_probA": np.zeros(0), "_probB": np.zeros(0)}
    for name, value in unset.items():
        monkeypatch.setattr(svm._base.BaseLibSVM, name, Removed(value), raising=False)
    for name in ("predict_proba", "predict_log_proba", "_dense_predict_proba", "_sparse_predict_proba"):
        monkeypatch.delattr(svm._base.BaseSVC, name)
    drop_probability(monkeypatch, svm.SVC)
    drop_probability(monkeypatch, svm.NuSVC)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR"])
def test_a_scikit_learn_without_probability(without_probability, accelerated, name):
    X, y = blobs(1500, classes=3)
    model = getattr(svm, name)(tol=1e-6)
    assert not hasattr(model, "probability")
    served, log = accelerated(lambda: outputs(model.fit(X, y), X))
    assert log.count("ran in fastsvm") == 2
    assert_alike(served, outputs(model.fit(X, y), X), atol=1e-2)


def test_conversions_with_a_scikit_learn_without_probability(without_probability):
    X, y = blobs(classes=3)
    theirs = svm.SVC().fit(X, y)
    assert_alike(outputs(fastsvm.from_sklearn(theirs), X), outputs(theirs, X), atol=1e-9)
    ours = fastsvm.SVC(probability=True).fit(X, y)
    with pytest.warns(UserWarning, match="calibration is left behind"):
        assert_alike(outputs(fastsvm.to_sklearn(ours), X), outputs(ours, X), atol=1e-9)


def test_a_precomputed_kernel(accelerated):
    X, y = blobs()
    model = svm.SVC(kernel="precomputed", tol=1e-7)
    served, log = accelerated(lambda: model.fit(X @ X.T, y).decision_function(X[:9] @ X.T))
    assert "SVC.fit ran in fastsvm" in log
    assert_alike(served, model.fit(X @ X.T, y).decision_function(X[:9] @ X.T), atol=1e-3)


def outcome(job):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = job()
        except Exception as error:
            result = repr(error)
    return result, [(warning.category, str(warning.message), warning.filename) for warning in caught]


X, y = blobs(classes=3)


@pytest.mark.parametrize(
    ("model", "rows", "weights"),
    [
        (svm.SVC(C=-1), X, None),
        (svm.SVC(kernel="laplacian"), X, None),
        (svm.SVC(), np.where(X > 2, np.nan, X), None),
        (svm.SVC(), X, 0 * y),
        (svm.SVC(), X, 1.0 * (y > 0)),
        (svm.SVC(), X, y - 0.5),
        (svm.SVC(max_iter=3), X, None),
        (svm.SVC(kernel="precomputed"), X, None),
        (svm.NuSVC(nu=0.9), X, 1 + 9 * y),
        (svm.OneClassSVM(nu=1), X, None),
        (svm.LinearSVC(max_iter=1, random_state=0), X, None),
        (svm.LinearSVC(penalty="l1", loss="hinge"), X, None),
    ],
)
def test_errors_and_warnings_are_scikit_learns(accelerated, model, rows, weights):
    def job():
        return clone(model).fit(rows, y, weights).predict(rows).tolist()

    got, log = accelerated(lambda: outcome(job))
    assert got == outcome(job)
    assert "fit ran in fastsvm" not in log


def test_the_log_says_why_a_job_was_handed_back(accelerated):
    _, log = accelerated(lambda: LogisticRegression(solver="liblinear").fit(X, y > 0))
    assert log == "fastsvm.accel: LogisticRegression.fit ran in scikit-learn: it is not an SVM.\n"


def test_subclasses_and_pickles(accelerated):
    class Doubled(svm.SVC):
        def fit(self, X, y):
            return super().fit(2 * X, y)

    assert "Doubled.fit ran in fastsvm" in accelerated(lambda: Doubled().fit(X, y))[1]
    model, _ = accelerated(lambda: svm.SVC().fit(X, y))
    assert_alike(without_fastsvm(model, X), model.decision_function(X))


def test_a_changed_attribute_is_obeyed(accelerated):
    X, y = blobs(2000)
    model = svm.SVR().fit(X, y)

    def job():
        model.predict(X)
        model.support_vectors_[:] *= 2
        return model.predict(X)

    served, log = accelerated(job)
    assert log.count("ran in fastsvm") == 2
    assert_alike(served, model.predict(X), atol=1e-9)


def test_uninstall_leaves_no_trace(accelerated):
    def functions():
        return [getattr(seam.owner, seam.name) for seam in private.seams()]

    before, state = functions(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert accelerated(lambda: (accel.install(), functions()))[0][1] != before
    assert functions() == before
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("name", ["sign_of", "seams"])
def test_an_unknown_scikit_learn_is_left_alone(monkeypatch, name):
    before, seams = svm.SVC._dense_fit, private.seams()
    monkeypatch.setattr(private, name, {"sign_of": lambda model: 1.0, "seams": lambda: seams[1:]}[name])
    with pytest.warns(UserWarning, match="left as it was"):
        assert not accel.install()
    assert svm.SVC._dense_fit is before


@pytest.mark.long
@pytest.mark.parametrize("program", [["script.py"], ["-m", "script"]])
def test_the_command(tmp_path, program):
    code = """
        import sys
        from sklearn.svm import SVC
        print(__name__, sys.argv[1:], SVC().fit([[0], [1]], [5, 7]).predict([[1]]))
        sys.exit(3)
    """
    ran = python(tmp_path, code, "-m", "fastsvm.accel", "--verbose", *program, "-m", "--verbose", "--", "x")
    assert (ran.returncode, ran.stdout) == (3, "__main__ ['-m', '--verbose', '--', 'x'] [7]\n")
    assert "SVC.fit ran in fastsvm" in ran.stderr
    assert python(tmp_path, code, "-m", "fastsvm.accel", *program).stderr == ""


@pytest.mark.long
@pytest.mark.parametrize("start", [["script.py", "install"], ["-m", "fastsvm.accel", "-v", "script.py"]])
def test_workers(tmp_path, start):
    code = """
        import multiprocessing, sys
        from joblib import Parallel, delayed
        from sklearn.svm import SVC, SVR

        def fit(kind):
            kind().fit([[0], [1]], [0, 1])

        if __name__ == "__main__":
            Parallel(2)(delayed(abs)(i) for i in range(4))  # these workers are there before install()
            if "install" in sys.argv:
                import fastsvm.accel
                fastsvm.accel.install(verbose=True)
            Parallel(2)(delayed(fit)(SVC) for _ in range(4))
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(fit, (SVR,))
            import fastsvm.accel
            fastsvm.accel.uninstall()
            Parallel(2)(delayed(fit)(SVC) for _ in range(4))
    """
    ran = python(tmp_path, code, *start)
    assert ran.stderr.splitlines() == [f"fastsvm.accel: {name}.fit ran in fastsvm" for name in ["SVC"] * 4 + ["SVR"]]


@pytest.mark.long
def test_the_notebook_extension(tmp_path):
    code = """
        from IPython.core.interactiveshell import InteractiveShell
        from sklearn.svm import SVC
        shell, original = InteractiveShell(), SVC._dense_fit
        for line in ("%load_ext fastsvm.accel", "%unload_ext fastsvm.accel"):
            shell.run_cell(line)
            print(SVC._dense_fit is original)
    """
    assert python(tmp_path, code, "script.py").stdout.split() == ["False", "True"]


def nilearn_decoder():
    from nibabel import Nifti1Image
    from nilearn.decoding import Decoder

    X, y = blobs(80, 216, spread=0.5)
    scans, mask = Nifti1Image(X.T.reshape(6, 6, 6, -1), np.eye(4)), Nifti1Image(np.ones((6, 6, 6), np.int8), np.eye(4))
    decoder = Decoder("svc", mask, cv=3, screening_percentile=100, param_grid={"C": [0.1]}).fit(scans, y)
    return decoder.predict(scans), decoder.coef_


def pyod_detector():
    from pyod.models.ocsvm import OCSVM

    detector = OCSVM(tol=1e-6).fit(blobs(600)[0])
    return detector.labels_, detector.decision_scores_


def imblearn_sampler():
    from imblearn.over_sampling import SVMSMOTE

    X, y = blobs(400, classes=4)
    return SVMSMOTE(random_state=0).fit_resample(X, y == 0)[::-1]


@pytest.mark.filterwarnings("ignore")  # these packages' own
@pytest.mark.parametrize("job", [long(nilearn_decoder), long(pyod_detector), imblearn_sampler])
def test_other_packages(accelerated, job):
    (labels, values), log = accelerated(job)
    assert "fit ran in fastsvm" in log
    assert "fit ran in scikit-learn" not in log
    wanted = job()
    np.testing.assert_array_equal(labels, wanted[0])
    assert_alike(values, wanted[1], atol=1e-2 * np.abs(wanted[1]).max())
