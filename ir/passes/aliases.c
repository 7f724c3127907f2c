/* A C compiler assumes that accesses of two types never touch the same bytes, and reorders them freely.
 *
 *     bits[i] = 5
 *     reals[i] = 1.0      # the same memory, passed as a view of another type
 *     bits[i] += 1        # C may still take bits[i] to be 5
 *
 * The same holds of dynamic shared arrays, which all start at one address, of a record's fields, which may overlap, and
 * of narrow elements that are moved as words. So the types of all accesses are gathered for each region: a set of
 * memories that may share bytes with each other, and with no other. */
#include "ir/passes/passes.h"

struct region_use {
    unsigned types; /* a bit for each */
    bool is_written;
};

struct alias_search {
    struct region_use arguments, dynamic_shared;
    struct region_use *alone; /* by memory */
};

static struct region_use *region_of(struct alias_search *search, const struct memory *memory)
{
    if (memory->space == SPACE_DYNAMIC_SHARED)
        return &search->dynamic_shared;
    return memory->space == SPACE_GLOBAL && !memory->exclusive ? &search->arguments : &search->alone[memory->id];
}

/* To C, a byte may be part of anything, and signedness makes no other type. A 16-bit float is stored as its bits. */
static unsigned type_bit(krn_type type)
{
    bool is_real = type == KRN_FLOAT32 || type == KRN_FLOAT64;
    return type_size(type) == 1 ? 0 : 1U << (is_real ? type : type_integer(type_size(type), false));
}

static bool note_load(const struct expr *expr, void *search)
{
    if (expr->kind == EXPR_LOAD)
        region_of(search, expr->memory)->types |= type_bit(expr->type);
    return false;
}

static bool note_accesses(const struct stmt *stmt, void *search)
{
    for (int i = 0; i < stmt->count; i++)
        if (stmt->operands[i]->loads)
            expr_find(stmt->operands[i], note_load, search);
    if (stmt->memory) {
        struct region_use *region = region_of(search, stmt->memory);
        region->types |= type_bit(stmt->operands[1]->type);
        region->is_written = true;
    }
    return false;
}

void find_aliases(struct kernel *kernel)
{
    struct alias_search search = {.alone = NEW_ARRAY(kernel->arena, struct region_use, kernel->memories.count)};
    block_find(&kernel->entry->body, note_accesses, &search);
    for (int i = 0; i < kernel->memories.count; i++) {
        struct memory *memory = kernel->memories.items[i];
        const struct region_use *region = region_of(&search, memory);
        memory->aliased = region->is_written && __builtin_popcount(region->types) > 1;
    }
}
