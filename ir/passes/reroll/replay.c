/* Under KRN_VERIFY, checks that the loops do what their copies did, with no device. One thread of either is run on
 * made-up values, and must make the same stores and effects in the same order.
 *
 * Integers are computed truly as far as the pass knows their arithmetic. Any other operation scrambles its operands,
 * and a load its address and the number of stores before it. Each seed turns some conditions round, so that all
 * branches get their turn whatever the values are. */
#include "ir/analysis/dependence.h"
#include "ir/passes/reroll/reroll.h"

enum { SEEDS = 6, MOST_TRIPS = 2 /* of a loop that is not new */, MOST_STEPS = 1 << 18, MOST_LANES = 16 };

struct values {
    uint64_t lanes[MOST_LANES];
};

struct player {
    const struct roller *roller;
    uint64_t seed, digest;
    struct values *variables; /* by variable */
    uint64_t *versions;       /* by memory */
    short **bytes;            /* by new array; -1 where none has been stored */
    const struct stmt *jump;  /* that is being made */
    int steps;
    const char *fault;
};

static uint64_t scrambled(uint64_t one, uint64_t other)
{
    uint64_t mixed = (one ^ one >> 29) * 0x9E3779B97F4A7C15U + other + 1;
    return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U >> 1;
}

static uint64_t fitted(krn_type type, uint64_t value)
{
    if (type == KRN_BOOL)
        return value & 1;
    return (uint64_t)type_wrap(type_is_whole(type) ? type : type_integer(type_size(type), false), value);
}

/* NULL, with a fault, if an access of so many bytes is not within the array or not aligned. */
static short *bytes_at(struct player *player, const struct memory *memory, int64_t offset, int size)
{
    int element = type_size(memory->type);
    if (offset < 0 || offset > memory->length || offset * element + size > memory->length * element ||
        offset * element % size || (size > element && memory->alignment < size)) {
        player->fault = "a new array is accessed outside its bounds, or out of line";
        return NULL;
    }
    short **bytes = &player->bytes[memory->id];
    if (!*bytes) {
        *bytes = NEW_ARRAY(player->roller->kernel->scratch, short, memory->length *element);
        memset(*bytes, memory->is_zeroed ? 0 : -1, sizeof **bytes * (size_t)(memory->length * element));
    }
    return *bytes + offset * element;
}

static int lanes_of(const struct expr *expr)
{
    return expr->width ? expr->width : 1;
}

static struct values load(struct player *player, const struct expr *expr, uint64_t offset)
{
    struct values result = {0};
    int size = type_size(expr->type);
    bool is_new = is_new_array(player->roller, expr->memory);
    const short *bytes = is_new ? bytes_at(player, expr->memory, (int64_t)offset, size * lanes_of(expr)) : NULL;
    uint64_t source = scrambled(player->seed + (uint64_t)expr->memory->id, player->versions[expr->memory->id]);
    for (int i = 0; i < size * lanes_of(expr); i++) {
        int byte = bytes ? bytes[i]
                         : (uint8_t)scrambled(source, offset * (uint64_t)type_size(expr->memory->type) + (uint64_t)i);
        player->fault = byte < 0 ? "an element of a new array is read before it is assigned" : player->fault;
        result.lanes[i / size] |= (uint64_t)(uint8_t)byte << 8 * (i % size);
    }
    return result;
}

static bool compare(const struct expr *expr, uint64_t left, uint64_t right)
{
    bool is_less = type_is_signed(expr->operands[0]->type) ? (int64_t)left < (int64_t)right : left < right;
    if (!op_is_ordering(expr->op))
        return (left == right) == (expr->op == OP_EQUAL);
    return left == right ? expr->op == OP_LESS_EQUAL || expr->op == OP_GREATER_EQUAL : is_less == op_is_less(expr->op);
}

