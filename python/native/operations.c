/* The array operations. Each gives the handle of a new array, or None where it is given the output. */
#include "python/native/native.h"

/* One array or number. */
static bool take_one(struct arguments *arguments, PyObject *value)
{
    PyObject *given = PyTuple_Pack(1, value);
    bool is_taken = given && arguments_from(arguments, given, NULL);
    Py_XDECREF(given);
    return is_taken;
}

/* The same, or nothing for None. */
static bool take_optional(struct arguments *arguments, PyObject *value)
{
    if (value != Py_None)
        return take_one(arguments, value);
    arguments->count = 0;
    arguments->args = arguments->usual_args;
    return true;
}

static PyObject *hand_over(const krn_array *given, krn_array *result, krn_error *error)
{
    return given ? conclude(error) : handle_new(HANDLE_ARRAY, result, NULL, error);
}

static PyObject *array_copy(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_array *array, *copy;
    krn_error *error = NULL;
    if (!PyArg_ParseTuple(values, "O&O&", to_queue, &queue, to_array, &array))
        return NULL;
    WITHOUT_GIL(copy = krn_array_copy(queue, array, &error));
    return hand_over(NULL, copy, error);
}

static PyObject *assign(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_array *target;
    PyObject *given;
    struct arguments source;
    if (!PyArg_ParseTuple(values, "O&O&O", to_queue, &queue, to_array, &target, &given) || !take_one(&source, given))
        return NULL;
    krn_error *error = NULL;
    WITHOUT_GIL(krn_assign(queue, target, source.args[0], &error));
    arguments_clear(&source);
    return conclude(error);
}

static PyObject *operate(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_module *module;
    const char *function;
    PyObject *given;
    krn_array *out;
    struct arguments operands;
    if (!PyArg_ParseTuple(values, "O&O&sOO&", to_queue, &queue, to_module, &module, &function, &given, to_array,
                          &out) ||
        !arguments_from(&operands, given, NULL))
        return NULL;
    krn_error *error = NULL;
    krn_array *result = out;
    WITHOUT_GIL(krn_elementwise(queue, module, function, operands.args, (size_t)operands.count, &result, &error));
    arguments_clear(&operands);
    return hand_over(out, result, error);
}

/* With no map, the one operand is the array to fold. */
static PyObject *reduce(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_module *module;
    const char *map, *function;
    PyObject *given, *first;
    int axis;
    krn_array *out;
    struct arguments operands, initial;
    if (!PyArg_ParseTuple(values, "O&O&zsOiOO&", to_queue, &queue, to_module, &module, &map, &function, &given, &axis,
                          &first, to_array, &out) ||
        !arguments_from(&operands, given, NULL))
        return NULL;
    if (!take_optional(&initial, first)) {
        arguments_clear(&operands);
        return NULL;
    }
    krn_error *error = NULL;
    krn_array *result = out;
    const krn_arg *args = operands.args, *start = initial.count ? initial.args : NULL;
    size_t count = (size_t)operands.count;
    if (map)
        WITHOUT_GIL(krn_map_reduce(queue, module, map, function, args, count, axis, start, &result, &error));
    else
        WITHOUT_GIL(krn_reduce(queue, module, function, count && args->kind == KRN_ARG_ARRAY ? args->as.array : NULL,
                               axis, start, &result, &error));
    arguments_clear(&initial);
    arguments_clear(&operands);
    return hand_over(out, result, error);
}

/* It is exclusive if there is an initial value. */
static PyObject *scan(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_module *module;
    const char *function;
    krn_array *array, *out;
    int axis;
    PyObject *first;
    struct arguments initial;
    if (!PyArg_ParseTuple(values, "O&O&sO&iOO&", to_queue, &queue, to_module, &module, &function, to_array, &array,
                          &axis, &first, to_array, &out) ||
        !take_optional(&initial, first))
        return NULL;
    krn_error *error = NULL;
    krn_array *result = out;
    if (initial.count)
        WITHOUT_GIL(krn_scan_exclusive(queue, module, function, array, axis, initial.args[0], &result, &error));
    else
        WITHOUT_GIL(krn_scan(queue, module, function, array, axis, &result, &error));
    arguments_clear(&initial);
    return hand_over(out, result, error);
}

