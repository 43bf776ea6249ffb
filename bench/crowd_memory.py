"""Peak memory of a 1,000-class fit and prediction, beside scikit-learn's: `python -m bench.crowd_memory`."""

import multiprocessing

from bench.cell import peak_megabytes
from bench.everyday import CROWD, SKLEARN, ours


def report(name: str) -> None:
    (X, y), model = CROWD(), (ours(None) if name == "fastsvm" else SKLEARN).SVC()
    before = peak_megabytes(reset=True)
    model.fit(X, y).predict(X[:100])
    print(f"{name}: {peak_megabytes() - before:.0f} MB")


if __name__ == "__main__":
    for library in ("fastsvm", "scikit-learn"):
        (process := multiprocessing.get_context("fork").Process(target=report, args=(library,))).start()
        process.join()
