#include "ir/passes/suspension.h"

#include "ir/analysis/interval.h"
#include "ir/analysis/live.h"
#include "ir/analysis/values.h"
#include "ir/passes/passes.h"

static const struct position nowhere;

/* Each site keeps and fetches its own variables. One that is live at more sites than this is "common": it is fetched
 * when a run starts and kept when it stops, or the code would grow with the product of the sites and the variables. */
enum { MOST_OWN_SITES = 4 };

struct finisher {
    const struct suspension *suspension;
    bool *is_common; /* by variable */
    int label;       /* of the scope after which the common ones are kept, or 0 if there are none */
};

static void make_sites(struct reentry *reentry, const struct block *block, stmt_test *is_site)
{
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (is_site(stmt, NULL)) {
            stmt_replace(stmt, (struct block){0});
            PUSH(reentry->kernel->arena, reentry->sites, stmt);
        }
        make_sites(reentry, &stmt->body, is_site);
        make_sites(reentry, &stmt->otherwise, is_site);
    }
}

/* Nothing is known of a value that comes from a home, so each variable takes its present range as a limit. */
static void hold_ranges(struct kernel *kernel)
{
    measure_ranges(kernel);
    for (int i = 0; i < kernel->variables.count; i++) {
        struct variable *variable = kernel->variables.items[i];
        if (variable->assignments && type_is_whole(variable->type))
            variable->limit = interval_join(interval_meet(variable->limit, variable->range), (struct interval){0, 0});
    }
}

/* A 16-bit float is held in a wider one, and an integer takes no more room than its values need. */
static krn_type home_type(const struct variable *variable)
{
    bool is_short =
        type_size(variable->type) == 8 && type_is_integer(variable->type) && interval_fits(variable->limit, KRN_INT32);
    return is_short ? KRN_INT32 : type_working(variable->type);
}

/* An index is cheaper to compute in each run than to keep, and the vendor's compiler then still sees what it is. */
static void hoist_indices(struct suspension *suspension, const struct block *block)
{
    struct arena *arena = suspension->reentry.kernel->arena;
    for (struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        struct variable *variable = stmt->variable;
        bool is_candidate = variable && variable->definition && suspension->homes[variable->id].type != TYPE_NONE;
        struct expr *value = is_candidate ? value_from_position(arena, variable->definition) : NULL;
        if (value && !value_may_trap(value) && !value_is_costly(value)) {
            suspension->homes[variable->id].type = TYPE_NONE;
            variable->limit = interval_of_type(variable->type); /* which held only where it was assigned */
            block_assign(arena, &suspension->opening, stmt->position, variable, value);
            stmt_replace(stmt, (struct block){0});
        }
        hoist_indices(suspension, &stmt->body);
        hoist_indices(suspension, &stmt->otherwise);
    }
}

struct suspension suspension_start(struct kernel *kernel, stmt_test *is_site)
{
    struct suspension suspension = {.reentry = {.kernel = kernel}, .place = {.type = KRN_INT32}};
    struct block *body = &kernel->entry->body;
    if (!kernel->settings->unoptimized)
        hold_ranges(kernel);
    make_sites(&suspension.reentry, body, is_site);
    reentry_open_ranges(&suspension.reentry, body);
    usage_count(kernel);
    suspension.live = live_at_sites(&suspension.reentry);
    suspension.variable_count = kernel->variables.count;
    suspension.homes = NEW_ARRAY(kernel->arena, struct home, kernel->variables.count);
    for (int site = 0; site < suspension.reentry.sites.count; site++)
        for (int i = 0; i < kernel->variables.count; i++)
            if (suspension.live[site][i] && kernel->variables.items[i]->assignments)
                suspension.homes[i].type = home_type(kernel->variables.items[i]);
    hoist_indices(&suspension, body);
    return suspension;
}

struct expr *suspension_name(struct suspension *suspension, const char *name, struct expr *value)
{
    struct kernel *kernel = suspension->reentry.kernel;
    struct variable *variable = ir_variable(kernel, name, value->type, VARIABLE_NAMED);
    block_assign(kernel->arena, &suspension->opening, nowhere, variable, value);
    return expr_variable(kernel->arena, variable);
}

static void keep(struct arena *arena, struct block *block, struct position position, struct home home,
                 struct expr *value)
{
    block_store(arena, block, position, home.memory, home.offset, expr_cast(arena, home.type, value));
}

