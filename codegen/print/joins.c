/* Prints the assignments to a compound's numbers as one.
 *
 *     other.x = place[j].x;                                    gap.x = other.x - me.x;
 *     other.y = place[j].y;    =>    other = place[j];         gap.y = other.y - me.y;    =>    float2 gap = {...,
 * ...};
 *
 * The statements must follow each other, and none may read what another assigns. */
#include "codegen/print/compounds.h"

/* A vendor's compiler may copy a larger struct in a loop of bytes, and longer values are best read one to a line. */
enum { LARGEST_COPY = 64, LARGEST_VALUES = 48 };

/* A number within a group, or within an element of an array. */
struct site {
    const struct compound *compound; /* of that group or element; NULL if the number is in neither */
    int64_t place;
    const struct group *group;
    const struct memory *memory;
    struct expr *element;
};

static struct site site_of_variable(const struct printer *printer, const struct variable *variable)
{
    const struct group *group = group_of(printer, variable);
    return (struct site){.compound = group ? group->compound : NULL, .place = variable->place, .group = group};
}

static struct site site_of_access(struct printer *printer, const struct memory *memory, struct expr *offset,
                                  const struct expr *value)
{
    struct location location;
    if (!memory_has_elements(printer, memory) || value->width)
        return (struct site){0};
    int64_t place = element_locate(printer, memory, offset, value->type, &location);
    return (struct site){location.inner_count ? NULL : memory->compound, place, NULL, memory, location.element};
}

static struct site target_of(struct printer *printer, const struct stmt *stmt)
{
    return stmt->kind == STMT_ASSIGN  ? site_of_variable(printer, stmt->variable)
           : stmt->kind == STMT_STORE ? site_of_access(printer, stmt->memory, stmt->operands[0], stmt->operands[1])
                                      : (struct site){0};
}

static struct site source_of(struct printer *printer, const struct stmt *stmt)
{
    const struct expr *value = stmt->operands[stmt->count - 1];
    return value->kind == EXPR_VARIABLE ? site_of_variable(printer, value->variable)
           : value->kind == EXPR_LOAD   ? site_of_access(printer, value->memory, value->operands[0], value)
                                        : (struct site){0};
}

static bool is_in_same(const struct site *one, const struct site *other)
{
    return one->compound && other->compound && one->group == other->group && one->memory == other->memory &&
           expr_equal(one->element, other->element);
}

struct search {
    const struct printer *printer;
    const struct site *target;
};

static bool reads_target(const struct expr *expr, void *state)
{
    const struct search *search = state;
    if (!search->target->group)
        return expr->kind == EXPR_LOAD;
    return expr->kind == EXPR_VARIABLE && group_of(search->printer, expr->variable) == search->target->group;
}

static bool depends_on(const struct printer *printer, const struct expr *expr, const struct site *target)
{
    return expr && expr_find(expr, reads_target, &(struct search){printer, target});
}

/* The statements from `stmt` on that assign each used number of `part`, which starts at the target's place `first`.
 * They go to `found` by place. Returns their count, or 0. */
static int collect(struct printer *printer, const struct stmt *stmt, const struct site *target,
                   const struct compound *part, int64_t first, const struct stmt **found)
{
    int count = 0;
    for (int64_t i = 0; i < part->numbers; i++)
        count += !target->group || target->group->variables[first + i];
    for (int i = 0; i < count; i++, stmt = stmt->next) {
        if (!stmt || (i && (stmt->remark || printer->declarations[printer->statement + i - 1])))
            return 0;
        /* A vendor's tools must be able to tell the lines apart. */
        if (printer->kernel->has_lines && stmt->position.source && stmt->position.line != printer->position.line)
            return 0;
        struct site site = target_of(printer, stmt);
        int64_t place = site.place - first;
        if (!is_in_same(&site, target) || place < 0 || place >= part->numbers || found[place])
            return 0;
        found[place] = stmt;
    }
    return count > 1 ? count : 0;
}

