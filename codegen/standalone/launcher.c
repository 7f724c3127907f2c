/* A host function that launches one kernel. What is written here is the same for CUDA and OpenCL:
 *
 *     describe the arrays, and work out the threads and the block
 *     if any of those is invalid: return an error
 *     if there are no threads: return
 *     if the scheduled version's requirements hold: launch it
 *     if the last version's do not: return an error
 *     launch that */
#include <math.h>

#include "codegen/standalone/launcher.h"

enum { LINE_WIDTH = 120, USUAL_BLOCK = 256 };

/* On a CPU a block's threads share one stack, which is 8 MiB by default. Half is left to the driver. */
enum { CPU_BLOCK_PRIVATE_BYTES = 4 << 20 };

static const char own_names[] = "stream queue kernels arrays arguments shape status words threads block blocks "
                                "rounds threads_x "
                                "threads_y threads_z block_x block_y block_z shared_bytes failure dim3 int8_t int16_t "
                                "int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t";

/* ---- Text ---- */

void launcher_line(struct launcher *launcher, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *line = arena_format_list(launcher->arena, format, arguments);
    va_end(arguments);
    text_format(&launcher->body, "%*s%s\n", 4 * launcher->depth, "", line);
}

static void write_list(struct text *out, int indent, const char *before, int count, const char *const *items,
                       const char *separator, const char *after)
{
    size_t line_start = out->length;
    int margin = indent + (strlen(before) < LINE_WIDTH / 2 ? (int)strlen(before) : 8);
    text_format(out, "%*s%s", indent, "", before);
    for (int i = 0; i < count; i++) {
        const char *ending = i + 1 < count ? separator : after;
        if (out->length - line_start + 1 + strlen(items[i]) + strlen(ending) > LINE_WIDTH &&
            out->length - line_start > (size_t)margin) {
            text_add(out, "\n");
            line_start = out->length;
            text_repeat(out, ' ', margin);
        } else if (i) {
            text_add(out, " ");
        }
        text_format(out, "%s%s", items[i], i + 1 < count ? separator : "");
    }
    text_format(out, "%s\n", after);
}

void launcher_list(struct launcher *launcher, const char *before, int count, const char *const *items,
                   const char *separator, const char *after)
{
    write_list(&launcher->body, 4 * launcher->depth, before, count, items, separator, after);
}

/* ---- Tables ---- */

static const char *element_text(struct arena *arena, krn_type type, const char *element)
{
    if (!type_is_float(type)) {
        wide_int value = type_read_whole(type, element);
        return value > INT64_MAX ? arena_format(arena, "%lluU", (unsigned long long)value)
                                 : term_number(arena, (int64_t)value).text;
    }
    double value = type_read_float(type, element);
    struct text text = {.arena = arena};
    if (!isfinite(value))
        return arena_format(arena, "%s%s", signbit(value) ? "-" : "", isnan(value) ? "NAN" : "INFINITY");
    text_add_real(&text, value, type == KRN_FLOAT32);
    text_add(&text, type == KRN_FLOAT32 ? "f" : "");
    return text_string(&text);
}

const char *launcher_table(struct launcher *launcher, const struct version *version, int parameter)
{
    struct arena *arena = launcher->arena;
    const struct parameter *table = &version->artifact->parameters[parameter];
    const struct parameter_parts *parts = &version->parts.parameters[parameter];
    krn_type type = storage_type(parts->table_type);
    size_t size = (size_t)type_size(type);
    LIST(const char *) elements = {0};
    for (size_t offset = 0; offset < table->data_size; offset += size)
        PUSH(arena, elements, element_text(arena, type, (const char *)table->data + offset));
    if (!elements.count)
        PUSH(arena, elements, "0");
    struct text text = {.arena = arena};
    text_format(&text, "static %sconst %s " OWN_NAME "[%d] = {\n",
                launcher->unit->is_cuda ? "__device__ __align__(16) " : "", host_type(type), elements.count);
    write_list(&text, 4, "", elements.count, elements.items, ",", "};\n");
    return merge_define(&launcher->unit->host, arena_format(arena, "krn_table_%s", parts->name), text_string(&text));
}

