/* The mock driver's graphs. It takes only those in which each node follows the one before. */
#include <stdlib.h>
#include <string.h>

#include "tests/runtime/mock_cuda.h"

enum { INVALID_VALUE = 1 };

#define DECLARE(name, parameters) cuda_result name parameters;
CUDA_GRAPH_FUNCTIONS(DECLARE)

struct CUgraphNode_st {
    cuda_node next;
    size_t index;
    struct mock_work work; /* with a function for a launch */
    struct mock_launch launch;
};

struct CUgraph_st {
    cuda_node first, last;
    size_t count;
};

struct CUgraphExec_st {
    size_t count;
    struct CUgraphNode_st nodes[];
};

/* The driver copies the parameters. A test that gives kernels something to do needs only the first. */
static bool set_kernel(cuda_node node, const struct cuda_kernel_node *kernel)
{
    node->work = (struct mock_work){.function = kernel->function,
                                    .to = mock_cuda.kernel ? *(void **)kernel->parameters[0] : NULL};
    memcpy(node->launch.grid, kernel->grid, sizeof kernel->grid);
    memcpy(node->launch.block, kernel->block, sizeof kernel->block);
    return kernel->function && kernel->grid[0] && kernel->grid[1] && kernel->grid[2] && !kernel->extra;
}

static void *end_of(const struct cuda_copy_end *end)
{
    return pointer_to(end->memory_type == CUDA_MEMORY_HOST ? (uintptr_t)end->host : end->device);
}

static bool set_copy(cuda_node node, const struct cuda_copy_node *copy)
{
    node->work = (struct mock_work){.to = end_of(&copy->to), .from = end_of(&copy->from), .bytes = copy->bytes};
    return copy->bytes && copy->height == 1 && copy->depth == 1;
}

static bool set_fill(cuda_node node, const struct cuda_fill_node *fill)
{
    node->work = (struct mock_work){.to = pointer_to(fill->to), .bytes = fill->width * fill->element_size};
    return fill->width && fill->height == 1 && !fill->value;
}

static cuda_result add(cuda_node *added, cuda_graph graph, const cuda_node *before, size_t count,
                       const struct CUgraphNode_st *node, bool is_valid, const char *function)
{
    cuda_result result = mock_cuda_outcome(NULL, function);
    if (result != CUDA_OK || !is_valid || count != (graph->last != NULL) || (count && *before != graph->last))
        return result == CUDA_OK ? INVALID_VALUE : result;
    *added = memcpy(mock_new(sizeof *node), node, sizeof *node);
    (*added)->index = graph->count++;
    *(graph->last ? &graph->last->next : &graph->first) = *added;
    graph->last = *added;
    return CUDA_OK;
}

static cuda_result change(cuda_executable executable, const struct CUgraphNode_st *node, bool is_valid,
                          const char *function)
{
    cuda_result result = is_valid ? mock_cuda_outcome(NULL, function) : INVALID_VALUE;
    if (result == CUDA_OK)
        executable->nodes[node->index] = *node;
    mock_cuda.nodes_changed++;
    return result;
}

cuda_result cuGraphCreate(cuda_graph *graph, unsigned flags)
{
    cuda_result result = flags ? INVALID_VALUE : mock_cuda_outcome(NULL, __func__);
    if (result == CUDA_OK)
        *graph = mock_new(sizeof **graph);
    return result;
}

cuda_result cuGraphDestroy(cuda_graph graph)
{
    for (cuda_node node = graph->first, next; node; node = next) {
        next = node->next;
        mock_free(node);
    }
    mock_free(graph);
    return mock_cuda_outcome(NULL, __func__);
}

cuda_result cuGraphAddKernelNode_v2(cuda_node *added, cuda_graph graph, const cuda_node *before, size_t count,
                                    const struct cuda_kernel_node *kernel)
{
    struct CUgraphNode_st node = {0};
    return add(added, graph, before, count, &node, set_kernel(&node, kernel), __func__);
}

cuda_result cuGraphAddMemcpyNode(cuda_node *added, cuda_graph graph, const cuda_node *before, size_t count,
                                 const struct cuda_copy_node *copy, cuda_context context)
{
    struct CUgraphNode_st node = {0};
    return add(added, graph, before, count, &node, context && set_copy(&node, copy), __func__);
}

cuda_result cuGraphAddMemsetNode(cuda_node *added, cuda_graph graph, const cuda_node *before, size_t count,
                                 const struct cuda_fill_node *fill, cuda_context context)
{
    struct CUgraphNode_st node = {0};
    return add(added, graph, before, count, &node, context && set_fill(&node, fill), __func__);
}

cuda_result cuGraphKernelNodeSetAttribute(cuda_node node, unsigned attribute, const union cuda_attribute *value)
{
    node->launch.cooperative = value->is_cooperative;
    return attribute == 2 ? mock_cuda_outcome(NULL, __func__) : INVALID_VALUE;
}

cuda_result cuGraphInstantiateWithFlags(cuda_executable *executable, cuda_graph graph, unsigned long long flags)
{
    cuda_result result = flags ? INVALID_VALUE : mock_cuda_outcome(NULL, __func__);
    if (result != CUDA_OK)
        return result;
    *executable = mock_new(sizeof **executable + sizeof(struct CUgraphNode_st) * graph->count);
    for (cuda_node node = graph->first; node; node = node->next)
        (*executable)->nodes[(*executable)->count++] = *node;
    mock_cuda.graphs_made++;
    return CUDA_OK;
}

cuda_result cuGraphExecKernelNodeSetParams_v2(cuda_executable executable, cuda_node node,
                                              const struct cuda_kernel_node *kernel)
{
    struct CUgraphNode_st changed = *node;
    return change(executable, &changed, node->work.function && set_kernel(&changed, kernel), __func__);
}

cuda_result cuGraphExecMemcpyNodeSetParams(cuda_executable executable, cuda_node node,
                                           const struct cuda_copy_node *copy, cuda_context context)
{
    struct CUgraphNode_st changed = *node;
    return change(executable, &changed, context && node->work.from && set_copy(&changed, copy), __func__);
}

cuda_result cuGraphExecMemsetNodeSetParams(cuda_executable executable, cuda_node node,
                                           const struct cuda_fill_node *fill, cuda_context context)
{
    struct CUgraphNode_st changed = *node;
    return change(executable, &changed, context && !node->work.from && set_fill(&changed, fill), __func__);
}

cuda_result cuGraphExecDestroy(cuda_executable executable)
{
    mock_free(executable);
    return mock_cuda_outcome(NULL, __func__);
}

cuda_result cuGraphLaunch(cuda_executable executable, cuda_stream stream)
{
    cuda_result result = stream && stream == mock_cuda.captured ? INVALID_VALUE : mock_cuda_outcome(&stream, __func__);
    for (size_t i = 0; result == CUDA_OK && i < executable->count; i++) {
        struct mock_work work = executable->nodes[i].work;
        struct mock_launch launch = executable->nodes[i].launch;
        work.queue = mock_cuda_queue(stream);
        launch.parameters = (void *[]){&work.to};
        if (work.function)
            mock_cuda_launch(work.function, launch, stream);
        else
            mock_work_add(work);
    }
    mock_cuda.graphs_started += result == CUDA_OK;
    return result;
}
