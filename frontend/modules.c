/* Imports: libraries by their dotted names, and the user's own files. */
#include "frontend/frontend.h"

/* Other spellings of the same thing. Each prefix that matches is replaced, in order. */
static const struct {
    const char *from, *to;
} aliases[] = {
    {"numba_cuda_mlir", "numba"},
    {"numbapro", "numba"},
    {"krn.cuda", "numba.cuda"},
    {"krn.types", "numba"},
    {"krn.void", "numba.void"},
    {"krn.typeof", "numba.typeof"},
    {"krn.from_dtype", "numba.from_dtype"},
    {"krn.literal_unroll", "numba.literal_unroll"},
    {"numba.cuda.void", "numba.void"},
    {"numba.cuda.types", "numba"},
    {"numba.core.types", "numba"},
    {"numba.types", "numba"},
    {"numba.core.config", "numba.config"},
    {"numba.cuda.core.config", "numba.config"},
    {"numba.np.numpy_support", "numba"},
    {"numba.cuda.np.numpy_support", "numba"},
    {"numba.misc.special", "numba"},
    {"numba.cuda.misc.special", "numba"},
    {"numba.numba_cuda", "numba.cuda"},
    {"numba.cuda.cuda", "numba.cuda"},
    {"numba.cuda.libdevicefuncs", "numba.cuda.libdevice"},
    {"numpy.math", "math"},
    {"krn.math", "math"},
    {"krn.cmath", "cmath"},
    {"krn.np", "numpy"},
    {"clyther.runtime", "clyther"},
    {"opencl.type_formats", "opencl"},
};

bool frontend_knows_library(const char *path)
{
    char root[32] = {0};
    size_t length = strcspn(path, ".");
    memcpy(root, path, length < sizeof root ? length : 0);
    return text_in_words(root, "builtins numba numba_cuda_mlir numbapro numpy math cmath operator krn clyther opencl "
                               "ctypes sys collections typing enum dataclasses functools copy ml_dtypes");
}

const struct object *frontend_path(struct frontend *frontend, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        const char *rest = text_after(path, aliases[i].from);
        if (rest && (!*rest || *rest == '.'))
            path = arena_format(frontend->arena, "%s%s", aliases[i].to, rest);
    }
    struct declared_type type;
    if (type_from_path(path, &type))
        return object_type(frontend->arena, type);
    const struct object *constant = library_constant(frontend->arena, path);
    return constant ? constant : object_text(frontend->arena, OBJECT_PATH, path);
}

static const char *parent_folder(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? arena_string(arena, path, (size_t)(slash - path)) : ".";
}

static const char *ask(struct frontend *frontend, enum path_question question, const char *path)
{
    return frontend->loader.ask(frontend->loader.state, question, path);
}

static const char *real_path(struct frontend *frontend, const char *path)
{
    const char *real = ask(frontend, PATH_REAL, *path ? path : "/");
    return real ? real : path;
}

struct frame *frontend_open(struct frontend *frontend, const struct source *source)
{
    const struct scope *scope = outline_file(frontend->arena, lexer_run(frontend->arena, source));
    struct frame *frame = frame_new(frontend, scope, (struct site){0});
    const char *extension = strrchr(source->path, '.');
    frame->has_krn_names = !extension || !text_in_words(extension, ".py .pyw .ipynb .PY .IPYNB");
    return frame;
}

static struct frame *open_file(struct frontend *frontend, const char *path)
{
    if (!ask(frontend, PATH_IS_FILE, path))
        return NULL;
    const char *key = real_path(frontend, path);
    struct frame *frame = map_get(&frontend->modules, key);
    if (frame)
        return frame;
    const struct source *source = frontend->loader.load(frontend->loader.state, frontend->report, path);
    if (source) {
        frame = frontend_open(frontend, source);
        map_put(frontend->arena, &frontend->modules, key, frame);
    }
    return frame;
}

static struct frame *open_package(struct frontend *frontend, const char *folder)
{
    struct frame *frame = open_file(frontend, arena_format(frontend->arena, "%s/__init__.py", folder));
    if (!frame)
        frame = frontend_open(frontend, source_from_text(frontend->arena, "__init__.py", ""));
    frame->folder = folder;
    return frame;
}

static struct frame *open_child(struct frontend *frontend, const char *folder, const char *name)
{
    struct arena *arena = frontend->arena;
    const char *stem = text_equal(folder, ".") ? name : arena_format(arena, "%s/%s", folder, name);
    struct frame *frame = NULL;
    if (!ask(frontend, PATH_IS_FILE, arena_format(arena, "%s/__init__.py", stem))) {
        frame = open_file(frontend, arena_format(arena, "%s.py", stem));
        frame = frame ? frame : open_file(frontend, arena_format(arena, "%s.krn", stem));
    }
    return frame || !ask(frontend, PATH_IS_FOLDER, stem) ? frame : open_package(frontend, stem);
}

/* Looks beside the file, in the -I folders, beside the main file, and last where Python would have been started if the
 * file is part of a package: above a folder of that name, or above the outermost __init__.py. */
static struct frame *open_top_level(struct frontend *frontend, const char *folder, const char *name)
{
    struct arena *arena = frontend->arena;
    struct frame *frame = open_child(frontend, folder, name);
    for (int i = 0; !frame && i < frontend->settings->folder_count; i++)
        frame = open_child(frontend, frontend->settings->folders[i], name);
    if (!frame)
        frame = open_child(frontend, parent_folder(arena, frontend->main->scope->header.tokens->source->path), name);
    for (const char *inner = real_path(frontend, folder); !frame && *inner == '/'; inner = parent_folder(arena, inner))
        if (text_equal(strrchr(inner, '/') + 1, name) ||
            ask(frontend, PATH_IS_FILE, arena_format(arena, "%s/__init__.py", inner)))
            frame = open_child(frontend, parent_folder(arena, inner), name);
    return frame;
}

