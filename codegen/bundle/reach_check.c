/* Searches a launch for a witness, as reach.h describes. For each access it finds choices under which that is made, and
 * then moves one choice at a time for as long as the offset grows. */
#include <inttypes.h>

#include "codegen/bundle/reach.h"

#define UNKNOWN INT64_MIN

/* A choice that is set to this is the last, whatever its count becomes. */
#define LAST INT64_MAX

enum { MOST_CHOICES = 16, MOST_ROUNDS = 4 };

struct choice {
    int step;
    int64_t wanted, count, grain; /* the last two are those of its latest evaluation */
};

struct search {
    const struct reach *reach;
    const int64_t *facts;
    const struct reach_access *access;
    struct choice choices[MOST_CHOICES]; /* those that the access has been seen to rest on */
    int choice_count;
    int64_t seed; /* what a new choice starts as */
    bool is_made;
    int64_t lowest, highest; /* of its offsets so far, if it is made */

    /* A step's value stands while its stamp is the search's. */
    unsigned stamp, stamps[REACH_MOST_STEPS];
    int64_t values[REACH_MOST_STEPS];
};

/* ---- Running the program ---- */

static int64_t evaluate(struct search *search, int index);

static int64_t choose(struct search *search, int index, int64_t count, int64_t grain)
{
    struct choice *choice = search->choices;
    while (choice < search->choices + search->choice_count && choice->step != index)
        choice++;
    if (count <= 0 || choice == search->choices + MOST_CHOICES)
        return count <= 0 ? UNKNOWN : 0;
    if (choice == search->choices + search->choice_count)
        search->choices[search->choice_count++] = (struct choice){.step = index, .wanted = search->seed};
    choice->count = count;
    choice->grain = grain;
    return choice->wanted < count ? choice->wanted : count - 1;
}

static wide_int compute(struct search *search, int index)
{
    const struct reach_step *step = &search->reach->steps.items[index];
    if (step->kind <= REACH_FACT)
        return step->kind == REACH_FACT ? search->facts[step->number] : step->kind ? step->number : UNKNOWN;
    int64_t left = evaluate(search, step->operands[0]);
    if (step->kind == REACH_SELECT && left != UNKNOWN)
        return evaluate(search, step->operands[left ? 1 : 2]);
    int64_t right = evaluate(search, step->operands[1]);
    if (step->kind != REACH_SELECT && (left == UNKNOWN || right == UNKNOWN))
        return UNKNOWN;
    switch (step->kind) {
    case REACH_SELECT:
        return right == evaluate(search, step->operands[2]) ? right : UNKNOWN;
    case REACH_CHOICE:
        return choose(search, index, left, right);
    case REACH_ADD:
        return (wide_int)left + right;
    case REACH_SUBTRACT:
        return (wide_int)left - right;
    case REACH_MULTIPLY:
        return (wide_int)left * right;
    case REACH_FLOOR_DIVIDE:
        return right ? left / right - (left % right != 0 && (left < 0) != (right < 0)) : UNKNOWN;
    case REACH_MODULO:
        return right ? left % right + (left % right != 0 && (left < 0) != (right < 0) ? right : 0) : UNKNOWN;
    case REACH_BIT_AND:
        return left & right;
    case REACH_BIT_OR:
        return left | right;
    case REACH_BIT_XOR:
        return left ^ right;
    case REACH_LESS:
        return left < right;
    case REACH_EQUAL:
        return left == right;
    case REACH_UNKNOWN:
    case REACH_NUMBER:
    case REACH_FACT:
        break;
    }
    return UNKNOWN;
}

static int64_t evaluate(struct search *search, int index)
{
    if (search->stamps[index] != search->stamp) {
        wide_int value = compute(search, index);
        bool fits = type_holds(KRN_INT64, value) && type_holds(search->reach->steps.items[index].type, value);
        search->values[index] = fits ? (int64_t)value : UNKNOWN;
        search->stamps[index] = search->stamp;
    }
    return search->values[index];
}

/* Whether the present choices make the access, and further on than any before them. */
static bool goes_further(struct search *search)
{
    search->stamp++;
    int64_t condition = evaluate(search, search->access->condition);
    int64_t offset = condition && condition != UNKNOWN ? evaluate(search, search->access->offset) : UNKNOWN;
    if (offset == UNKNOWN)
        return false;
    bool is_further = !search->is_made || offset > search->highest;
    search->highest = is_further ? offset : search->highest;
    search->lowest = !search->is_made || offset < search->lowest ? offset : search->lowest;
    search->is_made = true;
    return is_further;
}

/* ---- Moving the choices ---- */

/* It stays there only if that takes the access further. */
static bool try_moving(struct search *search, struct choice *choice, int64_t wanted)
{
    int64_t before = choice->wanted;
    choice->wanted = wanted;
    if (wanted != before && goes_further(search))
        return true;
    choice->wanted = before;
    return false;
}

