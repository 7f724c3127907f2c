/* Loads each element once, and merges neighbouring loads, and neighbouring stores, into wide ones.
 *
 *     y[i] = x[i] + x[i + 1]               values = x[i:i + 2]
 *     y[i + 1] = x[i] - x[i + 1]     =>    y[i:i + 2] = values[0] + values[1], values[0] - values[1]
 *
 * Accesses whose offsets differ by constants form a group. A group's loads may move up to the first of them, and its
 * stores down to the last, for as long as nothing between can touch the same memory or jump away. Nothing else is
 * moved, so the step is always legal. On a GPU, the alignment of a wide access becomes a requirement. */
#include "ir/schedule/scheduler.h"

enum { MOST_OPEN_GROUPS = 48, FARTHEST = 1 << 12 };

struct member {
    int64_t distance;    /* in elements, from the group's first access */
    int index;           /* of the statement */
    bool is_conditional; /* so it may use a loaded value, but is no reason to load one */
    struct expr *value;  /* that replaces the load */
};

struct group {
    struct memory *memory;
    bool writes;
    struct access first;
    struct expr *offset; /* of the first access; a variable, once it is needed */
    bool has_variable;
    LIST(struct member *) members;
};

/* One block. */
struct combiner {
    struct kernel *kernel;
    struct arena *arena;
    const struct loop_nest *loops;
    bool is_cpu;
    LIST(struct stmt *) stmts;
    struct block *before;        /* by statement: what to put in front of it */
    LIST(struct member *) loads; /* in the order of the text; NULL for one that is in no group */
    int current, next_load;
    struct group *open[MOST_OPEN_GROUPS];
    int open_count;
};

/* ---- Closing a group ---- */

static struct expr *offset_at(struct combiner *combiner, struct group *group, int64_t distance)
{
    if (!group->has_variable) {
        int index = group->members.items[0]->index;
        for (int i = 0; i < group->members.count; i++)
            index = group->members.items[i]->index < index ? group->members.items[i]->index : index;
        struct variable *at = ir_variable(combiner->kernel, arena_format(combiner->arena, "%s.at", group->memory->name),
                                          KRN_INT64, VARIABLE_TEMPORARY);
        block_assign(combiner->arena, &combiner->before[index], combiner->stmts.items[index]->position, at,
                     expr_cast(combiner->arena, KRN_INT64, group->offset));
        group->offset = expr_variable(combiner->arena, at);
        group->has_variable = true;
    }
    return expr_address(combiner->arena, OP_ADD, group->offset, expr_int64(combiner->arena, distance));
}

/* A GPU moves narrow elements as 32-bit words. */
static int elements_in_word(const struct combiner *combiner, const struct memory *memory, int length)
{
    int size = type_size(memory->type);
    return combiner->is_cpu || size >= 4 ? 1 : length * size < 4 ? length : 4 / size;
}

static struct expr *extract(struct combiner *combiner, struct expr *loaded, krn_type type, int per_word, int element)
{
    struct arena *arena = combiner->arena;
    struct expr *word = expr_lane(arena, loaded, element / per_word);
    if (per_word == 1)
        return word;
    struct expr *shift = expr_integer(arena, KRN_UINT32, (wide_int)(element % per_word) * 8 * type_size(type));
    struct expr *bits = expr_binary(arena, OP_SHIFT_RIGHT, expr_cast(arena, KRN_UINT32, word), shift);
    return type_is_half(type) ? expr_bitcast(arena, type, expr_cast(arena, KRN_UINT16, bits))
                              : expr_cast(arena, type, expr_cast(arena, type == KRN_BOOL ? KRN_UINT8 : type, bits));
}

static krn_type word_type(const struct memory *memory, int per_word)
{
    return per_word == 1 ? memory->type : type_integer(per_word * type_size(memory->type), false);
}

