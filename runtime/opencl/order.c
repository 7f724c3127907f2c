/* Orders a device's own queue with its streams, which OpenCL does not do by itself. */
#include "runtime/opencl/context.h"

cl_int opencl_mark(const struct context *context, cl_event *event)
{
    cl_int result = context->driver->clEnqueueMarkerWithWaitList(context->queue, 0, NULL, event);
    /* Another queue may wait only for what has been flushed. */
    return result == CL_SUCCESS ? context->driver->clFlush(context->queue) : result;
}

static cl_int catch_up(const struct context *waiting, const struct context *working)
{
    cl_event event = NULL;
    cl_int result = opencl_mark(working, &event);
    if (result == CL_SUCCESS)
        result = waiting->driver->clEnqueueBarrierWithWaitList(waiting->queue, 1, &event, NULL);
    if (event)
        waiting->driver->clReleaseEvent(event);
    return result;
}

cl_int opencl_before_work(struct context *context)
{
    struct context *root = context->root;
    cl_int result = CL_SUCCESS;
    if (!root->has_streams)
        return result;
    lock_acquire(&root->lock);
    for (struct context *stream = root->next; stream && result == CL_SUCCESS; stream = stream->next) {
        bool *is_due = context == root ? &stream->leads : &stream->trails;
        const struct context *working = context == root ? stream : root;
        if ((*is_due || working->is_adopted) && (context == root || context == stream)) {
            result = catch_up(context, working);
            *is_due = result != CL_SUCCESS;
        }
    }
    lock_release(&root->lock);
    return result;
}

cl_int opencl_after_work(struct context *context, cl_int result)
{
    struct context *root = context->root;
    if (!root->has_streams)
        return result;
    lock_acquire(&root->lock);
    context->leads = true;
    for (struct context *stream = root->next; stream && context == root; stream = stream->next)
        stream->trails = true;
    lock_release(&root->lock);
    return result;
}
