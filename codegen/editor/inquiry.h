/* An editor's questions. Nothing is kept between two of them: each reads the text again, with the compiler's own front
 * end and inference, so an editor cannot disagree with a compilation.
 *
 * What the text alone tells, such as where a name is defined, comes from tokens and the outline, which need no valid
 * syntax. Types come from a *survey*, which infers every kernel that has types while a *probe* watches one expression.
 */
#ifndef KRN_CODEGEN_EDITOR_INQUIRY_H
#define KRN_CODEGEN_EDITOR_INQUIRY_H

#include "codegen/program.h"
#include "ir/infer/builtin_help.h"

struct inquiry {
    struct arena arena; /* outlasts its jobs */
    const struct settings *settings;
    krn_document *documents; /* with plain newlines. The first is the one asked about */
    int document_count;
    int offset; /* of the cursor */
    struct text answer;
    bool is_too_large; /* the first document, even to be outlined */
};

/* A stretch of a file, as an editor counts. */
struct span {
    const char *file; /* NULL for no place */
    int document;     /* or -1 */
    int line, column, end_line, end_column;
};

/* ---- inquiry.c ---- */

/* Runs a job with this document as the main file. Running out of memory ends the inquiry; other faults end the job. */
void inquiry_run(struct inquiry *inquiry, int document, void (*work)(struct job *job, void *state), void *state);

/* The document that a source was read from, or -1. */
int inquiry_document(const struct inquiry *inquiry, const struct source *source);

struct span inquiry_span(struct inquiry *inquiry, struct position position);

/* These add JSON to the answer. A key, and an item that `answer_open` starts, get the comma that they need. */
void answer_open(struct inquiry *inquiry, const char *key, char bracket);
void answer_close(struct inquiry *inquiry, char bracket);
void answer_text(struct inquiry *inquiry, const char *key, const char *text); /* nothing for NULL */
void answer_number(struct inquiry *inquiry, const char *key, int number);
void answer_range(struct inquiry *inquiry, const char *key, struct span span);
void answer_place(struct inquiry *inquiry, struct span span); /* its file too */

/* ---- survey.c ---- */

struct inference;
struct value;

struct survey {
    struct inquiry *inquiry;

    /* Each of these may be NULL. `sees` is told of every expression with its value, and of every statement with none.
     */
    void (*starts)(struct survey *survey); /* an inference, perhaps again */
    void (*sees)(struct survey *survey, struct inference *inference, const struct node *node,
                 const struct value *value);
    /* Takes the report's items, after each step. `subject` is the name of the function at hand, and `comment` the one
     * that gave its types. With this, the compiler's passes run too. */
    void (*reports)(struct survey *survey, struct job *job, struct position subject, struct position comment);

    int instance; /* numbers the kernels, and the lists of types of each */
};

/* Marks the note for a kernel with no types. */
extern const char survey_untyped[];

void survey_run(struct survey *survey, int document);

/* ---- subject.c ---- */

/* The name at the cursor, as far as the text alone explains it. */
struct subject {
    const struct tokens *tokens;
    const struct scope *scope;
    struct site site;
    const char *name;
    int token;                   /* of the name, or where it would be */
    bool is_member;              /* it follows a dot, or `from MODULE import` */
    bool is_module;              /* it starts a module's name in an import */
    struct position owner_text;  /* before the dot */
    const struct object *owner;  /* NULL unless the text fixes it */
    const struct object *object; /* likewise */
    struct position definition;
    const struct binding *binding; /* of that, if it has one */
    bool is_local;
};

static inline const struct tokens *job_tokens(const struct job *job)
{
    return job->frontend.main->scope->header.tokens;
}

/* The last token with text that starts before the offset, or -1. */
int token_before(const struct tokens *tokens, int offset);

/* As token_nesting, but an opening bracket counts even if it is never closed. */
int bracket_at(const struct tokens *tokens, int index);

/* The opening bracket that the token after `index` lies in, within its statement. Else -1. */
int bracket_around(const struct tokens *tokens, int index);

/* The first token of the logical line. */
int line_start(const struct tokens *tokens, int index);

/* From the first token to the last that has text. */
struct position range_position(struct token_range range);

/* The innermost definition that a place belongs to, by its indentation if it is on a blank line. */
const struct scope *scope_at(const struct scope *scope, int offset);

/* The token at which a binding spells its name. */
struct position binding_name(const struct binding *binding);

/* For a name that starts at this offset, or that would. */
struct subject subject_at(struct job *job, int offset, const char *name);

/* The body of the function or the class that it names, or NULL. */
const struct scope *subject_body(const struct subject *subject);

/* Where a function or a class defines what a keyword argument names. No position if it has no such parameter. */
struct position subject_find_parameter(struct frontend *frontend, const struct scope *callee, const char *name);

/* Where a module or a class defines a name. */
void subject_find_member(struct frontend *frontend, struct subject *subject, const struct object *owner);
void subject_find_in_class(struct frontend *frontend, struct subject *subject, const struct class_object *class);

/* ---- entries.c ---- */

/* All that is shown of a name. It lies in the inquiry's arena. */
struct entry {
    const char *name, *kind;
    const char *label, *help; /* the first is code, such as a signature. Both may be NULL */
    struct span definition;
    LIST(const char *) parameters; /* each is a part of the label */
    bool is_callable;
};

struct entries {
    LIST(struct entry) list;
    struct map names; /* as a set */
};

struct entry entry_of_subject(struct inquiry *inquiry, const struct subject *subject);

/* What can follow a dot. With a name, only that one is added. */
void entries_of_object(struct inquiry *inquiry, struct frontend *frontend, const struct object *owner, const char *name,
                       struct entries *entries);
void entries_of_value(struct inquiry *inquiry, struct inference *inference, const struct value *owner, const char *name,
                      struct entries *entries);
void entries_of_any_array(struct inquiry *inquiry, struct entries *entries);

/* What can follow `import`: the libraries, and the open files that the first can find. */
void entries_of_modules(struct inquiry *inquiry, struct frontend *frontend, struct entries *entries);

/* The names that can be read where the subject stands. */
void entries_in_scope(struct inquiry *inquiry, struct frontend *frontend, const struct subject *subject,
                      struct entries *entries);

/* ---- repair.c. What these leave of the text keeps its line and its column. ---- */

/* Closes each bracket that is left open where its statement ends, by the indentation. It moves the cursor along. */
void repair_brackets(struct inquiry *inquiry);

/* Blanks the lines that keep the function at the offset from parsing. False if the offset's own line is one. */
bool repair_function(struct inquiry *inquiry, int offset);

/* Makes an expression the last statement of its function, whatever half-written statement it stands in. */
void repair_isolate(struct inquiry *inquiry, int offset, int length);

/* ---- probe.c ---- */

struct types {
    LIST(const char *) list; /* without repeats */
};

/* The types of the name, the attribute, the number or the bracketed expression that ends with this token, and of a
 * call of it. For the name in a `def` they are the function's headers, with types. */
void probe_types(struct inquiry *inquiry, int offset, int length, struct types *values, struct types *results);

/* As entries_of_value, for the expression at this place. It changes the first document. */
void probe_members(struct inquiry *inquiry, int offset, int length, const char *name, struct entries *entries);

/* ---- A function for each question ---- */

void answer_diagnostics(struct inquiry *inquiry);
void answer_symbols(struct inquiry *inquiry);
void answer_hover(struct inquiry *inquiry);
void answer_signature(struct inquiry *inquiry);
void answer_completion(struct inquiry *inquiry);
void answer_definition(struct inquiry *inquiry);

#endif
