/* Short ways to write the statements of a derivative. */
#include "ir/gradient/gradient.h"

struct expr *pen_name(struct pen pen, const char *name, enum variable_role role, struct expr *value)
{
    struct variable *variable = ir_variable(pen.kernel, name, value->type, role);
    block_assign(pen.arena, pen.block, pen.position, variable, value);
    return expr_variable(pen.arena, variable);
}

struct expr *pen_hold(struct pen pen, const char *name, struct expr *value)
{
    return value->count ? pen_name(pen, name, VARIABLE_TEMPORARY, value) : value;
}

void pen_assign(struct pen pen, const struct expr *variable, struct expr *value)
{
    block_assign(pen.arena, pen.block, pen.position, variable->variable, value);
}

struct expr *pen_loop(struct pen *pen, const char *name, struct expr *start, struct expr *stop)
{
    struct variable *counter = ir_variable(pen->kernel, name, KRN_INT64, VARIABLE_COUNTER);
    pen->block =
        &block_range(pen->arena, pen->block, pen->position, counter, start, stop, expr_int64(pen->arena, 1))->body;
    return expr_variable(pen->arena, counter);
}

void pen_guard(struct pen *pen, struct expr *condition)
{
    if (!expr_is_value(condition, 1))
        pen->block = &block_if(pen->arena, pen->block, pen->position, condition)->body;
}

struct expr *pen_atomic(struct pen pen, enum effect effect, struct memory *memory, struct expr *offset,
                        struct expr *value, const char *name)
{
    struct stmt *atomic = block_effect(pen.arena, pen.block, pen.position, effect, 2, (struct expr *[]){offset, value});
    atomic->memory = memory;
    if (!name)
        return NULL;
    atomic->variable = ir_variable(pen.kernel, name, value->type, VARIABLE_TEMPORARY);
    return expr_variable(pen.arena, atomic->variable);
}

void derive_refuse(const struct deriver *deriver, struct position position, const char *hint, const char *reason)
{
    struct kernel *kernel = deriver->kernel;
    const char *what =
        kernel->request->driver ? "an array operation" : arena_format(kernel->arena, "'%s'", kernel->entry->name);
    position = position.source ? position : kernel->entry->position;
    if (!report_status(kernel->report))
        report_add(kernel->report, KRN_ERROR_UNSUPPORTED, position.source->is_prelude ? (struct position){0} : position,
                   hint, arena_format(kernel->arena, "%s cannot be differentiated: %s", what, reason));
}
