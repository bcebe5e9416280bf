"""Inference of what a file does not declare: its layout, and the meaning of its columns."""
