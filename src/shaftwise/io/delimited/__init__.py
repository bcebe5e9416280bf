"""Parsing of the rows of a text file or a sheet, once `inference` has found their layout."""
