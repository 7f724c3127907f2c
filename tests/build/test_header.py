"""The header of krn build: functions on a stream, structs, instances, and what a library exports for them."""

import re

import numpy as np
import pytest

from compilers import LIBKRN, STRICT, WARNINGS, call, need, output_on, refusal
from harness import unsanitized

pytestmark = unsanitized

STRUCTS = """
    import numpy as np

    class Point:
        x: int16
        y: float64

    class Heading:
        x: int16
        y: float64

    class Box:
        wanted: bool
        min: Point
        corners: Point[2]
        heading: Heading
        table: int8[2, 3]
        turn: complex64
        pull: float32x3
        half: float16

    class Unused:
        new: uint8

    packed = np.dtype([("a", "u1"), ("int", "f8"), ("inner", [("q", "i2")], 2)])
    sparse = np.dtype({"names": ["late", "early"], "formats": ["i4", "i2"], "offsets": [16, 4], "itemsize": 32})

    @kernel(size=1)
    def gather(out: float64[::1], boxes: Box[::1], heading: Heading, tight: packed[::1], loose: sparse[::1], saved):
        out[0], out[1], out[2] = boxes[1].corners[1].y, boxes[1].table[1, 2], heading.y
        out[3], out[4], out[5] = tight[1].int, loose[1].late, saved[0].count
"""
POINT = [("x", "i2"), ("y", "f8")]
BOX = [("wanted", "?"), ("min", POINT), ("corners", POINT, 2), ("heading", POINT), ("table", "i1", (2, 3))]
LAYOUTS = {
    "Point": np.dtype(POINT, align=True),
    "Heading": np.dtype(POINT, align=True),
    "Box": np.dtype([*BOX, ("turn", "c8"), ("pull", "f4", 3), ("half", "f2")], align=True),
    "Unused": np.dtype([("new_", "u1")]),
    "packed": np.dtype([("a", "u1"), ("int_", "f8"), ("inner", [("q", "i2")], 2)]),
    "sparse": np.dtype({"names": ["late", "early"], "formats": ["i4", "i2"], "offsets": [16, 4], "itemsize": 32}),
    "saved": np.dtype([("label", "S3"), ("count", "i4"), ("when", "M8[D]")]),
}


def build_structs(krn, output):
    saved = krn.spell("saved", np.zeros(1, LAYOUTS["saved"]))
    krn("build", krn.write("structs.krn", STRUCTS), saved, "-O0", "-o", output)


@pytest.mark.parametrize("command", ["gcc -std=c99", "clang -std=c11", "g++ -std=c++98", "clang++ -std=c++17"])
def test_structs_have_numpys_layouts_with_no_other_header(krn, command):
    """The program has a struct of the same name, as one had to before the header declared any."""
    compiler, standard = command.split()
    need(compiler)
    build_structs(krn, "one.c")
    source = '#include "one.h"\ntypedef struct Point { char own; } Point;\n'
    for name, layout in LAYOUTS.items():
        tests = [f"sizeof(one_{name}) == {layout.itemsize}"]
        for field, (element, offset) in layout.fields.items():
            tests += [f"offsetof(one_{name}, {field}) == {offset}"]
            tests += [f"sizeof(((one_{name} *)0)->{field}) == {element.itemsize}"]
        source += f"extern char check_{name}[{' && '.join(tests)} ? 1 : -1];\n"
    language = "c++" if "++" in compiler else "c"
    call(compiler, standard, *WARNINGS, "-fsyntax-only", "-x", language, "-", input=source, cwd=krn.folder)


@pytest.mark.parametrize("command", ["cc -std=c99 -xc", "cc -std=c11 -xc", "c++ -xc++"])
def test_another_layout_does_not_compile(krn, command):
    build_structs(krn, "one.c")
    assert re.search(
        "another.layout", refusal(*command.split(), "-fpack-struct", "-fsyntax-only", krn.folder / "one.h")
    )


