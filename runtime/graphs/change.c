/* Changes the numbers and arrays of a graph. New nodes are made first, and take the old ones' places only when all have
 * been, so an error changes nothing. */
#include <stdlib.h>
#include <string.h>

#include "runtime/arrays/record.h"
#include "runtime/failure.h"
#include "runtime/graphs/graph.h"
#include "runtime/launches/address.h"

/* Room for a new node in the place of each. */
static struct node *new_nodes(const krn_graph *graph, krn_error **error)
{
    struct node *nodes = calloc(graph->count + 1, sizeof *nodes);
    if (!nodes)
        error_out_of_memory(error);
    return nodes;
}

/* Frees the new nodes after a failure, and else the ones that they replace. */
static krn_status conclude(krn_graph *graph, struct node *nodes, krn_error *failure, krn_error **error)
{
    for (size_t i = 0; nodes && i < graph->count; i++) {
        if (!nodes[i].launch && !nodes[i].to.memory)
            continue;
        node_free(failure ? &nodes[i] : &graph->nodes[i]);
        if (!failure)
            graph->nodes[i] = nodes[i];
    }
    free(nodes);
    return failure_hand_over(failure, error);
}

/* ---- By a parameter's name ---- */

krn_status krn_graph_set(krn_graph *graph, const char *parameter, krn_arg value, krn_error **error)
{
    if (!graph_admits(graph, error) || !failure_admits(parameter, "parameter's name", error))
        return failure_refusal(error);
    krn_error *failure = NULL;
    struct address address;
    struct node *nodes = address_parse(&address, parameter, &failure) ? new_nodes(graph, &failure) : NULL;
    for (size_t i = 0; nodes && !failure && i < graph->count; i++) {
        const krn_launch *launch = graph->nodes[i].launch;
        int index = launch ? address_find(&address, launch->family) : -1;
        if (index >= 0)
            nodes[i].launch = graph_admit_launch(launch_with(launch, index, value, &failure), &failure);
    }
    if (!failure)
        address_check_found(&address, "graph", &failure);
    return conclude(graph, nodes, failure, error);
}

/* ---- By the array ---- */

struct replacement {
    krn_array *const *before, *const *after;
    size_t count;
    bool has_matched;
    krn_error *failure;
};

/* Moves a view of one of the old arrays onto its new one, and says whether it did. */
static bool move_view(struct replacement *replacement, krn_array *view)
{
    for (size_t i = 0; view->memory && !replacement->failure && i < replacement->count; i++) {
        const krn_array *before = replacement->before[i], *after = replacement->after[i];
        int64_t distance = 0;
        if (!arrays_overlap(view, before))
            continue;
        bool is_within = array_is_within(view, before, &distance);
        if (!is_within || view->memory->type != before->memory->type ||
            !record_equal(view->memory->record, before->memory->record)) {
            error_set(&replacement->failure, KRN_ERROR_ARGUMENT, "old array %zu cannot be replaced, since the graph %s",
                      i + 1, is_within ? "also uses it as another type" : "uses a larger one that overlaps it");
            return false;
        }
        *view = (krn_array){after->memory, after->offset + distance, view->layout, after->read_only};
        return replacement->has_matched = true;
    }
    return false;
}

/* krn chose how to do an operation by which of its arrays overlapped. */
static void check_overlap(struct replacement *replacement, const krn_array *written, const krn_array *other,
                          const krn_array *old_written, const krn_array *old_other)
{
    if (!replacement->failure && arrays_overlap(written, other) && !arrays_overlap(old_written, old_other))
        error_set(&replacement->failure, KRN_ERROR_ARGUMENT,
                  "the new arrays would make the output of a recorded copy or array operation overlap its input");
}

static struct node replace_in_copy(struct replacement *replacement, const struct node *node)
{
    krn_array to = node->to, from = node->from;
    bool has_moved = move_view(replacement, &to);
    has_moved |= move_view(replacement, &from);
    if (!has_moved || !to.memory || replacement->failure ||
        !array_admits(&to, "new target of a copy", true, &replacement->failure))
        return (struct node){0};
    /* Zeroing is done in whole words, from the start of the memory. */
    if (!from.memory && (!to.memory->block || to.offset || to.memory->end != layout_bytes(&to.layout)))
        error_set(&replacement->failure, KRN_ERROR_ARGUMENT,
                  "an array that the graph makes can be replaced only by a whole array of krn's own");
    if (from.memory)
        check_overlap(replacement, &to, &from, &node->to, &node->from);
    return node_of_copy(&to, &from);
}

