/* Expressions outside kernels. */
#include "frontend/frontend.h"

enum { LONGEST_TUPLE = 1 << 16, LONGEST_STRING = 1 << 16 };

void frontend_spend(struct frontend *frontend, int64_t steps)
{
    if ((frontend->steps += steps) > LIMIT_STEPS)
        report_fatal(frontend->report, (struct position){0}, TOO_LARGE_HINT, "%s is too large to compile in %d steps",
                     frontend->main->scope->header.tokens->source->path, LIMIT_STEPS);
}

const struct object *frontend_too_deep(struct frontend *frontend, struct position position)
{
    return object_unbound(frontend->arena, position, "its definitions, calls and imports are nested more than %d deep",
                          LIMIT_NESTING);
}

const struct object *frontend_unknown(struct frontend *frontend, struct position position)
{
    return object_unbound(frontend->arena, position, "krn cannot work out '%s' without running the program",
                          position_quote(frontend->arena, position));
}

static const struct object *known_attribute(struct frontend *frontend, const struct object *owner, const char *name)
{
    struct arena *arena = frontend->arena;
    if (owner->kind == OBJECT_PATH)
        return frontend_path(frontend, arena_format(arena, "%s.%s", owner->text, name));
    if (owner->kind == OBJECT_MODULE)
        return frontend_module_member(frontend, owner->module, name);
    if (owner->kind == OBJECT_CLASS)
        return class_lookup(frontend, &owner->class, name);
    if (owner->kind == OBJECT_ARRAY || (owner->kind == OBJECT_HOST_ARRAY && !text_equal(name, "T")))
        return array_attribute(arena, object_form(owner), name);
    if (owner->kind == OBJECT_FUNCTION && text_equal(name, "py_func"))
        return owner;
    if (owner->kind == OBJECT_TYPE && text_in_words(name, "dtype type"))
        return object_type(arena, (struct declared_type){.element = owner->type.element,
                                                         .alignment = owner->type.alignment,
                                                         .record = owner->type.record});
    if (owner->kind == OBJECT_TYPE && text_equal(name, "itemsize"))
        return object_integer(arena,
                              owner->type.record ? owner->type.record->size : krn_type_size(owner->type.element));
    if (owner->kind == OBJECT_NUMBER && text_equal(name, "value")) /* of an enumeration's member */
        return owner;
    if (owner->kind == OBJECT_NUMBER && type_is_complex(owner->number.type) && text_in_words(name, "real imag"))
        return object_number(arena,
                             (struct number){.type = type_part(owner->number.type),
                                             .untyped = owner->number.untyped,
                                             .real = name[0] == 'r' ? owner->number.real : owner->number.imaginary});
    if (owner->kind != OBJECT_TUPLE || !owner->tuple.class)
        return NULL;
    for (int i = 0; i < owner->tuple.count; i++)
        if (text_equal(owner->tuple.class->fields.items[i], name))
            return owner->tuple.items[i];
    return class_lookup(frontend, owner->tuple.class, name);
}

const struct object *frontend_attribute(struct frontend *frontend, const struct object *owner, const char *name,
                                        struct position position)
{
    /* No one can bind a whole object such as `self` or `args`, so the name that this attribute reaches is the one. */
    if (owner->kind == OBJECT_UNBOUND && owner->unbound.name && owner->unbound.reason)
        return object_unbound(frontend->arena, owner->unbound.position,
                              "it comes from '%s', which only the running program knows", owner->unbound.name);
    const struct object *value = owner->kind == OBJECT_UNBOUND ? owner : known_attribute(frontend, owner, name);
    if (!value && owner->kind == OBJECT_MODULE)
        return object_unbound(frontend->arena, position, "%s does not define '%s'",
                              owner->module->scope->header.tokens->source->path, name);
    return value ? value : frontend_unknown(frontend, position);
}

