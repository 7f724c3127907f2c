"""Last words for a process that a kernel on the CPU device has killed. python/native/crash.c says them."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
import threading
import traceback

from . import _native

_STANDARD_ERROR = 2


def _output_past_pytest() -> int | None:
    """pytest sends a test's standard error to a file, which a crash never lets it show. It has no global for its
    running session, so that is sought among the callers."""
    pytest, frame = sys.modules.get("pytest"), sys._current_frames().get(threading.main_thread().ident or 0)
    if pytest is None or frame is None:
        return None
    own = (each for each, _ in traceback.walk_stack(frame) if each.f_globals.get("__name__", "").startswith("_pytest"))
    config = next((value for each in own for value in each.f_locals.values() if type(value) is pytest.Config), None)
    capture = config.pluginmanager.getplugin("capturemanager") if config else None
    if capture is None:
        return None
    with capture.global_and_fixture_disabled():
        return os.dup(_STANDARD_ERROR)


@functools.cache
def watch_for_crashes() -> None:
    """Comes after the device is open, since its driver installs handlers of its own."""
    output = _STANDARD_ERROR
    # No version of pytest may keep the device from opening.
    with contextlib.suppress(Exception):
        output = _output_past_pytest() or output
    _native.watch_for_crashes(output)
    # pytest ends by switching faulthandler off, which removes our handlers too, and spoilt memory often shows at exit.
    atexit.register(_native.watch_for_crashes, output)