static struct node replace_in_launch(struct replacement *replacement, const krn_launch *launch)
{
    const struct call *call = &launch->call;
    struct launch_order order = launch_order_of(launch);
    krn_arg *args = malloc((sizeof *args + sizeof(krn_array)) * order.count + 1);
    if (!args) {
        error_out_of_memory(&replacement->failure);
        return (struct node){0};
    }
    krn_array *views = (krn_array *)(args + order.count);
    bool has_moved = false;
    for (int i = 0; i < call->count; i++) {
        args[i] = call->args[i];
        if (args[i].kind != KRN_ARG_ARRAY)
            continue;
        views[i] = *args[i].as.array;
        args[i].as.array = &views[i];
        has_moved |= move_view(replacement, &views[i]);
    }
    for (int i = 0; has_moved && launch->driver && i < call->operand_count * call->operand_count; i++) {
        int one = call->operands[i / call->operand_count].argument,
            other = call->operands[i % call->operand_count].argument;
        if (launch->dispatch.artifact->arguments[one].written)
            check_overlap(replacement, &views[one], &views[other], call->args[one].as.array,
                          call->args[other].as.array);
    }
    order.args = args;
    krn_launch *changed = has_moved && !replacement->failure ? launch_new(&order, &replacement->failure) : NULL;
    free(args);
    return (struct node){.launch = changed};
}

krn_status graph_replace(krn_graph *graph, size_t node_count, krn_array *const *before, krn_array *const *after,
                         size_t count, krn_error **error)
{
    struct replacement replacement = {.before = before, .after = after, .count = count};
    struct node *nodes = new_nodes(graph, &replacement.failure);
    for (size_t i = 0; !replacement.failure && i < node_count; i++) {
        const struct node *node = &graph->nodes[i];
        nodes[i] = node->launch ? replace_in_launch(&replacement, node->launch) : replace_in_copy(&replacement, node);
    }
    bool has_elements = false;
    for (size_t i = 0; i < count; i++)
        has_elements |= layout_bytes(&before[i]->layout) > 0;
    if (!replacement.failure && !replacement.has_matched && has_elements && graph->state == GRAPH_READY)
        error_set(&replacement.failure, KRN_ERROR_ARGUMENT,
                  "the graph uses none of the arrays that are to be replaced");
    return conclude(graph, nodes, replacement.failure, error);
}

/* NULL, or what is wrong, to follow "old array N". */
static const char *pair_problem(const krn_graph *graph, const krn_array *before, const krn_array *after)
{
    const struct memory *old = before->memory, *given = after->memory;
    if (old->device != graph->root || given->device != graph->root || !old->host != !given->host)
        return "and its replacement must both be on the graph's device, or both in its pinned memory";
    if (old->type != given->type || !record_equal(old->record, given->record))
        return "has another type than its replacement";
    if (!layouts_lie_alike(&before->layout, &after->layout))
        return "has another shape or other strides than its replacement";
    return layout_span(&before->layout).bytes == layout_bytes(&before->layout)
               ? NULL
               : "is a view with gaps or repeats: replace the array that it is a view of";
}

krn_status krn_graph_replace(krn_graph *graph, krn_array *const *before, krn_array *const *after, size_t count,
                             krn_error **error)
{
    if (!graph_admits(graph, error) || (count && (!failure_admits(before, "list of old arrays", error) ||
                                                  !failure_admits(after, "list of new arrays", error))))
        return failure_refusal(error);
    for (size_t i = 0; i < count; i++) {
        if (!failure_admits(before[i], "old array", error) || !failure_admits(after[i], "new array", error))
            return failure_refusal(error);
        const char *problem = pair_problem(graph, before[i], after[i]);
        for (size_t earlier = 0; !problem && earlier < i; earlier++)
            problem = arrays_overlap(before[earlier], before[i]) ? "overlaps an earlier one" : NULL;
        if (problem)
            return error_set(error, KRN_ERROR_ARGUMENT, "old array %zu %s", i + 1, problem);
    }
    return graph_replace(graph, graph->count, before, after, count, error);
}
