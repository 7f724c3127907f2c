/* Unrolling keeps each thread's own order, so it is always legal. It lets loads be shared, widened or overlapped. */
#include "ir/analysis/interval.h"
#include "ir/remap/remap.h"

enum {
    MOST_SHORT_TRIPS = 32,
    LARGEST_UNROLLED = 800, /* nodes */
    LARGEST_LONG_BODY = 100,
    STRIDE_TRIPS = 8,
    NARROW_GRID = 1 << 26 /* below this, that many strides still fit in 32 bits */
};

static void replace_continues(struct block *block, int label)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (stmt->kind == STMT_CONTINUE) {
            stmt->kind = STMT_LEAVE;
            stmt->label = label;
        } else if (!stmt_is_loop(stmt)) {
            replace_continues(&stmt->body, label);
            replace_continues(&stmt->otherwise, label);
        }
    }
}

static void add_trip(struct kernel *kernel, struct block *block, const struct stmt *loop, struct expr *counter)
{
    struct stmt *scope = block_add(kernel->arena, block, STMT_SCOPE, loop->position, 0, NULL);
    scope->body = block_clone(kernel, loop->body, true);
    scope->label = ++kernel->labels;
    block_substitute(kernel->arena, &scope->body, loop->variable, counter);
    replace_continues(&scope->body, scope->label);
}

static bool is_shared_or_global(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_LOAD && expr->memory->space != SPACE_PRIVATE;
}

static bool is_store(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->kind == STMT_STORE && stmt->memory->space != SPACE_PRIVATE;
}

static bool is_short(const struct stmt *loop)
{
    if (loop->kind != STMT_RANGE || !expr_is_integer(loop->operands[0]) || !expr_is_integer(loop->operands[1]) ||
        !expr_is_integer(loop->operands[2]))
        return false;
    wide_int trips = interval_trips(loop);
    return trips <= MOST_SHORT_TRIPS && trips * block_size(&loop->body) <= LARGEST_UNROLLED &&
           !stmt_has_barrier(loop) && !block_has_loop_jump(&loop->body, STMT_BREAK) &&
           (block_find_expr(&loop->body, is_shared_or_global, NULL) || block_find(&loop->body, is_store, NULL));
}

bool unroll_short_loops(struct kernel *kernel, struct block *block)
{
    bool any = false;
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        any |= unroll_short_loops(kernel, &stmt->body);
        any |= unroll_short_loops(kernel, &stmt->otherwise);
        if (!is_short(stmt)) {
            block_append(block, stmt);
            continue;
        }
        for (wide_int trip = 0, trips = interval_trips(stmt); trip < trips; trip++)
            add_trip(kernel, block, stmt,
                     expr_int64(kernel->arena, stmt->operands[0]->range.low + trip * stmt->operands[2]->range.low));
        any = true;
    }
    return any;
}

/* ---- Long loops ---- */

struct inspection {
    struct kernel *kernel;
    const struct stmt *loop;
    struct expr *counter;
    bool loads_by_counter; /* from global memory */
    int widest;            /* trips that one load could serve */
    bool is_independent;   /* no trip reads or writes what another writes */
    LIST(struct written {
        const struct memory *memory;
        struct polynomial offset;
    })
    written;
};

/* Trips are independent in a memory if they all use one offset, which moves with the counter. */
static void inspect_written(struct inspection *inspection, const struct memory *memory, const struct polynomial *offset)
{
    for (int i = 0; i < inspection->written.count; i++) {
        const struct written *known = &inspection->written.items[i];
        if (known->memory == memory) {
            inspection->is_independent &=
                known->offset.constant == offset->constant && polynomial_same_terms(&known->offset, offset);
            return;
        }
    }
    PUSH(inspection->kernel->arena, inspection->written, (struct written){memory, *offset});
}

static bool changes_in_loop(const struct expr *expr, void *state)
{
    const struct inspection *inspection = state;
    return expr->kind == EXPR_LOAD || (expr->kind == EXPR_VARIABLE && (expr->variable->role != VARIABLE_PARAMETER ||
                                                                       expr->variable == inspection->loop->variable));
}