static uint64_t operate(const struct expr *expr, uint64_t left, uint64_t right, uint64_t otherwise)
{
    enum op op = expr->op;
    if (op_is_comparison(op))
        return compare(expr, left, right);
    if (!type_is_whole(expr->type) || !type_is_whole(expr->operands[0]->type))
        return otherwise;
    return op == OP_ADD                       ? left + right
           : op == OP_SUBTRACT                ? left - right
           : op == OP_MULTIPLY                ? left * right
           : op == OP_SHIFT_LEFT              ? left << (right & 63)
           : op == OP_SHIFT_RIGHT             ? left >> (right & 63)
           : op == OP_BIT_AND || op == OP_AND ? left & right
           : op == OP_BIT_OR || op == OP_OR   ? left | right
           : op == OP_NOT                     ? !left
           : op == OP_CAST                    ? left
                                              : otherwise;
}

static struct values evaluate(struct player *player, const struct expr *expr)
{
    struct values result = {0};
    if (expr->kind == EXPR_VARIABLE && expr->variable->role != VARIABLE_PARAMETER)
        return player->variables[expr->variable->id];
    if (expr_is_op(expr, OP_SELECT))
        return evaluate(player, expr->operands[evaluate(player, expr->operands[0]).lanes[0] ? 1 : 2]);
    if (expr->kind == EXPR_CONSTANT && type_is_whole(expr->type)) {
        result.lanes[0] = (uint64_t)expr->range.low;
    } else if (expr->kind == EXPR_CONSTANT) {
        memcpy(result.lanes, &expr->real, sizeof expr->real);
        result.lanes[0] ^= result.lanes[0] >> 32 ^ result.lanes[0] >> 48;
    } else if (expr->kind == EXPR_LOAD) {
        result = load(player, expr, evaluate(player, expr->operands[0]).lanes[0]);
    } else if (expr_is_op(expr, OP_LANE)) {
        result.lanes[0] = evaluate(player, expr->operands[0]).lanes[expr->operands[1]->range.low];
    } else if (expr_is_op(expr, OP_PACK)) {
        for (int i = 0; i < expr->width; i++)
            result.lanes[i] = evaluate(player, expr->operands[i % expr->count]).lanes[0];
    } else {
        uint64_t operands[2] = {0}, mixed = !expr->count ? expr->hash : expr->kind == EXPR_OPERATION ? expr->op : 0;
        for (int i = 0; i < expr->count; i++)
            mixed = scrambled(mixed, operands[i > 0] = evaluate(player, expr->operands[i]).lanes[0]);
        mixed = scrambled(mixed, player->seed);
        result.lanes[0] = expr->kind == EXPR_OPERATION ? operate(expr, operands[0], operands[1], mixed) : mixed;
    }
    for (int i = 0; i < lanes_of(expr); i++)
        result.lanes[i] = fitted(expr->type, result.lanes[i]);
    return result;
}

static void store_element(struct player *player, const struct stmt *stmt)
{
    const struct expr *value = stmt->operands[1];
    struct values values = evaluate(player, value);
    int size = type_size(value->type);
    short *bytes =
        bytes_at(player, stmt->memory, (int64_t)evaluate(player, stmt->operands[0]).lanes[0], size * lanes_of(value));
    for (int i = 0; bytes && i < size * lanes_of(value); i++)
        bytes[i] = (uint8_t)(values.lanes[i / size] >> 8 * (i % size));
}

static void record(struct player *player, const struct stmt *stmt)
{
    const struct kernel *kernel = player->roller->kernel;
    player->digest = scrambled(player->digest, stmt->memory ? (uint64_t)stmt->memory->id : stmt->effect);
    for (int i = 0; i < stmt->count; i++) {
        struct values values = evaluate(player, stmt->operands[i]);
        for (int lane = 0; lane < lanes_of(stmt->operands[i]); lane++)
            player->digest = scrambled(player->digest, values.lanes[lane]);
    }
    for (int i = 0; i < player->roller->first_memory; i++)
        player->versions[i] += !stmt->memory || memories_overlap(stmt->memory, kernel->memories.items[i]);
    if (stmt->variable)
        player->variables[stmt->variable->id].lanes[0] = fitted(stmt->variable->type, player->digest);
}

