"""Doubles a NumPy array through ctypes, and a library that krn builds.

krn build examples/twice.krn -o build/libarrays.so
python examples/twice.py build/libarrays.so
"""

import ctypes
import sys

import numpy as np

library = ctypes.CDLL(sys.argv[1])
library.arrays_twice.argtypes = [np.ctypeslib.ndpointer(np.float64, flags="C"), ctypes.c_int64]
library.arrays_error.restype = ctypes.c_char_p

numbers = np.arange(1000.0)
if library.arrays_twice(numbers, numbers.size):
    sys.exit(library.arrays_error().decode())
if not np.array_equal(numbers, 2 * np.arange(1000.0)):
    sys.exit("The result is wrong.")
print("The result is right.")
