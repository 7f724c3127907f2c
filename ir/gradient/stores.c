/* What the adjoint may assume of the kernel's stores. In general a store's adjoint takes the element's and leaves zero,
 * which orders it among all that touch the element. One that only adds, or that replaces nothing of interest, does not.
 */
#include "ir/analysis/dependence.h"
#include "ir/gradient/inversion.h"

/* The sum, with the load of the stored element marked if that is one of its terms. Otherwise NULL. */
static struct expr *mark_kept(struct arena *arena, const struct stmt *store, struct expr *sum)
{
    if (sum->kind == EXPR_LOAD) {
        struct access load = access_of_load(store, sum), stored = access_of_write(store);
        bool is_same = sum->memory == store->memory && sum->type == store->operands[1]->type &&
                       (expr_equal(load.offset, stored.offset) || dependence_is_same(&load, &stored));
        return is_same ? expr_marked(arena, MARKER_KEPT, &sum) : NULL;
    }
    for (int i = 0; type_is_float(sum->type) && i < sum->count; i++) {
        bool is_term = expr_is_op(sum, OP_ADD) || expr_is_op(sum, OP_CAST) || (expr_is_op(sum, OP_SUBTRACT) && !i) ||
                       (expr_is_op(sum, OP_FUSED) && i == 2);
        struct expr *marked = is_term ? mark_kept(arena, store, sum->operands[i]) : NULL;
        if (marked) {
            struct expr *few[FEW_OPERANDS];
            memcpy(few, sum->operands, sizeof(struct expr *) * (size_t)sum->count);
            few[i] = marked;
            return expr_rebuild(arena, sum, few);
        }
    }
    return NULL;
}

static void mark_accumulation(struct stmt *stmt, void *arena)
{
    struct expr *marked = stmt->kind == STMT_STORE && type_is_float(stmt->operands[1]->type)
                              ? mark_kept(arena, stmt, stmt->operands[1])
                              : NULL;
    if (marked)
        stmt->operands[1] = marked;
}

struct addition_search {
    struct arena *arena;
    int *counts; /* by memory: the stores that add to it */
};

static bool count_addition(const struct stmt *stmt, void *state)
{
    const struct addition_search *search = state;
    if (stmt->kind == STMT_STORE && type_is_float(stmt->operands[1]->type) &&
        mark_kept(search->arena, stmt, stmt->operands[1]))
        search->counts[stmt->memory->id]++;
    return false;
}

static struct expr *drop_kept(struct expr *expr, void *arena)
{
    return expr_is_marked(expr, MARKER_KEPT) ? expr_zero(arena, expr->type) : expr;
}

static void become_add(struct stmt *stmt, void *state)
{
    const struct addition_search *search = state;
    const struct memory *memory = stmt->kind == STMT_STORE ? stmt->memory : NULL;
    if (!memory || memory->space != SPACE_GLOBAL || !memory->exclusive || memory->loads != search->counts[memory->id])
        return;
    mark_accumulation(stmt, search->arena);
    if (!expr_find(stmt->operands[1], test_is_kept, NULL))
        return;
    stmt->operands[1] = expr_rewrite(search->arena, stmt->operands[1], drop_kept, search->arena);
    stmt->kind = STMT_EFFECT;
    stmt->effect = EFFECT_ATOMIC_ADD;
}

void stores_become_adds(struct deriver *deriver)
{
    struct kernel *kernel = deriver->kernel;
    struct addition_search search = {kernel->arena, NEW_ARRAY(kernel->arena, int, kernel->memories.count)};
    block_find(&kernel->entry->body, count_addition, &search);
    block_change(&kernel->entry->body, become_add, &search);
    usage_count(kernel);
}

struct write {
    int line;
    bool adds, is_constant;
    struct inversion inversion;
};

/* For two writes that give each element to the same thread. */
static bool are_apart(const struct code_outline *outline, const struct write *earlier, const struct write *later)
{
    const struct line *lines = outline->lines.items;
    const struct inversion *one = &earlier->inversion, *other = &later->inversion;
    bool is_apart = one->inner != other->inner;
    for (int axis = 0; axis < one->rank; axis++)
        is_apart |= expr_is_integer(one->subscripts[axis]) && expr_is_integer(other->subscripts[axis]) &&
                    !expr_equal(one->subscripts[axis], other->subscripts[axis]);
    int side = later->line;
    while (lines[side].parent != NO_LINE && !outline_holds(outline, lines[side].parent, earlier->line))
        side = lines[side].parent;
    int branch = lines[side].parent, across = earlier->line;
    while (lines[across].parent != branch)
        across = lines[across].parent;
    return is_apart || (lines[side].loop == NO_LINE && lines[side].is_otherwise != lines[across].is_otherwise);
}

