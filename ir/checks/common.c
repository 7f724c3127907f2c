/* What the checks share: faults whose site is known only when the kernel runs, and a thread's place in its block. */
#include "ir/checks/checks.h"

int checks_site(struct kernel *kernel, struct position position, const char *exception, const char *text)
{
    position = position.source && position.source->is_prelude ? (struct position){0} : position;
    for (int i = 0; i < kernel->check_sites.count; i++) {
        const struct check_site *site = &kernel->check_sites.items[i];
        if (site->position.source == position.source && site->position.offset == position.offset &&
            text_equal(site->text, text))
            return i + 1;
    }
    PUSH(kernel->arena, kernel->check_sites, (struct check_site){position, exception, text});
    return kernel->check_sites.count;
}

void checks_fail_if(struct kernel *kernel, struct block *block, struct position position, struct expr *condition,
                    struct expr *site, int count, struct expr *const *values)
{
    struct arena *arena = kernel->arena;
    struct expr **operands = NEW_ARRAY(arena, struct expr *, 3 + count + 1);
    for (int i = 0; i < 3 + count; i++)
        operands[i] = i < 3 ? expr_thread(arena, THREAD_GLOBAL, i) : expr_cast(arena, KRN_INT64, values[i - 3]);
    operands[3 + count] = expr_cast(arena, KRN_INT32, site);
    struct block *body = &block_if(arena, block, position, condition)->body;
    block_effect(arena, body, position, EFFECT_FAULT, 3 + count + 1, operands)->text = "";
    block_add(arena, body, STMT_RETURN, position, 0, NULL);
}

const char *checks_index_text(struct arena *arena, const struct memory *memory, int64_t scale)
{
    struct text text = {.arena = arena};
    text_add(&text, "[\1\3");
    for (int axis = 0; axis < memory->rank; axis++)
        text_format(&text, " %lld", (long long)memory->strides[axis] * scale);
    text_add(&text, "]");
    return text_string(&text);
}

struct expr *checks_thread_number(struct arena *arena)
{
    struct expr *number = expr_int64(arena, 0);
    for (int axis = 2; axis >= 0; axis--)
        number = expr_binary(arena, OP_ADD,
                             expr_binary(arena, OP_MULTIPLY, number, expr_thread(arena, THREAD_BLOCK_SIZE, axis)),
                             expr_thread(arena, THREAD_LOCAL, axis));
    return number;
}

struct expr *checks_block_threads(struct arena *arena)
{
    struct expr *threads = expr_int64(arena, 1);
    for (int axis = 0; axis < 3; axis++)
        threads = expr_binary(arena, OP_MULTIPLY, threads, expr_thread(arena, THREAD_BLOCK_SIZE, axis));
    return threads;
}