static void load_chunk(struct combiner *combiner, struct group *group, struct member **members, int count, int length)
{
    struct arena *arena = combiner->arena;
    int index = combiner->stmts.count, per_word = elements_in_word(combiner, group->memory, length);
    for (int i = 0; i < count; i++)
        index = !members[i]->is_conditional && members[i]->index < index ? members[i]->index : index;
    struct variable *variable =
        ir_variable(combiner->kernel, arena_format(arena, length > 1 ? "%s.values" : "%s.value", group->memory->name),
                    word_type(group->memory, per_word), VARIABLE_NAMED);
    variable->width = length > per_word ? length / per_word : 0;
    struct expr *offset = offset_at(combiner, group, members[0]->distance), *loaded = expr_variable(arena, variable);
    block_assign(arena, &combiner->before[index], combiner->stmts.items[index]->position, variable,
                 expr_load(arena, group->memory, variable->type, variable->width, offset))
        ->repetition = combiner->stmts.items[index]->repetition;
    for (int i = 0; i < count; i++)
        if (members[i]->index >= index)
            members[i]->value = i && members[i - 1]->value && members[i - 1]->distance == members[i]->distance
                                    ? members[i - 1]->value
                                    : extract(combiner, loaded, group->memory->type, per_word,
                                              (int)(members[i]->distance - members[0]->distance));
}

static struct expr *as_bits(struct arena *arena, struct expr *value, int element)
{
    krn_type bits = type_integer(type_size(value->type), false);
    value = expr_cast(arena, KRN_UINT32, expr_bitcast(arena, bits, value));
    return expr_binary(arena, OP_SHIFT_LEFT, value,
                       expr_integer(arena, KRN_UINT32, (wide_int)element * 8 * type_size(bits)));
}

static void store_chunk(struct combiner *combiner, struct group *group, struct member **members, int length)
{
    struct arena *arena = combiner->arena;
    int last = 0, per_word = elements_in_word(combiner, group->memory, length);
    const char *remark = NULL;
    struct expr *words[VECTOR_WIDTH] = {0}, *offset = offset_at(combiner, group, members[0]->distance);
    for (int i = 0; i < length; i++) {
        struct stmt *store = combiner->stmts.items[members[i]->index];
        remark = remark ? remark : store->remark;
        struct variable *held = ir_variable(combiner->kernel, "stored", group->memory->type, VARIABLE_TEMPORARY);
        *store = (struct stmt){.kind = STMT_ASSIGN,
                               .position = store->position,
                               .variable = held,
                               .repetition = store->repetition,
                               .count = 1,
                               .operands = store->operands + 1};
        struct expr *value = expr_variable(arena, held), **word = &words[i / per_word];
        value = per_word > 1 ? as_bits(arena, value, i % per_word) : value;
        *word = *word ? expr_binary(arena, OP_BIT_OR, *word, value) : value;
        last = members[i]->index > last ? members[i]->index : last;
    }
    int width = length / per_word;
    struct expr *value = width > 1 ? expr_pack(arena, width, width, words)
                                   : expr_cast(arena, word_type(group->memory, per_word), words[0]);
    struct block store = {0};
    block_store(arena, &store, combiner->stmts.items[last]->position, group->memory, offset, value)->repetition =
        combiner->stmts.items[last]->repetition;
    store.first->remark = remark;
    block_splice(&store, combiner->before[last + 1]);
    combiner->before[last + 1] = store;
}

/* How many members a chunk of this length would hold, or 0 if there can be none. A load may span elements that nobody
 * asked for only where nothing writes them. */
static int members_in_chunk(const struct group *group, struct member **members, int available, int length)
{
    int count = 0, distinct = 0;
    int64_t end = members[0]->distance - 1;
    for (; count < available && members[count]->distance < members[0]->distance + length; count++) {
        distinct += !members[count]->is_conditional && members[count]->distance != end;
        end = members[count]->is_conditional ? end : members[count]->distance;
    }
    bool allows_gaps = !group->writes && group->memory->exclusive && !group->memory->stores && !group->memory->atomics;
    bool is_full =
        distinct == length || (allows_gaps && 2 * distinct > length && end == members[0]->distance + length - 1);
    return is_full && (!group->writes || count == length) ? count : 0;
}

static bool is_aligned(struct combiner *combiner, struct group *group, int64_t distance, int length)
{
    if (combiner->is_cpu)
        return group->memory->type != KRN_BOOL && !type_is_half(group->memory->type);
    int residue = alignment_residue(combiner->kernel, group->memory, &group->first.place, combiner->loops,
                                    length * type_size(group->memory->type));
    return residue >= 0 && (residue + distance) % length == 0;
}

