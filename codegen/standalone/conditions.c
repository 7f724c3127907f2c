/* Size rules and requirements as C. This mirrors ir/size_rules.c and ir/assumption.c, for a host with no libkrn. */
#include "codegen/standalone/launcher.h"

static struct term computed(const char *text)
{
    return (struct term){.text = text, .type = KRN_INT64};
}

struct term term_of_formula(struct launcher *launcher, struct formula formula)
{
    static const char *const spellings[] = {[FORMULA_ADD] = "+",
                                            [FORMULA_SUBTRACT] = "-",
                                            [FORMULA_MULTIPLY] = "*",
                                            [FORMULA_FLOOR_DIVIDE] = "krn_quotient",
                                            [FORMULA_MODULO] = "krn_remainder",
                                            [FORMULA_MIN] = "krn_lesser",
                                            [FORMULA_MAX] = "krn_greater",
                                            [FORMULA_AGREE] = "krn_common"};
    struct arena *arena = launcher->arena;
    struct operand {
        struct term term;
        bool is_operation;
    } stack[FORMULA_LONGEST] = {{term_number(arena, 1), false}};
    for (int i = 0, depth = 0; i < formula.count; i++) {
        struct formula_step step = formula.steps[i];
        if (step.kind == FORMULA_NUMBER || step.kind == FORMULA_FACT) {
            struct term term =
                step.kind == FORMULA_FACT ? launcher->facts[step.operand] : term_number(arena, step.operand);
            stack[depth++] = (struct operand){term.is_known ? term : computed(term_wide(arena, term)), false};
        } else if (depth >= 2) {
            struct operand right = stack[--depth], left = stack[depth - 1];
            const char *sign = spellings[step.kind];
            bool is_call = sign[1];
            const char *text =
                is_call
                    ? arena_format(arena, "%s(%s, %s)", sign, left.term.text, right.term.text)
                    : arena_format(arena, "%s %s %s",
                                   left.is_operation ? arena_format(arena, "(%s)", left.term.text) : left.term.text,
                                   sign,
                                   right.is_operation ? arena_format(arena, "(%s)", right.term.text) : right.term.text);
            stack[depth - 1] = (struct operand){computed(text), !is_call};
        }
    }
    return stack[0].term;
}

static void add(struct launcher *launcher, struct conditions *conditions, const char *text)
{
    for (int i = 0; i < conditions->items.count; i++)
        if (text_equal(conditions->items.items[i], text))
            return;
    PUSH(launcher->arena, conditions->items, text);
}

void conditions_compare(struct launcher *launcher, struct conditions *conditions, struct term left, const char *sign,
                        struct term right)
{
    struct arena *arena = launcher->arena;
    if (left.is_known && right.is_known) {
        conditions->never_hold |= *sign == '='   ? left.value != right.value
                                  : *sign == '<' ? left.value > right.value
                                                 : left.value < right.value;
        return;
    }
    /* A compiler warns of a comparison that the type decides. A uint64 counts as its bits, as the facts have it. */
    krn_type type = left.type == KRN_UINT64 ? KRN_INT64 : left.type;
    if (text_equal(left.text, right.text) || (right.is_known && *sign == '>' && type_lowest(type) >= right.value) ||
        (right.is_known && *sign == '<' && type_highest(type) <= right.value))
        return;
    const char *opposite = *sign == '=' ? "!=" : *sign == '<' ? ">" : "<";
    bool is_plain = type_is_signed(left.type) || (right.is_known && right.value >= 0 && left.type != KRN_UINT64);
    add(launcher, conditions,
        arena_format(arena, "%s %s %s", is_plain ? left.text : term_wide(arena, left),
                     conditions->is_negated ? opposite : sign, term_wide(arena, right)));
}

void conditions_add_call(struct launcher *launcher, struct conditions *conditions, const char *call)
{
    add(launcher, conditions, arena_format(launcher->arena, "%s%s", conditions->is_negated ? "!" : "", call));
}

static void add_multiple(struct launcher *launcher, struct conditions *conditions, struct term number,
                         struct term divisor)
{
    struct arena *arena = launcher->arena;
    if (divisor.is_known && (number.is_known || divisor.value == 1))
        conditions->never_hold |= number.is_known && (!divisor.value || number.value % divisor.value);
    else if (number.is_known && number.value == 1)
        conditions_compare(launcher, conditions, divisor, "==", number);
    else
        conditions_compare(launcher, conditions, computed(arena_format(arena, "%s %% %s", number.text, divisor.text)),
                           "==", term_number(arena, 0));
}

