/* Records a graph, and frees it. */
#include <stdlib.h>

#include "runtime/arrays/record.h"
#include "runtime/failure.h"
#include "runtime/graphs/graph.h"

krn_graph *krn_graph_begin(krn_device *device, krn_error **error)
{
    if (!failure_admits(device, "device", error) ||
        recording_refuses(device, "another recording", "record that graph first, and then start it in this one", error))
        return NULL;
    krn_graph *graph = calloc(1, sizeof *graph);
    if (!graph) {
        error_out_of_memory(error);
        return NULL;
    }
    graph->root = device_retain(device->root);
    recording_begin(graph->root, &graph->recording, graph);
    return graph;
}

bool graph_admits(const krn_graph *graph, krn_error **error)
{
    if (!failure_admits(graph, "graph", error))
        return false;
    if (graph->state != GRAPH_READY)
        error_set(error, KRN_ERROR_ARGUMENT,
                  graph->state == GRAPH_RECORDING ? "the graph is still being recorded"
                                                  : "the graph cannot be used, since its recording failed");
    return graph->state == GRAPH_READY;
}

/* ---- Nodes ---- */

struct node node_of_copy(const krn_array *to, const krn_array *from)
{
    memory_retain(to->memory);
    if (from->memory)
        memory_retain(from->memory);
    return (struct node){.to = *to, .from = *from};
}

void node_free(struct node *node)
{
    krn_launch_free(node->launch);
    memory_release(node->to.memory);
    memory_release(node->from.memory);
}

static struct local *local_of(const krn_graph *graph, const struct memory *memory)
{
    struct local *local = graph->locals;
    while (local && local->array.memory != memory)
        local = local->next;
    return local;
}

static void count_reference(krn_graph *graph, const struct memory *memory, int change)
{
    struct local *local = local_of(graph, memory);
    if (local)
        local->references += (size_t)change;
}

static void count_references(krn_graph *graph, const struct node *node, int change)
{
    count_reference(graph, node->to.memory, change);
    count_reference(graph, node->from.memory, change);
    for (int i = 0; node->launch && i < node->launch->call.operand_count; i++)
        count_reference(graph, node->launch->call.operands[i].memory, change);
}

/* Takes the node, even if it fails. */
static krn_status append(krn_graph *graph, struct node node, krn_error **error)
{
    if (graph->count == graph->capacity) {
        size_t capacity = 2 * graph->capacity + 8;
        struct node *nodes = realloc(graph->nodes, sizeof *nodes * capacity);
        if (!nodes) {
            node_free(&node);
            return error_out_of_memory(error);
        }
        graph->nodes = nodes;
        graph->capacity = capacity;
    }
    graph->nodes[graph->count++] = node;
    count_references(graph, &node, 1);
    return KRN_OK;
}

krn_launch *graph_admit_launch(krn_launch *launch, krn_error **error)
{
    if (!launch || !launch->staging.stages)
        return launch;
    const struct operand *operand = launch->call.operands;
    while (!operand->on_host)
        operand++;
    const struct artifact *artifact = launch->dispatch.artifact;
    const char *hint = "copy it to the device before the graph is recorded";
    if (launch->driver)
        error_at(error, KRN_ERROR_ARGUMENT, NULL, hint, "an operation on a host array cannot be recorded in a graph");
    else
        error_at(error, KRN_ERROR_ARGUMENT, NULL, hint,
                 "argument '%s' of '%s' is a host array, which cannot be recorded in a graph",
                 artifact->arguments[operand->argument].parameter, artifact->kernel);
    krn_launch_free(launch);
    return NULL;
}

krn_status graph_add_launch(krn_graph *graph, const struct launch_order *order, krn_error **error)
{
    struct launch_order on_root = *order;
    on_root.device = graph->root;
    krn_error *failure = NULL;
    krn_launch *launch = graph_admit_launch(launch_new(&on_root, &failure), &failure);
    return launch ? append(graph, (struct node){.launch = launch}, error) : failure_hand_over(failure, error);
}

krn_status graph_add_copy(krn_graph *graph, const krn_array *to, const krn_array *from, krn_error **error)
{
    return layout_bytes(&to->layout) ? append(graph, node_of_copy(to, from), error) : KRN_OK;
}

