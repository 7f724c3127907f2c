/* Stand-ins for the CUDA driver, NVRTC, OpenCL and OpenGL, all in libmock_drivers.so. They keep memory on the host and
 * run no kernel, but they count what is asked of them, and fail on request. Any thread may call them. */
#ifndef KRN_TESTS_RUNTIME_MOCK_H
#define KRN_TESTS_RUNTIME_MOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The one buffer that OpenGL has. */
enum { MOCK_GL_BUFFER = 7, MOCK_GL_BYTES = 256 };

/* Source that holds this does not compile. A hand-written kernel is taken to have one parameter, an array. */
#define MOCK_BAD_SOURCE "#error"

enum mock_stage { MOCK_COMPILE, MOCK_LOAD, MOCK_LAUNCH };

/* What a launch takes by the events' clock, unless a test says otherwise. */
enum { MOCK_MICROSECONDS = 2000 };

/* The library exports one, named `mock`. */
struct mock {
    /* Set by a test. Calls fail while `calls` is in this range. One that releases something still releases it. */
    int first_failure, last_failure;
    bool is_out_of_memory;                                 /* the reason that they give */
    int64_t (*microseconds)(uint64_t launch);              /* of the launch that has this `last_launch` */
    bool (*refuses)(enum mock_stage stage, uint64_t code); /* asked by CUDA and NVRTC, with a hash of the source */
    atomic_bool holds_compiler; /* NVRTC waits on all threads but the first, until this is cleared or it is cancelled */

    /* Read by a test. */
    atomic_int calls, launches, compilations, compiler_starts;
    atomic_int handles;            /* references to contexts, queues, buffers, programs and events */
    _Atomic(uint64_t) last_launch; /* a hash of its code and its grid */
    _Atomic(uint64_t) last_code;   /* a hash of its source alone */
    _Atomic(int64_t) clock;        /* in microseconds */
    atomic_int held_compilations;  /* that are waiting now */
    const char *failed;            /* the function that failed first */
};

/* ---- For the stand-ins ---- */

extern struct mock mock;
extern char mock_gl_memory[MOCK_GL_BYTES];

/* Counts the call. */
bool mock_fails(const char *function);

bool mock_refuses(enum mock_stage stage, uint64_t code);

/* Counts the launch, and moves the clock on. `shape` is a hash of its grid and block. */
void mock_launch(uint64_t code, uint64_t shape);

/* Zeroed memory, aligned as a driver's is, that counts as a handle. It ends the process where there is none. */
void *mock_new(size_t size);
void mock_free(void *handle);

uint64_t mock_hash(uint64_t hash, const void *data, size_t size);

#endif
