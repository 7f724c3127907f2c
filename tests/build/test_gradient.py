"""krn build --gradient: a C program that links only the built library differentiates its kernels."""

import json

import numpy as np
import pytest

from compilers import STRICT, call, output_on
from harness import Krn, unsanitized

KERNELS = """
    class Spring:
        turns: int32
        stiffness: float64

    @kernel
    def wave(a, x, y, shift=1):
        i = grid(1)
        y[i] = a * math.sin(x[i] + shift)

    @kernel(size=lambda target: target.size)
    def blur(function, source: float64[::1], target: float64[::1]):
        i = grid(1)
        if 0 < i < target.size - 1:
            target[i] = function(source[i - 1]) * source[i + 1]

    @kernel(size=1)
    def chain(u: float64[::1], spring: Spring):
        for k in range(1, u.size):
            u[0] = math.sin(u[0] * u[k]) * spring.stiffness
            u[k] = u[0]

    @kernel
    def mirror(source: float64[::1], target: float64[::1]):
        tile = shared(0, float64)
        tile[local_id(0)] = source[grid(1)] ** 2
        barrier()
        target[grid(1)] = tile[local_size(0) - 1 - local_id(0)]

    @kernel(size=lambda source: source.size)
    def highest(source: float64[::1], target: float64[::1]):
        atomic.max(target, 0, source[grid(1)])
"""
PROGRAM = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <krn.h>
    #include "libtaped.h"

    static krn_error *error;
    static krn_device *device;

    static krn_array *line(krn_type type, int64_t count)
    {
        double *numbers = calloc((size_t)count, sizeof *numbers);
        for (int64_t i = 0; i < count; i++)
            numbers[i] = 0.5 + (double)(i % 8) / 4;
        krn_array *array = krn_array_new(device, type, 1, &count, &error);
        krn_assign(device, array, krn_host(KRN_FLOAT64, numbers, (size_t)count), &error);
        free(numbers);
        return array;
    }

    /* The first numbers of the gradient, with the output's own line for a seed; or else the error. */
    static void print(const char *name, krn_tape *tape, krn_array *output, krn_arg source)
    {
        krn_array *gradient = NULL, *seed = line(krn_array_type(output), krn_array_shape(output)[0]);
        krn_tape_end(tape, NULL); /* which may have ended before */
        krn_tape_gradient(tape, KRN_ARGS(output), &(krn_arg[]){KRN_ARG(seed)}[0], &source, 1, &gradient, &error);
        int64_t count = krn_array_rank(gradient) ? krn_array_shape(gradient)[0] : 1;
        double *numbers = calloc((size_t)count + 1, sizeof *numbers);
        krn_array *host = krn_array_wrap(NULL, numbers, 0, KRN_FLOAT64, NULL, 1, &count, NULL, &error);
        krn_assign(device, host, KRN_ARG(gradient), &error);
        printf("%s ", name);
        for (int64_t i = 0; !error && i < count && i < 8; i++)
            printf("%s%.17g%s", i ? ", " : "[", numbers[i], i + 1 == count || i == 7 ? "]\n" : "");
        if (error)
            printf("\"%d: %s (%s)\"\n", krn_error_line(error, 0), krn_error_part(error, 0, KRN_PART_MESSAGE),
                   krn_error_part(error, 0, KRN_PART_HINT));
        krn_error_free(error);
        error = NULL;
    }

    #define BEGIN krn_tape_begin(device, 0, &error)

    int main(void)
    {
        device = krn_open("auto", NULL, &error);
        krn_module *module = taped_module(&error);
        krn_array *x = line(KRN_FLOAT64, 8), *y = line(KRN_FLOAT64, 8), *z = line(KRN_FLOAT64, 8);
        printf("kernels %zu\n", krn_kernel_count(module));

        krn_tape *tape = BEGIN;
        taped_wave_f64_submit(device, 3, x, y, &error);
        taped_blur_submit(device, y, z, &error);
        print("two", tape, z, KRN_ARG(x));
        print("number", tape, z, krn_parameter("a"));

        krn_array *large = line(KRN_FLOAT32, 1 << 20), *waved = line(KRN_FLOAT32, 1 << 20);
        tape = BEGIN;
        krn_submit(device, module, "wave", krn_automatic(), KRN_ARGS(2, large, waved), &error);
        print("large", tape, waved, KRN_ARG(large));

        krn_array *u = line(KRN_FLOAT64, 3);
        tape = BEGIN;
        taped_chain_submit(device, u, &(taped_Spring){7, 1.5}, &error);
        print("stacks", tape, u, KRN_ARG(u));
        print("struct", tape, u, krn_parameter("spring"));

        krn_grid grid = krn_blocks(2, 4);
        grid.shared_bytes = 4 * sizeof(double);
        tape = BEGIN;
        krn_submit(device, module, "mirror", grid, KRN_ARGS(x, y), &error);
        taped_highest_submit(device, x, z, &error);
        print("shared", tape, y, KRN_ARG(x));
        print("refused", tape, z, KRN_ARG(x));

        tape = BEGIN;
        taped_wave_f64_submit(device, 3, x, x, &error);
        print("overlap", tape, x, KRN_ARG(x));

        tape = BEGIN;
        krn_elementwise(device, NULL, "lambda v: 3 * v", KRN_ARGS(x), &y, &error);
        taped_blur_submit(device, x, z, &error);
        print("aside", tape, y, KRN_ARG(x));
    }
