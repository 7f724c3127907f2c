/* What is shown of a name, and which names can stand at a place. */
#include <ctype.h>

#include "codegen/editor/inquiry.h"
#include "ir/infer/objects/objects.h"

enum { MOST_STARS = 32, MOST_ENTRIES = 5000 };

/* The text of some tokens on one line. */
static const char *spell(struct arena *arena, struct token_range range)
{
    struct text text = {.arena = arena};
    for (int i = range.first; i < range.end; i++) {
        const struct token *token = &range.tokens->list.items[i];
        if (i > range.first && token[-1].offset + token[-1].length < token->offset &&
            token_nesting(token[-1].kind) <= 0 && token_nesting(token->kind) >= 0)
            text_add(&text, " ");
        text_append(&text, range.tokens->source->text + token->offset, (size_t)token->length);
    }
    return text_string(&text);
}

/* Without its quotes and its indentation, or NULL. */
static const char *docstring(struct arena *arena, const struct scope *scope)
{
    const struct tokens *tokens = scope->header.tokens;
    int at = scope->header.end + 1;
    while (at < scope->definition->statement.end && !tokens->list.items[at].length)
        at++;
    if (at >= scope->definition->statement.end || token_kind(tokens, at) != TOKEN_STRING)
        return NULL;
    const char *from = token_text(arena, tokens, at), *end = from + strlen(from);
    from += strcspn(from, "'\"");
    size_t quotes = end - from >= 6 && from[1] == *from && from[2] == *from ? 3 : 1;
    struct text text = {.arena = arena};
    for (from += quotes, end -= quotes; end > from && isspace((unsigned char)end[-1]);)
        end--;
    for (bool skips = true; from < end; from++) {
        skips = skips && (*from == ' ' || *from == '\t' || (*from == '\n' && !text.length));
        text_append(&text, from, !skips);
        skips |= *from == '\n';
    }
    return text_string(&text);
}

static void take_parameters(struct arena *arena, struct entry *entry, struct token_range header, bool skips_first)
{
    struct token_range rest = {header.tokens, header.first + 3, header.end};
    rest.end = outline_find(rest, ')');
    for (int comma; rest.first < rest.end; rest.first = comma + 1, skips_first = false) {
        comma = outline_find(rest, ',');
        if (!skips_first)
            PUSH(arena, entry->parameters, spell(arena, (struct token_range){rest.tokens, rest.first, comma}));
    }
}

static void label_call(struct arena *arena, struct entry *entry, const char *prefix)
{
    struct text label = {.arena = arena};
    text_format(&label, "%s%s(", prefix, entry->name);
    for (int i = 0; i < entry->parameters.count; i++)
        text_format(&label, "%s%s", i ? ", " : "", entry->parameters.items[i]);
    text_add(&label, ")");
    entry->label = text_string(&label);
    entry->is_callable = true;
}

static void describe_definition(struct arena *arena, struct entry *entry, const struct scope *scope)
{
    entry->help = docstring(arena, scope);
    if (scope->kind == SCOPE_FUNCTION) {
        bool is_method = scope->parent->kind == SCOPE_CLASS;
        entry->kind = is_method ? "method" : "function";
        entry->label = spell(arena, scope->header);
        entry->is_callable = true;
        take_parameters(arena, entry, scope->header, is_method && map_get(&scope->parameters, "self"));
        return;
    }
    const struct binding *constructor = map_get(&scope->latest, "__init__");
    entry->kind = "class";
    if (constructor && constructor->scope)
        take_parameters(arena, entry, constructor->scope->header, true);
    for (int i = 0; !constructor && i < scope->annotated.count; i++) {
        struct token_range field = scope->annotations.items[i];
        field.first -= 2;
        PUSH(arena, entry->parameters, spell(arena, field));
    }
    label_call(arena, entry, "class ");
}

