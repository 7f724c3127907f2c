"""An object or an array keeps the methods of its Python class, where another class has the same fields."""

import dataclasses
import textwrap

import numpy as np
import pytest

import krn
from krn import cuda, float32


@dataclasses.dataclass
class Circle:
    r: float32

    def size(self):
        return 2 * self.r


@dataclasses.dataclass
class Square:
    r: float32

    def size(self):
        return self.r * self.r


@dataclasses.dataclass
class Other:
    r: float


@dataclasses.dataclass
class Pair:
    first: object
    second: object


FILE = """
    class Circle:
        r: float32
        def size(self):
            return 2 * self.r

    class Square:
        r: float32
        def size(self):
            return self.r * self.r

    class Pair:
        first: Circle
        second: Square

    @kernel(size=1)
    def open_struct(out, a):
        out[0] = a.size()

    @kernel(size=1)
    def open_tuple(out, a):
        out[0] = a[0].size() + 100 * a[1].size()

    @kernel(size=1)
    def open_array(out, a):
        out[0] = a[0].size()

    @kernel(size=1)
    def declared(out, a: Circle, pair: Pair):
        out[0] = a.size() + 100 * pair.first.size() + 1000 * pair.second.size()
"""


@pytest.fixture
def kernels(tmp_path):
    (tmp_path / "k.krn").write_text(textwrap.dedent(FILE))
    return krn.load(tmp_path / "k.krn")


def result(kernel, *arguments):
    out = cuda.device_array(1, np.float32)
    kernel[1, 1](out, *arguments)
    return out[0]


def array_of(kind):
    return cuda.to_device(np.array([(3,)], krn.from_dtype(kind).dtype))


def test_a_files_kernel_goes_by_the_name_of_the_class(kernels, device):
    for one, other in (Circle, Square), (Square, Circle), (Circle, Square):
        assert result(kernels.open_struct, one(3)) == one(3).size()
        assert result(kernels.open_tuple, (one(3), other(3))) == one(3).size() + 100 * other(3).size()
        assert result(kernels.open_array, array_of(one)) == one(3).size()
    with pytest.raises(krn.CompileError, match="may be Circle or Square"):
        result(kernels.open_struct, Other(3.0))


def test_a_declaration_decides_for_any_object(kernels, device):
    wanted = Circle(3).size() + 100 * Circle(4).size() + 1000 * Square(5).size()
    assert result(kernels.declared, Other(3.0), Pair(Other(4.0), Other(5.0))) == wanted


def test_the_disk_cache_tells_the_classes_apart(tmp_path, kernels, device):
    assert result(kernels.open_struct, Circle(3)) == Circle(3).size()
    assert result(krn.load(tmp_path / "k.krn").open_struct, Square(3)) == Square(3).size()


def test_a_live_kernel_takes_an_array_of_each_class(device):
    @cuda.jit
    def alone(out, a):
        out[0] = a[0].size()

    @cuda.jit
    def beside(out, a):
        out[0] = a[0].size() + 100 * Square(5).size()

    for kind in Circle, Square, Circle:
        assert result(alone, array_of(kind)) == kind(3).size()
        assert result(beside, array_of(kind)) == kind(3).size() + 2500


def test_a_global_array_keeps_its_class(device):
    circles, squares = (np.array([(3,)], krn.from_dtype(kind).dtype) for kind in (Circle, Square))
    on_device = array_of(Circle)

    @cuda.jit
    def all_three(out):
        out[0] = circles[0].size() + 100 * squares[0].size() + 1000 * on_device[0].size()

    assert result(all_three) == 1001 * Circle(3).size() + 100 * Square(3).size()


def test_a_signature_names_the_class(device):
    @cuda.jit((float32[:], krn.from_dtype(Circle)[:], krn.from_dtype(Square)[:]))
    def both(out, a, b):
        out[0] = a[0].size() + 100 * b[0].size()

    plain = np.array([(3,)], np.dtype([("r", "f4")], align=True))
    assert result(both, plain, plain) == Circle(3).size() + 100 * Square(3).size()


def test_classes_with_one_name_stay_apart(device):
    def make(factor):
        class Scaled:
            r: float32

            def size(self):
                return factor * self.r

        return Scaled

    @cuda.jit
    def both(out, a, b):
        out[0] = a[0].size() + 100 * b[0].size()

    assert result(both, array_of(make(2)), array_of(make(5))) == 2 * 3 + 100 * 5 * 3
