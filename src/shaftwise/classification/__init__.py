"""Features, methods, the trained model and its file."""
