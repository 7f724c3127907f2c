"""Redirects numba.cuda in a child of a process that asked for it. Python imports this name as it starts."""

import os
import sys

_startup = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [each for each in sys.path if each != _startup]

# A child may be any Python, and one that is too old for krn is left alone.
if sys.version_info >= (3, 10):  # noqa: UP036
    sys.path.insert(0, os.path.dirname(os.path.dirname(_startup)))
    import _krn_redirect

    del sys.path[0]
    _krn_redirect.redirect_imports()

# This file hides any other of its name, which must still run.
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