/* A value's place is a byte 1, and a form may follow it, as artifact.h describes. */
static void write_message(struct text *out, const struct fault_site *site)
{
    const char *slash = site->place.file ? strrchr(site->place.file, '/') : NULL;
    const char *file = slash ? slash + 1 : site->place.file;
    if (file && site->place.line) {
        print_escaped(out, file, strlen(file));
        text_format(out, ":%d: ", site->place.line);
    }
    for (const char *at = site->message; *at; at++) {
        char index[FAULT_INDEX_SIZE];
        if (*at != 1) {
            print_escaped(out, at, 1);
            continue;
        }
        text_add(out, "{}");
        if (at[1] == 3 && at[2] == ' ')
            at = artifact_write_index(at + 1, 0, index) - 1;
    }
}

const char *launcher_messages(struct launcher *launcher, const struct version *version)
{
    struct text text = {.arena = launcher->arena};
    text_add(&text, "static const char *const " OWN_NAME "[] = {\n");
    for (int i = 0; i < version->artifact->fault_site_count; i++) {
        text_add(&text, "    \"");
        write_message(&text, &version->artifact->fault_sites[i]);
        text_add(&text, "\",\n");
    }
    text_add(&text, "};\n\n");
    return merge_define(&launcher->unit->host,
                        arena_format(launcher->arena, "krn_messages_%s", launcher->kernel->versions[0]->name),
                        text_string(&text));
}

/* ---- The logical launch ---- */

static int64_t most_block_threads(const struct launcher *launcher)
{
    const struct artifact *artifact = launcher->kernel->exported->artifact;
    int64_t most = artifact->target.block_threads, bytes = artifact->plan.rules.private_bytes;
    int64_t room =
        artifact->target.block_private_bytes ? artifact->target.block_private_bytes : CPU_BLOCK_PRIVATE_BYTES;
    return !launcher->unit->is_cuda && bytes > room / most ? (bytes < room ? room / bytes : 1) : most;
}

/* For a kernel whose results do not depend on it. A schedule was made for the block that its compilation chose. */
static void choose_block(struct launcher *launcher)
{
    static const int64_t shapes[4][3] = {{1}, {USUAL_BLOCK}, {16, 16}, {8, 8, 4}};
    const struct version *first = launcher->kernel->versions[0];
    const int64_t *given = launcher->unit->order->request.facts + FACT_BLOCK;
    const bool *uses = first->parts.uses_axis;
    const int64_t *shape = shapes[uses[0] + uses[1] + uses[2]];
    int64_t block[3], most = most_block_threads(launcher);
    for (int axis = 0; axis < 3; axis++)
        block[axis] = first != launcher->kernel->exported ? first->parts.facts[FACT_BLOCK + axis]
                      : given[0] != FACT_AUTOMATIC        ? given[axis]
                      : uses[axis]                        ? *shape++
                                                          : 1;
    for (int axis = 2; axis >= 0; axis--)
        while (block[0] * block[1] * block[2] > most && block[axis] > 1)
            block[axis] /= 2;
    for (int axis = 0; axis < 3; axis++)
        launcher->facts[FACT_BLOCK + axis] = term_number(launcher->arena, block[axis]);
}

static void take_sides(struct launcher *launcher, const char *name, int first_fact)
{
    struct arena *arena = launcher->arena;
    bool is_cuda = launcher->unit->is_cuda;
    PUSH(arena, launcher->parameters, arena_format(arena, is_cuda ? "dim3 %s" : "const int64_t %s[3]", name));
    for (int axis = 0; axis < 3; axis++)
        launcher->facts[first_fact + axis] =
            is_cuda ? (struct term){.text = arena_format(arena, "%s.%c", name, 'x' + axis), .type = KRN_UINT32}
                    : (struct term){.text = arena_format(arena, "%s[%d]", name, axis), .type = KRN_INT64};
}

static void follow_rule(struct launcher *launcher, const struct formula formulas[3], const char *name, int first_fact)
{
    for (int axis = 0; axis < 3; axis++) {
        struct term *fact = &launcher->facts[first_fact + axis];
        *fact = term_of_formula(launcher, formulas[axis]);
        if (fact->is_known)
            continue;
        launcher_line(launcher, "const int64_t %s_%c = %s;", name, 'x' + axis, fact->text);
        fact->text = arena_format(launcher->arena, "%s_%c", name, 'x' + axis);
    }
}

