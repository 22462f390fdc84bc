"""Each workload in each library's best ordinary form.

A module's ``prepare(way, workload, inputs)`` puts the inputs in place, and returns two functions:
one does the work and waits for it, and the other turns what that returned into a NumPy array.
"""
