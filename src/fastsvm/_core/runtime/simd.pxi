"""The instruction sets of the C primitives, which only this module links."""

cdef extern from "simd.h":
    const simd_isa* simd_supported(int rank)

RUN = SIMD_RUN
DEPTH = SIMD_DEPTH

cdef list SUPPORTED = []
while simd_supported(len(SUPPORTED)) != NULL:
    SUPPORTED.append(simd_supported(len(SUPPORTED)).name.decode())


def supported():
    """The names of the instruction sets that this CPU runs, fastest first."""
    return list(SUPPORTED)


cdef const simd_isa* find_isa(str name) except NULL:
    return simd_supported(SUPPORTED.index(name))
