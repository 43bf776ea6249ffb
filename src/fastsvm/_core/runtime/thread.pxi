"""A thread that may fail to start. It needs no sibling.

threading.Thread.start waits for the new thread's first steps. If those run out of memory, it waits for ever.
"""


@cython.final
cdef class Thread:
    """Calls function(argument) at once on a new thread, or never if the system cannot give it one."""

    cdef object ended  # a lock, which is held until then

    def __init__(self, function, argument):
        self.ended = _thread.allocate_lock()
        self.ended.acquire()
        cdef Errand errand = Errand(function, argument, self.ended)
        try:
            _thread.start_new_thread(errand, ())
        except (RuntimeError, MemoryError):
            pass

    def join(self):
        with self.ended:
            pass


@cython.final
@cython.no_gc_clear
cdef class Errand:
    """The interpreter lets go of it when its thread ends, however that ends, and so the lock is released."""

    cdef object function, argument, release

    def __init__(self, function, argument, ended):
        self.function = function
        self.argument = argument
        self.release = ended.release

    def __call__(self):
        self.function(self.argument)

    def __dealloc__(self):
        if self.release is not None:
            self.release()
