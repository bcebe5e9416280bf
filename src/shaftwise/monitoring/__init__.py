"""Runs over a fleet of machines, and their history: ranking, trends, baselines and alarms."""
