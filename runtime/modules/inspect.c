#include "runtime/modules/inspect.h"

#include "runtime/failure.h"

bool inspection_start(struct inspection *inspection, const krn_grid *grid, const krn_arg *args, size_t count)
{
    jmp_buf escape;
    inspection->arena.escape = &escape;
    if (setjmp(escape)) {
        error_out_of_memory(&inspection->failure);
        return false;
    }
    struct call *call = &inspection->call;
    krn_error **error = &inspection->failure;
    return call_describe(call, &inspection->arena, grid, args, count, error) == KRN_OK &&
           call_check_values(call, NULL, inspection->module, inspection->kernel, error) == KRN_OK &&
           stage_plan(&inspection->staging, call, &inspection->arena, inspection->module, inspection->kernel, error) ==
               KRN_OK;
}

krn_status inspection_end(struct inspection *inspection, krn_error **error)
{
    arena_free(&inspection->arena);
    return failure_hand_over(inspection->failure, error);
}

static bool share_buffer(const struct operand *left, const struct operand *right)
{
    return left->on_host || right->on_host ? left->stage == right->stage : left->memory == right->memory;
}

/* Stands in for real buffers with ones that are as well aligned, and far apart. */
static void imagine_buffers(struct call *call, enum language language)
{
    for (int i = 0; i < call->operand_count; i++) {
        int first = 0;
        while (!share_buffer(&call->operands[first], &call->operands[i]))
            first++;
        call_place(call, &call->operands[i], language, (union buffer){.bits = (uint64_t)(first + 1) << 48});
    }
}

struct artifact *inspection_compile(struct inspection *inspection, const struct target *target, enum purpose purpose,
                                    bool wants_ir, krn_error **notes)
{
    imagine_buffers(&inspection->call, target->language);
    struct request request = call_request(&inspection->call, inspection->kernel, target, purpose);
    request.wants_ir = wants_ir;
    request.signature = inspection->signature;
    return module_compile(inspection->module, &request, notes, &inspection->failure);
}
