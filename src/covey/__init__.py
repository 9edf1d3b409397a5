"""Covey finds the structure in data and puts it to work.

Each name is imported when it is first used, so that `import covey` and `covey --help` are quick.
`__init__.pyi` lists them all.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
