"""Lazily cached features of one recording, shared by the rules and the models."""