static void inspect_access(struct inspection *inspection, const struct memory *memory, struct expr *offset, bool loads)
{
    struct polynomial whole, rest;
    bool is_known = polynomial_of(offset, false, &whole);
    rest = whole;
    int64_t moves = is_known ? polynomial_take(&rest, inspection->counter) : 0;
    if (loads && is_known && memory->space == SPACE_GLOBAL)
        inspection->loads_by_counter |= polynomial_mentions(&whole, inspection->counter);
    if (moves == 1 && memory->space == SPACE_GLOBAL && expr_is_value(inspection->loop->operands[2], 1) &&
        !polynomial_mentions(&rest, inspection->counter) &&
        alignment_residue(inspection->kernel, memory, &rest, NULL, WIDEST_ACCESS) >= 0 &&
        WIDEST_ACCESS / type_size(memory->type) > inspection->widest)
        inspection->widest = WIDEST_ACCESS / type_size(memory->type);
    if (memory->exclusive && !memory->stores && !memory->atomics)
        return;
    inspection->is_independent &= memory->exclusive && moves && !polynomial_find(&rest, changes_in_loop, inspection);
    if (inspection->is_independent)
        inspect_written(inspection, memory, &whole);
}

static bool inspect_load(const struct expr *expr, void *inspection)
{
    if (expr->kind == EXPR_LOAD)
        inspect_access(inspection, expr->memory, expr->operands[0], true);
    return false;
}

/* Stops at what keeps the loop from being unrolled. */
static bool inspect_stmt(const struct stmt *stmt, void *state)
{
    struct inspection *inspection = state;
    for (int i = 0; i < stmt->count; i++)
        expr_find(stmt->operands[i], inspect_load, inspection);
    if (stmt->memory)
        inspect_access(inspection, stmt->memory, stmt->operands[0], false);
    inspection->is_independent &= !stmt->variable || stmt->variable->definition;
    return stmt_is_loop(stmt) || stmt->kind >= STMT_BREAK || (stmt->kind == STMT_EFFECT && !stmt_is_atomic(stmt));
}

static bool inspect(struct kernel *kernel, const struct stmt *loop, struct inspection *inspection)
{
    if (loop->kind != STMT_RANGE)
        return false;
    *inspection = (struct inspection){.kernel = kernel,
                                      .loop = loop,
                                      .counter = expr_variable(kernel->arena, loop->variable),
                                      .is_independent = true};
    return !block_find(&loop->body, inspect_stmt, inspection);
}

static bool is_small(const struct expr *expr)
{
    return interval_fits(expr->range, KRN_INT32);
}

/* The loop keeps the trips that are left over. */
static void unroll_in_part(struct kernel *kernel, struct block *block, struct stmt *loop, int trips, bool interleaves)
{
    struct arena *arena = kernel->arena;
    if (loop->operands[2]->kind > EXPR_VARIABLE) {
        struct variable *stride = ir_variable(kernel, "stride", KRN_INT64, VARIABLE_NAMED);
        block_assign(arena, block, loop->position, stride, loop->operands[2]);
        loop->operands[2] = expr_variable(arena, stride);
    }
    struct expr *step = loop->operands[2], *leap = expr_binary(arena, OP_MULTIPLY, expr_int64(arena, trips), step);
    struct expr *last = expr_binary(arena, OP_SUBTRACT, loop->operands[1],
                                    expr_binary(arena, OP_MULTIPLY, expr_int64(arena, trips - 1), step));
    struct variable *resume = ir_variable(kernel, "resume", KRN_INT64, VARIABLE_NAMED),
                    *base = ir_variable_like(kernel, loop->variable, loop->variable->name);
    struct expr *first = expr_variable(arena, base);
    block_assign(arena, block, loop->position, resume, loop->operands[0]);
    struct stmt *main = block_range(arena, block, loop->position, base, loop->operands[0], last, leap);
    if (interleaves) {
        struct lanes lanes = {
            .index = {expr_variable(arena, loop->variable)}, .first = {first}, .step = {step}, .count = {trips, 1, 1}};
        main->body = jam_lanes(kernel, block_clone(kernel, loop->body, true), &lanes);
    }
    for (int trip = 0; !interleaves && trip < trips; trip++)
        add_trip(kernel, &main->body, loop,
                 expr_binary(arena, OP_ADD, first, expr_binary(arena, OP_MULTIPLY, expr_int64(arena, trip), step)));
    block_assign(arena, &main->body, loop->position, resume, expr_binary(arena, OP_ADD, first, leap));
    loop->operands[0] = expr_variable(arena, resume);
    /* More unrolling by the vendor would only cost registers. */
    main->rolled = loop->rolled = true;
}

