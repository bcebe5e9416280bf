"""Comparison of methods across conditions and machines, under one leak-free protocol."""