/* False if there is no such builtin. */
static bool describe_builtin(struct arena *arena, struct entry *entry, const char *path)
{
    struct builtin_help help = builtin_help(arena, path);
    bool is_member = text_after(path, "method.");
    entry->help = help.text;
    entry->kind = help.is_callable  ? is_member ? "method" : "function"
                  : is_member       ? "field"
                  : help.is_library ? "module"
                                    : "constant";
    for (int i = 0; i < help.parameters.count; i++)
        PUSH(arena, entry->parameters, help.parameters.items[i]);
    if (help.is_callable)
        label_call(arena, entry, "");
    return help.text || help.is_callable;
}

static void describe_number(struct arena *arena, struct entry *entry, struct number number)
{
    struct text text = {.arena = arena};
    text_format(&text, "%s = ", entry->name);
    if (number.type == KRN_BOOL)
        text_add(&text, number.integer ? "True" : "False");
    else if (type_is_float(number.type))
        text_add_real(&text, number.real, number.type == KRN_FLOAT32);
    else if (type_is_whole(number.type) && number.integer == (int64_t)number.integer)
        text_add_integer(&text, (int64_t)number.integer);
    else
        return;
    entry->label = text_string(&text);
}

struct entry entry_of_subject(struct inquiry *inquiry, const struct subject *subject)
{
    struct arena *arena = &inquiry->arena;
    const struct object *object = subject->object;
    const struct binding *binding = subject->binding;
    struct entry entry = {.name = arena_keep(arena, subject->name),
                          .kind = subject->is_local                           ? "variable"
                                  : subject->is_member && !binding && !object ? "field"
                                                                              : "constant",
                          .definition = inquiry_span(inquiry, subject->definition)};
    const struct scope *defined = subject_body(subject);
    if (binding && binding->kind == BINDING_ASSIGNMENT && !subject->is_local)
        entry.label = position_quote(arena, range_position(binding->statement));
    if (defined) {
        describe_definition(arena, &entry, defined);
    } else if (object && object->kind == OBJECT_PATH) {
        describe_builtin(arena, &entry, object->text);
    } else if (object && object->kind == OBJECT_NUMBER) {
        describe_number(arena, &entry, object->number);
    } else if (object && object->kind == OBJECT_MODULE) {
        entry.kind = "module";
        entry.label = arena_format(arena, "import %s", entry.name);
    } else if (object && object->kind == OBJECT_TYPE) {
        entry.kind = "class";
        entry.label = type_describe(arena, object->type);
        entry.help = "A type. Calling it converts to it, and [:] after it makes the type of an array.";
    }
    return entry;
}

/* ---- Lists ---- */

struct listing {
    struct inquiry *inquiry;
    struct frontend *frontend;
    struct entries *entries;
    const char *only;             /* the one name that is wanted, or NULL */
    const char *unwanted;         /* words, or NULL */
    const struct object *owner;   /* of the names at hand */
    const struct subject *reader; /* or where they are read */
    int stars;
};

/* Whether the name is wanted, and comes for the first time. */
static bool admits(struct listing *listing, const char *name)
{
    struct arena *arena = &listing->inquiry->arena;
    if ((listing->only && !text_equal(name, listing->only)) || text_in_words(name, "* return") ||
        (listing->unwanted && text_in_words(name, listing->unwanted)) || map_get(&listing->entries->names, name) ||
        listing->entries->list.count >= MOST_ENTRIES)
        return false;
    map_put(arena, &listing->entries->names, arena_keep(arena, name), "");
    return true;
}

static void add_subject(struct listing *listing, const struct subject *subject)
{
    struct entry entry = entry_of_subject(listing->inquiry, subject);
    PUSH(&listing->inquiry->arena, listing->entries->list, entry);
}

/* A name of a library, if the owner or the reader really has it. */
static void offer_builtin(void *state, const char *name)
{
    struct listing *listing = state;
    struct frontend *frontend = listing->frontend;
    if (!admits(listing, name))
        return;
    const struct object *object = listing->reader
                                      ? frontend_lookup(frontend, listing->reader->site, name)
                                      : frontend_attribute(frontend, listing->owner, name, (struct position){0});
    if (!object_is_unbound(object) && (object->kind != OBJECT_PATH || builtin_help(frontend->arena, object->text).text))
        add_subject(listing, &(struct subject){.name = name, .object = object});
}

