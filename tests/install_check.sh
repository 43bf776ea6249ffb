#!/bin/sh
# Installs the wheel in dist/ with no compiler in reach, and the last commit with one. Each gets a clean venv outside
# the checkout, and runs the demo and the command.
set -eu
checkout=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

train() {
    "$1/bin/python" -c "
import pathlib, fastsvm
assert fastsvm.LinearSVC().fit([[0], [1]], [0, 1]).report_[0].converged
assert all((pathlib.Path(fastsvm.__file__).parent / name).exists() for name in ('py.typed', '_core/dual.pyi'))
print('$1 has', fastsvm.__file__)"
    "$1/bin/python" "$checkout/examples/letter.py"
    printf '1 1:1\n2 1:2\n' >data
    "$1/bin/fastsvm" train -q data model
    "$1/bin/fastsvm" predict data model labels | grep 'Accuracy = 100%'
    "$1/bin/fastsvm" export model model.h
}

"${PYTHON:-python3}" -m venv from-wheel
CC=false from-wheel/bin/pip install -q --only-binary :all: "$checkout"/dist/*manylinux*.whl
train from-wheel
"${PYTHON:-python3}" -m venv from-git
from-git/bin/pip install -q "git+file://$checkout"
train from-git