static void sort_members(struct member **members, int count)
{
    for (int i = 1; i < count; i++) {
        struct member *member = members[i];
        int j = i;
        for (; j && (members[j - 1]->distance > member->distance ||
                     (members[j - 1]->distance == member->distance && members[j - 1]->is_conditional &&
                      !member->is_conditional));
             j--)
            members[j] = members[j - 1];
        members[j] = member;
    }
}

static void close_group(struct combiner *combiner, struct group *group)
{
    struct member **members = group->members.items, **end = members + group->members.count;
    sort_members(members, group->members.count);
    while (members < end && group->members.count > 1) {
        int length = combiner->is_cpu ? VECTOR_WIDTH : WIDEST_ACCESS / type_size(group->memory->type), count = 0;
        while (length && (members[0]->is_conditional ||
                          !(count = members_in_chunk(group, members, (int)(end - members), length)) ||
                          (length > 1 && !is_aligned(combiner, group, members[0]->distance, length))))
            length /= 2;
        if (length > 1 && group->memory->space == SPACE_SHARED)
            group->memory->alignment = WIDEST_ACCESS;
        if (length > 1 && !group->memory->is_scheduled)
            kernel_explain(combiner->kernel, combiner->stmts.items[members[0]->index]->position,
                           group->writes ? "wide store" : "wide load", true, "%d elements of '%s' at once", length,
                           group->memory->name);
        if (length > 1 && group->writes)
            store_chunk(combiner, group, members, length);
        else if (length && !group->writes)
            load_chunk(combiner, group, members, count, length);
        members += length ? count : 1;
    }
}

/* ---- Gathering ---- */

/* Closes the groups that an access to `memory` is ordered with, or all for NULL. `kept` stays open. */
static void close_groups(struct combiner *combiner, const struct memory *memory, bool writes, const struct group *kept)
{
    int count = 0;
    for (int i = 0; i < combiner->open_count; i++) {
        struct group *group = combiner->open[i];
        if (group != kept && (!memory || ((writes || group->writes) && memories_overlap(memory, group->memory))))
            close_group(combiner, group);
        else
            combiner->open[count++] = group;
    }
    combiner->open_count = count;
}

static struct group *find_group(struct combiner *combiner, const struct access *access, int64_t *distance)
{
    for (int i = combiner->open_count - 1; i >= 0; i--) {
        struct group *group = combiner->open[i];
        if (group->writes == access->writes && dependence_distance(&group->first, access, distance) &&
            *distance > -FARTHEST && *distance < FARTHEST)
            return group;
    }
    return NULL;
}

static struct member *join_group(struct combiner *combiner, struct access access, bool is_conditional)
{
    struct memory *memory = access.memory;
    bool is_regular = (memory->space == SPACE_GLOBAL || memory_is_shared(memory)) && !access.offset->loads &&
                      access.is_known && polynomial_is_steady(&access.place);
    int64_t distance = 0;
    struct group *group = is_regular ? find_group(combiner, &access, &distance) : NULL;
    for (int i = 0; group && access.writes && i < group->members.count; i++)
        group = group->members.items[i]->distance == distance ? NULL : group;
    close_groups(combiner, memory, access.writes, group);
    if (!group && is_regular && !is_conditional && combiner->open_count < MOST_OPEN_GROUPS) {
        group = combiner->open[combiner->open_count++] = NEW(combiner->arena, struct group);
        *group = (struct group){.memory = memory, .writes = access.writes, .first = access, .offset = access.offset};
        distance = 0;
    }
    if (!group)
        return NULL;
    struct member *member = NEW(combiner->arena, struct member);
    *member = (struct member){.distance = distance, .index = combiner->current, .is_conditional = is_conditional};
    PUSH(combiner->arena, group->members, member);
    return member;
}

static void gather_loads(struct combiner *combiner, struct expr *expr, bool is_conditional)
{
    if (!expr->loads)
        return;
    bool decides = expr_short_circuits(expr);
    for (int i = 0; i < expr->count; i++)
        gather_loads(combiner, expr->operands[i], is_conditional || (decides && i));
    if (expr->kind != EXPR_LOAD)
        return;
    struct member *member = NULL;
    if (expr->type == expr->memory->type && !expr->width)
        member = join_group(combiner, access_of_load(combiner->stmts.items[combiner->current], expr), is_conditional);
    else
        close_groups(combiner, expr->memory, false, NULL);
    PUSH(combiner->arena, combiner->loads, member);
}