"""
WORDS = [
    "taped.krn",
    "function=lambda v: v * v",
    *("--as", "f32", "a=float32", "x=float32[::1]", "y=float32[::1]"),
    *("--as", "f64", "a=float64", "x=float64[::1]", "y=float64[::1]"),
]
LINE = 0.5 + np.arange(8) / 4


def gradient(function, at):
    """Of the sum of its results, each times its seed, by complex steps."""
    steps = 1e-30j * np.eye(len(at))
    return [(result := function(at + step)).imag @ LINE[: len(result)] / 1e-30 for step in steps]


def blurred_wave(a, x):
    y = a * np.sin(x + 1)
    return np.pad(y[:-2] ** 2 * y[2:], 1)


def chain(u, stiffness):
    u = u.astype(complex)
    for k in range(1, len(u)):
        u[0] = u[k] = np.sin(u[0] * u[k]) * stiffness
    return u


def build(folder, *flags):
    krn = Krn(folder)
    krn.write("taped.krn", KERNELS)
    notes = krn("build", *WORDS, *flags, "-o", "libtaped.so").stderr
    (folder / "taped.krn").unlink()
    link = ["-L.", "-ltaped", f"-Wl,-rpath,{folder}", "-o", "program"]
    call("cc", "-std=c11", *STRICT, krn.write("main.c", PROGRAM), *link, cwd=folder)
    return notes


def results(device, folder):
    return {
        name: json.loads(rest) for name, rest in (line.split(" ", 1) for line in output_on(device, folder / "program"))
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taped")
    return folder, build(folder, "--gradient")


@unsanitized
def test_a_tape_differentiates_built_kernels(built, device):
    got = results(device, built[0])
    wanted = {
        "two": gradient(lambda x: blurred_wave(3, x), LINE),
        "number": gradient(lambda a: blurred_wave(a, LINE), np.array([3.0])),
        "stacks": gradient(lambda u: chain(u, 1.5), LINE[:3]),
        "struct": [0, *gradient(lambda stiffness: chain(LINE[:3], stiffness[0]), np.array([1.5]))],
        "shared": gradient(lambda x: (x.reshape(2, 4)[:, ::-1] ** 2).ravel(), LINE),
    }
    for name, numbers in wanted.items():
        assert got[name] == pytest.approx(numbers, rel=1e-12, abs=1e-14), name
    assert got["large"] == pytest.approx(2 * np.cos(LINE + 1) * LINE, rel=1e-5)
    assert got["refused"].startswith("31: 'highest' cannot be differentiated: atomic.max")
    assert "does not serve a launch whose arrays overlap" in got["overlap"]


@unsanitized
def test_parts_are_no_kernels_and_refusals_are_named(built, device):
    folder, notes = built
    assert results(device, folder)["kernels"] == 6
    header = (folder / "libtaped.h").read_text()
    assert "adjoint" not in header
    assert " ".join(header.replace("\n *", "\n").split()).count("A tape can differentiate it") == 5
    assert notes.startswith("taped.krn:31:5: note: 'highest' gets no adjoint: atomic.max")
    assert notes.count("note:") == 1


@unsanitized
def test_a_missing_adjoint_matters_only_where_a_gradient_passes(tmp_path, device):
    assert build(tmp_path) == ""
    got = results(device, tmp_path)
    assert "passes through 'blur', which was built without its adjoint (build it with --gradient" in got["two"]
    assert got["aside"] == list(3 * LINE)


def test_a_build_with_no_adjoint_at_all_fails(krn):
    done = krn("build", krn.write("taped.krn", KERNELS), "highest", "--gradient", "-o", "taped.c", status=1)
    assert done.stderr.startswith("taped.krn:31:5: error: 'highest' gets no adjoint: atomic.max")
    assert not (krn.folder / "taped.c").exists()