/* As with `krn run`, a size or a block that the user names comes before the kernel's own rule. */
static void take_launch(struct launcher *launcher)
{
    const struct version *exported = launcher->kernel->exported;
    const struct size_rules *rules = &exported->artifact->plan.rules;
    const int64_t *given = launcher->unit->order->request.facts;
    launcher->takes_block = exported->parts.sees_block && (!rules->has_block || given[FACT_BLOCK] != FACT_AUTOMATIC);
    /* What the stores suggest is no size for a kernel that is launched in the caller's blocks. */
    bool has_rule = rules->has_size && (!launcher->takes_block || text_after(rules->no_size_reason, "its size rule"));
    launcher->takes_size = !has_rule || given[FACT_SIZE] != FACT_AUTOMATIC;
    launcher->takes_shared = exported->parts.has_dynamic_shared;
    if (launcher->takes_size) {
        take_sides(launcher, "threads", FACT_SIZE);
        text_add(&launcher->comment, "//   threads: how many to run along x, y and z, in all blocks together\n");
    }
    if (launcher->takes_block) {
        take_sides(launcher, "block", FACT_BLOCK);
        text_format(&launcher->comment, "//   block: the threads of one block%s\n",
                    rules->needs_whole_blocks ? ". The launch must be whole blocks" : "");
    }
    launcher->facts[FACT_SHARED] = term_number(launcher->arena, 0);
    if (launcher->takes_shared) {
        PUSH(launcher->arena, launcher->parameters, "int shared_bytes");
        launcher->facts[FACT_SHARED] = (struct term){.text = "shared_bytes", .type = KRN_INT32};
        text_add(&launcher->comment, "//   shared_bytes: of dynamic shared memory, for each block\n");
    }
}

static void complete_launch(struct launcher *launcher)
{
    const struct size_rules *rules = &launcher->kernel->exported->artifact->plan.rules;
    if (!launcher->takes_size)
        follow_rule(launcher, rules->size, "threads", FACT_SIZE);
    if (launcher->takes_block)
        return;
    if (rules->has_block && launcher->unit->order->request.facts[FACT_BLOCK] == FACT_AUTOMATIC)
        follow_rule(launcher, rules->block, "block", FACT_BLOCK);
    else
        choose_block(launcher);
}

/* ---- The body ---- */

static void write_return_if(struct launcher *launcher, const struct conditions *conditions, const char *result)
{
    if (!conditions->items.count && !conditions->never_hold)
        return;
    if (conditions->never_hold)
        launcher_line(launcher, "if (true) // The kernel can never be launched so.");
    else
        launcher_list(launcher, "if (", conditions->items.count, conditions->items.items, " ||", ")");
    launcher_line(launcher, "    return %s;", result);
}

static const char *invalid(const struct launcher *launcher)
{
    return launcher->unit->is_cuda ? "cudaErrorInvalidValue" : "CL_INVALID_VALUE";
}

/* The kernel was compiled for the target's limits, and the device may have wider ones. CUDA's driver knows best how
 * much shared memory there is. */
static void check_block(struct launcher *launcher, struct conditions *valid)
{
    struct arena *arena = launcher->arena;
    const struct artifact *artifact = launcher->kernel->exported->artifact;
    const struct term *block = launcher->facts + FACT_BLOCK, shared = launcher->facts[FACT_SHARED];
    int64_t most = most_block_threads(launcher), room = most;
    for (int axis = 0; axis < 3; axis++) {
        bool fits =
            block[axis].is_known && block[axis].value >= 1 && block[axis].value <= artifact->target.block_limit[axis];
        room = fits ? room / block[axis].value : 0;
    }
    if (!room)
        conditions_add_call(launcher, valid,
                            arena_format(arena, "krn_is_block(%s, %s, %s, %lld)", block[0].text, block[1].text,
                                         block[2].text, (long long)most));
    conditions_compare(launcher, valid, shared, ">=", term_number(arena, 0));
    int64_t shared_room = artifact->target.shared_bytes - artifact->static_shared_bytes;
    if (!launcher->unit->is_cuda && launcher->takes_shared)
        conditions_compare(launcher, valid, shared, "<=", term_number(arena, shared_room));
}

