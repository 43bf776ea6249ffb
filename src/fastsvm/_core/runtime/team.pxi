"""A team of threads that lives for one call.

The members are the interpreter's threads that stay in nogil code. A job is a range of numbered tickets,
which whoever is awake claims one by one, so a member that the system has descheduled holds
nobody up unless it has a ticket. Member 0 is the calling thread.

From thread.pxi it takes Thread.
"""

cdef double TICKET_NANOSECONDS = 10e3  # enough work to hide the cost of claiming it
cdef double START_NANOSECONDS = 1e6  # of work that could have been shared, before the threads repay their start
cdef double WORTH_WAKING = 100e3  # nanoseconds, in the job that starts them
cdef double SPIN_SECONDS = 500e-6
cdef double POLL_SECONDS = 0.05
cdef long long NAP_MICROSECONDS = 500

# A worker's own team. Cancelling it also cancels the teams that are made on that worker's thread.
worker_team = ContextVar("worker_team", default=None)


class Cancelled(BaseException):
    """Unwinds a thread whose result is no longer wanted. Like KeyboardInterrupt, it is no failure of the job."""


@cython.final
cdef class Team:
    """Up to `size` threads, started once there has been enough work for them. A reusable context manager."""

    def __cinit__(self, Py_ssize_t size):
        self.threads = []
        self.outer = worker_team.get()
        self.next_poll = monotonic_seconds() + POLL_SECONDS
        self.waits = <WaitState*>calloc(size, sizeof(WaitState))
        if self.waits == NULL:
            raise MemoryError(f"Could not set up {size:,} threads.")
        while self.size < size:
            self.waits[self.size].lock = PyThread_allocate_lock()
            if self.waits[self.size].lock == NULL:
                raise MemoryError(f"Could not set up {size:,} threads.")
            PyThread_acquire_lock(self.waits[self.size].lock, WAIT_LOCK)
            self.size += 1

    def __dealloc__(self):
        for member in range(self.size):
            PyThread_release_lock(self.waits[member].lock)
            PyThread_free_lock(self.waits[member].lock)
        free(self.waits)

    def __enter__(self):
        self.threads = []
        self.started = False
        self.closed = False
        return self

    def __exit__(self, *_):
        atomic_swap(&self.closed, True)
        for member in range(1, self.size):
            self.wake(member)
        for thread in self.threads:
            thread.join()

    def cancel(self):
        """From any thread: make the team's leader raise Cancelled soon."""
        atomic_swap(&self.cancelled, True)

    def check(self):
        """Raise Cancelled if the team was."""
        if self.is_cancelled():
            raise Cancelled

    cdef int poll(self) except -1 nogil:
        """Raise if there was a Ctrl-C or a cancellation. For the leader to call often."""
        return self.poll_at(monotonic_seconds())

    cdef int poll_at(self, double now) except -1 nogil:
        if self.is_cancelled():
            with gil:
                raise Cancelled
        if now > self.next_poll:
            with gil:
                PyErr_CheckSignals()
            self.next_poll = monotonic_seconds() + POLL_SECONDS
        return 0

    cdef bint is_cancelled(self) noexcept nogil:
        return atomic_read(&self.cancelled) or (self.outer is not None and self.outer.is_cancelled())

    cdef bint must_abandon(self, Py_ssize_t member) noexcept nogil:
        """Has the job been interrupted? A long item asks often, and may then return unfinished: `run` will raise."""
        if member == 0 and not atomic_read(&self.abandoned):
            if self.is_cancelled() or monotonic_seconds() > self.next_poll:
                with gil:
                    try:
                        self.poll()
                    except BaseException as error:
                        self.interruption = error
                        atomic_swap(&self.abandoned, True)
        return atomic_read(&self.abandoned)

    cdef int raise_interruption(self) except -1 nogil:
        if atomic_swap(&self.abandoned, False):
            with gil:
                error = self.interruption
                self.interruption = None
                raise error
        return 0

    cdef int run(self, ItemFunction function, void* context, Py_ssize_t items, double nanoseconds_each) except -1 nogil:
        """Call function(context, item, member) for every item. The items must be independent."""
        cdef Py_ssize_t item
        if items == 1 or items * nanoseconds_each < TICKET_NANOSECONDS:
            for item in range(items):
                function(context, item, 0)
            if items * nanoseconds_each < TICKET_NANOSECONDS:
                return 0
            self.raise_interruption()
            return self.poll()
        self.unshared += items * nanoseconds_each
        cdef bint is_worth_it = self.unshared > START_NANOSECONDS and items * nanoseconds_each > WORTH_WAKING
        if is_worth_it and not self.started and self.size > 1:
            with gil:
                self.start()
        self.function = function
        self.context = context
        self.items = items
        self.items_per_ticket = 1 + <Py_ssize_t>(TICKET_NANOSECONDS / max(nanoseconds_each, 1.0))
        self.first_ticket = self.issued
        cdef Py_ssize_t tickets = (items + self.items_per_ticket - 1) // self.items_per_ticket
        cdef Py_ssize_t member
        cdef Py_ssize_t end = atomic_add(&self.issued, tickets)
        for member in range(1, min(self.size, tickets)):
            self.wake(member)
        self.lead()
        cdef Py_ssize_t unclaimed = end - atomic_swap(&self.claimed, end)  # an interruption leaves some
        atomic_add(&self.finished, unclaimed)
        self.await_members(nanoseconds_each > LONG_ITEM_NANOSECONDS)
        return self.raise_interruption()

    cdef void lead(self) noexcept nogil:
        while self.work(0):
            if self.must_abandon(0):
                return

    cdef void await_members(self, bint are_items_long) noexcept nogil:
        while not self.is_needed(0):
            if are_items_long:
                self.must_abandon(0)
                PyThread_acquire_lock_timed(self.waits[0].lock, NAP_MICROSECONDS, 0)  # nobody releases it
            else:
                self.rest(0)

    cdef int start(self) except -1:
        """Start the members' threads. If the system has no more, a smaller team does the same work."""
        self.started = True
        for member in range(1, self.size):
            self.threads.append(Thread(self._serve, member))
        return 0

    def _serve(self, Py_ssize_t member):
        with nogil:
            while not atomic_read(&self.closed):
                if not self.work(member):
                    self.rest(member)

    cdef bint work(self, Py_ssize_t member) noexcept nogil:
        """Try to claim and do one ticket. False if none is left."""
        cdef Py_ssize_t ticket = atomic_read(&self.claimed)
        cdef Py_ssize_t item, first
        if ticket >= atomic_read(&self.issued):
            return False
        if atomic_replace(&self.claimed, ticket, ticket + 1):
            first = (ticket - self.first_ticket) * self.items_per_ticket
            for item in range(first, min(first + self.items_per_ticket, self.items)):
                self.function(self.context, item, member)
            if atomic_add(&self.finished, 1) == atomic_read(&self.issued):
                self.wake(0)
        return True

    cdef bint is_needed(self, Py_ssize_t member) noexcept nogil:
        if member == 0:
            return atomic_read(&self.finished) == atomic_read(&self.issued)
        return atomic_read(&self.claimed) < atomic_read(&self.issued) or atomic_read(&self.closed)

    cdef void rest(self, Py_ssize_t member) noexcept nogil:
        """Spin briefly, then sleep until woken."""
        cdef double spin_until = monotonic_seconds() + SPIN_SECONDS
        while monotonic_seconds() < spin_until:
            if self.is_needed(member):
                return
            spin_pause()
        cdef WaitState* wait = &self.waits[member]
        atomic_swap(&wait.asleep, True)
        # Whoever else clears `asleep` releases the lock, and that release must be consumed.
        if not (self.is_needed(member) and atomic_swap(&wait.asleep, False)):
            PyThread_acquire_lock(wait.lock, WAIT_LOCK)

    cdef void wake(self, Py_ssize_t member) noexcept nogil:
        if atomic_read(&self.waits[member].asleep) and atomic_swap(&self.waits[member].asleep, False):
            PyThread_release_lock(self.waits[member].lock)
