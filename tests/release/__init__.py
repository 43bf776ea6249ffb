"""What a release promised: its public interface, and the files that it stored.

Everything here goes through public names only, so that it outlives any change inside the package.
"""