/* `depth` counts the statements around it that are not new loops. */
static bool holds(struct player *player, const struct stmt *stmt, const struct expr *condition, int depth)
{
    uint64_t line = stmt->position.source ? (uint64_t)position_origin(stmt->position).line : 0;
    return evaluate(player, condition).lanes[0] ^ (scrambled(player->seed / 2, line * 64 + (uint64_t)depth) >> 20 & 1) ^
           (player->seed & 1);
}

static void play_block(struct player *player, const struct block *block, int depth);

static void play_loop(struct player *player, const struct stmt *loop, int depth)
{
    bool counts = loop->kind == STMT_FOR, is_new = is_new_loop(player->roller, loop);
    if (counts)
        player->variables[loop->variable->id] = evaluate(player, loop->operands[0]);
    for (int trip = 0; is_new || trip < MOST_TRIPS; trip++) {
        bool goes_on = evaluate(player, loop->operands[counts]).lanes[0];
        if (!goes_on && (is_new || trip))
            return;
        play_block(player, &loop->body, depth + !is_new);
        const struct stmt *jump = player->jump;
        if (!is_new && jump && (jump->kind == STMT_BREAK || jump->kind == STMT_CONTINUE))
            player->jump = NULL;
        if (player->steps > MOST_STEPS || (jump && jump->kind != STMT_CONTINUE))
            return;
        if (counts)
            player->variables[loop->variable->id] = evaluate(player, loop->operands[2]);
    }
}

static void play_block(struct player *player, const struct block *block, int depth)
{
    for (const struct stmt *stmt = block->first; stmt && !player->jump && ++player->steps <= MOST_STEPS;
         stmt = stmt->next) {
        if (stmt->kind == STMT_ASSIGN) {
            player->variables[stmt->variable->id] = evaluate(player, stmt->operands[0]);
        } else if (stmt->kind == STMT_STORE || stmt->kind == STMT_EFFECT) {
            (is_new_array(player->roller, stmt->memory) ? store_element : record)(player, stmt);
        } else if (stmt->kind == STMT_IF) {
            play_block(player, holds(player, stmt, stmt->operands[0], depth) ? &stmt->body : &stmt->otherwise,
                       depth + 1);
        } else if (stmt->kind == STMT_SCOPE) {
            play_block(player, &stmt->body, depth);
            if (player->jump && player->jump->kind == STMT_LEAVE && player->jump->label == stmt->label)
                player->jump = NULL;
        } else if (stmt_is_loop(stmt)) {
            play_loop(player, stmt, depth);
        } else {
            player->jump = stmt;
        }
    }
}

static struct player play(const struct roller *roller, const struct block *body, int seed)
{
    const struct kernel *kernel = roller->kernel;
    struct player player = {.roller = roller,
                            .seed = (uint64_t)seed,
                            .variables = NEW_ARRAY(kernel->scratch, struct values, kernel->variables.count),
                            .versions = NEW_ARRAY(kernel->scratch, uint64_t, kernel->memories.count),
                            .bytes = NEW_ARRAY(kernel->scratch, short *, kernel->memories.count)};
    play_block(&player, body, 0);
    arena_clear(kernel->scratch);
    return player;
}

const char *replay_fault(const struct roller *roller, const struct block *copies, const struct block *loops)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct player before = play(roller, copies, seed), after = play(roller, loops, seed);
        if (after.fault)
            return after.fault;
        if (before.digest != after.digest && before.steps <= MOST_STEPS && after.steps <= MOST_STEPS)
            return "the loops do not store what their copies did";
    }
    return NULL;
}
