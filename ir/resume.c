/* Each trip of the loop starts a call, or goes on with one that was waiting. The IR has no goto, so the second kind of
 * trip passes over the body until it reaches the call that it waited at, whose number is in `resume`.
 *
 *     a = before()                      while True:
 *     b = f(n - 1)                          if resume == 0:
 *     result = a + b           =>               a = before(); push a and 1; n = n - 1; continue
 *                                           resume = 0; pop a; b = result
 *                                           result = a + b
 *                                           if depth == 0: break
 *                                           pop resume
 */
#include "ir/resume.h"

#include "ir/reentry.h"

/* Where a variable or a memory is first written and last read, counted in statements. */
struct life {
    int first, last;
};

/* The statements before which a value must be written, and after which it must be read, to outlast a call. */
struct reach {
    int written_before, read_after;
};

struct builder {
    struct kernel *kernel;
    struct arena *arena;
    struct resume *resume;
    struct reentry reentry;
    struct memory *places, **stacks; /* the numbers of the calls that wait, and by variable its values */
    int variable_count, clock, label;
    struct life *variables, *memories;
    struct reach *reaches; /* by site */
};

/* ---- What outlasts each call ---- */

static void note_write(struct builder *builder, struct life *life)
{
    life->first = life->first ? life->first : builder->clock;
}

static bool note_read(const struct expr *expr, void *state)
{
    struct builder *builder = state;
    if (expr->kind == EXPR_VARIABLE)
        builder->variables[expr->variable->id].last = builder->clock;
    else if (expr->kind == EXPR_LOAD)
        builder->memories[expr->memory->id].last = builder->clock;
    return false;
}

/* In a loop, what one trip writes after a call the next may read before it. */
static void measure(struct builder *builder, const struct block *block, bool is_in_loop)
{
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        int start = ++builder->clock, number = reentry_number(&builder->reentry, stmt);
        for (int i = 0; i < stmt->count; i++)
            expr_find(stmt->operands[i], note_read, builder);
        if (stmt->variable)
            note_write(builder, &builder->variables[stmt->variable->id]);
        if (stmt->memory)
            note_write(builder, &builder->memories[stmt->memory->id]);
        measure(builder, &stmt->body, is_in_loop || stmt_is_loop(stmt));
        measure(builder, &stmt->otherwise, is_in_loop);
        if (number)
            builder->reaches[number - 1] = (struct reach){builder->clock + 1, builder->clock};
        for (int i = 0; stmt_is_loop(stmt) && !is_in_loop && i < builder->resume->sites.count; i++)
            if (builder->reaches[i].read_after >= start)
                builder->reaches[i] = (struct reach){builder->clock + 1, start};
    }
}

static bool note_parameter(const struct stmt *stmt, void *state)
{
    struct builder *builder = state;
    if (stmt->variable)
        note_write(builder, &builder->variables[stmt->variable->id]);
    return false;
}

static bool outlasts(struct life life, struct reach reach)
{
    return life.first && life.first < reach.written_before && life.last > reach.read_after;
}

/* ---- The calls ---- */

static struct memory *new_stack(struct builder *builder, const char *name, krn_type type)
{
    struct memory *stack =
        ir_memory(builder->kernel, arena_format(builder->arena, "%s.stack", name), SPACE_PRIVATE, type, LIMIT_STACK);
    PUSH(builder->arena, builder->resume->stacks,
         (struct resume_frame){stack, ir_variable(builder->kernel, "frame", KRN_INT64, VARIABLE_TEMPORARY), false});
    return stack;
}

static struct expr *top_of(const struct builder *builder, const struct memory *stack)
{
    const struct resume_frame *frame = builder->resume->stacks.items;
    while (frame->memory != stack)
        frame++;
    return expr_address(builder->arena, OP_ADD, expr_variable(builder->arena, frame->base),
                        expr_variable(builder->arena, builder->resume->depth));
}

static void move_depth(const struct builder *builder, struct block *block, enum op op)
{
    struct variable *depth = builder->resume->depth;
    block_assign(builder->arena, block, builder->resume->position, depth,
                 expr_binary(builder->arena, op, expr_variable(builder->arena, depth), expr_int64(builder->arena, 1)));
}

static void start_call(const struct builder *builder, struct block *block, const struct resume_site *site)
{
    block_splice(block, site->passing);
    block_add(builder->arena, block, STMT_LEAVE, site->marker->position, 0, NULL)->label = builder->label;
}