void conditions_add_whole(struct launcher *launcher, struct conditions *conditions, int axis)
{
    add_multiple(launcher, conditions, launcher->facts[FACT_SIZE + axis], launcher->facts[FACT_BLOCK + axis]);
}

static void add_small(struct launcher *launcher, struct conditions *conditions, struct term term)
{
    if (term.is_known)
        conditions->never_hold |= term.value <= -SMALL_LIMIT || term.value >= SMALL_LIMIT;
    else
        conditions_add_call(launcher, conditions, arena_format(launcher->arena, "krn_is_small(%s)", term.text));
}

static void add_on_arrays(struct launcher *launcher, struct conditions *conditions, const char *function, int fewest)
{
    if (launcher->views.count >= fewest)
        conditions_add_call(launcher, conditions,
                            arena_format(launcher->arena, "%s(arrays, %d)", function, launcher->views.count));
}

static void add_requirement(struct launcher *launcher, struct conditions *conditions, const struct assumption *asked)
{
    struct arena *arena = launcher->arena;
    const struct term *facts = launcher->facts;
    struct term fact = facts[asked->fact], number = term_number(arena, asked->number);
    switch (asked->question) {
    case QUESTION_EQUALS:
        conditions_compare(launcher, conditions, fact, "==", number);
        break;
    case QUESTION_AT_MOST:
        conditions_compare(launcher, conditions, fact,
                           asked->answer ? "<=" : ">=", asked->answer ? number : term_number(arena, asked->number + 1));
        break;
    case QUESTION_MULTIPLE:
        add_multiple(launcher, conditions, fact, number);
        break;
    case QUESTION_SAME:
        conditions_compare(launcher, conditions, fact, "==", facts[asked->number]);
        break;
    case QUESTION_WHOLE:
        for (int axis = 0; axis < 3; axis++)
            conditions_add_whole(launcher, conditions, axis);
        break;
    case QUESTION_THREADS:
        conditions_compare(launcher, conditions,
                           computed(arena_format(arena, "(double)%s * %s * %s", facts[FACT_SIZE].text,
                                                 facts[FACT_SIZE + 1].text, facts[FACT_SIZE + 2].text)),
                           ">=", number);
        break;
    case QUESTION_SMALL:
        for (int axis = 0; axis < 3; axis++) {
            struct term size = facts[FACT_SIZE + axis], block = facts[FACT_BLOCK + axis];
            /* The block has been checked against the target's limits. */
            if (size.is_known && size.value < SMALL_LIMIT / 2)
                continue;
            add_small(launcher, conditions,
                      size.is_known && block.is_known
                          ? term_number(arena, saturate((wide_int)size.value + block.value))
                          : computed(arena_format(arena, "%s + %s", term_wide(arena, size), block.text)));
        }
        add_on_arrays(launcher, conditions, "krn_are_small", 1);
        break;
    case QUESTION_SMALL_VALUE:
        add_small(launcher, conditions, fact);
        break;
    case QUESTION_DISJOINT:
        add_on_arrays(launcher, conditions, "krn_are_apart", 2);
        break;
    }
}

static bool has_parameter(const struct artifact *artifact, int fact)
{
    for (int i = 0; i < artifact->parameter_count; i++)
        if (artifact->parameters[i].kind == PARAMETER_VALUE && artifact->parameters[i].fact == fact)
            return true;
    return false;
}

void conditions_add_version(struct launcher *launcher, struct conditions *conditions, const struct version *version)
{
    const struct artifact *artifact = version->artifact;
    for (int i = 0; i < artifact->assumption_count; i++) {
        const struct assumption *asked = &artifact->assumptions[i];
        /* No other question is relied on to be false. If one ever is, the version is never run. */
        if (asked->is_required && !asked->answer && asked->question != QUESTION_AT_MOST)
            conditions->never_hold = true;
        else if (asked->is_required)
            add_requirement(launcher, conditions, asked);
    }
    /* An exported kernel sends extra threads home only along the axes whose size it is given. */
    for (int axis = 0; version == launcher->kernel->exported && axis < 3; axis++)
        if (!artifact->plan.rules.needs_whole_blocks && !has_parameter(artifact, FACT_SIZE + axis))
            conditions_add_whole(launcher, conditions, axis);
}
