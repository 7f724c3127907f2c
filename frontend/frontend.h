/* Names, imports and constants. Nothing is executed: a binding is evaluated from its text when a kernel reads it, and
 * what cannot be worked out that way is an OBJECT_UNBOUND. */
#ifndef KRN_FRONTEND_FRONTEND_H
#define KRN_FRONTEND_FRONTEND_H

#include "frontend/object.h"
#include "frontend/settings.h"
#include "frontend/source.h"
#include "support/text.h"

struct frontend {
    struct arena *arena;
    struct report *report;
    const struct settings *settings;
    struct source_loader loader;
    bool (*is_builtin)(const char *path); /* what a star import from a library brings in */
    struct frame *main;
    struct map modules;       /* path to frame */
    struct const_map members; /* of libraries, as they have been looked up */
    struct site moment;       /* where the program stands as a function's body reads outer names; no frame if unknown */
    int depth, suggestions;
    int64_t steps;
    bool skips_arrays;       /* while looking for kernels, when no array matters */
    struct watcher *watcher; /* of inference, for an editor. Else NULL */
};

/* One run of a scope: a module, a class's body, or a call. */
struct frame {
    const struct scope *scope; /* NULL for a lambda */
    struct site outer;         /* where it was defined; no frame for a module */
    struct site moment;        /* of the call */
    struct const_map arguments;
    const struct object **values; /* of the scope's bindings, filled on demand */
    const char *folder;           /* of a package, where its modules are */
    const struct object *class;   /* whose body it is */
    bool has_krn_names;           /* a .krn file or a prelude, which needs no imports */
    struct {
        int from, found; /* tokens */
    } next_launch;       /* the last that was looked for */
};

/* ---- modules.c ---- */

struct frame *frontend_open(struct frontend *frontend, const struct source *source);
const struct object *frontend_import(struct frontend *frontend, struct frame *from, const struct binding *binding);

/* The classes of the main file, those that it imports, and those of the user's modules that it imports whole. */
const struct classes *frontend_visible_classes(struct frontend *frontend);

/* Where a function's body reads outer names, among them those that it imports. */
struct site frontend_body_site(struct frontend *frontend, const struct function_object *function);

/* A name of a module, or one of its submodules. NULL if it has neither. */
const struct object *frontend_module_member(struct frontend *frontend, struct frame *module, const char *name);

/* The object for a library's dotted name, under its canonical spelling. */
const struct object *frontend_path(struct frontend *frontend, const char *path);

/* Whether the path lies in a library that krn knows, rather than in one that it cannot see. */
bool frontend_knows_library(const char *path);

/* ---- names.c ---- */

struct frame *frame_new(struct frontend *frontend, const struct scope *scope, struct site outer);

/* Where the caller's own text is read: after the main file, with krn's names at hand. */
struct site frontend_caller_site(struct frontend *frontend);

/* After the last statement of the frame. */
struct site frame_end(struct frame *frame);

const struct object *frontend_lookup(struct frontend *frontend, struct site site, const char *name);

/* Looks in the site's own frame alone. NULL if the name is not there. */
const struct object *frontend_lookup_here(struct frontend *frontend, struct site site, const char *name);

const struct object *frontend_binding_value(struct frontend *frontend, struct frame *frame,
                                            const struct binding *binding);

/* What a function's body returns, in a frame that holds its arguments. */
const struct object *frontend_result(struct frontend *frontend, struct frame *frame);

/* The first launch of what a binding holds, which is when Numba reads the globals. No frame if the text does not tell.
 */
struct site frontend_first_launch(struct frontend *frontend, struct frame *frame, const struct binding *binding);

/* What the caller bound to this name, or NULL. */
const struct object *frontend_outside_value(struct frontend *frontend, const char *name);

/* A suggestion takes a pass over all names, and only the first errors are shown, so only so many are made. */
bool frontend_may_suggest(struct frontend *frontend);

/* Offers the names that a site sees, after `local_count` others. */
void frontend_suggest(struct frontend *frontend, struct site site, const char *const *locals, int local_count,
                      struct suggestion *suggestion);

/* ---- evaluate.c ---- */

/* Counts work, and abandons the compilation once there has been too much. */
void frontend_spend(struct frontend *frontend, int64_t steps);

/* What stands for a value that krn cannot work out, and for one that lies too deep. */
const struct object *frontend_unknown(struct frontend *frontend, struct position position);
const struct object *frontend_too_deep(struct frontend *frontend, struct position position);

const struct object *frontend_evaluate(struct frontend *frontend, struct site site, const struct node *node);
const struct object *frontend_evaluate_range(struct frontend *frontend, struct site site, struct token_range range);
const struct object *frontend_attribute(struct frontend *frontend, const struct object *owner, const char *name,
                                        struct position position);
const struct object *frontend_subscript(struct frontend *frontend, const struct object *owner,
                                        const struct object *index, struct position position);
const struct object *frontend_binary(struct frontend *frontend, enum python_operator op, const struct object *left,
                                     const struct object *right, struct position position);

/* Evaluates a type or a signature written as a string, where Numba's names need no import. */
const struct object *frontend_evaluate_type_text(struct frontend *frontend, const char *text);

