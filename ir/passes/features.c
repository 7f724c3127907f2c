/* What a kernel needs of a device, against what the device has. */
#include "ir/passes/passes.h"

int64_t declared_bytes_of(const struct memory *memory)
{
    return (memory->length * type_size(memory->type) + 15) / 16 * 16;
}

int64_t declared_bytes(const struct kernel *kernel, enum space space)
{
    int64_t total = 0;
    for (int i = 0; i < kernel->memories.count; i++) {
        const struct memory *memory = kernel->memories.items[i];
        if (memory->space == space && memory_is_used(memory) && !memory->is_transient)
            total += declared_bytes_of(memory);
    }
    return total;
}

static void refuse(struct kernel *kernel, struct position position, const char *feature, const char *hint)
{
    report_add(kernel->report, KRN_ERROR_UNSUPPORTED, position.source ? position : kernel->entry->position, hint,
               arena_format(kernel->arena, "this needs %s, which %s lacks", feature, kernel->request->target->name));
}

static bool check_effect(const struct stmt *stmt, void *state)
{
    struct kernel *kernel = state;
    const struct target *target = kernel->request->target;
    if (!target->has_int64_atomics && stmt_is_atomic(stmt) && type_size(stmt->operands[1]->type) == 8)
        refuse(kernel, stmt->position, "64-bit atomics", "use an array of a 32-bit type");
    return false;
}

static bool is_float64(const struct expr *expr, void *unused)
{
    (void)unused;
    return expr->type == KRN_FLOAT64;
}

static bool widens_float32(const struct expr *expr, void *unused)
{
    (void)unused;
    for (int i = 0; expr->type == KRN_FLOAT64 && expr->count > 1 && i < expr->count; i++)
        if (expr_is_op(expr->operands[i], OP_CAST) && expr->operands[i]->operands[0]->type == KRN_FLOAT32)
            return true;
    return false;
}

static void check_space(struct kernel *kernel, enum space space, const char *name, int64_t limit, const char *hint)
{
    int64_t bytes = declared_bytes(kernel, space);
    if (bytes > limit)
        report_add(kernel->report, KRN_ERROR_UNSUPPORTED, kernel->entry->position, hint,
                   arena_format(kernel->arena, "'%s' declares %lld bytes of %s arrays, but %s allows %lld",
                                kernel->entry->name, (long long)bytes, name, kernel->request->target->name,
                                (long long)limit));
}

void check_features(struct kernel *kernel)
{
    const struct target *target = kernel->request->target;
    const struct block *body = &kernel->entry->body;
    block_find(body, check_effect, kernel);
    const struct stmt *found = target->has_float64 ? NULL : block_find_expr(body, is_float64, NULL);
    if (found)
        refuse(kernel, found->position, "float64", remedy_without_float64);
    check_space(kernel, SPACE_SHARED, "shared", target->static_shared_bytes,
                "make them smaller, or declare one of size 0 and give its bytes at the launch");
    check_space(kernel, SPACE_PRIVATE, "local", target->thread_private_bytes,
                "make them smaller, or pass an array with a row for each thread");
    found = block_find_expr(body, widens_float32, NULL);
    if (found && found->position.source)
        report_add(kernel->report, KRN_OK, found->position, remedy_float32,
                   "this computes in float64 on float32 data, which most GPUs do slowly");
}