static void offer_library(struct listing *listing, const char *path)
{
    /* These work after `math.` too, but each is only C's or NumPy's spelling of a function that is offered anyway. */
    static const char aliases[] = "ldexpf rad2deg deg2rad arcsin arccos arctan arctan2 arcsinh arccosh arctanh tgamma "
                                  "powr mad nearbyint M_PI M_E";
    listing->unwanted = text_equal(path, "math") ? aliases : NULL;
    builtin_each_name(listing->frontend->arena, path, offer_builtin, listing);
    listing->unwanted = NULL;
}

static void offer_frame(struct listing *listing, struct frame *frame)
{
    const struct scope *scope = frame->scope;
    bool is_local = scope->kind == SCOPE_FUNCTION;
    for (int i = 0; i < scope->parameters.capacity; i++)
        if (scope->parameters.slots[i].key && admits(listing, scope->parameters.slots[i].key))
            add_subject(listing, &(struct subject){.name = scope->parameters.slots[i].key, .is_local = true});
    for (int i = scope->bindings.count - 1; i >= 0; i--) {
        const struct binding *binding = scope->bindings.items[i];
        if (!admits(listing, binding->name))
            continue;
        /* Evaluating every assignment would run the host's code, which may take long. */
        const struct object *object =
            binding->kind == BINDING_IMPORT ? frontend_binding_value(listing->frontend, frame, binding) : NULL;
        add_subject(listing, &(struct subject){
                                 .name = binding->name, .object = object, .binding = binding, .is_local = is_local});
    }
    for (const struct binding *star = map_get(&scope->latest, "*"); star && listing->stars++ < MOST_STARS;
         star = star->earlier) {
        const struct object *module = frontend_binding_value(listing->frontend, frame, star);
        if (module->kind == OBJECT_MODULE)
            offer_frame(listing, module->module);
        else if (module->kind == OBJECT_PATH)
            offer_library(listing, module->text);
    }
}

static void offer_in_class(struct listing *listing, const struct class_object *class, const char *name)
{
    struct subject subject = {.name = name, .is_member = true};
    if ((text_after(name, "__") && !listing->only) || !admits(listing, name))
        return;
    subject_find_in_class(listing->frontend, &subject, class);
    add_subject(listing, &subject);
}

static void offer_class(struct listing *listing, const struct class_object *class)
{
    for (int i = 0; i < class->fields.count; i++)
        offer_in_class(listing, class, class->fields.items[i]);
    for (int i = -1; i < class->ancestors.count; i++) {
        const struct frame *body = (i < 0 ? class : class->ancestors.items[i])->frame;
        for (int each = 0; body && each < body->scope->bindings.count; each++)
            offer_in_class(listing, class, body->scope->bindings.items[each]->name);
    }
}

static void offer_attributes(struct listing *listing, const char *library, const char *names)
{
    struct arena *arena = &listing->inquiry->arena;
    for (const char *at = names; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        struct entry entry = {.name = arena_string(arena, at, strcspn(at, " "))};
        if (admits(listing, entry.name) &&
            describe_builtin(arena, &entry, arena_format(arena, "%s%s", library, entry.name)))
            PUSH(arena, listing->entries->list, entry);
    }
}

void entries_of_any_array(struct inquiry *inquiry, struct entries *entries)
{
    offer_attributes(&(struct listing){.inquiry = inquiry, .entries = entries}, "method.", attributes_of_arrays);
}

void entries_of_object(struct inquiry *inquiry, struct frontend *frontend, const struct object *owner, const char *name,
                       struct entries *entries)
{
    struct listing listing = {
        .inquiry = inquiry, .frontend = frontend, .entries = entries, .only = name, .owner = owner};
    if (owner->kind == OBJECT_PATH)
        offer_library(&listing, owner->text);
    else if (owner->kind == OBJECT_MODULE)
        offer_frame(&listing, owner->module);
    else if (owner->kind == OBJECT_CLASS || (owner->kind == OBJECT_TUPLE && owner->tuple.class))
        offer_class(&listing, owner->kind == OBJECT_CLASS ? &owner->class : owner->tuple.class);
    else if (owner->kind == OBJECT_ARRAY)
        offer_attributes(&listing, "method.", attributes_of_arrays);
}

