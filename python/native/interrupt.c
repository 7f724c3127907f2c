/* Ctrl-C in a wait, and an exit that does not wait. */
#include "python/native/native.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Python runs signal handlers on its main thread alone, and only that thread uses the rest. */
static unsigned long main_thread;
static PyObject *raised_type, *raised_value, *raised_traceback;
static double deadline; /* 0 until the program is ending */
static int waits_for_output;
static bool was_interrupted; /* the program's last long wait, so it has already chosen not to wait for output */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

bool interrupt_raise(void)
{
    if (PyThread_get_thread_ident() != main_thread || !raised_type)
        return false;
    PyErr_Restore(raised_type, raised_value, raised_traceback);
    raised_type = raised_value = raised_traceback = NULL;
    return true;
}

/* Freeing an object may wait too, but it cannot raise. The interpreter then raises at its next instruction. */
static int raise_if_unclaimed(void *Py_UNUSED(state))
{
    return interrupt_raise() ? -1 : 0;
}

static void run_signal_handlers(void)
{
    PyObject *type, *value, *traceback;
    PyGILState_STATE gil = PyGILState_Ensure();
    PyErr_Fetch(&type, &value, &traceback);
    if (PyErr_CheckSignals() < 0) {
        PyErr_Fetch(&raised_type, &raised_value, &raised_traceback);
        Py_AddPendingCall(raise_if_unclaimed, NULL);
    }
    PyErr_Restore(type, value, traceback);
    PyGILState_Release(gil);
}

int interrupt_gives_up(void *Py_UNUSED(state), int will_print)
{
    if (PyThread_get_thread_ident() != main_thread)
        return false;
    if (!raised_type)
        run_signal_handlers();
    if (deadline == 0)
        was_interrupted = raised_type != NULL;
    return raised_type || (deadline > 0 && now() > deadline && (was_interrupted || !will_print || !waits_for_output));
}

static PyObject *set_main_thread(PyObject *Py_UNUSED(self), PyObject *identity)
{
    main_thread = PyLong_AsUnsignedLong(identity);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *limit_waits(PyObject *Py_UNUSED(self), PyObject *values)
{
    double seconds;
    if (!PyArg_ParseTuple(values, "dp", &seconds, &waits_for_output))
        return NULL;
    deadline = now() + seconds;
    Py_RETURN_NONE;
}

#ifdef __GLIBC__
static void end_at_once(int status, void *Py_UNUSED(state))
{
    fflush(NULL);
    _exit(status);
}
#endif

/* A driver's own exit handlers would wait for its work, or crash the threads that do it. The last handler to be
 * registered runs first, so this one ends the process after Python has finished and before they start. */
static PyObject *abandon_drivers(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(nothing))
{
#ifdef __GLIBC__
    on_exit(end_at_once, NULL);
#endif
    Py_RETURN_NONE;
}

PyMethodDef interrupt_functions[] = {
    {"set_main_thread", set_main_thread, METH_O, NULL},
    {"limit_waits", limit_waits, METH_VARARGS, NULL},
    {"abandon_drivers", abandon_drivers, METH_NOARGS, NULL},
    {0},
};