static bool may_precede(const struct code_outline *outline, int one, int other)
{
    for (int loop = outline->lines.items[one].loop; loop != NO_LINE; loop = outline->lines.items[loop].loop)
        one = loop;
    return one < other;
}

/* Whether the kernel never loads the array, and no store replaces a value whose adjoint is wanted. The adjoint then
 * reads each element of the shadow as the launch found it, so any thread may, and the stores' zeroing can wait. */
static bool is_stored_once(const struct code_outline *outline, const struct memory *memory)
{
    enum { MOST_WRITES = 64 };
    const struct deriver *deriver = outline->deriver;
    if (!memory->exclusive || memory->loads || memory->stores + memory->atomics > MOST_WRITES)
        return false;
    struct expr **element = inversion_element(deriver, memory);
    LIST(struct write) writes = {0};
    bool replaces = false, is_known = !block_find(outline->body, test_is_barrier, NULL);
    for (int line = 0; line < outline->lines.count; line++) {
        const struct stmt *stmt = outline->lines.items[line].stmt;
        if (stmt->memory != memory || !type_is_float(stmt->operands[1]->type))
            continue;
        struct write write = {line, stmt_is_atomic(stmt), stmt->operands[1]->kind == EXPR_CONSTANT, {0}};
        is_known &= inversion_find(&write.inversion, outline, line, memory, stmt->operands[0], element);
        replaces |= !write.adds;
        PUSH(deriver->arena, writes, write);
    }
    for (const struct write *store = writes.items; is_known && store < writes.items + writes.count; store++)
        for (const struct write *other = writes.items; !store->adds && other < writes.items + writes.count; other++)
            if (!inversions_share_owner(&store->inversion, &other->inversion) ||
                (!other->is_constant && (other == store ? inversion_has_free(&store->inversion)
                                                        : may_precede(outline, other->line, store->line) &&
                                                              !are_apart(outline, other, store))))
                return false;
    return is_known || !replaces;
}

/* Scratch arrays and loops over threads follow the order in which the first store's subscripts have the threads. */
static void order_threads(struct deriver *deriver, const struct code_outline *outline)
{
    int places[3] = {2, 1, 0};
    for (int line = 0; line < outline->lines.count; line++) {
        const struct stmt *stmt = outline->lines.items[line].stmt;
        struct expr **element =
            stmt->memory && stmt->memory->argument >= 0 ? inversion_element(deriver, stmt->memory) : NULL;
        struct inversion inversion;
        if (!element || !inversion_find(&inversion, outline, line, stmt->memory, stmt->operands[0], element))
            continue;
        for (int axis = 0; axis < 3; axis++) {
            const struct index *thread = inversion.threads[axis];
            while (thread && thread->divisor)
                thread = thread->remainder;
            for (int i = 0; thread && thread->solution && i < inversion.rank; i++)
                places[axis] = expr_reads(thread->solution, element[i]->variable)
                                   ? 3 + 2 * i + expr_is_op(thread->solution, OP_MODULO)
                                   : places[axis];
        }
        break;
    }
    for (int axis = 0; axis < 3; axis++) {
        int before = 0;
        for (int other = 0; other < 3; other++)
            before += places[other] < places[axis] || (places[other] == places[axis] && other > axis);
        deriver->thread_order[before] = axis;
    }
}

void stores_study(struct deriver *deriver)
{
    block_change(&deriver->kernel->entry->body, mark_accumulation, deriver->arena);
    struct code_outline outline = outline_of(deriver);
    order_threads(deriver, &outline);
    for (int i = 0; i < deriver->memory_count; i++) {
        const struct memory *memory = deriver->kernel->memories.items[i];
        if (deriver->memories[i].shadow && (memory->stores || memory->atomics))
            deriver->memories[i].is_stored_once = is_stored_once(&outline, memory);
    }
}
