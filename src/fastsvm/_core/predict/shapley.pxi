"""Shapley values of a product kernel. fastsvm/_predict/shapley.py states the maths.

Needs nothing from its siblings.
"""

cdef enum:
    TOGETHER = 32  # support vectors, which the loops run over innermost
cdef double NEGLIGIBLE = 1e-40  # a game whose value is always below it is left out, before its products turn denormal


cdef struct Games:
    const double* present  # (blocks, features, TOGETHER): each feature's factor for the row that is explained
    const double* absent  # (blocks, references, features, TOGETHER): the same for the background's rows
    const unsigned char* differs  # (references, features)
    const double* shares  # (references,): each one's weight
    const double* nodes  # (2, count): Gauss-Legendre's on [0, 1], and their weights
    double* out  # as `present`
    double* scratch  # (threads, features + 1, TOGETHER + 1)
    Py_ssize_t references, features, count
    void* team  # if a block takes long enough to look out for Ctrl-C, and else NULL


def shapley_sums(const double[:, :, ::1] present, const double[:, :, :, ::1] absent,
                 const unsigned char[:, ::1] differs, const double[::1] shares, const double[:, ::1] nodes, Team team):
    """For each support vector and feature: its Shapley value, summed over the background's rows with their shares."""
    cdef Py_ssize_t blocks = present.shape[0]
    cdef Py_ssize_t features = present.shape[1]
    cdef Py_ssize_t references = differs.shape[0]
    absent_shape = absent.shape[0], absent.shape[1], absent.shape[2], absent.shape[3]
    cdef bint are_blocks = present.shape[2] == TOGETHER and absent_shape == (blocks, references, features, TOGETHER)
    if not are_blocks or differs.shape[1] != features or shares.shape[0] != references or nodes.shape[0] != 2:
        raise ValueError("The factors have the wrong shapes.")

    sums = np.zeros((blocks, features, TOGETHER))
    cdef double[:, :, ::1] out = sums
    cdef double[:, :, ::1] scratch = np.empty((team.size, features + 1, TOGETHER + 1))
    cdef Games games = Games(&present[0, 0, 0], &absent[0, 0, 0, 0], &differs[0, 0], &shares[0], &nodes[0, 0],
                             &out[0, 0, 0], &scratch[0, 0, 0], references, features, nodes.shape[1], NULL)
    cdef double nanoseconds_each = <double>TOGETHER * references * features * nodes.shape[1]
    if nanoseconds_each > LONG_ITEM_NANOSECONDS:
        games.team = <void*>team
    with nogil:
        team.run(play_block, &games, blocks, nanoseconds_each)
    return sums


cdef void play_block(void* context, Py_ssize_t block, Py_ssize_t member) noexcept nogil:
    """Play the games of one block of support vectors, against each of the background's rows."""
    cdef Games games = (<Games*>context)[0]
    cdef Py_ssize_t size = games.features * TOGETHER
    cdef double* before = games.scratch + member * (games.features + 1) * (TOGETHER + 1)
    cdef Py_ssize_t* players = <Py_ssize_t*>(before + size)
    cdef const double* a = games.present + block * size
    cdef const double* b
    cdef const unsigned char* differs
    cdef double[TOGETHER] common
    cdef double weight
    cdef Py_ssize_t reference, node, count
    for reference in range(games.references):
        b = games.absent + (block * games.references + reference) * size
        differs = games.differs + reference * games.features
        count = list_players(differs, games.features, players)
        multiply_common_factors(a, b, differs, games.features, common)
        for node in range(games.count):
            if games.team != NULL and (<Team>games.team).must_abandon(member):
                return
            weight = games.shares[reference] * games.nodes[games.count + node]
            add_node(a, b, players, count, games.nodes[node], weight, common, before, games.out + block * size)


cdef inline Py_ssize_t list_players(const unsigned char* differs, Py_ssize_t features,
                                    Py_ssize_t* players) noexcept nogil:
    """Write where each feature that differs starts in a block, and return their count."""
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t k
    for k in range(features):
        players[count] = k * TOGETHER
        count += differs[k] != 0
    return count


cdef inline void multiply_common_factors(const double* a, const double* b, const unsigned char* differs,
                                         Py_ssize_t features, double* common) noexcept nogil:
    """Each game's product over the features that are no players, or 0 if the game is negligible.

    A comparison is a factor here, so that the loops over a block are vectorised.
    """
    cdef double[TOGETHER] most  # the largest value that the game can have
    cdef Py_ssize_t k, s
    for s in range(TOGETHER):
        common[s] = most[s] = 1
    for k in range(features):
        for s in range(TOGETHER):
            most[s] *= max(a[k * TOGETHER + s], b[k * TOGETHER + s]) * (most[s] > NEGLIGIBLE)
        if not differs[k]:
            for s in range(TOGETHER):
                common[s] *= a[k * TOGETHER + s] * (most[s] > NEGLIGIBLE)
    for s in range(TOGETHER):
        common[s] *= most[s] > NEGLIGIBLE


cdef inline void add_node(const double* a, const double* b, const Py_ssize_t* players, Py_ssize_t count, double t,
                          double weight, const double* common, double* before, double* out) noexcept nogil:
    """Add one node's term of each player's integral.

    The product over the other players is that of those before, times that of those after.
    """
    cdef double[TOGETHER] product
    cdef Py_ssize_t k, s, at
    for s in range(TOGETHER):
        product[s] = weight * common[s]
    for k in range(count):
        at = players[k]
        for s in range(TOGETHER):
            before[k * TOGETHER + s] = product[s] * (a[at + s] - b[at + s])
            product[s] *= b[at + s] + t * (a[at + s] - b[at + s])
    for s in range(TOGETHER):
        product[s] = 1
    for k in range(count - 1, -1, -1):
        at = players[k]
        for s in range(TOGETHER):
            out[at + s] += before[k * TOGETHER + s] * product[s]
            product[s] *= b[at + s] + t * (a[at + s] - b[at + s])
