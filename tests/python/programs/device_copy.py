# A copy of a view has memory of its own.
# After https://github.com/numba/numba/issues/4828
import numpy as np

from krn import cuda

h = np.arange(12.0).reshape(3, 4)
d = cuda.to_device(h)
e = d[:, ::2].copy()
d[:] = 0
np.testing.assert_array_equal(e.copy_to_host(), h[:, ::2])
