/* Tapes. */
#include "python/native/native.h"

static PyObject *tape_begin(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    long long bytes;
    krn_error *error = NULL;
    if (!PyArg_ParseTuple(values, "O&L", to_queue, &device, &bytes))
        return NULL;
    krn_tape *tape = krn_tape_begin(device, bytes, &error);
    return handle_new(HANDLE_TAPE, tape, NULL, error);
}

static PyObject *tape_end(PyObject *Py_UNUSED(self), PyObject *handle)
{
    krn_tape *tape = handle_get(handle, HANDLE_TAPE);
    krn_error *error = NULL;
    if (!tape)
        return NULL;
    krn_tape_end(tape, &error);
    return conclude(error);
}

static PyObject *tape_bytes(PyObject *Py_UNUSED(self), PyObject *handle)
{
    const krn_tape *tape = handle_get(handle, HANDLE_TAPE);
    return tape ? PyLong_FromLongLong(krn_tape_bytes(tape)) : NULL;
}

/* Takes the arrays over, whatever happens. */
static PyObject *list_results(krn_array **results, Py_ssize_t count)
{
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *handle = list ? handle_new(HANDLE_ARRAY, results[i], NULL, NULL) : NULL;
        if (!list)
            krn_array_free(results[i]);
        if (handle)
            PyList_SetItem(list, i, handle);
        else
            Py_CLEAR(list);
    }
    return list;
}

/* The tuple has the outputs, the sources, and then the seeds and the directions where there are any. Text among the
 * sources names a parameter. */
static PyObject *tape_derive(PyObject *Py_UNUSED(self), PyObject *values)
{
    PyObject *handle, *given;
    Py_ssize_t output_count, source_count;
    int is_reverse, has_seeds, has_directions;
    struct arguments all;
    if (!PyArg_ParseTuple(values, "OO!nnppp", &handle, &PyTuple_Type, &given, &output_count, &source_count, &is_reverse,
                          &has_seeds, &has_directions))
        return NULL;
    krn_tape *tape = handle_get(handle, HANDLE_TAPE);
    if (!tape || !arguments_from(&all, given, NULL))
        return NULL;
    krn_arg *outputs = all.args, *sources = outputs + output_count, *seeds = has_seeds ? sources + source_count : NULL;
    const krn_arg *directions = sources + source_count + (has_seeds ? output_count : 0);
    for (Py_ssize_t i = 0; i < source_count; i++)
        sources[i] = sources[i].kind == KRN_ARG_EXPRESSION ? krn_parameter(sources[i].as.text) : sources[i];
    Py_ssize_t count = is_reverse ? source_count : output_count;
    size_t outs = (size_t)output_count, ins = (size_t)source_count;
    krn_array **results = PyMem_Calloc((size_t)count + 1, sizeof(krn_array *));
    krn_error *error = NULL;
    if (results && !is_reverse)
        WITHOUT_GIL(krn_tape_tangent(tape, outputs, outs, sources, ins, directions, results, &error));
    else if (results && has_directions)
        WITHOUT_GIL(krn_tape_hessian_product(tape, outputs, outs, seeds, sources, ins, directions, results, &error));
    else if (results)
        WITHOUT_GIL(krn_tape_gradient(tape, outputs, outs, seeds, sources, ins, results, &error));
    arguments_clear(&all);
    PyObject *list = !results ? PyErr_NoMemory() : error ? conclude(error) : list_results(results, count);
    PyMem_Free(results);
    return list;
}

PyMethodDef tape_functions[] = {
    {"tape_begin", tape_begin, METH_VARARGS, NULL},
    {"tape_end", tape_end, METH_O, NULL},
    {"tape_bytes", tape_bytes, METH_O, NULL},
    {"tape_derive", tape_derive, METH_VARARGS, NULL},
    {0},
};