static void write_checks(struct launcher *launcher)
{
    struct arena *arena = launcher->arena;
    const struct term *size = launcher->facts + FACT_SIZE;
    struct conditions valid = {.is_negated = true}, has_threads = {.is_negated = true};
    if (launcher->views.count)
        conditions_add_call(launcher, &valid, arena_format(arena, "krn_are_valid(arrays, %d)", launcher->views.count));
    for (int axis = 0; axis < 3; axis++)
        conditions_compare(launcher, &valid, size[axis], ">=", term_number(arena, 0));
    check_block(launcher, &valid);
    for (int axis = 0; launcher->kernel->exported->artifact->plan.rules.needs_whole_blocks && axis < 3; axis++)
        conditions_add_whole(launcher, &valid, axis);
    write_return_if(launcher, &valid, invalid(launcher));
    for (int axis = 0; axis < 3; axis++)
        if (!size[axis].is_known || !size[axis].value)
            PUSH(arena, has_threads.items, arena_format(arena, "%s == 0", size[axis].text));
    write_return_if(launcher, &has_threads, launcher->unit->is_cuda ? "cudaSuccess" : "CL_SUCCESS");
}

static struct term count_blocks(struct arena *arena, struct term size, struct term covered, int64_t most)
{
    if (size.is_known && size.value == 1)
        return size;
    if (size.is_known && covered.is_known && covered.value > 0) {
        int64_t blocks = size.value / covered.value + (size.value % covered.value != 0);
        return term_number(arena, most && blocks > most ? most : blocks);
    }
    const char *text = covered.is_known && covered.value == 1
                           ? size.text
                           : arena_format(arena, "krn_blocks_for(%s, %s)", size.text, covered.text);
    return (struct term){.text = most ? arena_format(arena, "krn_lesser(%s, %lld)", text, (long long)most) : text,
                         .type = KRN_INT64};
}

/* As artifact_geometry does. */
static void write_launch(struct launcher *launcher, const struct version *version)
{
    struct arena *arena = launcher->arena;
    const struct launch_plan *plan = &version->artifact->plan;
    struct term shared = launcher->facts[FACT_SHARED];
    struct launch_terms launch = {.shared_bytes = shared};
    for (int axis = 0; axis < 3; axis++) {
        struct axis_plan own = plan->remapped ? plan->axes[axis] : (struct axis_plan){.logical_axis = axis};
        struct term logical = launcher->facts[FACT_BLOCK + axis];
        launch.block[axis] = plan->remapped ? term_number(arena, own.block) : logical;
        launch.blocks[axis] = count_blocks(arena, launcher->facts[FACT_SIZE + own.logical_axis],
                                           own.covered ? term_number(arena, own.covered) : logical, own.most);
    }
    if (plan->tail.bytes || plan->tail.grain) {
        const char *more =
            plan->tail.grain ? arena_format(arena, " + %s / %lld", shared.text, (long long)plan->tail.grain) : "";
        launch.shared_bytes = (struct term){.text = arena_format(arena, "(%s <= %lld ? %s + %lld%s : %s)", shared.text,
                                                                 (long long)plan->tail.limit, shared.text,
                                                                 (long long)plan->tail.bytes, more, shared.text),
                                            .type = KRN_INT32};
    }
    (launcher->unit->is_cuda ? cuda_write_launch : opencl_write_launch)(launcher, version, &launch);
}

static void write_versions(struct launcher *launcher)
{
    const struct unit_kernel *kernel = launcher->kernel;
    for (int i = 0; i < kernel->version_count; i++) {
        bool is_last = i + 1 == kernel->version_count;
        struct conditions required = {.is_negated = is_last};
        conditions_add_version(launcher, &required, kernel->versions[i]);
        if (is_last) {
            if (required.items.count)
                launcher_line(launcher, "// The kernel relies on these.");
            write_return_if(launcher, &required, invalid(launcher));
            write_launch(launcher, kernel->versions[i]);
            return;
        }
        if (required.never_hold || !required.items.count)
            PUSH(launcher->arena, required.items, required.never_hold ? "false" : "true");
        launcher_line(launcher,
                      "// The scheduled kernel relies on these, and the general one serves any other launch.");
        launcher_list(launcher, "if (", required.items.count, required.items.items, " &&", ") {");
        launcher->depth++;
        write_launch(launcher, kernel->versions[i]);
        launcher->depth--;
        launcher_line(launcher, "}");
    }
}