TWO_HEADERS = r"""
    #include <stdio.h>
    #include <krn.h>
    #include "one.h"
    #include "two.h"
    #include "other.h"

    static krn_error *error;

    static krn_array *upload(krn_device *device, const krn_record *record, const void *data, int64_t count, size_t size)
    {
        krn_array *array = krn_array_new_records(device, record, 1, &count, &error);
        krn_array_write(array, data, size, &error);
        return array;
    }

    int main(void)
    {
        one_Box boxes[2] = {[1].corners[1].y = 1.5, [1].table[1][2] = -2};
        one_Heading heading = {0, 3};
        one_packed tight[2] = {[1].int_ = 4};
        one_sparse loose[2] = {[1].late = 5};
        one_saved saved = {{{'a', 'b'}}, 6, {0}};
        double out[6] = {0};
        krn_device *device = krn_open("auto", NULL, &error);
        krn_stream *stream = krn_stream_new(device, &error);
        krn_array *result = krn_array_new(device, KRN_FLOAT64, 1, (int64_t[]){6}, &error);
        two_gather_submit(stream, result, upload(device, one_Box_record(&error), boxes, 2, sizeof boxes), &heading,
                          upload(device, one_packed_record(&error), tight, 2, sizeof tight),
                          upload(device, two_sparse_record(&error), loose, 2, sizeof loose),
                          upload(device, two_saved_record(&error), &saved, 1, sizeof saved), &error);
        krn_array_read(result, out, sizeof out, &error);
        for (int i = 0; i < 6; i++)
            printf("%g ", out[i]);
        printf("%zu%s", sizeof(other_Point), krn_error_message(error));
    }
"""


@pytest.mark.parametrize(
    "first", [pytest.param([], id="alone"), pytest.param(LIBKRN, id="libkrn", marks=pytest.mark.long)]
)
def test_two_libraries_share_their_structs_and_arrays(krn, device, first):
    build_structs(krn, "libone.so")
    build_structs(krn, "libtwo.so")
    krn("build", krn.write("other.krn", "class Point:\n    z: int8\n@kernel\ndef k(): pass\n"), "-O0", "-o", "other.c")
    for name in ("one", "two"):
        (krn.folder / f"lib{name}.h").rename(krn.folder / f"{name}.h")
    libraries = [*first, "-L.", "-lone", "-ltwo", f"-Wl,-rpath,{krn.folder}"]
    call("cc", "-std=c11", *STRICT, krn.write("main.c", TWO_HEADERS), *libraries, "-o", "program", cwd=krn.folder)
    assert output_on(device, krn.folder / "program") == ["1.5 -2 3 4 5 6 1"]


SCALING = """
    @kernel
    def scale(x, factor, f):
        x[grid(1)] = f(x[grid(1)] * factor)

    @kernel
    def count(stream: int32[::1]):
        atomic.add(stream, 0, grid(1))
"""
INSTANCES = r"""
    #include <stdio.h>
    #include <krn.h>
    #include "k.h"

    static krn_error *error;

    static void show(const krn_array *array)
    {
        int32_t numbers[2] = {0};
        krn_array_read(array, numbers, sizeof numbers, &error);
        if (error)
            fputs(krn_error_message(error), stdout);
        else
            printf("%d %d\n", numbers[0], numbers[1]);
        krn_error_free(error);
        error = NULL;
    }

    int main(void)
    {
        krn_device *device = krn_open("auto", NULL, &error);
        krn_module *module = k_module(&error);
        for (size_t i = 0; i < krn_kernel_count(module); i++)
            puts(krn_kernel_name(module, i));
        krn_array *x = krn_array_new(device, KRN_INT32, 1, (int64_t[]){2}, &error);
        k_count_submit(device, x, 5, 1, 1, &error);
        k_scale_whole_submit(device, x, 3, &error);
        show(x);
        krn_launch *launch = k_scale_negated_prepare(device, x, 2, &error);
        show(x);
        krn_start(launch, &error);
        show(x);
        k_scale_real_submit(device, x, 2, &error);
        show(x);
        krn_submit(device, module, "scale", krn_automatic(), KRN_ARGS(x, 1), &error);
        show(x);
        krn_submit(device, module, "scale", krn_automatic(), KRN_ARGS(x, 1.0), &error);
        show(x);
        double real[] = {0.25};
        krn_run(device, module, "scale", krn_automatic(), KRN_ARGS(krn_host(KRN_FLOAT64, real, 1), 2), &error);
        printf("%g %d\n", real[0], k_scale_whole_submit(device, NULL, 1, NULL));
    }
"""


