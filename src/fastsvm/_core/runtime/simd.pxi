"""The instruction sets of the C primitives, which only this module links. It needs no sibling."""

cdef extern from "simd.h":
    const simd_isa* simd_supported()
    bint simd_claim_matrix_unit()
    bint simd_has_vector_popcount()

RUN = SIMD_RUN
LAP = SIMD_LAP
DEPTH = SIMD_DEPTH

cdef bint HAS_VECTOR_POPCOUNT = simd_has_vector_popcount()
cdef list SUPPORTED = []
cdef const simd_isa* FASTEST = simd_supported()  # asked once, since a virtual machine is slow to answer
while FASTEST[len(SUPPORTED)].name != NULL:
    SUPPORTED.append(FASTEST[len(SUPPORTED)].name.decode())


def supported():
    """The names of the instruction sets that this CPU runs, fastest first."""
    return list(SUPPORTED)


def claim_matrix_unit():
    """Ask the system for the "amx" instruction set's registers, and say if it agreed."""
    return simd_claim_matrix_unit()


def counts_bits(str isa):
    """Does that instruction set count each lane's bits in one step, on this CPU?"""
    return HAS_VECTOR_POPCOUNT and isa in ("amx", "vnni")


cdef const simd_isa* find_isa(str name) except NULL:
    return FASTEST + <Py_ssize_t>SUPPORTED.index(name)
