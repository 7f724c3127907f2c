/* Graphs. */
#include "python/native/native.h"

static PyObject *graph_begin(PyObject *Py_UNUSED(self), PyObject *handle)
{
    krn_device *device;
    krn_error *error = NULL;
    if (!to_queue(handle, &device))
        return NULL;
    krn_graph *graph = krn_graph_begin(device, &error);
    return handle_new(HANDLE_GRAPH, graph, NULL, error);
}

static PyObject *graph_end(PyObject *Py_UNUSED(self), PyObject *handle)
{
    krn_graph *graph = handle_get(handle, HANDLE_GRAPH);
    krn_error *error = NULL;
    if (!graph)
        return NULL;
    WITHOUT_GIL(krn_graph_end(graph, &error));
    return conclude(error);
}

static PyObject *graph_start(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_graph *graph;
    krn_stream *stream;
    krn_error *error = NULL;
    if (!PyArg_ParseTuple(values, "O&O&", to_graph, &graph, to_queue, &stream))
        return NULL;
    WITHOUT_GIL(krn_graph_start(graph, stream, &error));
    return conclude(error);
}

static PyObject *graph_set(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_graph *graph;
    const char *parameter;
    PyObject *given;
    struct arguments arguments;
    krn_error *error = NULL;
    if (!PyArg_ParseTuple(values, "O&sO!", to_graph, &graph, &parameter, &PyTuple_Type, &given) ||
        !arguments_from(&arguments, given, NULL))
        return NULL;
    WITHOUT_GIL(krn_graph_set(graph, parameter, arguments.count == 1 ? arguments.args[0] : (krn_arg){0}, &error));
    arguments_clear(&arguments);
    return conclude(error);
}

/* The tuple has the old arrays' handles, and then the new ones'. */
static PyObject *graph_replace(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_graph *graph;
    PyObject *handles;
    krn_error *error = NULL;
    if (!PyArg_ParseTuple(values, "O&O!", to_graph, &graph, &PyTuple_Type, &handles))
        return NULL;
    Py_ssize_t count = PyTuple_Size(handles);
    krn_array **arrays = PyMem_Malloc(sizeof(krn_array *) * (size_t)count);
    if (!arrays)
        return PyErr_NoMemory();
    bool is_whole = true;
    for (Py_ssize_t i = 0; is_whole && i < count; i++)
        is_whole = to_array(PyTuple_GetItem(handles, i), &arrays[i]);
    if (is_whole)
        WITHOUT_GIL(krn_graph_replace(graph, arrays, arrays + count / 2, (size_t)count / 2, &error));
    PyMem_Free(arrays);
    return is_whole ? conclude(error) : NULL;
}

PyMethodDef graph_functions[] = {
    {"graph_begin", graph_begin, METH_O, NULL},           {"graph_end", graph_end, METH_O, NULL},
    {"graph_start", graph_start, METH_VARARGS, NULL},     {"graph_set", graph_set, METH_VARARGS, NULL},
    {"graph_replace", graph_replace, METH_VARARGS, NULL}, {0},
};