static bool mentions(struct arena *arena, const char *code, const char *name)
{
    struct const_map names = {0};
    const_map_put(arena, &names, name, "");
    return !text_equal(merge_rename(arena, code, &names), code);
}

/* Its parameters follow the source's, whether or not the kernel reads them. */
static void excuse_unused(const struct launcher *launcher, struct text *out)
{
    for (int i = 0; i < launcher->parameters.count; i++) {
        const char *declaration = launcher->parameters.items[i];
        const char *end = declaration + strcspn(declaration, "["), *start = end;
        while (start[-1] != ' ' && start[-1] != '*')
            start--;
        const char *name = arena_string(launcher->arena, start, (size_t)(end - start));
        if (!mentions(launcher->arena, text_string(&launcher->body), name))
            text_format(out, "    (void)%s;\n", name);
    }
}

void launcher_write(struct unit *unit, const struct unit_kernel *kernel)
{
    struct arena *arena = unit->arena;
    struct launcher launcher = {.unit = unit,
                                .arena = arena,
                                .kernel = kernel,
                                .scope = {.arena = arena},
                                .comment = {.arena = arena},
                                .body = {.arena = arena},
                                .depth = 1,
                                .facts = NEW_ARRAY(arena, struct term, kernel->exported->artifact->fact_count)};
    for (const char *at = own_names; *at; at += strspn(at, " ")) {
        names_claim(&launcher.scope, arena_string(arena, at, strcspn(at, " ")), false);
        at += strcspn(at, " ");
    }
    if (!unit->is_cuda)
        PUSH(arena, launcher.parameters, arena_format(arena, "const struct %s *kernels", unit->prefix));
    PUSH(arena, launcher.parameters, unit->is_cuda ? "cudaStream_t stream" : "cl_command_queue queue");
    take_launch(&launcher);
    parameters_add_arguments(&launcher);
    for (int i = 0; i < kernel->version_count; i++)
        launcher.reports_faults |= kernel->versions[i]->artifact->fault_site_count > 0;
    if (launcher.reports_faults) {
        PUSH(arena, launcher.parameters, "struct krn_failure *failure");
        text_format(&launcher.comment, "//   failure: NULL, or where to learn more of the result %s\n",
                    unit->is_cuda ? "cudaErrorAssert" : "KRN_KERNEL_FAILED");
    }

    if (launcher.views.count) {
        launcher_line(&launcher, "const struct krn_view arrays[] = {");
        for (int i = 0; i < launcher.views.count; i++)
            launcher_line(&launcher, "    %s,", launcher.views.items[i]);
        launcher_line(&launcher, "};");
    }
    complete_launch(&launcher);
    write_checks(&launcher);
    write_versions(&launcher);

    const char *name = kernel->versions[0]->name;
    const char *wanted = arena_format(arena, "launch_%s", kernel->exported->artifact->kernel);
    const char *own_name = merge_claim(&unit->host, names_claim(&(struct printer){.arena = arena}, wanted, true));
    const struct round_plan *rounds = &kernel->versions[0]->artifact->plan.rounds;
    struct text *out = &unit->launchers, *prototypes = &unit->prototypes;
    text_format(prototypes, "// %s %s%s.\n%s", launcher.reports_faults || rounds->thread_bytes ? "Runs" : "Queues",
                name,
                launcher.reports_faults ? ", and waits for it, since it can fail"
                : rounds->thread_bytes  ? ", and may wait for it, since each grid barrier ends a launch"
                                        : "",
                text_string(&launcher.comment));
    const char *head = arena_format(arena, "%s %s(", unit->is_cuda ? "cudaError_t" : "cl_int", own_name);
    write_list(prototypes, 0, head, launcher.parameters.count, launcher.parameters.items, ",", ");");
    text_add(prototypes, "\n");
    text_add(out, "\n");
    write_list(out, 0, head, launcher.parameters.count, launcher.parameters.items, ",", ")");
    text_add(out, "{\n");
    excuse_unused(&launcher, out);
    text_format(out, "%s}\n", text_string(&launcher.body));
}