static void fetch(struct arena *arena, struct block *block, struct position position, struct home home,
                  struct variable *variable)
{
    block_assign(arena, block, position, variable,
                 expr_cast(arena, variable->type, expr_load(arena, home.memory, home.type, 0, home.offset)));
}

static void fill_site(int number, void *state)
{
    const struct finisher *finisher = state;
    const struct suspension *suspension = finisher->suspension;
    const struct reentry *reentry = &suspension->reentry;
    struct arena *arena = reentry->kernel->arena;
    struct stmt *site = reentry->sites.items[number - 1];
    struct position position = site->position;
    struct block *arriving = &block_if(arena, &site->body, position, reentry_compare(reentry, OP_EQUAL, 0))->body;
    for (int i = 0; i < suspension->variable_count; i++) {
        struct variable *variable = reentry->kernel->variables.items[i];
        if (suspension->homes[i].type == TYPE_NONE || !suspension->live[number - 1][i] || finisher->is_common[i])
            continue;
        keep(arena, arriving, position, suspension->homes[i], expr_variable(arena, variable));
        fetch(arena, &site->body, position, suspension->homes[i], variable);
    }
    keep(arena, arriving, position, suspension->place, expr_int64(arena, number));
    block_add(arena, arriving, finisher->label ? STMT_LEAVE : STMT_RETURN, position, 0, NULL)->label = finisher->label;
    block_assign(arena, &site->body, position, reentry->waiting_at, expr_zero(arena, KRN_INT32));
}

static struct finisher find_common(const struct suspension *suspension)
{
    struct kernel *kernel = suspension->reentry.kernel;
    struct finisher finisher = {suspension, NEW_ARRAY(kernel->arena, bool, suspension->variable_count), 0};
    for (int i = 0; i < suspension->variable_count; i++) {
        int sites = 0;
        for (int site = 0; suspension->homes[i].type != TYPE_NONE && site < suspension->reentry.sites.count; site++)
            sites += suspension->live[site][i];
        finisher.is_common[i] = sites > MOST_OWN_SITES;
        if (finisher.is_common[i] && !finisher.label)
            finisher.label = ++kernel->labels;
    }
    return finisher;
}

static struct block surround_with_common(const struct finisher *finisher, struct block body)
{
    const struct suspension *suspension = finisher->suspension;
    const struct kernel *kernel = suspension->reentry.kernel;
    struct arena *arena = kernel->arena;
    struct block whole = {0};
    struct block *resuming =
        &block_if(arena, &whole, nowhere, reentry_compare(&suspension->reentry, OP_NOT_EQUAL, 0))->body;
    struct stmt *scope = block_add(arena, &whole, STMT_SCOPE, nowhere, 0, NULL);
    scope->label = finisher->label;
    scope->body = body;
    block_add(arena, &scope->body, STMT_RETURN, nowhere, 0, NULL);
    for (int i = 0; i < suspension->variable_count; i++) {
        if (!finisher->is_common[i])
            continue;
        fetch(arena, resuming, nowhere, suspension->homes[i], kernel->variables.items[i]);
        keep(arena, &whole, nowhere, suspension->homes[i], expr_variable(arena, kernel->variables.items[i]));
    }
    return whole;
}

void suspension_finish(struct suspension *suspension)
{
    struct reentry *reentry = &suspension->reentry;
    struct kernel *kernel = reentry->kernel;
    struct arena *arena = kernel->arena;
    struct block *opening = &suspension->opening;
    reentry->waiting_at = ir_variable(kernel, "resume", KRN_INT32, VARIABLE_NAMED);
    fetch(arena, opening, nowhere, suspension->place, reentry->waiting_at);
    struct stmt *test = block_if(arena, opening, nowhere, reentry_compare(reentry, OP_EQUAL, PLACE_ENDED));
    block_add(arena, &test->body, STMT_RETURN, nowhere, 0, NULL);
    /* A thread has ended, however it leaves, unless it comes to a site. */
    keep(arena, opening, nowhere, suspension->place, expr_int64(arena, PLACE_ENDED));
    struct finisher finisher = find_common(suspension);
    reentry_guard(reentry, &kernel->entry->body, fill_site, &finisher);
    block_splice(opening, finisher.label ? surround_with_common(&finisher, kernel->entry->body) : kernel->entry->body);
    kernel->entry->body = *opening;
}
