"""Vibration diagnosis for rotating and reciprocating machines that holds when the speed changes.

`__init__.pyi` lists the public names. Each is imported on first use.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
