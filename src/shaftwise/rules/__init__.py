"""Fault rules that need no training."""
