#!/usr/bin/env bash
# From x86-64 Linux: links the last commit for macOS and Windows, and tests the Windows modules under Wine.
# micromamba fetches each platform's Python.
set -euo pipefail
python=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone -q . "$scratch/source"
cd "$scratch/source"

# The arguments: conda's name for the platform, zig's, and flags for the compiler and for the linker.
link_for() {
    CONDA_OVERRIDE_OSX=13 micromamba create -q -y -p "$scratch/$1" --platform "$1" -c conda-forge python=3.11
    CC="$python -m ziglang cc -target $2 $3" LDSHARED="$python -m ziglang cc -target $2 -shared $4" \
        "$python" setup.py -q build_ext --force --inplace
    echo "Linked for $2:" fastsvm/_core/*.so
}

link_for osx-arm64 aarch64-macos "-I$scratch/osx-arm64/include/python3.11" "-undefined dynamic_lookup"
link_for osx-64 x86_64-macos "-I$scratch/osx-64/include/python3.11" "-undefined dynamic_lookup"
link_for win-64 x86_64-windows-gnu "-DMS_WIN64 -I$scratch/win-64/include" "$scratch/win-64/libs/python311.lib"

for module in fastsvm/_core/*.so; do mv "$module" "${module%%.*}.pyd"; done
"$python" -m pip install -q --target "$scratch/win-64/Lib/site-packages" --upgrade --platform win_amd64 \
    --python-version 3.11 --only-binary :all: numpy scipy scikit-learn pandas tzdata tqdm colorama narwhals charset-normalizer pytest \
    pytest-timeout hypothesis
export WINEDEBUG=-all WINEPREFIX="$scratch/wine"
wineboot
# Wine's own C runtime lacks functions that numpy calls, and Python there can write to a pipe but not to a file.
WINEDLLOVERRIDES=ucrtbase=n wine "$scratch/win-64/python.exe" $("$python" -c "import tomllib
print(tomllib.load(open('pyproject.toml', 'rb'))['tool']['cibuildwheel']['test-command'].removeprefix('python'))") \
    </dev/null 2>&1 | cat
