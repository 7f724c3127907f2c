/* Joins kernels that were printed apart, so that each helper, table and type stands once.
 *
 *     float square(float x) {...}        int square(int x) {...}            float square(float x) {...}
 *     float cube(float x) {...}     +    float cube(float x) {...}    =>    float cube(float x) {...}
 *     void one() {...}                   void two() {square(1)}             int square_2(int x) {...}
 *                                                                           void one() {...}
 *                                                                           void two() {square_2(1)}
 *
 * It compares text, so it serves whatever the printer may come to define. */
#ifndef KRN_CODEGEN_STANDALONE_MERGE_H
#define KRN_CODEGEN_STANDALONE_MERGE_H

#include "support/map.h"
#include "support/text.h"

struct merger {
    struct arena *arena;
    struct const_map names;  /* that are taken at the file's scope */
    struct const_map known;  /* from a definition's text to its name */
    struct text definitions; /* each before its first use */
    bool is_in_users_file;   /* by the last #line among them */
};

/* Under -g, this keeps krn's own code from counting as the lines after the user's. */
#define NO_USERS_LINE "#line 1 \"<krn>\"\n"

/* Takes a name like `wanted` at the file's scope. */
const char *merge_claim(struct merger *merger, const char *wanted);

/* Adds those of the definitions that are new. Blank lines part them. `user` is the text that will use them. Returns the
 * name that each now has, for merge_rename. */
struct const_map merge_definitions(struct merger *merger, const char *definitions, const char *user);

#define OWN_NAME "\1"

/* Adds one definition, in which OWN_NAME stands for its name, unless it is there. Returns that name. */
const char *merge_define(struct merger *merger, const char *wanted, const char *pattern);

/* Adds each name in the text, outside its comments and strings. */
void merge_gather_words(struct arena *arena, struct const_map *words, const char *text);

/* Leaves comments, strings and members alone. */
const char *merge_rename(struct arena *arena, const char *text, const struct const_map *names);

#endif
