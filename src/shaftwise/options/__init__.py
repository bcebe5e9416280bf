"""The read, machine and run options, each defined once for keywords, flags and manifest columns.

This package imports no numerical library, so that `--help` stays fast.
"""
