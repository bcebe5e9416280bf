"""The history of each measuring point: measurements, baselines, alarms and the work list."""