static void consider_loop(struct kernel *kernel, struct block *block, struct stmt *loop, int lanes)
{
    struct inspection inspection;
    if (loop->kind != STMT_RANGE || loop->operands[2]->range.low < 1 || block_size(&loop->body) > LARGEST_LONG_BODY ||
        !is_small(loop->operands[0]) || !is_small(loop->operands[1]) || !is_small(loop->operands[2]) ||
        !inspect(kernel, loop, &inspection))
        return;
    bool strides = !expr_is_integer(loop->operands[2]) && inspection.loads_by_counter;
    if (strides && kernel_ask(kernel, QUESTION_AT_MOST, FACT_SIZE, NARROW_GRID)) {
        kernel->size_limit[0] = NARROW_GRID;
        unroll_in_part(kernel, block, loop, STRIDE_TRIPS, inspection.is_independent);
        kernel_explain(kernel, loop->position, "grid-stride unrolling", true, "%d trips' loads are in flight at once",
                       STRIDE_TRIPS);
    } else if (inspection.widest > 1) {
        /* One thread for each row needs several wide loads in flight. */
        int trips = lanes > 1 || inspection.widest > 4 ? inspection.widest : 4 * inspection.widest;
        struct probe probe = probe_start(kernel, 4, 4, 4);
        while (trips > inspection.widest && probe_value(&probe, loop->operands[1])->range.low < 4 * trips)
            trips /= 2;
        unroll_in_part(kernel, block, loop, trips, inspection.is_independent);
        kernel_explain(kernel, loop->position, "unrolling", true, "%d trips walk neighbouring elements", trips);
    }
}

void unroll_long_loops(struct kernel *kernel, struct block *block, int lanes)
{
    struct block rest = *block;
    *block = (struct block){0};
    for (struct stmt *stmt; (stmt = block_take(&rest));) {
        unroll_long_loops(kernel, &stmt->body, lanes);
        unroll_long_loops(kernel, &stmt->otherwise, lanes);
        consider_loop(kernel, block, stmt, lanes);
        block_append(block, stmt);
    }
}

/* ---- On a CPU ---- */

static bool is_query(struct kernel *kernel, struct expr *expr, enum thread_query query)
{
    struct polynomial value;
    return polynomial_of(expr, true, &value) && polynomial_take(&value, expr_thread(kernel->arena, query, 0)) == 1 &&
           !value.count && !value.constant;
}

static bool is_own_index(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->kind == EXPR_THREAD && expr->thread.query <= THREAD_GROUP;
}

static bool is_divergent(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt->diverges;
}

/* Whether anything in the loop but its start depends on the thread. */
static bool tells_threads_apart(struct kernel *kernel, struct stmt *loop)
{
    struct expr *start = loop->operands[0];
    loop->operands[0] = expr_int64(kernel->arena, 0);
    varying_find(kernel, &kernel->entry->body, &(struct varying){.is_source = is_own_index});
    loop->operands[0] = start;
    return stmt_find(loop, is_divergent, NULL);
}

/* Legal where the kernel is that loop alone, its trips are independent, and none can tell which thread runs it. */
bool make_stride_contiguous(struct kernel *kernel)
{
    struct arena *arena = kernel->arena;
    struct stmt *loop = kernel->entry->body.first;
    while (loop && loop->kind == STMT_ASSIGN)
        loop = loop->next;
    struct inspection inspection;
    if (!loop || loop->next || !inspect(kernel, loop, &inspection) || !inspection.is_independent ||
        !is_small(loop->operands[1]) || !is_query(kernel, loop->operands[0], THREAD_GLOBAL) ||
        !is_query(kernel, loop->operands[2], THREAD_GRID_SIZE))
        return false;
    struct expr *start = loop->operands[0], *stop = loop->operands[1], *threads = loop->operands[2],
                *one = expr_int64(arena, 1);
    if (tells_threads_apart(kernel, loop))
        return false;
    struct expr *length = expr_binary(
        arena, OP_ADD, expr_binary(arena, OP_FLOOR_DIVIDE, expr_binary(arena, OP_MAX, stop, one), threads), one);
    loop->operands[0] = expr_binary(arena, OP_MULTIPLY, start, length);
    loop->operands[1] = expr_binary(arena, OP_MIN, expr_binary(arena, OP_ADD, loop->operands[0], length), stop);
    loop->operands[2] = one;
    kernel_explain(kernel, loop->position, "contiguous loop", true,
                   "each thread takes one stretch, since the trips are independent");
    return true;
}
