# fill sets every element.
# After https://github.com/numba/numba/issues/2790
import numpy as np

from krn import cuda

d = cuda.device_array((3, 4), "f4")
d.fill(1.5)
np.testing.assert_array_equal(d.copy_to_host(), np.full((3, 4), 1.5))