static void build_call(int number, void *state)
{
    struct builder *builder = state;
    struct arena *arena = builder->arena;
    const struct resume_site *site = &builder->resume->sites.items[number - 1];
    struct position position = site->marker->position;
    struct block call = {0};
    struct block *going = &block_if(arena, &call, position, reentry_compare(&builder->reentry, OP_EQUAL, 0))->body;
    block_splice(going, site->marker->body);
    block_assign(arena, &call, position, builder->reentry.waiting_at, expr_integer(arena, KRN_INT32, 0));
    for (int i = 0; i < builder->variable_count; i++) {
        struct variable *variable = builder->kernel->variables.items[i];
        if (variable == builder->resume->serials || !outlasts(builder->variables[i], builder->reaches[number - 1]))
            continue;
        struct memory *stack = builder->stacks[i] =
            builder->stacks[i] ? builder->stacks[i] : new_stack(builder, variable->name, variable->type);
        block_store(arena, going, position, stack, top_of(builder, stack), expr_variable(arena, variable));
        block_assign(arena, &call, position, variable,
                     expr_load(arena, stack, variable->type, 0, top_of(builder, stack)));
    }
    block_store(arena, going, position, builder->places, top_of(builder, builder->places),
                expr_integer(arena, KRN_INT32, number));
    move_depth(builder, going, OP_ADD);
    start_call(builder, going, site);
    site->marker->body = call;
}

/* A memory needs room for each depth only if it outlasts a call, or is passed to one. */
static void assign_bases(struct builder *builder, struct block *block)
{
    struct arena *arena = builder->arena;
    const struct resume *resume = builder->resume;
    for (int index = 0; index < resume->frame_count; index++) {
        const struct resume_frame *frame = &resume->frames[index];
        bool is_kept = false;
        for (int i = 0; i < resume->sites.count; i++)
            is_kept |= !resume->sites.items[i].is_tail &&
                       (frame->is_passed || outlasts(builder->memories[frame->memory->id], builder->reaches[i]));
        struct expr *length = expr_int64(arena, is_kept ? frame->memory->length : 0);
        block_assign(arena, block, resume->position, frame->base,
                     expr_address(arena, OP_MULTIPLY, expr_variable(arena, resume->depth), length));
        frame->memory->length *= is_kept ? LIMIT_STACK : 1;
        if (is_kept)
            memset(frame->memory->call_loops, 0, sizeof frame->memory->call_loops);
    }
}

struct block resume_build(struct kernel *kernel, struct resume *resume)
{
    struct arena *arena = kernel->arena;
    struct position position = resume->position;
    struct builder builder = {
        .kernel = kernel, .arena = arena, .resume = resume, .label = ++kernel->labels, .clock = 1};
    builder.reentry.kernel = kernel;
    for (int i = 0; i < resume->sites.count; i++)
        PUSH(arena, builder.reentry.sites, resume->sites.items[i].is_tail ? NULL : resume->sites.items[i].marker);
    reentry_open_ranges(&builder.reentry, &resume->body);
    builder.variable_count = kernel->variables.count;
    builder.variables = NEW_ARRAY(arena, struct life, kernel->variables.count);
    builder.memories = NEW_ARRAY(arena, struct life, kernel->memories.count);
    builder.stacks = NEW_ARRAY(arena, struct memory *, kernel->variables.count);
    builder.reaches = NEW_ARRAY(arena, struct reach, resume->sites.count);
    builder.reentry.waiting_at = ir_variable(kernel, "resume", KRN_INT32, VARIABLE_NAMED);
    for (int i = 0; i < resume->sites.count; i++)
        block_find(&resume->sites.items[i].passing, note_parameter, &builder);
    measure(&builder, &resume->body, false);
    bool has_stack = reentry_last_site(&builder.reentry, &resume->body);
    builder.places = has_stack ? new_stack(&builder, "resume", KRN_INT32) : NULL;
    reentry_guard(&builder.reentry, &resume->body, build_call, &builder);
    for (int i = 0; i < resume->sites.count; i++)
        if (resume->sites.items[i].is_tail)
            start_call(&builder, &resume->sites.items[i].marker->body, &resume->sites.items[i]);

    struct block whole = {0};
    block_assign(arena, &whole, position, resume->depth, expr_int64(arena, 0));
    block_assign(arena, &whole, position, builder.reentry.waiting_at, expr_integer(arena, KRN_INT32, 0));
    struct stmt *loop = block_add(arena, &whole, STMT_WHILE, position, 1, (struct expr *[]){expr_boolean(arena, true)});
    struct stmt *trip = block_add(arena, &loop->body, STMT_SCOPE, position, 0, NULL);
    trip->label = builder.label;
    assign_bases(&builder, &trip->body);
    block_splice(&trip->body, resume->body);
    struct expr *is_done = has_stack
                               ? expr_binary(arena, OP_EQUAL, expr_variable(arena, resume->depth), expr_int64(arena, 0))
                               : expr_boolean(arena, true);
    block_add(arena, &block_if(arena, &trip->body, position, is_done)->body, STMT_BREAK, position, 0, NULL);
    if (has_stack) {
        move_depth(&builder, &trip->body, OP_SUBTRACT);
        block_assign(arena, &trip->body, position, builder.reentry.waiting_at,
                     expr_load(arena, builder.places, KRN_INT32, 0, top_of(&builder, builder.places)));
    }
    resume->depth->limit = (struct interval){0, LIMIT_STACK - 1};
    return whole;
}
