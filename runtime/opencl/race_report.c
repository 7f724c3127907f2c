/* Turns Oclgrind's log into an error in the user's terms. A race is logged so, where each access ends in its label:
 *
 *     Read-write data race at local memory address 0x1000000000004
 *         Kernel: shift
 *
 *         First entity:  Global(1,0,0) Local(1,0,0) Group(0,0,0)
 *           store float %7, float addrspace(3)* %arrayidx, align 4
 *         At line 1 (column 2) of krn 3 -1:
 *         ...
 *         Second entity: ... */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/opencl/races.h"
#include "support/text.h"

/* An address has the number of its buffer above this many bits. */
enum { OFFSET_BITS = 48, LOG_PIECE = 1 << 16, ELEMENT_TEXT_SIZE = 512 };

/* ---- Reading ---- */

/* Reads the integers that follow `lead` in the text, each after one character. */
static bool read_numbers(const char *text, const char *lead, int count, int64_t *numbers)
{
    char *at = strstr(text, lead);
    at = at ? at + strlen(lead) - 1 : NULL;
    for (int i = 0; at && i < count; i++)
        numbers[i] = *at ? strtoll(at + 1, &at, 10) : 0;
    return at;
}

static bool read_access(const char *text, struct race_access *access)
{
    int64_t label[2];
    const char *instruction = strchr(text, '\n');
    if (!instruction || !read_numbers(text, "Global(", 3, access->thread) ||
        !read_numbers(text, "Group(", 3, access->block) || !read_numbers(text, ") of " RACE_LABEL, 2, label))
        return false;
    access->site = (int)label[0];
    access->argument = (int)label[1];
    access->verb = text_after(instruction + strspn(instruction, "\n\t "), "store ") ? "writes"
                   : strstr(instruction, " = load ")                                ? "reads"
                                                                                    : "atomically updates";
    return access->site > 0;
}

static void read_message(struct race_findings *findings, char *message)
{
    message += strspn(message, "\n");
    const char *address = strstr(message, " memory address 0x"), *first = strstr(message, "First entity:");
    char *second = strstr(message, "Second entity:");
    if (address && first && second) {
        *second = '\0';
        findings->offset = (int64_t)(strtoull(strchr(address, 'x') + 1, NULL, 16) & (((uint64_t)1 << OFFSET_BITS) - 1));
        findings->has_race =
            read_access(first, &findings->accesses[0]) && read_access(second + 1, &findings->accesses[1]);
    } else if (address && text_after(message, "Invalid ")) {
        findings->has_bad_access = true;
    } else if (text_after(message, "OCLGRIND FATAL ERROR") && !findings->has_failed) {
        const char *reason = message + strcspn(message, "\n");
        reason += strspn(reason, "\n\t ");
        snprintf(findings->failure, sizeof findings->failure, "%.*s", (int)strcspn(reason, "\n"), reason);
        findings->has_failed = true;
    }
}

/* A message's later lines are indented, and its last is a bare tab, as is the one before each entity. NULL if the
 * message is not whole yet. */
static char *message_end(char *message)
{
    char *end = strstr(message, "\n\t\n");
    while (end && end[3] == '\t')
        end = strstr(end + 2, "\n\t\n");
    return end ? end + 2 : NULL;
}

void race_findings_read(struct race_findings *findings, int log)
{
    char piece[LOG_PIECE];
    for (bool has_more = true; has_more && !findings->has_race;) {
        size_t length = scratch_file_read(log, findings->position, piece, sizeof piece - 1);
        piece[length] = '\0';
        has_more = length == sizeof piece - 1;
        char *message = piece;
        for (char *end; !findings->has_race && (end = message_end(message)) && (end[1] || !has_more);
             message = end + 1) {
            *end = '\0';
            read_message(findings, message);
        }
        findings->position += message == piece && has_more ? (int64_t)length : message - piece;
    }
}

/* ---- Reporting ---- */

/* The index of the element at `bytes` in an argument's buffer. With its axes turned to run forwards, each step along
 * one is longer than all the steps along those with shorter strides, as in any view without overlap. */
