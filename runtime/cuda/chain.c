/* A chain is a CUDA graph in which each node follows the one before. It is built node by node, and not captured from a
 * stream, so that each node can be changed later. */
#include <stdlib.h>

#include "runtime/cuda/context.h"

struct chain {
    cuda_graph graph; /* which owns the nodes, so it stays */
    cuda_executable executable;
    cuda_node nodes[]; /* for each link; NULL for one that does nothing */
};

static bool is_fill(const struct copying *copying)
{
    return !copying->from_host && !copying->from.bits;
}

static struct cuda_fill_node fill_node_of(const struct copying *copying)
{
    return (struct cuda_fill_node){.to = copying->to.bits, .element_size = 4, .width = copying->bytes / 4, .height = 1};
}

static struct cuda_copy_end end_of(const void *host, union buffer buffer, size_t offset)
{
    return host ? (struct cuda_copy_end){.memory_type = CUDA_MEMORY_HOST, .host = host}
                : (struct cuda_copy_end){.memory_type = CUDA_MEMORY_DEVICE, .device = buffer.bits + offset};
}

static struct cuda_copy_node copy_node_of(const struct copying *copying)
{
    return (struct cuda_copy_node){end_of(copying->from_host, copying->from, copying->from_offset),
                                   end_of(copying->to_host, copying->to, copying->to_offset), copying->bytes, 1, 1};
}

static cuda_result add_node(const struct context *context, cuda_graph graph, cuda_node last, struct link link,
                            cuda_node *node)
{
    const struct cuda_driver *driver = context->driver;
    const cuda_node *before = last ? &last : NULL;
    size_t count = last != NULL;
    if (link.dispatch) {
        struct cuda_kernel_node kernel = cuda_kernel_node_of(link.dispatch);
        cuda_result result = driver->cuGraphAddKernelNode_v2(node, graph, before, count, &kernel);
        union cuda_attribute attribute = {.room = {0}};
        attribute.is_cooperative = 1;
        return result == CUDA_OK && link.dispatch->artifact->cooperative
                   ? driver->cuGraphKernelNodeSetAttribute(*node, CUDA_NODE_COOPERATIVE, &attribute)
                   : result;
    }
    if (is_fill(link.copying)) {
        struct cuda_fill_node fill = fill_node_of(link.copying);
        return driver->cuGraphAddMemsetNode(node, graph, before, count, &fill, context->handle);
    }
    struct cuda_copy_node copy = copy_node_of(link.copying);
    return driver->cuGraphAddMemcpyNode(node, graph, before, count, &copy, context->handle);
}

static cuda_result build(const struct context *context, struct chain *chain, const struct link *links, size_t count)
{
    cuda_result result = context->driver->cuGraphCreate(&chain->graph, 0);
    cuda_node last = NULL;
    for (size_t i = 0; result == CUDA_OK && i < count; i++) {
        if (!links[i].dispatch && !links[i].copying)
            continue;
        result = add_node(context, chain->graph, last, links[i], &chain->nodes[i]);
        last = chain->nodes[i];
    }
    return result == CUDA_OK ? context->driver->cuGraphInstantiateWithFlags(&chain->executable, chain->graph, 0)
                             : result;
}

krn_status cuda_make_chain(void *opened, const struct link *links, size_t count, void **made, krn_error **error)
{
    const struct context *context = opened;
    struct chain *chain = calloc(1, sizeof *chain + sizeof(cuda_node) * count);
    if (!chain)
        return error_out_of_memory(error);
    cuda_result result;
    IN_CONTEXT(context, result, build(context, chain, links, count));
    if (result == CUDA_OK)
        *made = chain;
    else
        cuda_free_chain(opened, chain);
    return cuda_driver_report(result, "build the graph", error);
}

static cuda_result change_node(const struct context *context, cuda_executable executable, cuda_node node,
                               struct link link)
{
    const struct cuda_driver *driver = context->driver;
    if (link.dispatch) {
        struct cuda_kernel_node kernel = cuda_kernel_node_of(link.dispatch);
        return driver->cuGraphExecKernelNodeSetParams_v2(executable, node, &kernel);
    }
    if (is_fill(link.copying)) {
        struct cuda_fill_node fill = fill_node_of(link.copying);
        return driver->cuGraphExecMemsetNodeSetParams(executable, node, &fill, context->handle);
    }
    struct cuda_copy_node copy = copy_node_of(link.copying);
    return driver->cuGraphExecMemcpyNodeSetParams(executable, node, &copy, context->handle);
}

bool cuda_change_chain(void *opened, void *made, size_t index, struct link link)
{
    const struct context *context = opened;
    const struct chain *chain = made;
    cuda_result result = CUDA_OK;
    if (chain->nodes[index])
        IN_CONTEXT(context, result, change_node(context, chain->executable, chain->nodes[index], link));
    return result == CUDA_OK;
}

krn_status cuda_start_chain(void *opened, void *made, krn_error **error)
{
    struct context *context = opened;
    cuda_result result;
    QUEUED(context, result, context->driver->cuGraphLaunch(((const struct chain *)made)->executable, context->stream));
    return cuda_driver_report(result, "start the graph", error);
}

void cuda_free_chain(void *opened, void *made)
{
    const struct context *context = opened;
    struct chain *chain = made;
    if (chain->executable)
        RELEASE_IN_CONTEXT(context, context->driver->cuGraphExecDestroy(chain->executable));
    if (chain->graph)
        RELEASE_IN_CONTEXT(context, context->driver->cuGraphDestroy(chain->graph));
    free(chain);
}
