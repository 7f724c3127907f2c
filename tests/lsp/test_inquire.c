/* krn_inquire's own checks, and the help of every builtin. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ir/infer/builtin_help.h"
#include "ir/infer/inference.h"
#include "krn.h"

/* Adds the paths that lack help, of each library with each name. */
static void require_help(struct text *missing, const char *libraries, const char *names)
{
    for (const char *library = libraries; *(library += strspn(library, " ")); library += strcspn(library, " "))
        for (const char *name = names; *(name += strspn(name, " ")); name += strcspn(name, " ")) {
            const char *path = arena_format(missing->arena, "%.*s%.*s", (int)strcspn(library, " "), library,
                                            (int)strcspn(name, " "), name);
            /* The others are for the preludes, or are Python's special methods. */
            if (*name != '_' && !text_after(path, BLOCK_TOOLS) && !builtin_help(missing->arena, path).text)
                text_format(missing, " %s", path);
        }
}

static void every_builtin_has_a_sentence(void **unused)
{
    (void)unused;
    struct arena arena = {0};
    struct text missing = {.arena = &arena};
    for (const struct builtin *const *table = builtin_tables; *table; table++)
        for (const struct builtin *row = *table; row->names; row++)
            require_help(&missing, row->libraries, row->names);
    for (size_t i = 0; math_at(i); i++)
        require_help(&missing, math_at(i)->rule == RULE_SPECIAL ? "" : "math. numpy. clyther.", math_at(i)->names);
    require_help(&missing, "method.", attributes_of_arrays);
    require_help(&missing, "numba.cuda. krn.", "atomic");
    assert_string_equal(text_string(&missing), "");
    require_help(&missing, "krn.", "no_such_builtin");
    assert_string_equal(text_string(&missing), " krn.no_such_builtin");
    arena_free(&arena);
}

static void refuse(const char *question, const krn_document *documents, size_t count, krn_status wanted)
{
    krn_error *error = NULL;
    assert_null(krn_inquire(question, documents, count, 0, 0, NULL, &error));
    assert_int_equal(krn_error_status(error), wanted);
    assert_null(krn_inquire("symbols", &(krn_document){"k.krn", "", 0}, 1, 0, 0, NULL, &error));
    krn_error_free(error);
    assert_null(krn_inquire(question, documents, count, 0, 0, NULL, NULL));
}

static void bad_arguments_are_refused(void **unused)
{
    (void)unused;
    const krn_document documents[] = {{"k.krn", "", 0}, {"other.krn", NULL, 0}};
    refuse(NULL, documents, 1, KRN_ERROR_ARGUMENT);
    refuse("rename", documents, 1, KRN_ERROR_ARGUMENT);
    refuse("hover", documents, 0, KRN_ERROR_ARGUMENT);
    refuse("hover", NULL, 1, KRN_ERROR_ARGUMENT);
    refuse("hover", documents, 2, KRN_ERROR_ARGUMENT);
    refuse("hover", &(krn_document){"k.krn", "", (size_t)1 << 30}, 1, KRN_ERROR_FILE);
}

static void text_needs_no_terminator_and_the_answer_is_unicode(void **unused)
{
    (void)unused;
    const krn_document document = {"\xFF.krn", "N = 1; M = NOT THIS", strlen("N = 1; M = N")};
    char *answer = krn_inquire("definition", &document, 1, 0, 11, NULL, NULL);
    assert_string_equal(answer, "{\"file\":\"\\ufffd.krn\",\"document\":0,\"range\":[0,0,0,1]}");
    krn_text_free(answer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_builtin_has_a_sentence),
                                       cmocka_unit_test(bad_arguments_are_refused),
                                       cmocka_unit_test(text_needs_no_terminator_and_the_answer_is_unicode)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