/* float32[:, ::1], or with fixed extents float32[:, 3] */
static const struct object *array_type(struct frontend *frontend, struct declared_type type, const struct object *index)
{
    type.rank = index->kind == OBJECT_TUPLE ? index->tuple.count : 1;
    type.order = 'A';
    int64_t *shape = NEW_ARRAY(frontend->arena, int64_t, type.rank);
    type.shape = NULL;
    for (int axis = 0; axis < type.rank; axis++) {
        const struct object *item = index->kind == OBJECT_TUPLE ? index->tuple.items[axis] : index;
        bool is_fixed = object_is_integer(item) && item->number.integer > 0 && item->number.integer <= INT32_MAX;
        if ((!is_fixed && item->kind != OBJECT_SLICE) || type.rank > KRN_MAX_RANK)
            return NULL;
        shape[axis] = is_fixed ? (int64_t)item->number.integer : -1;
        type.shape = is_fixed ? shape : type.shape;
        if (!is_fixed && object_is_integer(item->tuple.items[2]))
            type.order = axis == type.rank - 1 ? 'C' : 'F';
    }
    return object_type(frontend->arena, type);
}

static const struct object *slice_tuple(struct frontend *frontend, const struct object *tuple,
                                        const struct object *slice)
{
    const struct object **parts = slice->tuple.items;
    for (int i = 0; i < 3; i++)
        if (parts[i]->kind != OBJECT_NONE && (!object_is_integer(parts[i]) || (i == 2 && !object_truth(parts[i]))))
            return NULL;
    wide_int count = tuple->tuple.count, step = parts[2]->kind == OBJECT_NONE ? 1 : parts[2]->number.integer;
    step = step > count ? count + 1 : step < -count ? -count - 1 : step; /* so that no sum overflows */
    wide_int lowest = step < 0 ? -1 : 0, highest = count + lowest;
    wide_int bounds[] = {step < 0 ? highest : lowest, step < 0 ? lowest : highest};
    for (int i = 0; i < 2; i++) {
        if (parts[i]->kind != OBJECT_NONE)
            bounds[i] = parts[i]->number.integer + (parts[i]->number.integer < 0 ? count : 0);
        bounds[i] = bounds[i] < lowest ? lowest : bounds[i] > highest ? highest : bounds[i];
    }
    struct object *part = object_tuple(frontend->arena, (int)count);
    part->tuple.count = 0;
    part->tuple.is_list = tuple->tuple.is_list;
    for (wide_int at = bounds[0]; step < 0 ? at > bounds[1] : at < bounds[1]; at += step)
        part->tuple.items[part->tuple.count++] = tuple->tuple.items[at];
    return part;
}

static const struct object *known_item(struct frontend *frontend, const struct object *owner,
                                       const struct object *index)
{
    struct declared_type element;
    if (owner->kind == OBJECT_TYPE)
        return array_type(frontend, owner->type, index);
    if (owner->kind == OBJECT_CLASS && type_from_object(owner, &element))
        return array_type(frontend, element, index);
    for (int i = owner->kind == OBJECT_DICTIONARY ? owner->tuple.count - 2 : -1; i >= 0; i -= 2) {
        int equal = object_equal_counted(owner->tuple.items[i], index, &frontend->steps);
        if (equal)
            return equal > 0 ? owner->tuple.items[i + 1] : NULL;
    }
    if (owner->kind == OBJECT_TUPLE && index->kind == OBJECT_SLICE)
        return slice_tuple(frontend, owner, index);
    if (owner->kind == OBJECT_ARRAY && index->kind == OBJECT_SLICE && !owner->array.record) {
        const struct object *rows = slice_tuple(frontend, array_rows(frontend->arena, owner), index);
        return rows && rows->tuple.count ? array_convert(frontend->arena, rows, owner->array.type) : NULL;
    }
    if (owner->kind == OBJECT_ARRAY && index->kind == OBJECT_TUPLE) {
        for (int i = 0; owner && i < index->tuple.count; i++)
            owner =
                object_is_integer(index->tuple.items[i]) ? known_item(frontend, owner, index->tuple.items[i]) : NULL;
        return owner;
    }
    bool is_array = owner->kind == OBJECT_ARRAY && owner->array.rank;
    wide_int count = is_array ? owner->array.shape[0] : owner->kind == OBJECT_TUPLE ? owner->tuple.count : 0;
    if (!object_is_integer(index) || index->number.integer < -count || index->number.integer >= count)
        return NULL;
    int64_t at = (int64_t)(index->number.integer + (index->number.integer < 0 ? count : 0));
    return is_array ? array_item(frontend->arena, &owner->array, at) : owner->tuple.items[at];
}

