"""The data, fits and command lines whose results are frozen in tests/fixtures, in a folder for each release.

Cases are only ever added, so a release has those that there were in its day.
"""

from pathlib import Path

import numpy as np
import pandas as pd

RELEASES = [Path(__file__).parents[1] / "fixtures" / commit for commit in ("ea2c56a", "4d6b601")]
X = np.sin(np.arange(360.0) ** 2).reshape(120, 3).round(3)
FRAME = pd.DataFrame(X, columns=["length", "width", "mass"])
CODES = X.argmax(axis=1)
LABELS = np.array(["elm", "fir", "oak"])[CODES]
TARGETS = (X[:, 0] - X[:, 1] ** 2).round(3)
WEIGHTS = 1.0 + np.arange(120) % 3
WIDE = (np.sin(np.arange(120 * 700.0) ** 2).reshape(120, 700) + 5 * np.tile(X, 234)[:, :700] + 40).round(2)

DASK = {"SVC": ({"C": 3}, LABELS), "SVR": ({"kernel": "linear"}, TARGETS), "LinearSVC": ({}, LABELS)}

# A model's name: its estimator, parameters, rows and targets. Each is stored as a file and as a pickle.
FITTED = {
    "laplacian": ("SVC", {"kernel": "laplacian", "probability": True, "random_state": 0}, FRAME, LABELS),
    "chi2": ("SVR", {"kernel": "chi2"}, X + 1, TARGETS),
    "minmax": ("NystroemSVC", {"kernel": "minmax", "n_components": 20}, X + 1, LABELS),
    "sphere": ("SVDD", {"kernel": "linear", "nu": 0.2}, X + 3, None),
    "curved_sphere": ("SVDD", {"kernel": "poly", "coef0": 1, "nu": 0.2}, X, None),
    "band": ("QuantileSVR", {"quantile": [0.9, 0.1], "C": 0.3}, X, TARGETS),
    "labels": ("SVC", {"probability": True, "random_state": 0}, X, X > 0),
    "linear_labels": ("LinearSVC", {}, X, X > 0),
    "targets": ("SVR", {}, FRAME, X**2),
    "budget": ("KernelSGDClassifier", {"budget": 30, "alpha": 0.01, "random_state": 0}, X, LABELS),
    "search": ("SVCCV", {"Cs": 2, "gammas": 2, "cv": 3, "scoring": "balanced_accuracy"}, X, LABELS),
}

# The same for fits that were stopped half-way through their last problem.
SETTLED = {"gamma": 0.7, "tol": 1e-7}
CHECKPOINTS = {
    "SVC": ("SVC", SETTLED | {"C": 30, "probability": True, "random_state": 0}, X, LABELS),
    "NuSVC": ("NuSVC", SETTLED | {"nu": 0.2}, X, LABELS),
    "SVR": ("SVR", SETTLED | {"C": 10}, X, TARGETS),
    "NuSVR": ("NuSVR", SETTLED | {"kernel": "poly", "coef0": 1}, X, TARGETS),
    "OneClassSVM": ("OneClassSVM", SETTLED | {"nu": 0.2}, X, None),
    "wide": ("SVC", SETTLED | {"kernel": "linear", "decision_function_shape": "ovo"}, WIDE, LABELS),
    "laplacian": ("SVC", {"kernel": "laplacian", "C": 30, "tol": 1e-7}, 3 * X, LABELS),
    "sphere": ("SVDD", SETTLED | {"kernel": "linear", "nu": 0.2}, X / 4 + 0.2, None),
    "curved_sphere": ("SVDD", SETTLED | {"kernel": "poly", "coef0": 0.3, "nu": 0.2}, X / 2, None),
    "band": ("QuantileSVR", SETTLED | {"quantile": [0.1, 0.9]}, X, TARGETS),
    "labels": ("SVC", SETTLED | {"C": 30}, X, X > 0),
}

# A model's name: the command that wrote it, and the flags and data that it predicts with.
STORED = {
    "table": ("train --scale --impute -b 1 --target tree --drop id trees.csv", "-b 1 new_trees.csv"),
    "table_regression": ("train -s 3 -b 1 --scale --impute --target mass --drop id trees.csv", "new_trees.csv"),
    "table_linear": ("train --solver linear --scale --impute --target tree --drop id trees.csv", "new_trees.csv"),
    "streamed": ("train --solver sgd --stream --scale classes.svm", "classes.svm"),
    "one_class": ("train -s 2 -b 1 -n 0.3 classes.svm", "-b 1 moved.svm"),
    "constant_feature": ("train -s 3 --scale constant.svm", "moved.svm"),
    "from_libsvm": ("export libsvm.model", "moved.svm"),
    "sales": ("train --scale --impute -b 1 --target paid --drop order sales.csv", "--decision-values new_sales.csv"),
    "sales_regression": ("train -s 3 -c 100 --scale --impute --target price --drop order sales.csv", "new_sales.csv"),
    "sales_parquet": ("train -s 3 --scale --impute --target price --drop order sales.parquet", "new_sales.parquet"),
    "headless": ("train -s 3 --no-header --scale bare.csv", "--no-header bare.csv"),
    "label_sets": ("train --scale sets.svm", "--decision-values sets.svm"),
    "tanimoto": ("train -t tanimoto --scale classes.svm", "--decision-values classes.svm"),
}

