/* Loading modules, reading their output, and tuning. */
#include "python/native/native.h"

/* `settings` holds pairs of a name and a value, and `names` belongs to `bound`. */
static bool fill_options(krn_options *options, PyObject *settings, PyObject *names, PyObject *bound, krn_error **error)
{
    for (Py_ssize_t i = 0; i < PyTuple_Size(settings); i++) {
        const char *name, *value;
        if (!PyArg_ParseTuple(PyTuple_GetItem(settings, i), "sy", &name, &value))
            return false;
        krn_options_set(options, name, value, error);
    }
    struct arguments arguments;
    if (!arguments_from(&arguments, bound, names))
        return false;
    for (Py_ssize_t i = 0; i < arguments.count; i++)
        WITHOUT_GIL(krn_options_bind(options, arguments.args[i].name, arguments.args[i], error));
    arguments_clear(&arguments);
    return true;
}

static PyObject *module_load(PyObject *Py_UNUSED(self), PyObject *values)
{
    const char *path, *text;
    Py_ssize_t length;
    PyObject *settings, *names, *bound;
    if (!PyArg_ParseTuple(values, "yz#O!OO", &path, &text, &length, &PyTuple_Type, &settings, &names, &bound))
        return NULL;
    krn_error *error = NULL;
    krn_options *options = krn_options_new(&error);
    bool is_filled = fill_options(options, settings, names, bound, &error);
    krn_module *module = NULL;
    if (is_filled)
        WITHOUT_GIL(module = text ? krn_load_text(path, text, (size_t)length, options, &error)
                                  : krn_load_file(path, options, &error));
    krn_options_free(options);
    if (is_filled)
        return handle_new(HANDLE_MODULE, module, NULL, error);
    krn_error_free(error);
    return NULL;
}

static PyObject *module_name(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_module *module;
    Py_ssize_t index;
    int is_vectorized;
    if (!PyArg_ParseTuple(values, "O&np", to_module, &module, &index, &is_vectorized))
        return NULL;
    return Py_BuildValue("z", (is_vectorized ? krn_vectorized_name : krn_kernel_name)(module, (size_t)index));
}

static PyObject *emit(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    krn_module *module;
    const char *kernel, *target;
    const krn_grid *grid;
    PyObject *given, *names;
    struct arguments arguments;
    if (!PyArg_ParseTuple(values, "O&O&ssO&OO", to_queue, &device, to_module, &module, &kernel, &target, to_grid, &grid,
                          &given, &names) ||
        !arguments_from(&arguments, given, names))
        return NULL;
    krn_error *error = NULL;
    char *text;
    WITHOUT_GIL(text = krn_emit(device, module, kernel, target, grid, arguments.args, (size_t)arguments.count, &error));
    arguments_clear(&arguments);
    PyObject *result = text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace") : conclude(error);
    krn_text_free(text);
    return result;
}

static PyObject *kernel_property(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    krn_module *module;
    const char *kernel;
    int property;
    const krn_grid *grid;
    PyObject *given;
    struct arguments arguments;
    if (!PyArg_ParseTuple(values, "O&O&sO&Oi", to_queue, &device, to_module, &module, &kernel, to_grid, &grid, &given,
                          &property) ||
        !arguments_from(&arguments, given, NULL))
        return NULL;
    krn_error *error = NULL;
    krn_launch *launch;
    WITHOUT_GIL(launch = krn_prepare(device, module, kernel, grid ? *grid : krn_blocks(1, 1), arguments.args,
                                     (size_t)arguments.count, &error));
    int64_t value = krn_launch_property(launch, (krn_kernel_property)property, &error);
    WITHOUT_GIL(krn_launch_free(launch));
    arguments_clear(&arguments);
    return error ? conclude(error) : PyLong_FromLongLong(value);
}

static PyObject *list_uses(const krn_launch *launch, size_t count)
{
    PyObject *rows = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; rows && i < count; i++) {
        PyObject *row = Py_BuildValue("NN", PyBool_FromLong(krn_launch_reads(launch, i)),
                                      PyBool_FromLong(krn_launch_writes(launch, i)));
        if (!row || PyList_SetItem(rows, (Py_ssize_t)i, row) < 0)
            Py_CLEAR(rows);
    }
    return rows;
}

/* For each argument, whether the launch would read its elements, and whether it would write them. */
static PyObject *launch_uses(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    krn_module *module;
    const char *kernel;
    const krn_grid *grid;
    PyObject *given, *names;
    struct arguments arguments;
    if (!PyArg_ParseTuple(values, "O&O&sO&OO", to_queue, &device, to_module, &module, &kernel, to_grid, &grid, &given,
                          &names) ||
        !arguments_from(&arguments, given, names))
        return NULL;
    krn_error *error = NULL;
    krn_launch *launch;
    WITHOUT_GIL(launch = krn_prepare(device, module, kernel, grid ? *grid : krn_automatic(), arguments.args,
                                     (size_t)arguments.count, &error));
    PyObject *rows = error ? conclude(error) : list_uses(launch, (size_t)arguments.count);
    WITHOUT_GIL(krn_launch_free(launch));
    arguments_clear(&arguments);
    return rows;
}

static PyObject *list_candidates(const krn_tuning *tuning)
{
    PyObject *rows = PyList_New((Py_ssize_t)krn_tuning_count(tuning));
    for (size_t i = 0; rows && i < krn_tuning_count(tuning); i++) {
        PyObject *row = Py_BuildValue("ydNy", krn_tuning_schedule(tuning, i), krn_tuning_seconds(tuning, i),
                                      PyBool_FromLong(i == krn_tuning_winner(tuning)), krn_tuning_failure(tuning, i));
        if (!row || PyList_SetItem(rows, (Py_ssize_t)i, row) < 0)
            Py_CLEAR(rows);
    }
    return rows;
}

static PyObject *tune(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *queue;
    krn_module *module;
    const char *kernel;
    const krn_grid *grid;
    PyObject *given, *names;
    struct arguments arguments;
    if (!PyArg_ParseTuple(values, "O&O&sO&OO", to_queue, &queue, to_module, &module, &kernel, to_grid, &grid, &given,
                          &names) ||
        !arguments_from(&arguments, given, names))
        return NULL;
    krn_error *error = NULL;
    krn_launch *launch;
    krn_tuning *tuning;
    WITHOUT_GIL(launch = krn_prepare(queue, module, kernel, grid ? *grid : krn_automatic(), arguments.args,
                                     (size_t)arguments.count, &error));
    WITHOUT_GIL(tuning = krn_tune(launch, NULL, NULL, &error));
    WITHOUT_GIL(krn_launch_free(launch));
    arguments_clear(&arguments);
    PyObject *rows = tuning ? list_candidates(tuning) : conclude(error);
    krn_tuning_free(tuning);
    return rows;
}

PyMethodDef module_functions[] = {
    {"module_load", module_load, METH_VARARGS, NULL},
    {"module_name", module_name, METH_VARARGS, NULL},
    {"emit", emit, METH_VARARGS, NULL},
    {"kernel_property", kernel_property, METH_VARARGS, NULL},
    {"launch_uses", launch_uses, METH_VARARGS, NULL},
    {"tune", tune, METH_VARARGS, NULL},
    {0},
};