static struct frame *open_module(struct frontend *frontend, const char *importer, const char *dotted)
{
    const char *folder = parent_folder(frontend->arena, importer);
    size_t dots = strspn(dotted, ".");
    for (size_t i = 1; i < dots; i++)
        folder = arena_format(frontend->arena, "%s/..", folder);
    struct frame *frame = dots ? open_package(frontend, folder) : NULL;
    for (dotted += dots; *dotted; dotted += *dotted == '.') {
        const char *name = arena_string(frontend->arena, dotted, strcspn(dotted, "."));
        dotted += strlen(name);
        frame = !frame          ? open_top_level(frontend, folder, name)
                : frame->folder ? open_child(frontend, frame->folder, name)
                                : NULL;
        if (!frame)
            break;
    }
    return frame;
}

static const struct object *module_object(struct frontend *frontend, struct frame *frame)
{
    struct object *object = frame ? object_new(frontend->arena, OBJECT_MODULE) : NULL;
    if (object)
        object->module = frame;
    return object;
}

const struct object *frontend_module_member(struct frontend *frontend, struct frame *module, const char *name)
{
    const struct object *member = frontend_lookup_here(frontend, frame_end(module), name);
    /* `from . import kernels` in a package's own __init__.py looks like a cycle, but means the submodule. */
    if (module->folder && (!member || member->kind == OBJECT_UNBOUND)) {
        struct frame *child = open_child(frontend, module->folder, name);
        return child ? module_object(frontend, child) : member;
    }
    return member;
}

const struct object *frontend_import(struct frontend *frontend, struct frame *from, const struct binding *binding)
{
    struct position position = token_position(binding->statement.tokens, binding->statement.first);
    const struct object *module = NULL;
    if (!frontend_knows_library(binding->module) && !from->scope->header.tokens->source->is_prelude)
        module = module_object(frontend, open_module(frontend, position.source->path, binding->module));
    if (!module)
        module = frontend_path(frontend, binding->module);
    if (!binding->member || text_equal(binding->member, "*"))
        return module;
    return frontend_attribute(frontend, module, binding->member, position);
}

struct class_search {
    struct classes found;
    struct map seen; /* modules and their names, as a set, since imports may go in a circle */
};

/* With a name, only that one. Nothing but a class's definition is evaluated, since no kernel has asked for the rest. */
static void add_classes(struct frontend *frontend, struct class_search *search, struct frame *module, const char *name,
                        int depth)
{
    const char *key = arena_format(frontend->arena, "%p %s", (void *)module, name ? name : "*");
    if (!module || depth > LIMIT_NESTING || map_get(&search->seen, key))
        return;
    map_put(frontend->arena, &search->seen, key, module);
    frontend_spend(frontend, module->scope->bindings.count);
    if (name && module->folder && !map_get(&module->scope->latest, name))
        add_classes(frontend, search, open_child(frontend, module->folder, name), NULL, depth + 1);
    for (int i = 0; i < module->scope->bindings.count; i++) {
        const struct binding *binding = module->scope->bindings.items[i];
        bool is_star = text_equal(binding->name, "*");
        if (name && !is_star && !text_equal(binding->name, name))
            continue;
        if (binding->kind == BINDING_IMPORT && !frontend_knows_library(binding->module) && (binding->member || !depth))
            add_classes(frontend, search,
                        open_module(frontend, module->scope->header.tokens->source->path, binding->module),
                        is_star ? name : binding->member, depth + 1);
        if (!binding->scope || binding->scope->kind != SCOPE_CLASS)
            continue;
        /* A later definition of the name may replace this one. */
        const struct object *last = map_get(&module->scope->latest, binding->name) == binding
                                        ? NULL
                                        : frontend_lookup_here(frontend, frame_end(module), binding->name);
        const struct object *object =
            last && last->kind == OBJECT_CLASS ? last : frontend_binding_value(frontend, module, binding);
        if (object->kind == OBJECT_CLASS && !classes_have(&search->found, &object->class))
            PUSH(frontend->arena, search->found.list, &object->class);
    }
}

const struct classes *frontend_visible_classes(struct frontend *frontend)
{
    struct class_search *search = NEW(frontend->arena, struct class_search);
    /* A file that cannot be read is an error only where a kernel needs it. */
    int reported = frontend->report->items.count;
    add_classes(frontend, search, frontend->main, NULL, 0);
    frontend->report->items.count = reported;
    return &search->found;
}

static void add_imports(struct frontend *frontend, const struct function_object *function, const struct scope *scope,
                        struct frame **frame)
{
    frontend_spend(frontend, scope->bindings.count);
    for (int i = 0; i < scope->bindings.count; i++) {
        const struct binding *binding = scope->bindings.items[i];
        if (binding->scope)
            add_imports(frontend, function, binding->scope, frame);
        if (binding->kind != BINDING_IMPORT)
            continue;
        struct frame *module = function->closure.frame;
        while (module->outer.frame)
            module = module->outer.frame;
        *frame = *frame ? *frame : frame_new(frontend, NULL, function->closure);
        const_map_put(frontend->arena, &(*frame)->arguments, binding->name, frontend_import(frontend, module, binding));
    }
}

struct site frontend_body_site(struct frontend *frontend, const struct function_object *function)
{
    if (!function->scope || function->position.source->is_prelude)
        return function->closure;
    struct function_syntax *syntax = function->syntax;
    if (!syntax->has_been_searched)
        add_imports(frontend, function, function->scope, &syntax->imports);
    syntax->has_been_searched = true;
    return syntax->imports ? frame_end(syntax->imports) : function->closure;
}