krn_status graph_add_graph(krn_graph *graph, const krn_graph *other, krn_error **error)
{
    krn_status status = KRN_OK;
    size_t count = graph->count;
    for (const struct node *node = other->nodes; status == KRN_OK && node < other->nodes + other->count; node++) {
        struct launch_order order = node->launch ? launch_order_of(node->launch) : (struct launch_order){0};
        status = node->launch ? graph_add_launch(graph, &order, error)
                              : graph_add_copy(graph, &node->to, &node->from, error);
    }
    while (status != KRN_OK && graph->count > count) {
        count_references(graph, &graph->nodes[--graph->count], -1);
        node_free(&graph->nodes[graph->count]);
    }
    return status;
}

/* ---- Arrays that are made while recording ---- */

static bool is_freed(const struct local *local)
{
    return atomic_load(&local->array.memory->owners.count) == local->references;
}

struct memory *graph_reuse_memory(krn_graph *graph, krn_type type, const struct record *record, int64_t bytes)
{
    for (const struct local *local = graph->locals; local; local = local->next) {
        struct memory *memory = local->array.memory;
        if (memory->end == bytes && memory->type == type && record_equal(memory->record, record) && is_freed(local) &&
            memory->block->user != USER_PROGRAM)
            return memory_retain(memory);
    }
    return NULL;
}

krn_status graph_add_array(krn_graph *graph, const krn_array *array, bool zeroed, krn_error **error)
{
    struct local *local = local_of(graph, array->memory);
    if (local) {
        local->is_reused = true;
    } else if ((local = malloc(sizeof *local))) {
        *local = (struct local){.next = graph->locals, .references = 1};
        graph->locals = local;
        memory_retain(array->memory);
    } else {
        return error_out_of_memory(error);
    }
    local->array = *array;
    local->first_node = graph->count;
    return zeroed ? graph_add_copy(graph, array, &(krn_array){0}, error) : KRN_OK;
}

/* The program may replace an array that it kept, or pass it to the graph as an input. So no earlier work may go on
 * using its memory for something else. */
static krn_status separate(krn_graph *graph, struct local *local, krn_error **error)
{
    if (!local->is_reused || is_freed(local))
        return KRN_OK;
    krn_error *failure = NULL;
    krn_array *kept = &local->array;
    krn_array *own =
        array_new_like(graph->root, kept, kept->memory->type, kept->layout.rank, kept->layout.shape, &failure);
    if (own)
        graph_replace(graph, local->first_node, &kept, &own, 1, &failure);
    krn_array_free(own);
    return failure_hand_over(failure, error);
}

/* ---- Ending ---- */

static void stop_recording(krn_graph *graph)
{
    if (graph->state == GRAPH_RECORDING)
        recording_end(graph->root, &graph->recording);
    graph->state = GRAPH_SPOILED;
}

static void free_locals(krn_graph *graph)
{
    for (struct local *local; (local = graph->locals);) {
        graph->locals = local->next;
        memory_release(local->array.memory);
        free(local);
    }
}

static krn_status complete(krn_graph *graph, krn_error **error)
{
    krn_status status = KRN_OK;
    for (struct local *local = graph->locals; status == KRN_OK && local; local = local->next)
        status = separate(graph, local, error);
    return status == KRN_OK ? graph_update_chain(graph, error) : status;
}

krn_status krn_graph_end(krn_graph *graph, krn_error **error)
{
    if (!graph || graph->state != GRAPH_RECORDING)
        return failure_admits(graph, "graph", error)
                   ? error_set(error, KRN_ERROR_ARGUMENT, "the graph's recording has already ended")
                   : failure_refusal(error);
    stop_recording(graph);
    krn_status status = error_pending(error) ? failure_refusal(error) : complete(graph, error);
    free_locals(graph);
    if (status == KRN_OK)
        graph->state = GRAPH_READY;
    return status;
}

void krn_graph_free(krn_graph *graph)
{
    if (!graph)
        return;
    stop_recording(graph);
    free_locals(graph);
    graph_free_chain(graph);
    for (size_t i = 0; i < graph->count; i++)
        node_free(&graph->nodes[i]);
    free(graph->nodes);
    free(graph->mirrors);
    free(graph->watched);
    krn_close(graph->root);
    free(graph);
}