void entries_of_value(struct inquiry *inquiry, struct inference *inference, const struct value *owner, const char *name,
                      struct entries *entries)
{
    struct listing listing = {.inquiry = inquiry, .frontend = inference->frontend, .entries = entries, .only = name};
    owner = owner->kind == VALUE_OPTIONAL ? owner->items[1] : owner;
    if (owner->kind == VALUE_STATIC) {
        entries_of_object(inquiry, inference->frontend, owner->object, name, entries);
        return;
    }
    const struct record *record = owner->kind == VALUE_ARRAY ? owner->view.type.record : NULL;
    record = record_time_name(record) ? NULL : record;
    const struct class_object *class = owner->kind == VALUE_SUPER             ? owner->class
                                       : record && owner->view.type.rank      ? owner->view.type.class
                                       : record || owner->kind == VALUE_TUPLE ? value_class(inference, owner)
                                                                              : NULL;
    if (class)
        offer_class(&listing, class);
    for (int i = 0; record && i < record->field_count; i++)
        if (admits(&listing, record->fields[i].name))
            add_subject(&listing, &(struct subject){.name = record->fields[i].name, .is_member = true});
    offer_attributes(&listing, "method.list.", owner->is_list ? LIST_METHODS : "");
    /* Every number has this method, but only an integer can call it. */
    if (!name && !type_is_whole(owner->kind == VALUE_ARRAY ? owner->view.type.element : owner->type))
        listing.unwanted = "bit_count";
    offer_attributes(&listing, "method.", attributes_of_value(inference, owner));
}

void entries_of_modules(struct inquiry *inquiry, struct frontend *frontend, struct entries *entries)
{
    static const char *const libraries[] = {"math", "cmath", "numpy", "numba", "operator", "krn"};
    struct listing listing = {.inquiry = inquiry, .frontend = frontend, .entries = entries};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (admits(&listing, libraries[i]))
            add_subject(&listing,
                        &(struct subject){.name = libraries[i], .object = frontend_path(frontend, libraries[i])});
    for (int i = 1; i < inquiry->document_count; i++) {
        const char *path = inquiry->documents[i].path, *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
        const char *name = arena_string(&inquiry->arena, file, strcspn(file, "."));
        struct binding binding = {.statement = {frontend->main->scope->header.tokens, 0, 1}, .module = name};
        const struct object *module = text_is_c_name(name) ? frontend_import(frontend, frontend->main, &binding) : NULL;
        if (module && module->kind == OBJECT_MODULE && admits(&listing, name))
            add_subject(&listing, &(struct subject){.name = name, .object = module});
    }
}

void entries_in_scope(struct inquiry *inquiry, struct frontend *frontend, const struct subject *subject,
                      struct entries *entries)
{
    struct listing listing = {.inquiry = inquiry, .frontend = frontend, .entries = entries, .reader = subject};
    for (struct frame *frame = subject->site.frame; frame; frame = frame->outer.frame)
        if (frame->scope && (frame == subject->site.frame || frame->scope->kind != SCOPE_CLASS))
            offer_frame(&listing, frame);
    offer_library(&listing, "builtins");
    if (frontend->main->has_krn_names)
        offer_library(&listing, "krn");
    static const char *const keywords[] = {"and",   "assert", "break", "class", "continue", "def",    "elif", "else",
                                           "False", "for",    "from",  "if",    "import",   "in",     "is",   "lambda",
                                           "None",  "not",    "or",    "pass",  "raise",    "return", "True", "while"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        PUSH(&inquiry->arena, entries->list, (struct entry){.name = keywords[i], .kind = "keyword"});
}