def test_instances_have_functions_of_their_own_and_share_a_name(krn, device):
    words = ["factor=int32", "f=lambda v: v + 1", "--as", "whole", "x=int32[::1]", "--as", "real", "x=float64[::1]"]
    words += ["--as", "negated", "x=int32[::1]", "f=lambda v: -v"]
    krn("build", krn.write("k.krn", SCALING), *words, "-O0", "-o", "k.c")
    call("cc", "-std=c11", *STRICT, krn.write("main.c", INSTANCES), "k.c", *LIBKRN, "-o", "program", cwd=krn.folder)
    elements = {"whole": "int32", "real": "float64", "negated": "int32"}
    listing = [f"note: 'scale[{name}]' takes ({element}[:], int32)" for name, element in elements.items()]
    assert output_on(device, krn.folder / "program") == [
        *["scale[whole]", "scale[real]", "scale[negated]", "count"],
        *["31 1", "31 1", "-62 -2"],
        "error: argument 'x' of 'scale' was built as an array of float64 with 1 axis, but is given int32[:]",
        "error: several of the 3 instances of 'scale' take (int32[:], int32); name one, as in 'scale[whole]'",
        *listing,
        "error: none of the 3 instances of 'scale' takes (int32[:], float64)",
        *listing,
        "1.5 3",
    ]


AXPY = """
    class Step:
        RAND_MAX: int16

    @kernel
    def axpy(a, x, step: Step):
        x[grid(1)] = a * x[grid(1)] + step.RAND_MAX

    @kernel(size=1)
    def BUFSIZ():
        pass
"""
LITERALS = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <krn.h>
    #include "k.h"

    int main(void)
    {
        krn_error *error = NULL;
        krn_device *device = krn_open("auto", NULL, &error);
        krn_module *module = k_module(&error);
        float real[] = {1};
        int16_t whole[] = {1};
        k_Step step = {.RAND_MAX_ = 1};
        krn_arg reals = krn_host_f32(real, 1), wholes = krn_host(KRN_INT16, whole, 1);
        krn_arg one = krn_struct(k_Step_record(&error), &step);
        krn_run(device, module, "axpy", krn_automatic(), KRN_ARGS(2.5, reals, one), &error);
        krn_run(device, module, "axpy[f32]", krn_automatic(), KRN_ARGS(-2, reals, one), &error);
        krn_run(device, module, "axpy", krn_automatic(), KRN_ARGS(-3, wholes, one), &error);
        krn_launch *launch =
            krn_prepare(device, module, "axpy", krn_automatic(), KRN_ARGS((char)4, wholes, one), &error);
        krn_start(launch, &error);
        krn_wait(device, &error);
        printf("%g %d %d\n", real[0], whole[0], k_BUFSIZ());
        krn_run(device, module, "axpy", krn_automatic(), KRN_ARGS(40000, wholes, one), &error);
        fputs(krn_error_message(error), stdout);
        int (*typed)(float, float *, int64_t, const k_Step *) = k_axpy_f32;
        typed(1, NULL, 3, &step);
        fputs(k_error(), stdout);
        typed(1, real, -1, &step);
        fputs(k_error(), stdout);
    }
"""


def test_a_number_takes_the_type_of_the_instance_that_the_arrays_pick(krn, device):
    words = ["--as", "f32", "a=float32", "x=float32[::1]", "--as", "i16", "a=int16", "x=int16[::1]"]
    krn("build", krn.write("k.krn", AXPY), *words, "-O0", "-o", "k.c")
    call("cc", "-std=c11", *STRICT, krn.write("main.c", LITERALS), "k.c", *LIBKRN, "-o", "program", cwd=krn.folder)
    assert output_on(device, krn.folder / "program") == [
        f"{-2 * (2.5 * 1 + 1) + 1:g} {4 * (-3 * 1 + 1) + 1} 0",
        "error: argument 'a' of 'axpy' was built as one int16, which cannot hold the int32 that is given",
        "error: argument 'x' of 'axpy': the memory is NULL",
        "error: argument 'x' of 'axpy': the extent of axis 0 is negative: -1",
    ]


def test_new_names_give_way_to_those_of_kernels(krn):
    source = "class f_prepare:\n    x: int8\n@kernel(size=1)\ndef f(a: int8): pass\n@kernel(size=1)\ndef g(b): pass\n"
    names = ["f_submit", "f_prepare_record", "g_one", "stream"]
    source += "".join(f"@kernel(size=1)\ndef {name}(): pass\n" for name in names)
    krn("build", krn.write("k.krn", source), "--as=one", "b=int8", "-O0", "-o", "k.c")
    call("cc", "-std=c11", *STRICT, "-Wmissing-prototypes", "-fsyntax-only", krn.folder / "k.c")
    header = (krn.folder / "k.h").read_text()
    for declaration in [*(f"int k_{name}(void);" for name in names), "k_f_submit_2(struct", "k_g_one_2(int8_t b);"]:
        assert declaration in header
