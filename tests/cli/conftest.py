import pytest

from harness import Krn

KERNELS = """
    def square(x):
        return x * x

    @kernel
    def put(out, x):
        out[0] = x

    @kernel
    def copy(source, target):
        i = grid(1)
        target[i] = source[i]

    @kernel
    def ignore(a):
        pass

    @kernel
    def increment(a):
        i = grid(1)
        a[i] += 1

    @kernel
    def apply(out, function):
        i = grid(1)
        out[i] = function(i)

    @kernel
    def fail(a):
        a[0] = 7
        assert a[0] == 0, "seven is not zero"
"""


class KrnWithKernels(Krn):
    """The command, in a folder where k.krn holds the kernels above."""

    def ignore(self, value, *words, **options):
        """Passes a VALUE as `a` to a kernel that does nothing."""
        return self("run", "k.krn", "ignore", f"a={value}", "--size=1", *words, **options)

    def array(self, value):
        """The array that a VALUE stands for."""
        self.ignore(value, "--save=a=saved.npy")
        return self.load("saved.npy")

    def refusal(self, value):
        """The message for a bad VALUE."""
        done = self.ignore(value, status=1)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture
def krn(tmp_path):
    command = KrnWithKernels(tmp_path)
    command.write("k.krn", KERNELS)
    return command
