/* Warp operations that an OpenCL device has of its own. By now each works on 32 bits. */
#include "codegen/print/printer.h"

/* `bound` is the last lane that the shuffle may reach. */
#define SHUFFLE(mode, bound, source) \
    { \
        "uint mask, uint value, uint lane", \
            "    uint taken;\n" \
            "    asm volatile(\"shfl.sync." mode ".b32 %0, %1, %2, " bound ", %3;\"\n" \
            "                 : \"=r\"(taken) : \"r\"(value), \"r\"(lane), \"r\"(mask) : \"memory\");\n" \
            "    return taken;\n", \
            "    uint own = get_sub_group_local_id(), source = " source ";\n" \
            "    return intel_sub_group_shuffle(value, source < 32 ? source : own);\n" \
    }

#define VOTE(instruction, outcome) \
    { \
        "uint mask, uint vote", \
            "    uint result;\n" \
            "    asm volatile(\"{ .reg .pred p; setp.ne.u32 p, %1, 0; " instruction " }\"\n" \
            "                 : \"=r\"(result) : \"r\"(vote), \"r\"(mask) : \"memory\");\n" \
            "    return result;\n", \
            "    uint set = sub_group_reduce_add(vote << get_sub_group_local_id()) & mask;\n" \
            "    return " outcome ";\n" \
    }

#define PTX_TEST(mode) "vote.sync." mode ".pred p, p, %2; selp.u32 %0, 1, 0, p;"

/* A subgroup is used only where all of its 32 lanes make each operation. */
static const struct {
    const char *parameters, *ptx, *subgroup;
} forms[WARP_OPERATION_COUNT] = {
    [WARP_ACTIVE_LANES] = {"void",
                           "    uint mask;\n"
                           "    asm volatile(\"activemask.b32 %0;\" : \"=r\"(mask) : : \"memory\");\n"
                           "    return mask;\n",
                           "    return 0xFFFFFFFFU;\n"},
    [WARP_BARRIER] = {"uint mask", "    asm volatile(\"bar.warp.sync %0;\" : : \"r\"(mask) : \"memory\");\n",
                      "    sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n"},
    [WARP_SHUFFLE] = SHUFFLE("idx", "31", "lane & 31"),
    [WARP_SHUFFLE_UP] = SHUFFLE("up", "0", "own - (lane & 31)"),
    [WARP_SHUFFLE_DOWN] = SHUFFLE("down", "31", "own + (lane & 31)"),
    [WARP_SHUFFLE_XOR] = SHUFFLE("bfly", "31", "own ^ (lane & 31)"),
    [WARP_BALLOT] = VOTE("vote.sync.ballot.b32 %0, p, %2;", "set"),
    [WARP_ANY] = VOTE(PTX_TEST("any"), "set != 0"),
    [WARP_ALL] = VOTE(PTX_TEST("all"), "set == mask"),
    [WARP_AGREE] = VOTE(PTX_TEST("uni"), "set == 0 || set == mask"),
    [WARP_MATCH_ANY] = {"uint mask, uint value",
                        "    uint set;\n"
                        "    asm volatile(\"match.any.sync.b32 %0, %1, %2;\" : \"=r\"(set) : \"r\"(value), \"r\"(mask) "
                        ": \"memory\");\n"
                        "    return set;\n",
                        "    uint set = 0;\n"
                        "    for (uint lane = 0; lane < 32; lane++)\n"
                        "        set |= (uint)(intel_sub_group_shuffle(value, lane) == value) << lane;\n"
                        "    return set & mask;\n"},
};

const char *warp_helper(struct printer *printer, enum warp_operation operation)
{
    const char *name = arena_format(printer->arena, "krn_warp_%s", warp_table[operation].name);
    printer->uses_subgroups = printer->kernel->request->target->warps == WARPS_SUBGROUPS;
    if (helper_is_new(printer, name))
        text_format(&printer->helpers, "static __attribute__((always_inline)) %s %s(%s)\n{\n%s}\n\n",
                    operation == WARP_BARRIER ? "void" : "uint", name, forms[operation].parameters,
                    printer->uses_subgroups ? forms[operation].subgroup : forms[operation].ptx);
    return name;
}
