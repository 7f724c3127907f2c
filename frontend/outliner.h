/* What outline.c and effects.c share while a file is outlined. */
#ifndef KRN_FRONTEND_OUTLINER_H
#define KRN_FRONTEND_OUTLINER_H

#include "frontend/outline.h"
#include "support/text.h"

struct outliner {
    struct arena *arena;
    const struct tokens *tokens;
    struct scope *scope;
    const struct guard *guard;
    int depth;
};

static inline int kind_at(const struct outliner *outliner, int index)
{
    return token_kind(outliner->tokens, index);
}

static inline const char *text_at(const struct outliner *outliner, int index)
{
    return token_text(outliner->arena, outliner->tokens, index);
}

static inline struct token_range range_of(const struct outliner *outliner, int first, int end)
{
    return (struct token_range){outliner->tokens, first, end};
}

struct mutation *outline_mutation_at(const struct outliner *outliner, int index, bool certain);
struct binding *outline_bind(const struct outliner *outliner, enum binding_kind kind, const char *name,
                             struct token_range statement);

/* Judged by its decorators. */
bool outline_is_compiled(const struct scope *scope);

/* The change reaches out to the scope that owns the name, and on to whatever that name is a view of. */
void outline_note_mutation(const struct outliner *outliner, int index, bool certain);

/* The name that an expression such as `a`, `a[1:].T` or `enumerate(a)` gives a view of, or NULL. */
const char *outline_viewed_name(const struct outliner *outliner, struct token_range value);

/* Looks through an expression for what it binds with :=, what it may change and what it launches. */
void outline_effects(const struct outliner *outliner, struct token_range range, bool result_unused);

#endif
