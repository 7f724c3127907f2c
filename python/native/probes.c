/* Asks whether the names that a kernel compiled in still lead to the same objects. Every launch does so.
 *
 * A probe is a tuple, which _bindings.py makes: an object to start from, the steps from there, a kind, and what is
 * expected. A step is an attribute's name, or a tuple that holds a dictionary's key. */
#include "python/native/native.h"

enum probe_kind {
    PROBE_SAME,   /* the steps lead to the expected object */
    PROBE_WEAK,   /* the same, through a weak reference, which lets a large object go */
    PROBE_ABSENT, /* they lead nowhere */
    PROBE_HELD    /* the start refers to the expected object */
};

/* NULL, with no exception, where a step fails. */
static PyObject *follow(PyObject *start, PyObject *steps)
{
    PyObject *value = Py_NewRef(start);
    for (Py_ssize_t i = 0, count = PyTuple_Size(steps); value && i < count; i++) {
        PyObject *step = PyTuple_GetItem(steps, i), *owner = value;
        if (PyUnicode_CheckExact(step))
            value = PyObject_GetAttr(owner, step);
        else
            value = PyDict_Check(owner) ? Py_XNewRef(PyDict_GetItemWithError(owner, PyTuple_GetItem(step, 0))) : NULL;
        Py_DECREF(owner);
    }
    if (!value)
        PyErr_Clear();
    return value;
}

static int is_same(PyObject *object, void *expected)
{
    return object == expected;
}

/* Reading a function's __code__ calls every audit hook, which is slow. The collector's walk finds it at no such cost.
 */
static bool refers_to(PyObject *holder, PyObject *expected)
{
    traverseproc traverse = (traverseproc)PyType_GetSlot(Py_TYPE(holder), Py_tp_traverse);
    return traverse && traverse(holder, is_same, expected);
}

static bool holds(PyObject *probe)
{
    PyObject *start = PyTuple_GetItem(probe, 0), *expected = PyTuple_GetItem(probe, 3);
    enum probe_kind kind = (enum probe_kind)PyLong_AsLong(PyTuple_GetItem(probe, 2));
    if (kind == PROBE_HELD)
        return refers_to(start, expected);
    PyObject *value = follow(start, PyTuple_GetItem(probe, 1));
    if (!value)
        return kind == PROBE_ABSENT;
    PyObject *referent = kind == PROBE_WEAK ? PyObject_CallNoArgs(expected) : NULL;
    /* A dead reference gives None, which is also what a program binds a name to in order to free its value. */
    bool is_kept = kind == PROBE_SAME ? value == expected : value == referent && value != Py_None;
    Py_XDECREF(referent);
    Py_DECREF(value);
    return is_kept;
}

bool probes_hold(PyObject *probes)
{
    bool all_hold = true;
    /* An attribute can run Python code, during which another thread may change the list. */
    for (Py_ssize_t i = 0; all_hold && i < PyList_Size(probes); i++) {
        PyObject *probe = Py_NewRef(PyList_GetItem(probes, i));
        all_hold = holds(probe);
        Py_DECREF(probe);
    }
    return all_hold;
}

static PyObject *ask_probes(PyObject *Py_UNUSED(self), PyObject *probes)
{
    return PyList_Check(probes) ? PyBool_FromLong(probes_hold(probes))
                                : PyErr_Format(PyExc_TypeError, "the probes must be a list");
}

bool probes_add_to(PyObject *module)
{
    static PyMethodDef functions[] = {{"probes_hold", ask_probes, METH_O, NULL}, {0}};
    return PyModule_AddFunctions(module, functions) == 0 && PyModule_AddIntMacro(module, PROBE_SAME) == 0 &&
           PyModule_AddIntMacro(module, PROBE_WEAK) == 0 && PyModule_AddIntMacro(module, PROBE_ABSENT) == 0 &&
           PyModule_AddIntMacro(module, PROBE_HELD) == 0;
}