/* What a string says, read in that way. Any other object is returned as it is. */
static inline const struct object *frontend_unquote_type(struct frontend *frontend, const struct object *object)
{
    return object->kind == OBJECT_STRING ? frontend_evaluate_type_text(frontend, object->text) : object;
}

/* ---- comprehension.c ---- */

/* The list that a comprehension or a generator gives, an unbound value that it needs, or NULL. */
const struct object *frontend_comprehension(struct frontend *frontend, struct site site, const struct node *node);

/* ---- calls.c ---- */

/* Evaluates the arguments of a NODE_CALL. Returns NULL, or the unbound value that kept it from unpacking them. */
const struct object *frontend_arguments(struct frontend *frontend, struct site site, const struct node *call,
                                        struct arguments *arguments);
const struct object *frontend_call(struct frontend *frontend, const struct object *callee,
                                   const struct arguments *arguments, struct position position);

/* A frame for a call. With NULL arguments, every parameter is unbound. */
struct frame *frontend_enter(struct frontend *frontend, const struct function_object *function,
                             const struct arguments *arguments);

/* The value of a def or a class statement, before and after its decorators. */
const struct object *frontend_define_plain(struct frontend *frontend, struct site site, const struct scope *scope);
const struct object *frontend_define(struct frontend *frontend, struct site site, const struct scope *scope);

/* A function's NODE_FUNCTION without its block, or NULL, silently, for a syntax error. */
const struct node *function_header(struct frontend *frontend, const struct function_object *function);

/* The whole NODE_FUNCTION, or NULL after reporting a syntax error. */
const struct node *function_syntax(struct frontend *frontend, const struct function_object *function);

/* ---- classes.c, records.c ---- */

const struct object *class_define(struct frontend *frontend, struct site site, const struct scope *scope);

/* What the class or one of its ancestors defines, or NULL. The second looks only in the ancestors. */
const struct object *class_lookup(struct frontend *frontend, const struct class_object *class, const char *name);
const struct object *class_lookup_inherited(struct frontend *frontend, const struct class_object *class,
                                            const char *name);

bool class_derives(const struct class_object *class, const struct class_object *ancestor);

/* The field's place, or -1. */
int class_field(const struct class_object *class, const char *name);

/* NULL where the call makes nothing that a kernel could use. */
const struct object *class_construct(struct frontend *frontend, const struct object *object,
                                     const struct arguments *arguments, struct position position);

struct declared_type record_of_class(struct frontend *frontend, const struct class_object *class);

/* ---- decorators.c ---- */

/* Calls a library's decorator, or one that such a call returned. NULL if the callee is neither. */
const struct object *decorator_call(struct frontend *frontend, const struct object *callee,
                                    const struct arguments *arguments);

/* ---- wrappers.c: jit that is applied out of the evaluator's sight. Each gives NULL where there is none. ---- */

/* The function under the first cuda.jit in the text of a decorator of the user's. */
const struct object *wrapper_apply(struct frontend *frontend, const struct object *wrapper,
                                   const struct object *function);

/* The function under a `jit(name)` or a `jit(...)(name)` whose result no plain name holds. */
const struct object *wrapper_apply_stray(struct frontend *frontend, const struct object *function);

/* What Numba's @overload gives in place of a plain function. */
const struct object *wrapper_overload(struct frontend *frontend, const struct object *function);

/* ---- library.c ---- */

/* A constant such as math.pi, or NULL. */
const struct object *library_constant(struct arena *arena, const char *path);

/* Calls a function of Python, math or NumPy. NULL where krn cannot. */
const struct object *library_call(struct frontend *frontend, const char *path, const struct arguments *arguments);

/* ---- array.c: each gives NULL where krn cannot ---- */

const struct object *array_call(struct frontend *frontend, const char *name, const struct arguments *arguments);
const struct object *array_convert(struct arena *arena, const struct object *source, krn_type type);
const struct object *array_attribute(struct arena *arena, const struct constant_array *array, const char *name);
const struct object *array_rows(struct arena *arena, const struct object *array);
const struct object *array_item(struct arena *arena, const struct constant_array *array, int64_t index);
const struct object *array_binary(struct arena *arena, enum python_operator op, const struct object *left,
                                  const struct object *right);

/* Sets the rank and the shape from integers, or from one tuple of them. Each is from -1 to `longest`. */
bool array_read_shape(const struct object **items, int count, int64_t longest, struct constant_array *array);

/* ---- host_array.c ---- */

/* An OBJECT_HOST_ARRAY from a library's function, or NULL. */
const struct object *host_array_call(struct arena *arena, const char *path, const struct arguments *arguments,
                                     struct position position);

/* An unbound value that is known to have the type and shape of `form`. */
const struct object *host_array_like(struct arena *arena, const struct object *unbound,
                                     const struct constant_array *form);

/* ---- kernels.c ---- */

struct found_kernel {
    const char *name;
    const struct function_object *function;
    int line;
    struct frame *frame;
    const struct binding *binding;
};

struct found_kernels {
    LIST(struct found_kernel) list;
};

struct found_kernels frontend_list_kernels(struct frontend *frontend);

/* The file's own functions that @vectorize marks. */
struct found_kernels frontend_list_vectorized(struct frontend *frontend);

/* NULL after an error. A NULL name asks for the file's only kernel. */
const struct found_kernel *frontend_find_kernel(struct frontend *frontend, const char *name);

#endif
