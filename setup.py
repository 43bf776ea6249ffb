"""Builds the compiled core. The metadata is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/fastsvm/_core")
SIMD = Path("src/simd")

# FASTSVM_DEBUG=1 checks every memoryview access, and builds for a debugger or a sanitizer.
CHECKED = os.environ.get("FASTSVM_DEBUG") == "1"
OPTIMISATION = ["-O1", "-g1", "-DFASTSVM_DEBUG", "-fno-wrapv"] if CHECKED else ["-O3", "-g0"]


def extension(module: Path) -> Extension:
    primitives = sorted(SIMD.rglob("*.c")) if module.stem == "simd" else []
    return Extension(
        f"fastsvm._core.{module.stem}",
        [str(path) for path in (module, *primitives)],
        include_dirs=[str(SIMD), str(CORE)],
        depends=[str(path) for path in (*SIMD.glob("*.h"), *CORE.glob("*.h"))],
        # The tile needs a * b + c fused. Nothing else may be rearranged: no -ffast-math.
        extra_compile_args=[*OPTIMISATION, "-ffp-contract=fast" if primitives else "-ffp-contract=off"],
    )


setup(
    ext_modules=cythonize(
        [extension(module) for module in sorted(CORE.glob("*.pyx"))],
        include_path=["src"],
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "cpow": True,
            "auto_pickle": False,
            "show_performance_hints": not CHECKED,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
