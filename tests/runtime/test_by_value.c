/* Nested records, and structs and vectors that are passed by value. */
#include "tests/runtime/harness.h"
#include "tests/runtime/spy.h"

#include <stdio.h>

struct point {
    int16_t x;
    float y;
};

struct body {
    bool is_on;
    struct point corners[2];
    float wave[2];
    uint64_t large;
};

static krn_record *point_record(void)
{
    krn_record *record = krn_record_new(sizeof(struct point), &error);
    krn_record_add(record, "x", offsetof(struct point, x), KRN_INT16, 0, NULL, &error);
    krn_record_add(record, "y", offsetof(struct point, y), KRN_FLOAT32, 0, NULL, &error);
    return record;
}

static krn_record *body_record(void)
{
    krn_record *record = krn_record_new(sizeof(struct body), &error), *inner = point_record();
    krn_record_add(record, "is_on", offsetof(struct body, is_on), KRN_BOOL, 0, NULL, &error);
    krn_record_add_record(record, "corners", offsetof(struct body, corners), inner, 1, INTS(2), &error);
    krn_record_free(inner);
    krn_record_add(record, "wave", offsetof(struct body, wave), KRN_COMPLEX64, 0, NULL, &error);
    krn_record_add(record, "large", offsetof(struct body, large), KRN_UINT64, 0, NULL, &error);
    assert_no_error();
    return record;
}

/* Two numbers of one type, one after the other. */
static krn_record *pair_record(const char *first, const char *second, krn_type type)
{
    krn_record *record = krn_record_new(2 * krn_type_size(type), &error);
    krn_record_add(record, first, 0, type, 0, NULL, &error);
    krn_record_add(record, second, krn_type_size(type), type, 0, NULL, &error);
    return record;
}

static const struct body example = {true, {{-3, 4}, {5, -6}}, {7, 8}, UINT64_MAX};

static const char kernels[] = "@kernel(size=1)\n"
                              "def spread(out, b):\n"
                              "    out[0], out[1], out[2] = b.is_on, b.corners[0].x, b.corners[0].y\n"
                              "    out[3], out[4] = b.corners[1].x, b.corners[1].y\n"
                              "    out[5], out[6], out[7] = b.wave.real, b.wave.imag, b.large >> 60\n"
                              "@kernel\n"
                              "def add(out, p):\n"
                              "    out[grid(1)] += 10 * p.x + p.y\n"
                              "@kernel(size=1)\n"
                              "def unpack(out, pair):\n"
                              "    out[1], out[0] = pair\n"
                              "@kernel(size=1)\n"
                              "def last(out, v):\n"
                              "    out[0], out[1] = len(v), v[len(v) - 1]\n"
                              "@kernel(size=1)\n"
                              "def widths(out, p):\n"
                              "    out[0] = isinstance(float32(1) * p.x, float64)\n"
                              "@kernel\n"
                              "def move(bodies):\n"
                              "    bodies[grid(1)].corners[1].x += 2\n";

TEST(records_nest_in_arrays)
{
    krn_module *module = load(kernels);
    krn_record *record = body_record();
    struct body bodies[] = {example, example};
    krn_array *array = krn_array_wrap(NULL, bodies, 0, KRN_RECORD, record, 1, INTS(2), NULL, &error);
    krn_record_free(record);
    krn_run(device, module, "move", krn_threads(2), ARGS(krn_array_arg(array)), &error);
    assert_no_error();
    assert_true(bodies[1].corners[1].x == 7 && bodies[1].corners[0].x == -3 && bodies[1].corners[1].y == -6);
    krn_array_free(array);
    krn_module_free(module);
}