const struct object *frontend_subscript(struct frontend *frontend, const struct object *owner,
                                        const struct object *index, struct position position)
{
    if (owner->kind == OBJECT_UNBOUND || index->kind == OBJECT_UNBOUND)
        return owner->kind == OBJECT_UNBOUND ? owner : index;
    const struct object *item = known_item(frontend, owner, index);
    return item ? item : frontend_unknown(frontend, position);
}

static const struct object *join_tuples(struct frontend *frontend, enum python_operator op, const struct object *left,
                                        const struct object *right)
{
    bool adds = op == OPERATOR_ADD && right->kind == OBJECT_TUPLE;
    if (!adds && (op != OPERATOR_MULTIPLY || !object_is_integer(right) || right->number.integer < 0 ||
                  right->number.integer > LONGEST_TUPLE))
        return NULL;
    int first = left->tuple.count;
    wide_int count = adds ? first + right->tuple.count : first * right->number.integer;
    if (count > LONGEST_TUPLE)
        return NULL;
    struct object *joined = object_tuple(frontend->arena, (int)count);
    joined->tuple.is_list = left->tuple.is_list;
    for (int i = 0; i < count; i++)
        joined->tuple.items[i] = adds && i >= first ? right->tuple.items[i - first] : left->tuple.items[i % first];
    return joined;
}

/* 1, 0 or -1 for ==, is and in. */
static int relation(struct frontend *frontend, enum python_operator op, const struct object *left,
                    const struct object *right)
{
    if (op != OPERATOR_IN && op != OPERATOR_NOT_IN)
        return object_equal_counted(left, right, &frontend->steps);
    int found = right->kind == OBJECT_TUPLE ? 0 : -1;
    for (int i = 0; !found && i < right->tuple.count; i++)
        found = object_equal_counted(left, right->tuple.items[i], &frontend->steps);
    return found;
}

/* Explains arithmetic on numbers that has failed. NULL if its size was not the reason. */
static const struct object *overflow(struct frontend *frontend, enum python_operator op, const struct object *left,
                                     const struct object *right, struct position position)
{
    bool grows = op == OPERATOR_ADD || op == OPERATOR_SUBTRACT || op == OPERATOR_MULTIPLY ||
                 ((op == OPERATOR_POWER || op == OPERATOR_SHIFT_LEFT) && right->number.integer > 0);
    if (!grows || !object_is_integer(left) || !object_is_integer(right))
        return NULL;
    struct object *unbound =
        object_unbound(frontend->arena, position, "'%s' does not fit in the 128 bits that constants are worked out in",
                       position_quote(frontend->arena, position));
    unbound->unbound.is_too_large = true;
    return unbound;
}

/* ctypes' c_float * 3, which puts a new axis first. */
static const struct object *repeat_type(struct frontend *frontend, struct declared_type type,
                                        const struct object *count)
{
    struct object *extents = object_tuple(frontend->arena, type.rank + 1);
    for (int axis = 0; axis <= type.rank; axis++)
        extents->tuple.items[axis] =
            !axis ? count : object_integer(frontend->arena, type.shape ? type.shape[axis - 1] : 0);
    return array_type(frontend, type, extents);
}

/* Arithmetic on vectors and times is left to inference too. */
static const struct object *defer_operator(struct frontend *frontend, enum python_operator op,
                                           const struct object *left, const struct object *right,
                                           struct position position)
{
    static const char *const paths[OPERATOR_OR + 1] = {[OPERATOR_ADD] = "operator.add",
                                                       [OPERATOR_SUBTRACT] = "operator.sub",
                                                       [OPERATOR_MULTIPLY] = "operator.mul",
                                                       [OPERATOR_DIVIDE] = "operator.truediv"};
    struct arguments both = {2, (const struct object *[]){left, right}, (const char *[]){NULL, NULL}};
    return paths[op]
               ? object_deferred(frontend->arena, object_text(frontend->arena, OBJECT_PATH, paths[op]), &both, position)
               : NULL;
}

