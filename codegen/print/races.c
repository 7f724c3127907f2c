/* Labels each access to the user's shared and global arrays, for a device that finds races. Oclgrind reports the file
 * that an instruction stands in, so the label is the name in a #line, which may stand in the middle of an expression:
 *
 *     tile[t] = x;      =>      #line 1 "krn 3 -1"
 *                               tile[t]
 *                               #line 1 "krn 3 -1"
 *                                = x;
 *
 * The numbers are those of a fault site, which has the line and the array's name, and of the argument. Accesses of
 * krn's own have the site 0, and those in helpers have no label, so neither can be reported. */
#include "codegen/print/printer.h"
#include "ir/checks/checks.h"

static bool is_fence(const struct stmt *stmt, void *unused)
{
    (void)unused;
    return stmt_is_effect(stmt, EFFECT_FENCE);
}

/* The state says whether to look for an atomic on shared memory, or on global. */
static bool reads_atomically(const struct stmt *stmt, void *is_shared)
{
    return stmt_is_atomic(stmt) && stmt->variable && memory_is_shared(stmt->memory) == *(bool *)is_shared;
}

/* Threads that hold a lock, or wait for a flag, are ordered in a way that Oclgrind does not see. */
void races_prepare(struct printer *printer)
{
    const struct request *request = printer->kernel->request;
    const struct block *body = &printer->kernel->entry->body;
    if (!request->target->finds_races || request->driver || request->purpose == PURPOSE_EXPORT)
        return;
    bool has_fence = block_find(body, is_fence, NULL);
    printer->races.in_shared = !has_fence || !block_find(body, reads_atomically, &(bool){true});
    printer->races.in_global =
        printer->races.in_shared && (!has_fence || !block_find(body, reads_atomically, &(bool){false}));
}

static bool is_watched(const struct printer *printer, const struct memory *memory)
{
    return memory->space == SPACE_GLOBAL ? printer->races.in_global && (memory->argument >= 0 || memory->starts_unset)
                                         : printer->races.in_shared && memory_is_shared(memory) && memory->starts_unset;
}

const char *races_label(struct printer *printer, const struct memory *memory)
{
    struct arena *arena = printer->arena;
    if (!printer->races.in_shared || memory->space == SPACE_PRIVATE || memory->space == SPACE_CONSTANT)
        return "";
    if (!is_watched(printer, memory))
        return "\n#line 1 \"" RACE_LABEL "0 -1\"\n";
    const char *index = memory_is_shared(memory) ? checks_index_text(arena, memory, type_size(memory->type)) : "";
    PUSH(arena, printer->fault_sites,
         (struct fault_site){position_place(arena, printer->position), arena_format(arena, "%s%s", memory->name, index),
                             NULL});
    return arena_format(arena, "\n#line 1 \"" RACE_LABEL "%d %d\"\n", printer->fault_sites.count, memory->argument);
}

/* An atomic may be a helper's loop, which has no label. Oclgrind remembers a thread's last atomic on each byte, so one
 * follows that changes nothing. A narrow element gets none, since that would touch its neighbours. */
bool races_print_atomic(struct printer *printer, const struct stmt *stmt)
{
    krn_type type = stmt->operands[1]->type;
    if (!is_watched(printer, stmt->memory))
        return false;
    const char *space = printer->dialect->spaces[stmt->memory->space], *spelling = type_spelling(printer, type, 0);
    text_format(printer->out, "({ %s%s *krn_cell = ", space, storage_spelling(printer, type, 0));
    print_pointer(printer, stmt->memory, type, stmt->operands[0]);
    text_format(printer->out, "; %s krn_old = %s(krn_cell, ", spelling,
                helper_atomic(printer, stmt->effect, type, stmt->memory->space));
    print_arguments(printer, stmt->count - 1, stmt->operands + 1);
    text_add(printer->out, ");");
    if (type_size(type) >= 4)
        text_format(printer->out, "%satomic_or((%sint *)krn_cell, 0);", races_label(printer, stmt->memory), space);
    text_add(printer->out, " krn_old; })");
    return true;
}
