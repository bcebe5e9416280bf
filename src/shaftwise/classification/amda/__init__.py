"""Classifiers of 2000-sample windows: the AMDA paper's methods, deep baselines and users' own."""
