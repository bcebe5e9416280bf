"""The task that each fleet command applies to one input."""
