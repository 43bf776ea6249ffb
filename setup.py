"""Builds the compiled core. The metadata is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("src/fastsvm/_core")
SIMD = Path("src/simd")
MODULES = ("runtime", "dual", "kernel", "linear", "budget", "sgd", "text")  # the slowest to compile go first
SHARED = "fastsvm._core._cyutility"  # Cython's own support code, such as memoryviews, which is then built once

# FASTSVM_DEBUG=1 checks every memoryview access, and builds for a debugger or a sanitizer.
CHECKED = os.environ.get("FASTSVM_DEBUG") == "1"
OPTIMISATION = ["-O1", "-g1", "-DFASTSVM_DEBUG", "-fno-wrapv"] if CHECKED else ["-O3", "-g0"]

# Microsoft's compiler lacks the vector types that src/simd is written in, so Windows builds use the clang in `ziglang`.
WINDOWS_COMPILER = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu", "-DMS_WIN64"]


def extension(name: str, *sources: Path) -> Extension:
    return Extension(
        name,
        list(map(str, sources)),
        include_dirs=[str(SIMD), str(CORE)],
        depends=list(map(str, (*SIMD.rglob("*.[ch]"), *CORE.rglob("*.h")))),
        extra_compile_args=[*OPTIMISATION, "-ffp-contract=off"],  # nothing may be rearranged: no -ffast-math either
    )


class BuildCore(build_ext):
    def run(self) -> None:
        """A module left over from another version would get into the wheel, and fail the check of the stubs."""
        names = {each.name.rpartition(".")[2] for each in self.extensions}
        for root in (self.build_lib, "."):
            for built in Path(root).glob("fastsvm/_core/*"):
                if built.suffix in (".so", ".pyd") and built.name.partition(".")[0] not in names:
                    built.unlink()
        super().run()

    def build_extensions(self) -> None:
        if sys.platform == "win32":
            from distutils.ccompiler import new_compiler  # setuptools provides it

            self.compiler = new_compiler(compiler="unix")
            self.compiler.set_executables(compiler_so=WINDOWS_COMPILER, linker_so=[*WINDOWS_COMPILER, "-shared", "-s"])
            self.compiler.set_include_dirs(self.include_dirs)
            self.compiler.set_library_dirs(list(filter(os.path.isdir, self.library_dirs)))
        super().build_extensions()

    def build_extension(self, module: Extension) -> None:
        """The primitives have flags of their own, because the tile needs a * b + c fused."""
        if module.name == "fastsvm._core.runtime":
            primitives, flags = sorted(map(str, SIMD.rglob("*.c"))), [*OPTIMISATION, "-ffp-contract=fast"]
            module.extra_objects = self.compiler.compile(primitives, self.build_temp, extra_postargs=flags)
        super().build_extension(module)


setup(
    cmdclass={"build_ext": BuildCore},
    ext_modules=cythonize(
        [*(extension(f"fastsvm._core.{name}", CORE / f"{name}.pyx") for name in MODULES), extension(SHARED)],
        shared_utility_qualified_name=SHARED,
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
            "autotestdict": False,
            "show_performance_hints": not CHECKED,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
