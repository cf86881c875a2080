"""Every use of numba's internals, each with the reason why its public interface will not do.

If a new numba breaks gpcore, look here first.
"""
