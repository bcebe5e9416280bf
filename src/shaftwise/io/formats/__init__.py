"""One module for each file format, with a function that opens a file as a `Source`."""