/* Tries 0, 1, 2, 4 and so on for all the choices at once, and each choice alone at its other end. That passes the
 * guards of a stencil's edges, of a triangle, and of a first or last thread. */
static bool find_start(struct search *search)
{
    for (int64_t seed = 0, most = 1; seed != LAST;) {
        search->seed = seed;
        for (int i = 0; i < search->choice_count; i++)
            search->choices[i].wanted = seed;
        if (goes_further(search))
            return true;
        for (int i = 0; i < search->choice_count; i++) {
            most = search->choices[i].count > most ? search->choices[i].count : most;
            if (try_moving(search, &search->choices[i], seed > 1 ? 0 : LAST))
                return true;
        }
        seed = seed >= most || seed > LAST / 2 ? LAST : seed ? 2 * seed : 1;
    }
    return false;
}

/* Moves a choice that is `at` by halving strides, of no less than `grain`, towards `end`. Returns where it ends. */
static int64_t bisect(struct search *search, struct choice *choice, int64_t at, int64_t end, int64_t grain)
{
    int64_t sign = end < at ? -1 : 1, stride = grain;
    while (stride <= sign * (end - at) / 2)
        stride *= 2;
    for (; stride >= grain; stride /= 2)
        if (stride <= sign * (end - at) && try_moving(search, choice, at + sign * stride))
            at += sign * stride;
    return at;
}

static bool climb(struct search *search, struct choice *choice)
{
    int64_t highest = search->highest;
    goes_further(search); /* for the count that the choice has here */
    int64_t last = choice->count - 1, grain = choice->grain, at = choice->wanted < last ? choice->wanted : last;
    if ((at < last && try_moving(search, choice, LAST)) || (at > 0 && try_moving(search, choice, 0)))
        return true;
    if (at > 0 && try_moving(search, choice, at - 1))
        bisect(search, choice, at - 1, 0, 1);
    else
        bisect(search, choice, grain > 1 ? bisect(search, choice, at, last, grain) : at, last, 1);
    return search->highest > highest;
}

/* The elements that the array must have for the access, as far as one search finds. Inner loops move last, or first. */
static int64_t search_once(struct search *search, bool is_inside_out, int64_t element_size, int64_t elements)
{
    search->choice_count = 0;
    search->is_made = false;
    bool has_moved = find_start(search);
    for (int round = 0; has_moved && round < MOST_ROUNDS; round++) {
        has_moved = false;
        for (int i = 0; i < search->choice_count; i++)
            has_moved |= climb(search, &search->choices[is_inside_out ? search->choice_count - 1 - i : i]);
    }
    if (!search->is_made)
        return 0;
    const struct reach_access *access = search->access;
    wide_int end = (wide_int)search->highest * access->unit + access->bytes;
    /* An index that counts from the end lands before the start of an array that is too short. */
    wide_int from_end = (wide_int)elements * element_size - (wide_int)search->lowest * access->unit;
    wide_int bytes = search->lowest < 0 && from_end > end ? from_end : end;
    return saturate((bytes + element_size - 1) / element_size);
}

/* Neither order serves all. In range(i, n, threads) the last thread may lack the last trip, and in range(i) the first
 * thread does. */
static int64_t elements_needed(struct search *search, const struct reach_access *access, int64_t element_size,
                               int64_t elements)
{
    search->access = access;
    int64_t one = search_once(search, false, element_size, elements);
    int64_t other = one && search->choice_count > 1 ? search_once(search, true, element_size, elements) : 0;
    return one > other ? one : other;
}

krn_status reach_check(const struct reach *reach, const struct artifact *artifact, int argument, const int64_t *facts,
                       krn_error **error)
{
    const struct argument_use *use = &artifact->arguments[argument];
    int64_t elements = 1;
    for (int axis = 0; axis < use->rank; axis++)
        elements = saturate((wide_int)elements * facts[use->fact + ARRAY_SHAPE + axis]);
    /* Only the stamps in use are cleared, since most programs are short. */
    struct search search;
    search.reach = reach;
    search.facts = facts;
    search.stamp = 0;
    for (int i = 0; i < reach->steps.count; i++)
        search.stamps[i] = 0;
    const struct reach_access *worst = NULL;
    int64_t most = elements;
    for (int i = 0; i < reach->accesses.count; i++) {
        const struct reach_access *access = &reach->accesses.items[i];
        int64_t needed = access->fact == use->fact ? elements_needed(&search, access, use->element_size, elements) : 0;
        worst = needed > most ? access : worst;
        most = needed > most ? needed : most;
    }
    if (!worst)
        return KRN_OK;
    return error_at(error, KRN_ERROR_ARGUMENT, &worst->place, NULL,
                    "argument '%s' of '%s' has %" PRId64 " element%s%s, but needs at least %" PRId64
                    " for what this line %s",
                    use->parameter, artifact->kernel, elements, elements == 1 ? "" : "s",
                    use->rank > 1 ? " in all" : "", most, worst->writes ? "writes" : "reads");
}