static void find_index(const struct argument_use *use, const int64_t *facts, int64_t bytes, int64_t *index)
{
    const int64_t *shape = facts + use->fact + ARRAY_SHAPE, *strides = shape + use->rank;
    bool is_done[KRN_MAX_RANK] = {false};
    bytes -= facts[use->fact + ARRAY_OFFSET];
    for (int axis = 0; axis < use->rank; axis++)
        bytes -= strides[axis] < 0 ? strides[axis] * (shape[axis] - 1) * use->element_size : 0;
    int64_t rest = bytes / use->element_size;
    for (int round = 0; round < use->rank; round++) {
        int axis = -1;
        for (int each = 0; each < use->rank; each++)
            axis = !is_done[each] && (axis < 0 || llabs(strides[each]) > llabs(strides[axis])) ? each : axis;
        is_done[axis] = true;
        int64_t steps = strides[axis] && shape[axis] > 1 ? rest / llabs(strides[axis]) : 0;
        rest -= steps * llabs(strides[axis]);
        index[axis] = strides[axis] < 0 ? shape[axis] - 1 - steps : steps;
    }
}

/* As in "element [1, 2] of 'tile'". A site has the array's name, and that of a shared one says how to find the index.
 */
static void describe_element(const struct dispatch *dispatch, const struct race_access *access, int64_t offset,
                             char text[ELEMENT_TEXT_SIZE])
{
    const char *name = dispatch->artifact->fault_sites[access->site - 1].message, *form = strchr(name, '[');
    char index[FAULT_INDEX_SIZE] = "";
    if (form) {
        artifact_write_index(form + strlen("[\1"), offset, index);
    } else if (dispatch->facts && access->argument >= 0) {
        const struct argument_use *use = &dispatch->artifact->arguments[access->argument];
        int64_t indices[KRN_MAX_RANK];
        find_index(use, dispatch->facts, offset, indices);
        size_t length = 0;
        for (int axis = 0; axis < use->rank; axis++)
            length +=
                (size_t)snprintf(index + length, sizeof index - length, "%s%" PRId64, axis ? ", " : "", indices[axis]);
    }
    snprintf(text, ELEMENT_TEXT_SIZE, "%s%s%s'%.*s'", *index ? "element [" : "", index, *index ? "] of " : "",
             (int)strcspn(name, "["), name);
}

#define THREAD_FORMAT "thread (%" PRId64 ", %" PRId64 ", %" PRId64 ")"
#define THREAD_OF(access) (access)->thread[0], (access)->thread[1], (access)->thread[2]

static krn_status report_race(const struct race_findings *findings, const struct dispatch *dispatch, krn_error **error)
{
    const struct artifact *artifact = dispatch->artifact;
    const struct race_access *one = &findings->accesses[0], *other = &findings->accesses[1];
    const struct place *here = &artifact->fault_sites[one->site - 1].place;
    const struct place *there = &artifact->fault_sites[other->site - 1].place;
    char element[ELEMENT_TEXT_SIZE], message[2 * ELEMENT_TEXT_SIZE];
    describe_element(dispatch, one, findings->offset, element);
    snprintf(message, sizeof message,
             "data race on %s: " THREAD_FORMAT " %s it here, and " THREAD_FORMAT " %s it on line %d, in '%.100s'",
             element, THREAD_OF(one), one->verb, THREAD_OF(other), other->verb, there->line, artifact->kernel);
    const char *hint = memcmp(one->block, other->block, sizeof one->block) == 0
                           ? "put a barrier between the two, or make both atomic"
                           : "the threads are in different blocks: use two launches or two arrays, or make both atomic";
    error_add(error, KRN_ERROR_KERNEL,
              &(struct diagnostic){.place = *here, .message = message, .hint = hint, .exception = "RuntimeError"});
    describe_element(dispatch, other, findings->offset, element);
    snprintf(message, sizeof message, THREAD_FORMAT " %s %s here", THREAD_OF(other), other->verb, element);
    return error_add(error, KRN_ERROR_KERNEL,
                     &(struct diagnostic){.is_note = true, .place = *there, .message = message});
}

/* A hand-written kernel could have a #line like a label. */
static bool is_known(const struct artifact *artifact, const struct race_access *access)
{
    return access->site <= artifact->fault_site_count && access->argument < artifact->argument_count;
}

krn_status race_findings_report(const struct race_findings *findings, const struct dispatch *dispatch,
                                krn_error **error)
{
    const struct artifact *artifact = dispatch->artifact;
    if (findings->has_race && is_known(artifact, &findings->accesses[0]) && is_known(artifact, &findings->accesses[1]))
        return report_race(findings, dispatch, error);
    if (findings->has_failed)
        return error_at(error, KRN_ERROR_UNSUPPORTED, &artifact->place, "run it without looking for races",
                        "Oclgrind cannot simulate '%s': %s", artifact->kernel, findings->failure);
    return findings->has_bad_access ? error_at(error, KRN_ERROR_KERNEL, &artifact->place, NULL,
                                               "'%s' reached outside its arrays", artifact->kernel)
                                    : KRN_OK;
}
