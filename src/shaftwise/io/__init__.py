"""Reading of recordings and manifests, and writing of tables.

A module in `formats` opens a file as a `Source`. `inference` finds a table's layout and decides
what its columns and metadata mean, and `delimited` parses the rows of a text file or a sheet.
"""
