#!/usr/bin/env bash
# From x86-64 Linux: links the last commit for macOS, and builds and tests its wheel for Windows under Wine.
# micromamba fetches each platform's Python.
set -euo pipefail
python=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone -q . "$scratch/source"
cd "$scratch/source"

fetch_python() {
    CONDA_OVERRIDE_OSX=13 micromamba create -q -y -p "$scratch/$1" --platform "$1" -c conda-forge python=3.11
}

link_for_macos() {
    fetch_python "$1"
    zig="$python -m ziglang cc -target $2-macos"
    CC="$zig -I$scratch/$1/include/python3.11" LDSHARED="$zig -shared -undefined dynamic_lookup" \
        "$python" setup.py -q build_ext --force --build-lib "$scratch/$2"
    echo "Linked for $2 macOS:" "$(ls "$scratch/$2/fastsvm/_core" | wc -l)" modules
}

on_windows() {
    # Wine's own C runtime lacks functions that numpy calls, and Python there can write to a pipe but not to a file.
    WINEDLLOVERRIDES=ucrtbase=n wine "$scratch/win-64/python.exe" "$@" \
        </dev/null 2>&1 | cat >"$scratch/log" || { cat "$scratch/log"; exit 1; }
    tail -n 1 "$scratch/log"
}

link_for_macos osx-arm64 aarch64
link_for_macos osx-64 x86_64

export WINEDEBUG=-all WINEPREFIX="$scratch/wine"
wineboot
fetch_python win-64
"$python" -m pip install -q --target "$scratch/win-64/Lib/site-packages" --upgrade --platform win_amd64 \
    --python-version 3.11 --only-binary :all: \
    numpy scipy scikit-learn pandas tzdata tqdm colorama beautifulsoup4 pytest Cython setuptools ziglang pip
rm -rf build
on_windows -m pip install --no-build-isolation --no-index .
rm -rf fastsvm
on_windows -m pytest -q $("$python" -c "
import tomllib; print(tomllib.load(open('pyproject.toml', 'rb'))['tool']['cibuildwheel']['test-command'].split('-q')[1])")