static bool close_for_load(const struct expr *expr, void *combiner)
{
    if (expr->kind == EXPR_LOAD)
        close_groups(combiner, expr->memory, false, NULL);
    return false;
}

static bool close_for_stmt(const struct stmt *stmt, void *combiner)
{
    for (int i = 0; i < stmt->count; i++)
        if (stmt->operands[i]->loads)
            expr_find(stmt->operands[i], close_for_load, combiner);
    if (stmt->memory || stmt->kind == STMT_EFFECT)
        close_groups(combiner, stmt->memory, true, NULL);
    return false;
}

static void gather(struct combiner *combiner, const struct stmt *stmt)
{
    for (int i = 0; stmt->kind != STMT_WHILE && i < stmt->count; i++)
        gather_loads(combiner, stmt->operands[i], false);
    if (stmt->kind == STMT_STORE && stmt->operands[1]->type == stmt->memory->type && !stmt->operands[1]->width)
        join_group(combiner, access_of_write(stmt), false);
    else if (stmt->kind == STMT_WHILE || stmt_escapes(stmt))
        close_groups(combiner, NULL, true, NULL);
    else if (stmt->kind != STMT_ASSIGN)
        stmt_find(stmt, close_for_stmt, combiner);
}

/* Meets the loads in the order of gather_loads. */
static struct expr *replace_loads(struct combiner *combiner, struct expr *expr)
{
    if (!expr->loads)
        return expr;
    struct expr *few[FEW_OPERANDS], **operands = expr_operand_room(combiner->arena, expr, few);
    bool changed = false;
    for (int i = 0; i < expr->count; i++) {
        operands[i] = replace_loads(combiner, expr->operands[i]);
        changed |= operands[i] != expr->operands[i];
    }
    const struct member *member = expr->kind == EXPR_LOAD ? combiner->loads.items[combiner->next_load++] : NULL;
    return member && member->value ? member->value : changed ? expr_rebuild(combiner->arena, expr, operands) : expr;
}

/* The loads that were taken out of a statement go under its comment. */
static void pass_remark_up(const struct block *before, struct stmt *stmt)
{
    for (struct stmt *load = before->first; load && stmt->remark; load = load->next)
        if (load->kind == STMT_ASSIGN && load->variable->role == VARIABLE_NAMED) {
            load->remark = stmt->remark;
            stmt->remark = NULL;
        }
}

static void combine_block(struct kernel *kernel, struct block *block, const struct loop_nest *loops)
{
    if (!block->first)
        return;
    struct combiner combiner = {
        .kernel = kernel, .arena = kernel->arena, .loops = loops, .is_cpu = kernel->request->target->is_cpu};
    for (struct stmt *stmt; (stmt = block_take(block));)
        PUSH(kernel->arena, combiner.stmts, stmt);
    combiner.before = NEW_ARRAY(kernel->arena, struct block, combiner.stmts.count + 1);
    for (; combiner.current < combiner.stmts.count; combiner.current++)
        gather(&combiner, combiner.stmts.items[combiner.current]);
    close_groups(&combiner, NULL, true, NULL);
    for (int index = 0; index < combiner.stmts.count; index++) {
        struct stmt *stmt = combiner.stmts.items[index];
        for (int i = 0; stmt->kind != STMT_WHILE && i < stmt->count; i++)
            stmt->operands[i] = replace_loads(&combiner, stmt->operands[i]);
        combine_block(kernel, &stmt->body, stmt->kind == STMT_RANGE ? &(struct loop_nest){stmt, loops} : loops);
        combine_block(kernel, &stmt->otherwise, loops);
        pass_remark_up(&combiner.before[index], stmt);
        block_splice(block, combiner.before[index]);
        block_append(block, stmt);
    }
    block_splice(block, combiner.before[combiner.stmts.count]);
}

static bool apply(struct scheduler *scheduler, const struct step *step)
{
    (void)step;
    combine_block(scheduler->kernel, &scheduler->kernel->entry->body, NULL);
    clean_up(scheduler->kernel);
    scheduler->has_fresh_ranges = false;
    return true;
}

const struct step_class combine_step = {
    .name = "combine", .example = "combine", .follows_placement = true, .apply = apply};
