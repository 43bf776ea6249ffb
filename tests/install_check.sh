#!/bin/sh
# Installs the last commit in two ways, each in a clean venv outside the checkout, and trains a model.
set -eu
checkout=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

train() {
    "${PYTHON:-python3}" -m venv "$1"
    "$1/bin/pip" install -q "$2"
    "$1/bin/python" -c "
import pathlib, fastsvm, fastsvm.io
assert fastsvm.LinearSVC().fit([[0], [1]], [0, 1]).report_[0].converged
assert fastsvm.SVC().fit([[0], [1]], ['no', 'yes']).predict([[0.9]]) == 'yes'
assert all((pathlib.Path(fastsvm.__file__).parent / name).exists() for name in ('py.typed', '_core/dual.pyi'))
print('$1: trained a model with', fastsvm.__file__)"
    printf '1 1:1\n2 1:2\n' | "$1/bin/fastsvm" train -q - model
}

git clone -q "$checkout" clone
"${PYTHON:-python3}" -m venv builder
builder/bin/pip install -q build
builder/bin/python -m build --outdir dist clone >build.log 2>&1 || { cat build.log; exit 1; } # sdist, then its wheel
train from-wheel dist/*.whl
train from-git "git+file://$checkout"
