#!/bin/sh
# Builds an instrumented copy under build/, and runs it: sanitize.sh PYTHON address|thread|fuzz [ARGUMENTS].
set -eu
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1") kind=$2
shift 2
mkdir -p "build/$kind"
rm -rf "build/$kind/src" "build/$kind/fastsvm" "build/$kind/tests" # files that have since moved must not linger
tar -c --exclude='*.so' --exclude=__pycache__ setup.py pyproject.toml README.md LICENSE fastsvm src tests docs examples |
    tar -x -C "build/$kind"
cd "build/$kind"

build() {
    CFLAGS="$1 -fno-omit-frame-pointer" FASTSVM_DEBUG=1 "$python" setup.py -q build_ext --inplace
}
library() { gcc -print-file-name="$1"; }

# Python itself is not instrumented, so the runtime is preloaded. Its own objects outlive it, so leaks are not listed.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 PYTHONMALLOC=malloc
export PYTEST_TIMEOUT=3000 # instrumented code is many times slower
case $kind in
address)
    CC=gcc build "-fsanitize=address,undefined -fno-sanitize-recover=all"
    LD_PRELOAD="$(library libasan.so) $(library libstdc++.so)" "$python" -m pytest -q --capture=sys -m "not unsanitized" "$@"
    ;;
thread)
    CC=gcc build -fsanitize=thread
    # One BLAS thread, because its own synchronisation cannot be seen. ThreadSanitizer needs a fixed address space.
    TSAN_OPTIONS=halt_on_error=1 OPENBLAS_NUM_THREADS=1 setarch -R env LD_PRELOAD="$(library libtsan.so)" \
        "$python" -m pytest -q --capture=sys -m threads tests/core/test_safety.py tests/runtime/test_good_guest.py tests/solve/test_same_bits.py \
        tests/kernels/test_rounding.py tests/solve/test_class_blocks.py tests/solve/test_repeated_rows.py "$@"
    ;;
fuzz)
    CC=clang LDSHARED="clang -shared" build -fsanitize=address,fuzzer-no-link
    runtime=$("$python" -c "import atheris; print(atheris.path())")/asan_with_fuzzer.so
    for target in svmlight libsvm fsvm table; do
        LD_PRELOAD=$runtime "$python" -m tests.fuzz $target -max_total_time=60 -timeout=20 -verbosity=0 -print_final_stats=1 "$@"
    done
    ;;
esac
