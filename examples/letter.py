"""Train on the UCI Letter Recognition data (credited in README.md here), and print what it took."""

import time
from pathlib import Path

import numpy as np

import fastsvm

table = np.loadtxt(Path(__file__).with_name("letter.csv.gz"), dtype=str, delimiter=",", skiprows=1)
X, y = table[:, 1:].astype(float) / 7.5 - 1, table[:, 0]  # the features run from 0 to 15
train, test = slice(15000), slice(15000, None)

fastsvm.show_config()
began = time.perf_counter()
model = fastsvm.SVC(C=16, gamma=4).fit(X[train], y[train])
seconds = time.perf_counter() - began

print(f"trained on {len(y[train]):,} rows of {len(model.classes_)} letters in {seconds:.2f} s")
print(f"support vectors: {len(model.support_):,}")
print(f"accuracy on {len(y[test]):,} unseen rows: {model.score(X[test], y[test]):.2%}")
violation = max(report.violation for report in model.report_)
print(f"optimality gap: {violation:.2e}, the worst of {len(model.report_)} class pairs (tol is {model.tol})")
