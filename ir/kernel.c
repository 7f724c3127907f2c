#include "ir/ir.h"

bool kernel_ask(struct kernel *kernel, enum question question, int fact, int64_t number)
{
    for (int i = 0; i < kernel->assumptions.count; i++) {
        const struct assumption *known = &kernel->assumptions.items[i];
        if (known->question == question && known->fact == fact && known->number == number)
            return known->answer;
    }
    struct assumption assumption = {.question = question, .fact = fact, .number = number};
    assumption.answer = question_answer(&assumption, kernel->facts, kernel->uses, kernel->argument_count);
    PUSH(kernel->arena, kernel->assumptions, assumption);
    return assumption.answer;
}

int64_t kernel_fix(struct kernel *kernel, int fact)
{
    kernel_ask(kernel, QUESTION_EQUALS, fact, kernel->facts[fact]);
    return kernel->facts[fact];
}

void kernel_explain(struct kernel *kernel, struct position position, const char *rewrite, bool made, const char *format,
                    ...)
{
    if (!kernel->settings->explain)
        return;
    va_list arguments;
    va_start(arguments, format);
    const char *reason = arena_format_list(kernel->arena, format, arguments);
    va_end(arguments);
    int line = position_origin(position.source ? position : kernel->entry->position).line;
    const char *text =
        arena_format(kernel->arena, "line %d: %s: %s: %s", line, rewrite, made ? "made" : "not made", reason);
    for (int i = 0; i < kernel->explanations.count; i++)
        if (text_equal(kernel->explanations.items[i], text))
            return;
    PUSH(kernel->arena, kernel->explanations, text);
}
