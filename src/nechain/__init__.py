"""nechain measures how much of a network's change is news."""

import lazy_loader

# The names are listed in __init__.pyi and imported on first use, so that start-up is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
