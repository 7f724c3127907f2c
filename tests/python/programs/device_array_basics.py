"""What projects use CuPy for most: conversion, arithmetic and a sum."""

import numpy as np

from krn import cuda

h = np.arange(6.0)
d = cuda.to_device(h)
assert (d.astype(np.float32).copy_to_host() == h.astype(np.float32)).all()
assert ((d * 2 + d.copy()).copy_to_host() == 3 * h).all()
assert float(d.sum()) == h.sum()
