/* The extension module krn._native: krn.h for Python, and the launch path. _native.pyi lists what it offers. */
#ifndef KRN_PYTHON_NATIVE_NATIVE_H
#define KRN_PYTHON_NATIVE_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>

#include "krn.h"

/* Any call that may wait or compile lets other threads run. */
#define WITHOUT_GIL(statement) \
    do { \
        PyThreadState *thread_state = PyEval_SaveThread(); \
        statement; \
        PyEval_RestoreThread(thread_state); \
    } while (0)

/* ---- handles.c: the library's objects, each in a capsule that frees it ---- */

enum handle_kind { HANDLE_QUEUE, HANDLE_EVENT, HANDLE_RECORD, HANDLE_ARRAY, HANDLE_MODULE, HANDLE_GRAPH, HANDLE_TAPE };

/* Raises `error` if there is one. `owner`, which may be NULL, lives until the object has been freed. */
PyObject *handle_new(enum handle_kind kind, void *object, PyObject *owner, krn_error *error);

/* NULL, with an exception, for anything else. */
void *handle_get(PyObject *handle, enum handle_kind kind);

/* For "O&". None gives NULL, which the library refuses where it needs the object. */
int to_queue(PyObject *handle, void *place);
int to_event(PyObject *handle, void *place);
int to_record(PyObject *handle, void *place);
int to_array(PyObject *handle, void *place);
int to_module(PyObject *handle, void *place);
int to_graph(PyObject *handle, void *place);

/* Whether this thread notes the owner of each array that it uses, as it does for a graph. */
bool handles_collect_owners(void);

/* Returns None if there is no error. Else it frees the error, and raises it. */
PyObject *conclude(krn_error *error);

extern PyMethodDef handle_functions[];

/* ---- arguments.c ---- */

enum { USUAL_ARGUMENTS = 24 };

struct arguments {
    Py_ssize_t count;
    krn_arg *args;
    struct held {
        PyObject *handle;   /* of one of krn's arrays, which another thread could otherwise drop */
        krn_array *wrapped; /* over another library's */
    } * held;
    krn_device *queue; /* on which other libraries' arrays may be taken, or NULL */
    uint64_t key;      /* a hash of the types, which include each array's order */
    krn_arg usual_args[USUAL_ARGUMENTS];
    struct held usual_held[USUAL_ARGUMENTS];
};

/* Numbers, and arrays that a launch on the queue can take as they are. False, with no exception, for anything else. */
bool arguments_from_plain(struct arguments *arguments, PyObject *values, krn_device *queue);

/* Those, handles of arrays, str for an expression, bytes for a type and a tuple for a struct. `names`, a tuple, belongs
 * to the last of the values, and may be NULL. */
bool arguments_from(struct arguments *arguments, PyObject *values, PyObject *names);

/* Needed only after success. */
void arguments_clear(struct arguments *arguments);

extern PyMethodDef argument_functions[];

/* ---- peers.c ---- */

/* An array over the value's memory, for one launch. NULL, perhaps with an exception, where that is not a plain case. */
krn_array *peers_wrap(krn_device *queue, PyObject *value);

/* The Stream that PyTorch or CuPy is capturing on this thread, or None. */
PyObject *peers_captured_stream(const krn_device *device);

extern PyMethodDef peer_functions[], graph_functions[], tape_functions[];

/* ---- queues.c ---- */

/* This thread's device, which is never closed. NULL until one is chosen. */
krn_device *current_device(void);

extern PyMethodDef queue_functions[];

/* ---- interrupt.c ---- */

/* For krn_set_interrupt. It runs Python's signal handlers, and gives up if one raises. */
int interrupt_gives_up(void *state, int will_print);

/* Raises what that handler raised. False if there is nothing. */
bool interrupt_raise(void);

extern PyMethodDef interrupt_functions[];

/* ---- crash.c, stacks.c ---- */

/* Notes a kernel that could corrupt the process, if the queue is a CPU's. It needs the GIL. */
void crash_note_launch(const krn_device *queue, const char *kernel);

/* Puts the handlers back on top, where another library has replaced them. Does nothing until a CPU device is open. */
void crash_keep_watch(void);

/* The threads of the process, as far as there is room. */
struct threads {
    int count, ids[1024];
};

void threads_list(struct threads *threads);

/* Gives each thread that has started since then a stack for signal handlers. */
void threads_give_stacks(const struct threads *before);

extern PyMethodDef crash_functions[];

/* ---- probes.c ---- */

/* Whether each name in this list of probes still leads to the object that a kernel compiled in. */
bool probes_hold(PyObject *probes);

bool probes_add_to(PyObject *module);

/* ---- launch.c ---- */

bool launch_add_types(PyObject *module);

/* For "O&": a launcher's grid, or NULL for None. */
int to_grid(PyObject *launcher, void *place);

/* ---- arrays.c, dlpack.c, modules.c, operations.c ---- */

/* A tuple of these integers. */
PyObject *from_axes(const int64_t *items, int count);

extern PyMethodDef array_functions[], dlpack_functions[], module_functions[], operation_functions[];

#endif
