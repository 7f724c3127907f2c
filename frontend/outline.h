/* Which statements of a file bind which names, found from its tokens alone, so that host code need not parse. */
#ifndef KRN_FRONTEND_OUTLINE_H
#define KRN_FRONTEND_OUTLINE_H

#include "frontend/token.h"
#include "support/map.h"

/* Why a statement might not run. */
struct guard {
    enum { GUARD_IF, GUARD_UNLESS, GUARD_LOOP, GUARD_HANDLER, GUARD_UNKNOWN } kind;
    struct token_range condition;
    const struct guard *outer;
    int depth; /* it and those outside it */
};

static inline bool guard_is_test(const struct guard *guard)
{
    return guard->kind == GUARD_IF || guard->kind == GUARD_UNLESS;
}

static inline int guard_depth(const struct guard *guard)
{
    return guard ? guard->depth : 0;
}

enum binding_kind {
    BINDING_IMPORT,     /* `module`, or its `member` */
    BINDING_ASSIGNMENT, /* plain or augmented */
    BINDING_DEFINITION, /* a def or a class, whose body is `scope` */
    BINDING_OPAQUE      /* by a loop, `with` or the like */
};

struct binding {
    enum binding_kind kind;
    const char *name;
    struct token_range statement;
    const struct guard *guard;
    const char *module; /* a relative one starts with dots */
    const char *member;
    struct scope *scope;
    struct binding *earlier; /* of the same name in the same scope */
    int index;               /* among the scope's bindings */
    const char *viewed;      /* the name whose items it may share, as in `row = table[0]` */

    /* The first `name[...]` or `name.forall` in the same scope; the token is 0 if there is none. */
    int launch;
    const struct guard *launch_guard;
};

/* A statement that may change an object without binding its name again. */
struct mutation {
    struct position position;
    bool certain; /* else the name is only passed to a function */
    bool repeats; /* of a rebinding: it is not the only one */
};

struct scope {
    enum { SCOPE_MODULE, SCOPE_FUNCTION, SCOPE_CLASS } kind;
    const char *name;
    struct scope *parent;
    const struct binding *definition;
    struct token_range header; /* from `def` or `class` to the colon */
    LIST(struct token_range) decorators;
    LIST(struct binding *) bindings; /* in order. A return binds "return", and a star import "*" */
    struct map latest;               /* name to its last binding */
    struct map parameters;           /* a set */
    struct map declared_outer;       /* names in a `global` or `nonlocal` statement, as a set */
    struct map mutations;            /* name to mutation, for statements here and in inner scopes */
    struct map rebound;              /* name to the mutation by which an inner scope binds it */
    LIST(const char *) annotated;    /* names with an annotation, which are a struct's fields */
    LIST(struct token_range) annotations;
    bool is_compiled; /* so it sees a read-only copy of what is outside it */
    bool changes_an_argument;
    bool has_overloads; /* a definition directly in it may have Numba's @overload */
};

struct scope *outline_file(struct arena *arena, const struct tokens *tokens);

/* The binding of a name in the scope or in the nearest one around it, or NULL. */
struct binding *outline_nearest(const struct scope *scope, const char *name);

/* The innermost scope under this one whose body holds the token. */
const struct scope *outline_scope_around(const struct scope *scope, int token);

/* The first token of this kind in the range and outside brackets, or the range's end. */
int outline_find(struct token_range range, int kind);

#endif
