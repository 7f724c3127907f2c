#include "ir/compound.h"

const struct compound *compound_number(struct arena *arena, krn_type type)
{
    struct compound *number = NEW(arena, struct compound);
    *number = (struct compound){.type = type, .numbers = 1, .size = type_size(type), .alignment = type_size(type)};
    return number;
}

static int64_t round_up(int64_t bytes, int64_t alignment)
{
    return (bytes + alignment - 1) / alignment * alignment;
}

static struct compound *lay_out(struct arena *arena, struct compound compound, bool has_offsets)
{
    int64_t end = 0;
    compound.alignment = 1;
    for (struct member *member = compound.members; member < compound.members + compound.count; member++) {
        const struct compound *part = member->compound;
        member->offset = has_offsets ? member->offset : round_up(end, part->alignment);
        if (member->offset < end || member->offset % part->alignment)
            return NULL;
        compound.has_gaps |= member->offset > end || part->has_gaps;
        compound.numbers += part->numbers;
        compound.alignment = part->alignment > compound.alignment ? part->alignment : compound.alignment;
        end = member->offset + part->size;
    }
    compound.size = has_offsets ? compound.size : round_up(end, compound.alignment);
    compound.has_gaps |= compound.size > end;
    return compound.numbers && compound.size % compound.alignment == 0 ? arena_copy(arena, &compound, sizeof compound)
                                                                       : NULL;
}

const struct compound *compound_of_type(struct arena *arena, krn_type type, int width)
{
    const struct compound *number = compound_number(arena, type_part(type));
    if (!width && !type_is_complex(type))
        return number;
    struct compound compound = {
        .kind = width ? COMPOUND_VECTOR : COMPOUND_COMPLEX, .type = number->type, .count = width ? width : 2};
    compound.members = NEW_ARRAY(arena, struct member, compound.count);
    for (int i = 0; i < compound.count; i++) {
        compound.members[i].compound = number;
        compound.members[i].name = !width       ? (i ? "imag" : "real")
                                   : width <= 4 ? arena_string(arena, &"xyzw"[i], 1)
                                                : arena_format(arena, "s%x", i);
    }
    return lay_out(arena, compound, false);
}

const struct compound *compound_array(struct arena *arena, const struct compound *element, int64_t count)
{
    struct compound *array = NEW(arena, struct compound);
    *array = (struct compound){.kind = COMPOUND_ARRAY,
                               .count = count,
                               .members = NEW(arena, struct member),
                               .numbers = element->numbers * count,
                               .size = element->size * count,
                               .alignment = element->alignment,
                               .has_gaps = element->has_gaps};
    array->members->compound = element;
    return array;
}

const struct compound *compound_struct(struct arena *arena, const char *name, int count, struct member *members,
                                       int64_t size)
{
    struct compound compound = {
        .kind = COMPOUND_STRUCT, .name = name, .count = count, .members = members, .size = size};
    return lay_out(arena, compound, size > 0);
}

const struct whole *whole_of_array(struct arena *arena, const struct memory *memory)
{
    const struct compound *compound = memory->compound ? memory->compound : compound_number(arena, memory->type);
    if (compound->type != memory->type || type_is_half(memory->type))
        return NULL;
    /* The axes, from the innermost. A stride counts numbers, and the next one out is a multiple of it. */
    for (int axis = memory->rank - 1; axis >= 0; axis--) {
        int64_t span = axis ? memory->strides[axis - 1] : memory->length;
        compound = span ? compound_array(arena, compound, span / compound->numbers) : compound;
    }
    if (compound->numbers != memory->length)
        compound = compound_array(arena, compound_number(arena, memory->type), memory->length);
    return arena_copy(arena, &(struct whole){memory->name, compound}, sizeof(struct whole));
}

bool compound_equal(const struct compound *one, const struct compound *other)
{
    if (one == other)
        return true;
    bool same = one->kind == other->kind && one->type == other->type && one->count == other->count &&
                one->size == other->size && text_equal(one->name, other->name);
    for (int64_t i = 0; same && i < (one->kind == COMPOUND_ARRAY ? 1 : one->count); i++)
        same = text_equal(one->members[i].name, other->members[i].name) &&
               one->members[i].offset == other->members[i].offset &&
               compound_equal(one->members[i].compound, other->members[i].compound);
    return same;
}

int64_t compound_step(const struct compound *compound, int64_t *place)
{
    int64_t index = 0;
    if (compound->kind == COMPOUND_ARRAY) {
        index = *place / compound->members->compound->numbers;
        *place %= compound->members->compound->numbers;
        return index;
    }
    for (; *place >= compound->members[index].compound->numbers; index++)
        *place -= compound->members[index].compound->numbers;
    return index;
}
