# A store through an index array reaches each place that it names.
# After https://github.com/inducer/pyopencl/issues/72
import numpy as np

from krn import cuda

d = cuda.to_device(np.zeros(6, "i4"))
d[np.array([4, 1])] = 7
np.testing.assert_array_equal(d.copy_to_host(), [0, 7, 0, 0, 7, 0])