const struct object *frontend_binary(struct frontend *frontend, enum python_operator op, const struct object *left,
                                     const struct object *right, struct position position)
{
    struct arena *arena = frontend->arena;
    const struct object *result = NULL;
    struct number number;
    bool negated = op == OPERATOR_NOT_EQUAL || op == OPERATOR_IS_NOT || op == OPERATOR_NOT_IN;
    if (left->kind == OBJECT_UNBOUND || right->kind == OBJECT_UNBOUND)
        return left->kind == OBJECT_UNBOUND ? left : right;
    if (operator_is_in(op, GROUP_IDENTITY | GROUP_MEMBERSHIP) ||
        (operator_is_in(op, GROUP_EQUALITY) && left->kind != OBJECT_ARRAY && right->kind != OBJECT_ARRAY)) {
        int holds = relation(frontend, op, left, right);
        frontend_spend(frontend, 0);
        result = holds < 0 ? NULL : object_boolean(arena, holds != negated);
    } else if (left->kind == OBJECT_NUMBER && right->kind == OBJECT_NUMBER) {
        result = number_binary(op, left->number, right->number, &number)
                     ? object_number(arena, number)
                     : overflow(frontend, op, left, right, position);
    } else if (left->kind == OBJECT_ARRAY || right->kind == OBJECT_ARRAY) {
        result = array_binary(arena, op, left, right);
    } else if (left->kind == OBJECT_DEFERRED || right->kind == OBJECT_DEFERRED) {
        result = defer_operator(frontend, op, left, right, position);
    } else if (left->kind == OBJECT_TYPE && op == OPERATOR_MULTIPLY && object_is_integer(right)) {
        result = repeat_type(frontend, left->type, right);
    } else if (left->kind == OBJECT_TUPLE) {
        result = join_tuples(frontend, op, left, right);
    } else if (right->kind == OBJECT_TUPLE && op == OPERATOR_MULTIPLY) {
        result = join_tuples(frontend, op, right, left);
    } else if (left->kind == OBJECT_STRING && right->kind == OBJECT_STRING && op == OPERATOR_ADD &&
               strnlen(left->text, LONGEST_STRING) + strnlen(right->text, LONGEST_STRING) < LONGEST_STRING) {
        result = object_text(arena, OBJECT_STRING, arena_format(arena, "%s%s", left->text, right->text));
    }
    return result ? result : frontend_unknown(frontend, position);
}

static const struct object *evaluate_unary(struct frontend *frontend, const struct node *node,
                                           const struct object *operand)
{
    struct number number;
    if (operand->kind == OBJECT_UNBOUND)
        return operand;
    if (node->op == OPERATOR_NOT)
        return object_truth(operand) < 0 ? NULL : object_boolean(frontend->arena, !object_truth(operand));
    if (operand->kind == OBJECT_ARRAY && node->op == OPERATOR_NEGATE)
        return array_binary(frontend->arena, OPERATOR_MULTIPLY, operand, object_integer(frontend->arena, -1));
    if (operand->kind == OBJECT_NUMBER && number_unary(node->op, operand->number, &number))
        return object_number(frontend->arena, number);
    return NULL;
}

static const struct object *evaluate_items(struct frontend *frontend, struct site site, const struct node *node)
{
    struct object *tuple = object_tuple(frontend->arena, node->children.count);
    tuple->kind = node->kind == NODE_SLICE        ? OBJECT_SLICE
                  : node->kind == NODE_DICTIONARY ? OBJECT_DICTIONARY
                                                  : OBJECT_TUPLE;
    tuple->tuple.is_list = node->kind == NODE_LIST;
    for (int i = 0; i < node->children.count; i++) {
        const struct node *item = node_child(node, i);
        if (item && item->kind == NODE_STAR)
            return NULL;
        tuple->tuple.items[i] =
            item ? frontend_evaluate(frontend, site, item) : object_new(frontend->arena, OBJECT_NONE);
    }
    return tuple;
}

