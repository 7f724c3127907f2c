"""`python -m krn script.py`: runs a program with numba.cuda redirected to krn.

It starts Python afresh, in this process. So the program has its own `__main__`, search path and tracebacks, and can
still set variables that NumPy reads when it is first imported.
"""

from __future__ import annotations

import os
import sys

from _krn_redirect import redirect_children

_USAGE = """usage: python -m krn SCRIPT [ARGUMENT ...]
       python -m krn -m MODULE [ARGUMENT ...]
       python -m krn -c TEXT [ARGUMENT ...]

Runs a program as Python would, with numba.cuda and target="cuda" meaning krn, in its child processes too.

  KRN_DEVICE=cpu      choose the device
  KRN_CHECKED=1       report bad indices and reads of unset elements
  KRN_CHECKED=races   report data races and divergent barriers too
  KRN_PROFILE=1       print each kernel's time at the end"""


def _options_of_python(arguments: list[str]) -> list[str]:
    """Those before `-m krn`, which may be written `-mkrn` or `-um krn`."""
    options = sys.orig_argv[1 : len(sys.orig_argv) - len(arguments)]
    last = options.pop().removesuffix("krn") or options.pop()
    return options if last == "-m" else [*options, last.removesuffix("m")]


def main(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
    elif not arguments:
        print(_USAGE, file=sys.stderr)
        sys.exit(2)
    elif sys.flags.no_site:
        sys.exit("krn: numba.cuda cannot be redirected under python -S\n  hint: call krn.install() in the program")
    else:
        redirect_children()
        os.execv(sys.executable, [sys.executable, *_options_of_python(arguments), *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
