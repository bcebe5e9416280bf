"""Phase-space portraits of one channel by SOM-LTSA, and nonlinear measures."""
