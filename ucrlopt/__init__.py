"""Certified optimistic reinforcement learning in tabular average-reward MDPs.

The public names are those of ``__all__``, listed in ``__init__.pyi``. Each loads on first use, so that
the command line starts at once. Everything else is private.
"""

import lazy_loader as _lazy_loader

__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