static PyObject *along_axis(PyObject *values,
                            krn_status (*operation)(krn_device *, const krn_array *, int, krn_array **, krn_error **))
{
    krn_device *queue;
    krn_array *array, *out;
    int axis;
    if (!PyArg_ParseTuple(values, "O&O&iO&", to_queue, &queue, to_array, &array, &axis, to_array, &out))
        return NULL;
    krn_error *error = NULL;
    krn_array *result = out;
    WITHOUT_GIL(operation(queue, array, axis, &result, &error));
    return hand_over(out, result, error);
}

static PyObject *argmin(PyObject *Py_UNUSED(self), PyObject *values)
{
    return along_axis(values, krn_argmin);
}

static PyObject *argmax(PyObject *Py_UNUSED(self), PyObject *values)
{
    return along_axis(values, krn_argmax);
}

static PyObject *sort(PyObject *Py_UNUSED(self), PyObject *values)
{
    return along_axis(values, krn_sort);
}

static PyObject *argsort(PyObject *Py_UNUSED(self), PyObject *values)
{
    return along_axis(values, krn_argsort);
}

static PyObject *sort_by_key(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_array *keys, *items, *sorted_keys = NULL, *sorted_items = NULL;
    int axis;
    if (!PyArg_ParseTuple(values, "O&O&O&i", to_queue, &queue, to_array, &keys, to_array, &items, &axis))
        return NULL;
    krn_error *error = NULL;
    WITHOUT_GIL(krn_sort_by_key(queue, keys, items, axis, &sorted_keys, &sorted_items, &error));
    PyObject *first = hand_over(NULL, sorted_keys, error);
    if (first)
        return Py_BuildValue("NN", first, hand_over(NULL, sorted_items, NULL));
    krn_array_free(sorted_items);
    return NULL;
}

/* With no mask, it gives the indices of the elements that are not zero. */
static PyObject *select_elements(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_array *array, *mask, *result = NULL;
    if (!PyArg_ParseTuple(values, "O&O&O&", to_queue, &queue, to_array, &array, to_array, &mask))
        return NULL;
    krn_error *error = NULL;
    if (mask)
        WITHOUT_GIL(krn_select(queue, array, mask, &result, NULL, &error));
    else
        WITHOUT_GIL(krn_nonzero(queue, array, &result, NULL, &error));
    return hand_over(NULL, result, error);
}

static PyObject *gather(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_array *array, *indices, *result = NULL;
    int axis;
    if (!PyArg_ParseTuple(values, "O&O&O&i", to_queue, &queue, to_array, &array, to_array, &indices, &axis))
        return NULL;
    krn_error *error = NULL;
    WITHOUT_GIL(krn_gather(queue, array, indices, axis, &result, &error));
    return hand_over(NULL, result, error);
}

static PyObject *scatter(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_array *target, *indices;
    int axis;
    PyObject *given;
    struct arguments source;
    if (!PyArg_ParseTuple(values, "O&O&O&iO", to_queue, &queue, to_array, &target, to_array, &indices, &axis, &given) ||
        !take_one(&source, given))
        return NULL;
    krn_error *error = NULL;
    WITHOUT_GIL(krn_scatter(queue, target, indices, axis, source.args[0], &error));
    arguments_clear(&source);
    return conclude(error);
}

PyMethodDef operation_functions[] = {
    {"array_copy", array_copy, METH_VARARGS, NULL},
    {"assign", assign, METH_VARARGS, NULL},
    {"operate", operate, METH_VARARGS, NULL},
    {"reduce", reduce, METH_VARARGS, NULL},
    {"scan", scan, METH_VARARGS, NULL},
    {"argmin", argmin, METH_VARARGS, NULL},
    {"argmax", argmax, METH_VARARGS, NULL},
    {"sort", sort, METH_VARARGS, NULL},
    {"argsort", argsort, METH_VARARGS, NULL},
    {"sort_by_key", sort_by_key, METH_VARARGS, NULL},
    {"select", select_elements, METH_VARARGS, NULL},
    {"gather", gather, METH_VARARGS, NULL},
    {"scatter", scatter, METH_VARARGS, NULL},
    {0},
};
