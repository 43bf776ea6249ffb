"""The instruction sets of the C primitives, which only this module links."""

cdef extern from "simd.h":
    const simd_isa* simd_supported(int rank)

RUN = SIMD_RUN
DEPTH = SIMD_DEPTH


def supported():
    """The names of the instruction sets that this CPU runs, fastest first."""
    names = []
    while simd_supported(len(names)) != NULL:
        names.append(simd_supported(len(names)).name.decode())
    return names


cdef const simd_isa* find_isa(str name) except NULL:
    return simd_supported(supported().index(name))