TEST(nesting_has_limits)
{
    krn_record *inner = point_record(), *outer = krn_record_new(8, &error);
    krn_record_add_record(inner, "a", 0, outer, 0, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the field 'a' is a record that has no fields");
    krn_record_add_record(outer, "a", 0, NULL, 0, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "inner record");
    krn_record_add_record(outer, "a", 0, inner, 1, INTS(2), &error);
    assert_error(KRN_ERROR_ARGUMENT, "of 16 bytes at offset 0, does not fit in a record of 8 bytes");
    krn_record_add(outer, "a", 0, KRN_RECORD, 0, NULL, &error);
    assert_error(KRN_ERROR_ARGUMENT, "use krn_record_add_record");

    int depth = 1;
    for (; krn_record_add_record(outer, "a", 0, inner, 0, NULL, &error) == KRN_OK; depth++) {
        krn_record_free(inner);
        inner = outer;
        outer = krn_record_new(8, &error);
    }
    assert_error(KRN_ERROR_ARGUMENT, "more than 16 deep");
    assert_int_equal(depth, 16);
    krn_record_free(inner);

    /* A record that is added to itself doubles. */
    inner = pair_record("a", "b", KRN_INT32);
    for (char name[] = "c"; name[0] < 'i'; name[0]++)
        krn_record_add_record(inner, name, 0, inner, 0, NULL, &error);
    assert_no_error();
    for (int i = 0; !error; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", i);
        krn_record_add_record(outer, name, 0, inner, 0, NULL, &error);
    }
    assert_error(KRN_ERROR_ARGUMENT, "more than 65536 fields");
    krn_record_free(inner);
    krn_record_free(outer);
}

TEST(a_struct_arrives_whole)
{
    krn_module *module = load(kernels);
    krn_record *record = body_record(), *tuple = pair_record("0", "1", KRN_INT8);
    krn_array *out = counting(device, 8);
    krn_run(device, module, "spread", krn_automatic(), ARGS(krn_array_arg(out), krn_struct(record, &example)), &error);
    assert_elements(out, 1, -3, 4, 5, -6, 7, 8, 15);
    krn_run(device, module, "unpack", krn_automatic(), ARGS(krn_array_arg(out), krn_struct(tuple, (int8_t[]){-1, 9})),
            &error);
    assert_elements(out, 9, -1, 4, 5, -6, 7, 8, 15);
    krn_array_free(out);
    krn_record_free(record);
    krn_record_free(tuple);
    krn_module_free(module);
}

TEST(an_untyped_struct_has_pythons_floats)
{
    krn_module *module = load(kernels);
    krn_record *record = pair_record("x", "y", KRN_FLOAT64);
    krn_array *out = counting(device, 1);
    const double pair[] = {1, 2};
    krn_run(device, module, "widths", krn_automatic(), ARGS(krn_array_arg(out), krn_struct(record, pair)), &error);
    assert_elements(out, 1);
    krn_run(device, module, "widths", krn_automatic(), ARGS(krn_array_arg(out), krn_untyped_struct(record, pair)),
            &error);
    assert_elements(out, 0);
    krn_array_free(out);
    krn_record_free(record);
    krn_module_free(module);
}

/* The second module finds each width's own variant on disk. */
TEST(each_width_of_vector_has_its_own_code)
{
    harness_make_cache();
    krn_device *cached = krn_open(krn_device_id(device), NULL, &error);
    krn_array *out = counting(cached, 2);
    for (int round = 0; round < 2; round++) {
        krn_module *module = load(kernels);
        for (int width = 2; width <= 3; width++) {
            krn_run(cached, module, "last", krn_automatic(),
                    ARGS(krn_array_arg(out), krn_vector(KRN_FLOAT32, (float[]){7, 8, 9}, (size_t)width)), &error);
            assert_elements(out, width, 6 + width);
        }
        krn_module_free(module);
    }
    krn_array_free(out);
    krn_close(cached);
    harness_remove_cache();
}

TEST(new_values_compile_nothing)
{
    krn_module *module = load_with(kernels, "tune", "0");
    krn_record *record = point_record();
    krn_array *out = counting(device, 2);
    int before = 0;
    for (int16_t step = 1; step < 4; step++) {
        struct point point = {step, step};
        krn_run(device, module, "add", krn_threads(2), ARGS(krn_array_arg(out), krn_struct(record, &point)), &error);
        before = step == 1 ? spy.compilations : before;
    }
    assert_int_equal(spy.compilations, before);
    assert_elements(out, 66, 67);
    krn_array_free(out);
    krn_record_free(record);
    krn_module_free(module);
}

TEST(a_prepared_launch_keeps_its_struct_and_takes_another)
{
    krn_module *module = load(kernels);
    krn_record *record = point_record();
    krn_array *out = counting(device, 2), *other = counting(device, 2);
    struct point point = {1, 2};
    krn_launch *launch = krn_prepare(device, module, "add", krn_threads(2),
                                     ARGS(krn_array_arg(other), krn_struct(record, &point)), &error);
    krn_record_free(record);
    point = (struct point){0};
    krn_launch_set(launch, 0, krn_array_arg(out), &error);
    krn_tuning_free(krn_tune(launch, NULL, NULL, &error));
    krn_start(launch, &error);
    assert_elements(out, 12, 13);

    krn_record *wide = pair_record("x", "y", KRN_INT64), *renamed = pair_record("y", "x", KRN_INT64);
    krn_launch_set(launch, 1, krn_struct(wide, INTS(30, 4)), &error);
    assert_no_error();
    krn_launch_set(launch, 1, krn_struct(wide, INTS(40000, 4)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "number 1 of argument 'p' of 'add' is of int16, which cannot hold the new int64");
    krn_launch_set(launch, 1, krn_struct(renamed, INTS(1, 1)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "the new one has other fields");
    krn_launch_set(launch, 1, krn_i32(1), &error);
    assert_error(KRN_ERROR_ARGUMENT, "is a struct, and the new value is not");
    krn_record_free(wide);
    krn_record_free(renamed);
    krn_start(launch, &error);
    assert_elements(out, 316, 317);
    krn_launch_free(launch);
    FREE_ARRAYS(out, other);
    krn_module_free(module);
}

TEST(a_graph_keeps_its_vector_and_takes_another)
{
    krn_module *module = load(kernels);
    krn_array *out = counting(device, 2);
    float pull[] = {1, 2};
    krn_graph *graph = krn_graph_begin(device, &error);
    krn_submit(device, module, "add", krn_threads(2), ARGS(krn_array_arg(out), krn_vector(KRN_FLOAT32, pull, 2)),
               &error);
    krn_graph_end(graph, &error);
    pull[0] = 0;
    krn_graph_start(graph, device, &error);
    assert_elements(out, 12, 13);
    krn_graph_set(graph, "p", krn_vector(KRN_INT64, INTS(30, 4), 2), &error);
    krn_graph_start(graph, device, &error);
    assert_elements(out, 316, 317);
    krn_graph_set(graph, "p", krn_vector(KRN_INT64, INTS(1, 2, 3), 3), &error);
    assert_error(KRN_ERROR_ARGUMENT, "is a vector of 2 numbers, but the new one has 3");
    krn_graph_free(graph);
    krn_array_free(out);
    krn_module_free(module);
}

TEST(they_can_be_emitted_and_built)
{
    krn_module *module = load(kernels);
    krn_record *record = body_record(), *other = point_record();
    krn_array *out = counting(device, 8);
    krn_arg args[] = {krn_array_arg(out), krn_struct(record, &(struct body){0})};
    krn_check(module, "spread", args, 2, NULL, &error);
    char *source = krn_emit(NULL, module, "spread", "c", NULL, args, 2, &error);
    assert_no_error();
    assert_contains(source, "const void *b)");
    static unsigned char bytes[1 << 16];
    krn_module *built = krn_load_built(bytes, harness_parse_built(source, bytes, sizeof bytes), &error);
    krn_run(device, built, NULL, krn_automatic(), ARGS(args[0], krn_struct(record, &example)), &error);
    assert_elements(out, 1, -3, 4, 5, -6, 7, 8, 15);
    krn_run(device, built, NULL, krn_automatic(), ARGS(args[0], krn_struct(other, &example)), &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 'b' of 'spread' was built as a struct with another layout");
    krn_text_free(source);
    krn_array_free(out);
    krn_record_free(record);
    krn_record_free(other);
    krn_module_free(built);
    krn_module_free(module);
}

TEST(bad_values_are_named)
{
    static const double zeros[257];
    krn_module *module = load(kernels);
    krn_record *point = point_record(), *empty = krn_record_new(1, &error),
               *large = krn_record_new(sizeof zeros, &error);
    krn_record_add(large, "all", 0, KRN_FLOAT64, 1, INTS(257), &error);
    const struct {
        krn_arg arg;
        const char *message;
    } cases[] = {{krn_struct(NULL, zeros), "argument 1 is a struct whose record is NULL"},
                 {krn_struct(point, NULL), "whose data is NULL"},
                 {krn_struct(empty, zeros), "has no fields"},
                 {krn_named("p", krn_struct(large, zeros)), "argument 'p' is a struct of more than 256 numbers"},
                 {krn_vector(KRN_FLOAT32, zeros, 5), "must have 1, 2, 3, 4, 8 or 16 numbers"},
                 {krn_vector(KRN_COMPLEX64, zeros, 2), "not that of a real number"},
                 {krn_vector(KRN_INT8, NULL, 2), "is a vector whose data is NULL"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        krn_run(device, module, "add", krn_threads(1), &cases[i].arg, 1, &error);
        assert_error(KRN_ERROR_ARGUMENT, cases[i].message);
    }
    krn_record_free(point);
    krn_record_free(empty);
    krn_record_free(large);
    krn_module_free(module);
}

TEST(only_krns_own_kernels_take_them)
{
    krn_arg vector = krn_vector(KRN_INT64, INTS(1, 2), 2);
    krn_array *array = counting(device, 2), *out = NULL;
    krn_assign(device, array, vector, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the source is a struct or a vector");
    krn_elementwise(device, NULL, "max", ARGS(krn_array_arg(array), vector), &out, &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 2 is a struct or a vector");
    krn_reduce(device, NULL, "max", array, 0, &vector, &out, &error);
    assert_error(KRN_ERROR_ARGUMENT, "is not a number");
    krn_scatter(device, array, array, 0, vector, &error);
    assert_error(KRN_ERROR_ARGUMENT, "is not a number");
    krn_options *options = krn_options_new(&error);
    krn_options_bind(options, "PULL", vector, &error);
    assert_error(KRN_ERROR_ARGUMENT, "the value for 'PULL' is a struct or a vector");
    krn_options_free(options);

    const char *text = device_is_cuda() ? "extern \"C\" __global__ void k(long2 v) {}" : "kernel void k(long2 v) {}";
    krn_module *module = krn_load_text(device_is_cuda() ? "k.cu" : "k.cl", text, strlen(text), NULL, &error);
    krn_run(device, module, "k", krn_threads(1), &vector, 1, &error);
    assert_error(KRN_ERROR_ARGUMENT, "argument 1 of a hand-written kernel is a struct or a vector");
    krn_module_free(module);
    krn_array_free(array);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_nest_in_arrays),
        cmocka_unit_test(nesting_has_limits),
        cmocka_unit_test(a_struct_arrives_whole),
        cmocka_unit_test(an_untyped_struct_has_pythons_floats),
        cmocka_unit_test(each_width_of_vector_has_its_own_code),
        cmocka_unit_test(new_values_compile_nothing),
        cmocka_unit_test(a_prepared_launch_keeps_its_struct_and_takes_another),
        cmocka_unit_test(a_graph_keeps_its_vector_and_takes_another),
        cmocka_unit_test(they_can_be_emitted_and_built),
        cmocka_unit_test(bad_values_are_named),
        cmocka_unit_test(only_krns_own_kernels_take_them),
    };
    return harness_run_on_devices(tests, COUNT_OF(tests));
}
