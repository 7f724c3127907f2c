/* Starts a graph: as the back end's chain where it can, and else node by node. */
#include <stdlib.h>
#include <string.h>

#include "runtime/failure.h"
#include "runtime/graphs/graph.h"

static struct copying copying_of(const struct node *node)
{
    return array_copying(&node->to, node->from.memory ? &node->from : NULL);
}

/* ---- The chain ---- */

void graph_free_chain(krn_graph *graph)
{
    if (graph->chain)
        graph->root->backend->free_chain(graph->root->context, graph->chain);
    graph->chain = NULL;
}

static const void *binary_of(const struct node *node)
{
    return node->launch && !node->launch->is_empty ? node->launch->dispatch.binary : NULL;
}

/* Notes that the chain has the node as it is now. */
static struct link mirror_node(krn_graph *graph, size_t index)
{
    const struct node *node = &graph->nodes[index];
    struct mirror *mirror = &graph->mirrors[index];
    mirror->binary = binary_of(node);
    if (node->launch) {
        node->launch->is_in_chain = true;
        return (struct link){.dispatch = mirror->binary ? &node->launch->dispatch : NULL};
    }
    mirror->copying = copying_of(node);
    return (struct link){.copying = &mirror->copying};
}

static bool is_mirrored(const struct node *node, const struct mirror *mirror)
{
    if (node->launch)
        return node->launch->is_in_chain;
    struct copying now = copying_of(node);
    const struct copying *then = &mirror->copying;
    return now.to_host == then->to_host && now.from_host == then->from_host && now.to.bits == then->to.bits &&
           now.from.bits == then->from.bits && now.to_offset == then->to_offset && now.from_offset == then->from_offset;
}

static krn_status make_chain(krn_graph *graph, krn_error **error)
{
    if (!graph->mirrors)
        graph->mirrors = calloc(graph->count, sizeof *graph->mirrors);
    if (!graph->watched)
        graph->watched = calloc(graph->count, sizeof *graph->watched);
    struct link *links = graph->mirrors && graph->watched ? malloc(sizeof *links * graph->count) : NULL;
    if (!links)
        return error_out_of_memory(error);
    for (size_t i = 0; i < graph->count; i++)
        links[i] = mirror_node(graph, i);
    krn_device *root = graph->root;
    krn_error *failure = NULL;
    root->backend->make_chain(root->context, links, graph->count, &graph->chain, &failure);
    if (pool_makes_room(root, &failure))
        root->backend->make_chain(root->context, links, graph->count, &graph->chain, &failure);
    free(links);
    return failure_hand_over(failure, error);
}

/* A profile times each node. */
static bool has_chain(const krn_graph *graph)
{
    return graph->count && graph->root->description.has_chains && !graph->root->profiler;
}

krn_status graph_update_chain(krn_graph *graph, krn_error **error)
{
    const krn_device *root = graph->root;
    for (size_t i = 0; graph->chain && i < graph->count; i++) {
        const struct node *node = &graph->nodes[i];
        if (!is_mirrored(node, &graph->mirrors[i]) &&
            (binary_of(node) != graph->mirrors[i].binary ||
             !root->backend->change_chain(root->context, graph->chain, i, mirror_node(graph, i))))
            graph_free_chain(graph);
    }
    return graph->chain || !has_chain(graph) ? KRN_OK : make_chain(graph, error);
}

static krn_status start_chain(krn_graph *graph, krn_stream *stream, krn_error **error)
{
    krn_status status = graph_update_chain(graph, error);
    if (status != KRN_OK)
        return status;
    size_t count = 0;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (binary_of(node) && queue_watches(node->launch->selection.variant))
            graph->watched[count++] = node->launch->selection.variant;
    return queue_start_chain(stream, graph->chain, graph->watched, count, error);
}

/* ---- Node by node ---- */

static bool ready_array(const krn_array *array, const krn_stream *stream, krn_error **error)
{
    if (array->memory)
        block_note_user(array->memory->block, stream->serial);
    return !array->memory || array_admits(array, "array of a recorded copy", false, error);
}

/* Checks every node before any is queued. `is_wanted` is as for launch_ready. */
static krn_status ready(krn_graph *graph, const krn_stream *stream, bool *is_wanted, krn_error **error)
{
    krn_status status = KRN_OK;
    for (const struct node *node = graph->nodes; status == KRN_OK && node < graph->nodes + graph->count; node++)
        status = node->launch ? launch_ready(node->launch, is_wanted, error)
                 : ready_array(&node->to, stream, error) && ready_array(&node->from, stream, error)
                     ? KRN_OK
                     : KRN_ERROR_ARGUMENT;
    return status;
}

/* A tape that records takes a copy on the device as an assignment, and any other as a write. */
static krn_status replay_copy(const struct node *node, krn_stream *stream, krn_error **error)
{
    struct copying copying = copying_of(node);
    krn_array to = node->to, from = node->from;
    if (from.memory && tape_recording(stream))
        return krn_assign(stream, &to, krn_array_arg(&from), error);
    krn_status status = tape_before_write(stream, &to, error);
    return status == KRN_OK ? tape_after_work(stream, copy_start(stream, &copying, false, error), error) : status;
}

static krn_status replay(krn_graph *graph, krn_stream *stream, krn_error **error)
{
    krn_status status = KRN_OK;
    for (const struct node *node = graph->nodes; status == KRN_OK && node < graph->nodes + graph->count; node++)
        status = node->launch ? launch_start(node->launch, error) : replay_copy(node, stream, error);
    return status;
}

/* The launches belong to the root, and are lent to the stream for one start. */
static void move_launches(krn_graph *graph, krn_device *queue)
{
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i].launch)
            graph->nodes[i].launch->device = queue;
}

/* Two starts must not overlap, since they share the arrays that the graph made for itself. The last one's stream may be
 * gone, but the root comes after it. */
static krn_status follow_last_start(krn_graph *graph, krn_stream *stream, krn_error **error)
{
    const krn_device *root = graph->root;
    krn_status status = KRN_OK;
    void *event = NULL;
    if (graph->last_serial && stream->serial && graph->last_serial != stream->serial &&
        (status = root->backend->record(root->context, &event, error)) == KRN_OK) {
        status = root->backend->follow(stream->context, event, error);
        root->backend->forget(root->context, event);
    }
    if (status == KRN_OK)
        graph->last_serial = stream->serial;
    return status;
}

krn_status krn_graph_start(krn_graph *graph, krn_stream *stream, krn_error **error)
{
    if (!graph_admits(graph, error) || !failure_admits(stream, "stream", error))
        return failure_refusal(error);
    if (stream->root != graph->root)
        return error_set(error, KRN_ERROR_ARGUMENT,
                         "the graph is that of another krn_device (%s) than the stream's (%s)", graph->root->id,
                         stream->id);
    krn_graph *outer = recording_graph(stream);
    if (outer)
        return graph_add_graph(outer, graph, error);
    /* The program's own graph takes in launches and copies, but no chain. */
    bool is_captured, is_wanted = false;
    krn_status status = device_ask_if_captured(stream, &is_captured, error);
    if (status == KRN_OK && !is_captured)
        status = follow_last_start(graph, stream, error);
    /* A tape must see each node. */
    bool may_chain = !is_captured && has_chain(graph) && !tapes_exist(&graph->root->tapes);
    move_launches(graph, stream);
    if (status == KRN_OK)
        status = ready(graph, stream, may_chain ? &is_wanted : NULL, error);
    if (status == KRN_OK)
        status = may_chain && !is_wanted ? start_chain(graph, stream, error) : replay(graph, stream, error);
    move_launches(graph, graph->root);
    return status;
}