static const struct object *evaluate_choice(struct frontend *frontend, struct site site, const struct node *node)
{
    const struct object *first = frontend_evaluate(frontend, site, node_child(node, 0));
    int truth = object_truth(first);
    if (truth < 0)
        return first->kind == OBJECT_UNBOUND ? first : NULL;
    if (node->kind == NODE_CONDITIONAL)
        return frontend_evaluate(frontend, site, node_child(node, truth ? 1 : 2));
    return truth == (node->op == OPERATOR_OR) ? first : frontend_evaluate(frontend, site, node_child(node, 1));
}

static const struct object *evaluate_comparison(struct frontend *frontend, struct site site, const struct node *node)
{
    const struct object *left = frontend_evaluate(frontend, site, node_child(node, 0)), *result = NULL;
    for (int i = 1; i < node->children.count && (!result || object_truth(result) > 0); i++) {
        const struct object *right = frontend_evaluate(frontend, site, node_child(node_child(node, i), 0));
        result = frontend_binary(frontend, node_child(node, i)->op, left, right, node->position);
        left = right;
    }
    return result;
}

static const struct object *evaluate_call(struct frontend *frontend, struct site site, const struct node *node)
{
    const struct node *function = node_child(node, 0);
    const struct object *callee = frontend_evaluate(frontend, site, function), *owner = NULL;
    if (callee->kind == OBJECT_UNBOUND && function->kind == NODE_ATTRIBUTE)
        owner = frontend_evaluate(frontend, site, node_child(function, 0));
    if (callee->kind == OBJECT_UNBOUND && (!owner || !(object_form(owner) || object_is_integer(owner))))
        return callee;
    struct arguments arguments;
    const struct object *failure = frontend_arguments(frontend, site, node, &arguments);
    if (failure || !owner)
        return failure ? failure : frontend_call(frontend, callee, &arguments, node->position);
    /* A method is the library's function of that name, with its owner first. */
    struct arguments with_owner = {arguments.count + 1, arguments.values - 1, arguments.names - 1};
    with_owner.values[0] = owner;
    const char *path = arena_format(frontend->arena, "%s.%s", object_form(owner) ? "numpy" : "int", function->text);
    return frontend_call(frontend, object_text(frontend->arena, OBJECT_PATH, path), &with_owner, node->position);
}

static const struct object *evaluate_lambda(struct frontend *frontend, struct site site, const struct node *node)
{
    struct object *object = object_new(frontend->arena, OBJECT_FUNCTION);
    object->function = (struct function_object){.name = "lambda", .position = node->position, .closure = site};
    object->function.syntax = NEW(frontend->arena, struct function_syntax);
    object->function.syntax->header = object->function.syntax->whole = node;
    return object;
}

static const struct object *evaluate_attribute(struct frontend *frontend, struct site site, const struct node *node)
{
    const char *dotted = frontend->settings->binding_count ? syntax_dotted_name(frontend->arena, node) : NULL;
    const struct object *bound = dotted ? frontend_outside_value(frontend, dotted) : NULL;
    if (bound)
        return bound;
    return frontend_attribute(frontend, frontend_evaluate(frontend, site, node_child(node, 0)), node->text,
                              node->position);
}

