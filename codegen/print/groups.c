/* Gathers variables into the structs, vectors and short arrays that they were made from. Any grouping is right, as long
 * as a group is declared around all its uses, so this only aims for the one that the user would expect. */
#include "codegen/print/compounds.h"

struct gatherer {
    struct printer *printer;
    struct map latest; /* a whole's address, as text, to its latest group */
    LIST(struct group *) groups;
};

/* Unrolling and lanes copy a whole's variables. Lanes assign each number for all copies in turn, so a variable joins
 * the first of the latest groups that lack its number. */
static struct group *group_for(struct gatherer *gatherer, const struct variable *variable, const struct block *block)
{
    struct arena *arena = gatherer->printer->arena;
    const char *key = arena_format(arena, "%p", (const void *)variable->whole);
    struct group *latest = map_get(&gatherer->latest, key), *found = NULL;
    for (struct group *each = latest; each && !each->variables[variable->place] && (!found || each->block == block);
         each = each->earlier)
        found = each;
    if (found)
        return found;
    found = NEW(arena, struct group);
    *found = (struct group){.whole = variable->whole,
                            .variables = NEW_ARRAY(arena, struct variable *, variable->whole->compound->numbers),
                            .block = block,
                            .earlier = latest};
    map_put(arena, &gatherer->latest, key, found);
    PUSH(arena, gatherer->groups, found);
    return found;
}

static void gather(struct gatherer *gatherer, const struct block *block)
{
    struct group **groups = gatherer->printer->compounds->groups;
    for (const struct stmt *stmt = block->first; stmt; stmt = stmt->next) {
        struct variable *variable = stmt->variable;
        if (stmt->kind == STMT_ASSIGN && variable->whole && !variable->width && !groups[variable->id]) {
            struct group *group = groups[variable->id] = group_for(gatherer, variable, block);
            group->variables[variable->place] = variable;
            group->count++;
        }
        gather(gatherer, &stmt->body);
        gather(gatherer, &stmt->otherwise);
    }
}

/* Any compound but a struct has numbers of one type. */
static const struct compound *with_type(struct arena *arena, const struct compound *compound, krn_type type)
{
    if (compound->kind == COMPOUND_ARRAY)
        return compound_array(arena, with_type(arena, compound->members->compound, type), compound->count);
    if (compound->kind == COMPOUND_COMPLEX)
        return compound;
    return compound_of_type(arena, type, (int)compound->count);
}

/* Integers may have been narrowed. NULL if that has left a vector or an array with two types. */
static const struct compound *retype(struct arena *arena, const struct compound *compound, struct variable **variables)
{
    if (compound->kind != COMPOUND_STRUCT) {
        krn_type type = TYPE_NONE;
        for (int64_t i = 0; i < compound->numbers; i++) {
            if (variables[i] && type && type_working(variables[i]->type) != type)
                return NULL;
            type = variables[i] ? type_working(variables[i]->type) : type;
        }
        return type ? with_type(arena, compound, type) : compound;
    }
    struct member *members = arena_copy(arena, compound->members, sizeof *members * (size_t)compound->count);
    for (int i = 0; i < compound->count; variables += members[i++].compound->numbers)
        if (!(members[i].compound = retype(arena, members[i].compound, variables)))
            return NULL;
    return compound_struct(arena, compound->name, (int)compound->count, members, 0);
}

void groups_prepare(struct printer *printer)
{
    struct gatherer gatherer = {.printer = printer};
    for (int i = 0; i < printer->kernel->functions.count; i++) {
        const struct function *function = printer->kernel->functions.items[i];
        if (function->calls || function == printer->kernel->entry)
            gather(&gatherer, &function->body);
    }
    for (int i = 0; i < gatherer.groups.count; i++) {
        struct group *group = gatherer.groups.items[i];
        int64_t numbers = group->whole->compound->numbers;
        /* What is left of one that is mostly unused reads better as plain variables. */
        if (group->count > 1 && 2 * (int64_t)group->count >= numbers)
            group->compound = retype(printer->arena, group->whole->compound, group->variables);
        if (group->compound && compound_is_printable(printer, group->compound)) {
            compound_define(printer, group->compound, false);
            continue;
        }
        for (int64_t place = 0; place < numbers; place++)
            if (group->variables[place])
                printer->compounds->groups[group->variables[place]->id] = NULL;
    }
}

void group_declare(struct printer *printer, struct group *group)
{
    struct text *out = printer->out;
    group->name = names_claim(printer, group->whole->name, false);
    compound_declare(printer, out, group->compound, group->name);
    for (int64_t place = 0; place < group->compound->numbers; place++) {
        struct text name = {.arena = printer->arena};
        if (!group->variables[place])
            continue;
        printer->out = &name;
        text_add(&name, group->name);
        compound_print_path(printer, group->compound, place, NULL, NULL);
        printer->variable_names[group->variables[place]->id] = text_string(&name);
    }
    printer->out = out;
}