/* The compound like `part` that starts at the site's place, or NULL. */
static const struct compound *part_at(const struct site *site, const struct compound *part)
{
    const struct compound *compound = site->compound;
    for (int64_t place = site->place; compound->kind != COMPOUND_NUMBER;) {
        if (!place && compound_equal(compound, part))
            return compound;
        compound = compound_part(compound, compound_step(compound, &place));
    }
    return NULL;
}

/* Where the statements copy from, if they all copy from one compound like `part`. Returns that one, or NULL. */
static const struct compound *find_source(struct printer *printer, const struct stmt **found, const struct site *target,
                                          const struct compound *part, struct site *source)
{
    /* A copy would write the gaps too, where another view of the array may keep other fields. */
    if (part->kind == COMPOUND_ARRAY || part->size > LARGEST_COPY || (part->has_gaps && target->memory))
        return NULL;
    *source = (struct site){0};
    for (int64_t i = 0; i < part->numbers; i++) {
        if (!found[i])
            continue;
        struct site site = source_of(printer, found[i]);
        site.place -= i;
        *source = source->compound ? *source : site;
        if (!is_in_same(&site, source) || site.place != source->place || site.place < 0)
            return NULL;
    }
    if (!source->compound || depends_on(printer, source->element, target) ||
        depends_on(printer, target->element, target))
        return NULL;
    return part_at(source, part);
}

static void print_site(struct printer *printer, const struct site *site, const struct compound *part)
{
    if (site->group) {
        text_add(printer->out, site->group->name);
    } else {
        print_between(printer, "", printer->memory_names[site->memory->id], "[");
        print_expr(printer, site->element, PRECEDENCE_CONVERTED);
        text_add(printer->out, "]");
    }
    compound_print_path(printer, site->compound, site->place, part, NULL);
}

/* Only floats, since C++ refuses an integer in braces that C would have to narrow. */
static bool can_initialise(const struct printer *printer, const struct stmt **found, const struct site *target)
{
    int size = 0;
    for (int64_t i = 0; i < target->compound->numbers; i++) {
        if (!found[i] || !type_is_float(found[i]->variable->type) || depends_on(printer, found[i]->operands[0], target))
            return false;
        size += found[i]->operands[0]->size;
    }
    return size <= LARGEST_VALUES;
}

static void print_values(struct printer *printer, const struct compound *compound, const struct stmt **found)
{
    if (compound->kind == COMPOUND_NUMBER) {
        print_expr(printer, found[0]->operands[0], PRECEDENCE_ANY);
        return;
    }
    for (int64_t i = 0; i < compound->count; found += compound_part(compound, i++)->numbers) {
        text_add(printer->out, i ? ", " : "{");
        print_values(printer, compound_part(compound, i), found);
    }
    text_add(printer->out, "}");
}

static int print_part(struct printer *printer, const struct stmt *stmt, const struct site *target,
                      const struct compound *part, struct group *declared)
{
    const struct stmt **found = NEW_ARRAY(printer->arena, const struct stmt *, part->numbers);
    int count = collect(printer, stmt, target, part, target->place, found);
    struct site source;
    const struct compound *copied = count ? find_source(printer, found, target, part, &source) : NULL;
    if (!copied && !(count && declared && can_initialise(printer, found, target)))
        return 0;
    if (declared)
        group_declare(printer, declared);
    else
        print_site(printer, target, part);
    text_add(printer->out, " = ");
    if (copied)
        print_site(printer, &source, copied);
    else
        print_values(printer, part, found);
    return count;
}

int print_joined(struct printer *printer, const struct stmt *stmt, struct group *declared)
{
    struct site target = target_of(printer, stmt);
    if (!target.compound || (declared && target.group != declared))
        return 0;
    /* Each compound around the number in turn, from the outermost. */
    int64_t own = target.place, place = own;
    for (const struct compound *part = target.compound; part->kind != COMPOUND_NUMBER;
         part = compound_part(part, compound_step(part, &place))) {
        target.place = own - place;
        int count = part->numbers <= LARGEST_COPY ? print_part(printer, stmt, &target, part, declared) : 0;
        if (count || declared)
            return count;
    }
    return 0;
}