# Flags for `train`, the data, and flags for `predict`. With the lines that print, they use each flag somewhere.
TRAIN_AND_PREDICT = [
    ("-s 0 -t 1 -d 2 -g 0.5 -r 1 -c 4 -m 10 -e 1e-7 -h 0 -w0 2 -q -j 1", "classes.svm", "-q -j 1"),
    (
        "--type c-svc --kernel poly --degree 2 --gamma 0.5 --coef0 1 --cost 4 --cache-size 10 --tolerance 1e-7 "
        "--shrinking 0 --weight 0=2 --quiet --jobs 1 --json --index-base 1",
        "classes.svm",
        "--quiet --jobs 1 --json --index-base 1",
    ),
    ("-s 1 -n 0.3 -b 1 -e 1e-7 --seed 3 --checkpoint saved --max-iter 99999 --max-time 999", "classes.svm", "-b 1"),
    ("-s 4 --nu 0.3 --probability 1 -e 1e-7", "targets.svm", "--probability 1"),
    ("-s 3 -p 0.3 -e 1e-7", "targets.svm", ""),
    ("-s 3 --epsilon 0.3 --solver linear --loss squared_epsilon_insensitive -e 1e-9", "targets.svm", ""),
    ("-s 3 --solver nystroem --components 120 -e 1e-9", "targets.svm", ""),
    ("-s 3 --solver sgd --stream --scale", "targets.svm", ""),
    (
        "-s 3 -e 1e-7 --target mass --drop id --impute --header --delimiter , --decimal . --categorical plot --scale",
        "trees.csv",
        "--target mass --drop id --impute --header --delimiter , --decimal .",
    ),
    ("-s 3 -e 1e-7 --no-header", "bare.csv", "--no-header"),
    (
        "-e 1e-7 --scale --impute --dates dmy --decimal , --target paid --drop order --weight balanced",
        "sales.csv",
        "--dates dmy --keep order,region --decision-values",
    ),
    ("-t laplacian -g 0.5 -e 1e-7", "classes.svm", "--decision-values"),
    ("--solver linear -e 1e-9", "sets.svm", ""),
]
PRINTING = [
    "train -e 1e-7 -v 3 classes.svm",
    "train -s 3 -e 1e-7 --folds 3 targets.svm",
    "tune -q -s 0 -t 1 -c 1,30 -g 0.1,1 -v 3 -m 10 -e 1e-7 -d 2 -r 1 -h 0 -b 1 -w0 2 -j 1 --halving classes.svm m.fsvm",
    "tune -q -s 3 -c 1 -g 1 -p 0.1,0.5 -e 1e-7 --index-base 1 --scoring r2 --plot scores.png targets.svm m.fsvm",
    "tune --quiet --type 3 --kernel 1 --cost 1,9 --gamma 1 --epsilon 0.1 --folds 3 --cache-size 10 --tolerance 1e-7 "
    "--degree 2 --coef0 1 --shrinking 0 --probability 0 --scale --max-iter 9999999 --seed 1 --jobs 1 --target mass "
    "--drop id --impute --header --delimiter , --decimal . --categorical plot trees.csv m.fsvm",
    "scale -l 0 -u 2 -y 0 1 -s ranges targets.svm",
    "scale -r saved.range moved.svm",
    "scale --lower 0 --upper 2 --target-range 0 1 --save ranges targets.svm",
    "scale --restore saved.range moved.svm",
    "plot -o picture.png",
    "plot table.fsvm --kind convergence --output picture.svg",
    "plot table.fsvm trees.csv --columns length,width -o picture.png",
    "train -e 1e-7 -v 3 --scoring balanced_accuracy classes.svm",
    "evaluate new_sales.csv sales.fsvm --plot picture.png",
    "evaluate --json new_sales.csv sales_regression.fsvm",
    "evaluate sets.svm label_sets.fsvm",
    "info sales.fsvm",
    "export table_linear.fsvm exported --to c --name trees",
    "export table.fsvm exported --to onnx --inputs columns",
]
