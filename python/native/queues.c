/* Devices, streams and events. */
#include "python/native/native.h"

static krn_device *default_device;
static _Thread_local krn_device *chosen_device;

krn_device *current_device(void)
{
    return chosen_device ? chosen_device : default_device;
}

static PyObject *use_device(PyObject *Py_UNUSED(self), PyObject *values)
{
    PyObject *handle;
    krn_device *device;
    int is_default;
    if (!PyArg_ParseTuple(values, "Op", &handle, &is_default) || !to_queue(handle, &device))
        return NULL;
    /* Launches borrow the device, so its handle is kept for good. */
    Py_INCREF(handle);
    *(is_default ? &default_device : &chosen_device) = device;
    Py_RETURN_NONE;
}

static PyObject *open_device(PyObject *Py_UNUSED(self), PyObject *values)
{
    const char *name;
    krn_device *device;
    krn_error *error = NULL;
    if (!PyArg_ParseTuple(values, "s", &name))
        return NULL;
    struct threads before;
    threads_list(&before);
    WITHOUT_GIL(device = krn_open(name, NULL, &error));
    if (krn_device_property(device, KRN_DEVICE_IS_GPU) == 0)
        threads_give_stacks(&before);
    krn_set_interrupt(device, interrupt_gives_up, NULL, &error);
    return handle_new(HANDLE_QUEUE, device, NULL, error);
}

static PyObject *queue_describe(PyObject *Py_UNUSED(self), PyObject *handle)
{
    const krn_device *queue = handle_get(handle, HANDLE_QUEUE);
    return queue ? Py_BuildValue("syN", krn_device_id(queue), krn_device_name(queue),
                                 PyLong_FromVoidPtr(krn_device_queue(queue)))
                 : NULL;
}

static PyObject *device_property(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    int property;
    if (!PyArg_ParseTuple(values, "O&i", to_queue, &device, &property))
        return NULL;
    return PyLong_FromLongLong(krn_device_property(device, (krn_property)property));
}

static PyObject *queue_wait(PyObject *Py_UNUSED(self), PyObject *handle)
{
    krn_device *queue;
    krn_error *error = NULL;
    if (!to_queue(handle, &queue))
        return NULL;
    WITHOUT_GIL(krn_wait(queue, &error));
    return conclude(error);
}

static PyObject *device_trim(PyObject *Py_UNUSED(self), PyObject *handle)
{
    krn_device *device;
    krn_error *error = NULL;
    if (!to_queue(handle, &device))
        return NULL;
    WITHOUT_GIL(krn_trim(device, &error));
    return conclude(error);
}

static PyObject *profile_text(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    const char *format;
    krn_error *error = NULL;
    if (!PyArg_ParseTuple(values, "O&s", to_queue, &device, &format))
        return NULL;
    krn_profile *profile;
    WITHOUT_GIL(profile = krn_profile_take(device, &error));
    char *text = krn_profile_text(profile, format, &error);
    PyObject *result = text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace") : conclude(error);
    krn_text_free(text);
    krn_profile_free(profile);
    return result;
}

static PyObject *stream_new(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_device *device;
    PyObject *foreign, *owner;
    if (!PyArg_ParseTuple(values, "O&OO", to_queue, &device, &foreign, &owner))
        return NULL;
    void *queue = foreign == Py_None ? NULL : PyLong_AsVoidPtr(foreign);
    if (PyErr_Occurred())
        return NULL;
    krn_error *error = NULL;
    krn_stream *stream;
    WITHOUT_GIL(stream = foreign == Py_None ? krn_stream_new(device, &error) : krn_stream_adopt(device, queue, &error));
    return handle_new(HANDLE_QUEUE, stream, owner, error);
}

static PyObject *stream_wait_for(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_stream *stream;
    krn_event *event;
    krn_error *error = NULL;
    if (!PyArg_ParseTuple(values, "O&O&", to_queue, &stream, to_event, &event))
        return NULL;
    WITHOUT_GIL(krn_stream_wait_for(stream, event, &error));
    return conclude(error);
}

static PyObject *event_record(PyObject *Py_UNUSED(self), PyObject *handle)
{
    krn_stream *stream;
    krn_event *event;
    krn_error *error = NULL;
    if (!to_queue(handle, &stream))
        return NULL;
    WITHOUT_GIL(event = krn_event_record(stream, &error));
    return handle_new(HANDLE_EVENT, event, NULL, error);
}

static PyObject *event_reach(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_event *event;
    int waits, is_reached;
    krn_error *error = NULL;
    if (!PyArg_ParseTuple(values, "O&p", to_event, &event, &waits))
        return NULL;
    WITHOUT_GIL(is_reached = waits ? krn_event_wait(event, &error) == KRN_OK : krn_event_is_reached(event, &error));
    return error ? conclude(error) : PyBool_FromLong(is_reached);
}

static PyObject *event_seconds(PyObject *Py_UNUSED(self), PyObject *values)
{
    krn_event *start, *end;
    krn_error *error = NULL;
    double seconds;
    if (!PyArg_ParseTuple(values, "O&O&", to_event, &start, to_event, &end))
        return NULL;
    WITHOUT_GIL(seconds = krn_event_seconds(start, end, &error));
    return error ? conclude(error) : PyFloat_FromDouble(seconds);
}

PyMethodDef queue_functions[] = {
    {"use_device", use_device, METH_VARARGS, NULL},
    {"open_device", open_device, METH_VARARGS, NULL},
    {"queue_describe", queue_describe, METH_O, NULL},
    {"device_property", device_property, METH_VARARGS, NULL},
    {"queue_wait", queue_wait, METH_O, NULL},
    {"device_trim", device_trim, METH_O, NULL},
    {"profile_text", profile_text, METH_VARARGS, NULL},
    {"stream_new", stream_new, METH_VARARGS, NULL},
    {"stream_wait_for", stream_wait_for, METH_VARARGS, NULL},
    {"event_record", event_record, METH_O, NULL},
    {"event_reach", event_reach, METH_VARARGS, NULL},
    {"event_seconds", event_seconds, METH_VARARGS, NULL},
    {0},
};
