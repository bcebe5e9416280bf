"""Shaft speed: `resolve_speed`, its result type and its estimators."""
