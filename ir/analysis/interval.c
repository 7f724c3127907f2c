#include "ir/analysis/interval.h"

static const struct interval anything = {-INTERVAL_HUGE, INTERVAL_HUGE};

static wide_int clamp(wide_int value)
{
    return wide_max(-INTERVAL_HUGE, wide_min(value, INTERVAL_HUGE));
}

static wide_int product(wide_int left, wide_int right)
{
    wide_int result;
    if (__builtin_mul_overflow(left, right, &result))
        return (left < 0) == (right < 0) ? INTERVAL_HUGE : -INTERVAL_HUGE;
    return clamp(result);
}

/* An end that has been clamped stands for infinity, and must not be cancelled. */
struct interval interval_add(struct interval left, struct interval right)
{
    return (struct interval){
        wide_min(left.low, right.low) <= -INTERVAL_HUGE ? -INTERVAL_HUGE : clamp(left.low + right.low),
        wide_max(left.high, right.high) >= INTERVAL_HUGE ? INTERVAL_HUGE : clamp(left.high + right.high)};
}

struct interval interval_multiply(struct interval left, struct interval right)
{
    wide_int a = product(left.low, right.low), b = product(left.low, right.high), c = product(left.high, right.low),
             d = product(left.high, right.high);
    return (struct interval){wide_min(wide_min(a, b), wide_min(c, d)), wide_max(wide_max(a, b), wide_max(c, d))};
}

static struct interval negate(struct interval range)
{
    return (struct interval){-range.high, -range.low};
}

static wide_int magnitude(struct interval range)
{
    return wide_max(-range.low, range.high);
}

static struct interval quotient(struct interval left, struct interval right)
{
    if (right.low < 0)
        return (struct interval){-magnitude(left), magnitude(left)};
    wide_int least = wide_max(right.low, 1);
    return (struct interval){left.low < 0 ? wide_max(left.low, left.low / least - 1)
                             : right.low  ? left.low / right.high
                                          : 0,
                             left.high > 0 ? left.high / least : 0};
}

static struct interval bitwise(enum op op, struct interval left, struct interval right)
{
    if (op == OP_BIT_AND && (left.low >= 0 || right.low >= 0))
        return (struct interval){
            0, wide_min(left.low >= 0 ? left.high : INTERVAL_HUGE, right.low >= 0 ? right.high : INTERVAL_HUGE)};
    wide_int power = 1;
    while (power <= wide_max(left.high, right.high) || -power > wide_min(left.low, right.low))
        power *= 2;
    return (struct interval){left.low < 0 || right.low < 0 ? -power : 0, power - 1};
}

static struct interval shift(enum op op, struct interval value, struct interval count)
{
    int fewest = (int)wide_min(wide_max(count.low, 0), 63), most = (int)wide_min(wide_max(count.high, 0), 63);
    if (op == OP_SHIFT_LEFT)
        return interval_multiply(value, (struct interval){(wide_int)1 << fewest, (wide_int)1 << most});
    return (struct interval){value.low >> (value.low < 0 ? fewest : most),
                             value.high >> (value.high < 0 ? most : fewest)};
}

static struct interval truth(bool always, bool never)
{
    return (struct interval){always, !never};
}

struct interval interval_of_operation(const struct expr *operation)
{
    const struct expr *first = operation->operands[0], *last = operation->operands[operation->count - 1];
    struct interval left = first->range, right = last->range;
    bool apart = left.high < right.low || right.high < left.low;
    if (!type_is_whole(first->type))
        return anything;
    switch (operation->op) {
    case OP_ADD:
        return interval_add(left, right);
    case OP_SUBTRACT:
        return interval_add(left, negate(right));
    case OP_MULTIPLY:
        return interval_multiply(left, right);
    case OP_DIVIDE:
    case OP_FLOOR_DIVIDE:
        return quotient(left, right);
    case OP_REMAINDER:
        return (struct interval){wide_max(wide_min(left.low, 0), wide_min(1 - magnitude(right), 0)),
                                 wide_min(wide_max(left.high, 0), wide_max(magnitude(right) - 1, 0))};
    case OP_MODULO:
        return (struct interval){wide_min(right.low + 1, 0), wide_max(right.high - 1, 0)};
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
        return shift(operation->op, left, right);
    case OP_BIT_AND:
    case OP_BIT_OR:
    case OP_BIT_XOR:
        return bitwise(operation->op, left, right);
    case OP_MIN:
    case OP_AND:
        return (struct interval){wide_min(left.low, right.low), wide_min(left.high, right.high)};
    case OP_MAX:
    case OP_OR:
        return (struct interval){wide_max(left.low, right.low), wide_max(left.high, right.high)};
    case OP_EQUAL:
        return truth(false, apart);
    case OP_NOT_EQUAL:
        return truth(apart, false);
    case OP_LESS:
        return truth(left.high < right.low, left.low >= right.high);
    case OP_LESS_EQUAL:
        return truth(left.high <= right.low, left.low > right.high);
    case OP_GREATER:
        return truth(left.low > right.high, left.high <= right.low);
    case OP_GREATER_EQUAL:
        return truth(left.low >= right.high, left.high < right.low);
    case OP_SELECT:
        return interval_join(operation->operands[1]->range, right);
    case OP_NEGATE:
        return negate(left);
    case OP_INVERT:
        return (struct interval){-left.high - 1, -left.low - 1};
    case OP_ABS:
        return (struct interval){0, magnitude(left)};
    case OP_WRAP:
        return interval_join((struct interval){0, wide_max(left.high, 0)},
                             interval_add((struct interval){wide_min(left.low, -1), -1}, right));
    case OP_PACK:
        for (int i = 1; i < operation->count; i++)
            left = interval_join(left, operation->operands[i]->range);
        return left;
    case OP_CAST:
    case OP_LANE:
        return left;
    case OP_NOT:
    case OP_BITCAST:
    case OP_FUSED:
    case OP_ANY:
        break;
    }
    return anything;
}

wide_int interval_trips(const struct stmt *loop)
{
    struct interval start = loop->operands[0]->range, stop = loop->operands[1]->range, step = loop->operands[2]->range;
    wide_int up = wide_max(step.low, 1), down = wide_max(-step.high, 1);
    return wide_max(0, wide_max(step.high > 0 ? (stop.high - start.low + up - 1) / up : 0,
                                step.low < 0 ? (start.high - stop.low + down - 1) / down : 0));
}