static const struct object *evaluate_node(struct frontend *frontend, struct site site, const struct node *node)
{
    struct arena *arena = frontend->arena;
    struct number number;
    const struct object *first;
    switch (node->kind) {
    case NODE_NAME:
        return frontend_lookup(frontend, site, node->text);
    case NODE_NUMBER:
        return number_parse(node->text, &number) ? object_number(arena, number) : NULL;
    case NODE_STRING:
        return object_text(arena, OBJECT_STRING, node->text);
    case NODE_SINGLETON:
        if (node->text[0] == 'T' || node->text[0] == 'F')
            return object_boolean(arena, node->text[0] == 'T');
        return object_new(arena, node->text[0] == 'N' ? OBJECT_NONE : OBJECT_ELLIPSIS);
    case NODE_TUPLE:
    case NODE_LIST:
    case NODE_DICTIONARY:
    case NODE_SLICE:
        return evaluate_items(frontend, site, node);
    case NODE_ATTRIBUTE:
        return evaluate_attribute(frontend, site, node);
    case NODE_SUBSCRIPT:
        first = frontend_evaluate(frontend, site, node_child(node, 0));
        return frontend_subscript(frontend, first, frontend_evaluate(frontend, site, node_child(node, 1)),
                                  node->position);
    case NODE_CALL:
        return evaluate_call(frontend, site, node);
    case NODE_UNARY:
        return evaluate_unary(frontend, node, frontend_evaluate(frontend, site, node_child(node, 0)));
    case NODE_BINARY:
        first = frontend_evaluate(frontend, site, node_child(node, 0));
        return frontend_binary(frontend, node->op, first, frontend_evaluate(frontend, site, node_child(node, 1)),
                               node->position);
    case NODE_LOGICAL:
    case NODE_CONDITIONAL:
        return evaluate_choice(frontend, site, node);
    case NODE_COMPARE:
        return evaluate_comparison(frontend, site, node);
    case NODE_FUNCTION:
        return evaluate_lambda(frontend, site, node);
    case NODE_COMPREHENSION:
        return frontend_comprehension(frontend, site, node);
    default: /* statements, and what needs a running program */
        return NULL;
    }
}

const struct object *frontend_evaluate(struct frontend *frontend, struct site site, const struct node *node)
{
    frontend_spend(frontend, STEPS_FOR_A_NODE);
    const struct object *value = ++frontend->depth <= LIMIT_NESTING ? evaluate_node(frontend, site, node)
                                                                    : frontend_too_deep(frontend, node->position);
    frontend->depth--;
    bool only_names = node->kind == NODE_NAME || node->kind == NODE_SUBSCRIPT ||
                      (node->kind == NODE_ATTRIBUTE && !text_equal(node->text, "T"));
    if (value && value->kind == OBJECT_ARRAY && !only_names)
        frontend_spend(frontend, 2 * value->array.size);
    return value ? value : frontend_unknown(frontend, node->position);
}

const struct object *frontend_evaluate_range(struct frontend *frontend, struct site site, struct token_range range)
{
    frontend_spend(frontend, STEPS_FOR_A_NODE * (int64_t)(range.end - range.first));
    const struct node *node = syntax_parse(frontend->report, range, GOAL_EXPRESSION, true);
    return node ? frontend_evaluate(frontend, site, node)
                : frontend_unknown(frontend, token_position(range.tokens, range.first));
}

const struct object *frontend_evaluate_type_text(struct frontend *frontend, const char *text)
{
    static const char imports[] = "from krn import *\nfrom numba import *\nfrom ctypes import *\nfrom opencl import *\n"
                                  "import ctypes, opencl, opencl as cl, clyther as cly, clyther.runtime as clrt\n"
                                  "from opencl import global_memory, constant_memory\n";
    struct frame *names = map_get(&frontend->modules, imports);
    if (!names) {
        names = frontend_open(frontend, source_from_text(frontend->arena, "types.py", imports));
        names->outer = frontend_caller_site(frontend); /* for a class of the file's in cl.global_memory(Point) */
        map_put(frontend->arena, &frontend->modules, imports, names);
    }
    const struct node *node = syntax_parse_text(frontend->report, "<type>", text, true);
    if (!node)
        return object_unbound(frontend->arena, (struct position){0}, "'%s' is not a type", text);
    const struct object *type = frontend_evaluate(frontend, frame_end(names), node);
    /* It may name one of the file's own classes or types. */
    const struct object *own =
        type->kind == OBJECT_UNBOUND ? frontend_evaluate(frontend, frontend_caller_site(frontend), node) : type;
    return own->kind == OBJECT_TYPE || own->kind == OBJECT_CLASS ? own : type;
}
