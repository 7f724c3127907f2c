/* What the tokens and the outline tell of a name. None of it needs the text to parse. */
#include "codegen/editor/inquiry.h"

enum { MOST_IMPORTS = 200 }; /* that one search follows, so that a cycle ends */

/* ---- Tokens ---- */

int token_before(const struct tokens *tokens, int offset)
{
    int low = 0, high = tokens->list.count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (tokens->list.items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    while (low && !tokens->list.items[low - 1].length)
        low--;
    return low - 1;
}

int bracket_at(const struct tokens *tokens, int index)
{
    const struct token *token = &tokens->list.items[index];
    return token->kind == TOKEN_FAULT && token->detail == FAULT_OPEN_BRACKET ? 1 : token_nesting(token->kind);
}

int bracket_around(const struct tokens *tokens, int index)
{
    for (int depth = 0; index >= 0 && tokens->list.items[index].length; index--)
        if ((depth += bracket_at(tokens, index)) > 0)
            return index;
    return -1;
}

int line_start(const struct tokens *tokens, int index)
{
    while (index > 0 && tokens->list.items[index - 1].length)
        index--;
    return index;
}

struct position range_position(struct token_range range)
{
    struct position position = token_position(range.tokens, range.first);
    const struct token *first = range.tokens->list.items + range.first, *last = first;
    for (last += range.end > range.first ? range.end - range.first - 1 : 0; last > first && !last->length;)
        last--;
    position.length = last->offset + last->length - position.offset;
    return position;
}

static int kind_of(const struct tokens *tokens, int index)
{
    return index >= 0 && index < tokens->list.count ? token_kind(tokens, index) : TOKEN_END;
}

static int column_of(const char *text, int offset)
{
    int start = offset;
    while (start && text[start - 1] != '\n' && text[start - 1] != '\f')
        start--;
    return offset - start;
}

const struct scope *scope_at(const struct scope *scope, int offset)
{
    const struct tokens *tokens = scope->header.tokens;
    const char *text = tokens->source->text;
    int before = token_before(tokens, offset);
    for (int i = 0; i < scope->bindings.count; i++) {
        const struct binding *binding = scope->bindings.items[i];
        if (!binding->scope || before < binding->statement.first || before >= binding->statement.end)
            continue;
        struct position whole = range_position(binding->statement);
        int end = whole.offset + whole.length;
        if (offset <= end + (int)strcspn(text + end, "\n") || column_of(text, offset) > column_of(text, whole.offset))
            return scope_at(binding->scope, offset);
    }
    return scope;
}

static struct position name_in(struct token_range range, const char *name)
{
    for (int i = range.first; i < range.end; i++)
        if (token_is_word(range.tokens, i, name) && kind_of(range.tokens, i - 1) != '.')
            return token_position(range.tokens, i);
    return token_position(range.tokens, range.first);
}

struct position binding_name(const struct binding *binding)
{
    return name_in(binding->statement, binding->name);
}

/* The first token of the expression that ends with this one and binds as tightly as a dot does. -1 if there is none. */
static int primary_start(const struct tokens *tokens, int last)
{
    while (last >= 0) {
        int kind = token_kind(tokens, last);
        bool is_bracket = token_nesting(kind) < 0;
        int first = is_bracket ? bracket_around(tokens, last - 1) : last, before = kind_of(tokens, first - 1);
        if (first < 0 || (!is_bracket && kind != TOKEN_NAME && kind != TOKEN_STRING))
            return -1;
        if (is_bracket ? before != TOKEN_NAME && token_nesting(before) >= 0 : before != '.')
            return first;
        last = first - (is_bracket ? 1 : 2);
    }
    return -1;
}

/* ---- Definitions ---- */

struct search {
    struct frontend *frontend;
    struct subject *subject;
    int imports;
};

static bool find_in_frame(struct search *search, struct frame *frame, const char *name);

static bool settle(struct search *search, struct position position, const struct binding *binding)
{
    search->subject->definition = position;
    search->subject->binding = binding;
    return true;
}

static bool settle_on_module(struct search *search, const struct object *module)
{
    const struct source *source = module->kind == OBJECT_MODULE ? module->module->scope->header.tokens->source : NULL;
    /* A package with no __init__.py has a made-up one. */
    return source && (source->length || strchr(source->path, '/')) &&
           settle(search, (struct position){source, 1, 0, 0}, NULL);
}

static const struct object *imported_module(struct frontend *frontend, struct frame *frame, struct binding binding)
{
    binding.member = NULL;
    return frontend_import(frontend, frame, &binding);
}

static bool follow_import(struct search *search, struct frame *frame, const struct binding *binding, const char *member)
{
    if (++search->imports > MOST_IMPORTS)
        return false;
    const struct object *module = imported_module(search->frontend, frame, *binding);
    return module->kind == OBJECT_MODULE &&
           ((member && find_in_frame(search, module->module, member)) ||
            (!text_equal(binding->name, "*") &&
             settle_on_module(search, frontend_import(search->frontend, frame, binding))));
}

static bool find_parameter(struct search *search, struct token_range header, const char *name)
{
    for (int i = header.first + 3; i < header.end; i++) {
        i += token_kind(header.tokens, i) == '*' || token_kind(header.tokens, i) == TOKEN_POWER;
        if (token_is_word(header.tokens, i, name))
            return settle(search, token_position(header.tokens, i), NULL);
        i = outline_find((struct token_range){header.tokens, i, header.end}, ',');
    }
    return false;
}

struct position subject_find_parameter(struct frontend *frontend, const struct scope *callee, const char *name)
{
    struct subject found = {0};
    const struct binding *constructor = callee->kind == SCOPE_CLASS ? map_get(&callee->latest, "__init__") : NULL;
    callee = constructor && constructor->scope ? constructor->scope : callee;
    if (map_get(&callee->parameters, name))
        find_parameter(&(struct search){frontend, &found, 0}, callee->header, name);
    for (int i = 0; callee->kind == SCOPE_CLASS && i < callee->annotated.count; i++)
        if (text_equal(callee->annotated.items[i], name))
            return token_position(callee->header.tokens, callee->annotations.items[i].first - 2);
    return found.definition;
}

/* A variable is defined where it first gets a value, and a global where it last does. */
static bool find_in_frame(struct search *search, struct frame *frame, const char *name)
{
    const struct scope *scope = frame->scope;
    if (map_get(&scope->parameters, name) && find_parameter(search, scope->header, name))
        return true;
    const struct binding *binding = map_get(&scope->latest, name);
    while (binding && binding->earlier && scope->kind == SCOPE_FUNCTION)
        binding = binding->earlier;
    if (binding)
        return (binding->kind == BINDING_IMPORT && follow_import(search, frame, binding, binding->member)) ||
               settle(search, binding_name(binding), binding);
    for (int i = 0; i < scope->annotated.count; i++)
        if (text_equal(scope->annotated.items[i], name))
            return settle(search, token_position(scope->header.tokens, scope->annotations.items[i].first - 2), NULL);
    for (binding = map_get(&scope->latest, "*"); binding; binding = binding->earlier)
        if (follow_import(search, frame, binding, name))
            return true;
    return false;
}

static bool find_assigned_field(struct search *search, const struct scope *class, const char *name)
{
    struct token_range body = class->definition->statement;
    for (int i = body.first + 1; i + 1 < body.end; i++)
        if (token_kind(body.tokens, i - 1) == '.' && token_is_word(body.tokens, i, name) &&
            strchr("=:,", token_kind(body.tokens, i + 1) < 128 ? token_kind(body.tokens, i + 1) : ' '))
            return settle(search, token_position(body.tokens, i), NULL);
    return false;
}

void subject_find_in_class(struct frontend *frontend, struct subject *subject, const struct class_object *class)
{
    struct search search = {frontend, subject, 0};
    subject->object = class_field(class, subject->name) < 0 ? class_lookup(frontend, class, subject->name) : NULL;
    for (int i = -1; i < class->ancestors.count; i++) {
        struct frame *body = (i < 0 ? class : class->ancestors.items[i])->frame;
        if (body &&
            (find_in_frame(&search, body, subject->name) || find_assigned_field(&search, body->scope, subject->name)))
            return;
    }
}

static const struct object *if_bound(const struct object *object)
{
    return object && !object_is_unbound(object) ? object : NULL;
}

void subject_find_member(struct frontend *frontend, struct subject *subject, const struct object *owner)
{
    struct search search = {frontend, subject, 0};
    const struct class_object *class = owner->kind == OBJECT_CLASS   ? &owner->class
                                       : owner->kind == OBJECT_TUPLE ? owner->tuple.class
                                                                     : NULL;
    if (class) {
        subject_find_in_class(frontend, subject, class);
        return;
    }
    subject->object = if_bound(frontend_attribute(frontend, owner, subject->name, (struct position){0}));
    if (owner->kind == OBJECT_MODULE && !find_in_frame(&search, owner->module, subject->name) && subject->object)
        settle_on_module(&search, subject->object);
}

/* The outline knows nothing of the names that a comprehension or a lambda binds, so the line is searched for them. */
static bool find_in_line(struct search *search, int index, const char *name)
{
    const struct tokens *tokens = search->subject->tokens;
    bool binds = false;
    int first = line_start(tokens, index);
    for (int i = first + 1; i < tokens->list.count && tokens->list.items[i].length; i++) {
        int kind = token_kind(tokens, i);
        binds = kind == TOKEN_FOR || (kind == TOKEN_LAMBDA && i < index) ||
                (binds && kind != TOKEN_IN && kind != ':' && kind != '=');
        if (binds && token_is_word(tokens, i, name))
            return settle(search, token_position(tokens, i), NULL);
    }
    return false;
}

const struct scope *subject_body(const struct subject *subject)
{
    const struct object *object = subject->object;
    if (subject->binding && subject->binding->scope)
        return subject->binding->scope;
    if (object && object->kind == OBJECT_FUNCTION)
        return object->function.scope;
    return object && object->kind == OBJECT_CLASS && object->class.frame ? object->class.frame->scope : NULL;
}

/* ---- Sites ---- */

static struct frame *frame_of(struct frontend *frontend, const struct scope *scope)
{
    if (!scope->parent)
        return frontend->main;
    const struct binding *definition = scope->definition;
    struct site site = {frame_of(frontend, scope->parent), definition->statement.first, definition->guard, false};
    const struct object *plain = frontend_define_plain(frontend, site, scope);
    return plain->kind == OBJECT_CLASS ? plain->class.frame : frontend_enter(frontend, &plain->function, NULL);
}

static void find_name(struct frontend *frontend, struct subject *subject)
{
    struct search search = {frontend, subject, 0};
    subject->is_local = subject->token >= 0 && find_in_line(&search, subject->token, subject->name);
    if (subject->is_local)
        return;
    /* A class's names are not seen from the functions in it. */
    for (struct frame *frame = subject->site.frame; frame; frame = frame->outer.frame)
        if (frame->scope && (frame == subject->site.frame || frame->scope->kind != SCOPE_CLASS) &&
            find_in_frame(&search, frame, subject->name)) {
            subject->is_local = frame->scope->kind == SCOPE_FUNCTION;
            break;
        }
    /* A variable's number or tuple depends on where it is read, which only inference follows. */
    const struct object *object = if_bound(frontend_lookup(frontend, subject->site, subject->name));
    bool is_fixed = object && (object->kind == OBJECT_PATH || object->kind == OBJECT_MODULE ||
                               object->kind == OBJECT_FUNCTION || object->kind == OBJECT_CLASS);
    subject->object = !subject->is_local || is_fixed ? object : NULL;
}

/* What a chain such as cuda.shared stands for, or NULL. A method's first parameter stands for its class. */
static const struct object *fixed_owner(struct frontend *frontend, const struct subject *of, int first, int last)
{
    const struct tokens *tokens = of->tokens;
    const struct scope *scope = of->scope;
    if (token_kind(tokens, first) != TOKEN_NAME)
        return NULL;
    struct subject base = {.tokens = tokens, .site = of->site, .token = first};
    base.name = token_text(frontend->arena, tokens, first);
    if (first == last && text_equal(base.name, "self") && scope->parent && scope->parent->kind == SCOPE_CLASS)
        return frame_of(frontend, scope->parent)->class;
    find_name(frontend, &base);
    const struct object *object = base.object;
    for (int i = first + 1; object && i < last; i += 2)
        object = token_kind(tokens, i) == '.'
                     ? if_bound(frontend_attribute(frontend, object, token_text(frontend->arena, tokens, i + 1),
                                                   (struct position){0}))
                     : NULL;
    return object;
}

/* The module that the dotted name from this token spells, up to the token `end` at most. */
static const struct object *module_named(struct frontend *frontend, const struct tokens *tokens, int first, int end)
{
    struct text path = {.arena = frontend->arena};
    for (int i = first, kind;
         i < end && ((kind = token_kind(tokens, i)) == TOKEN_NAME || kind == '.' || kind == TOKEN_ELLIPSIS); i++)
        text_add(&path, token_text(frontend->arena, tokens, i));
    struct binding binding = {.statement = {tokens, first, end}, .module = text_string(&path)};
    return path.length ? imported_module(frontend, frontend->main, binding) : NULL;
}

/* False unless the name is a module or a member in an import statement. `before` is the token before the name. */
static bool read_import(struct frontend *frontend, struct subject *subject, int before)
{
    const struct tokens *tokens = subject->tokens;
    int first = line_start(tokens, before), kind = token_kind(tokens, first), start = before + 1;
    if ((kind != TOKEN_FROM && kind != TOKEN_IMPORT) || token_kind(tokens, before) == TOKEN_AS)
        return false;
    struct token_range so_far = {tokens, first, before + 1};
    subject->is_member = true;
    if (kind == TOKEN_FROM && outline_find(so_far, TOKEN_IMPORT) <= before) {
        subject->owner = module_named(frontend, tokens, first + 1, before);
        if (subject->owner && *subject->name)
            subject_find_member(frontend, subject, subject->owner);
        return true;
    }
    while (token_kind(tokens, start - 1) == TOKEN_NAME || token_kind(tokens, start - 1) == '.')
        start--;
    subject->is_module = start == before + 1;
    subject->object = *subject->name ? module_named(frontend, tokens, start, before + 2) : NULL;
    if (subject->object)
        settle_on_module(&(struct search){frontend, subject, 0}, subject->object);
    return true;
}

struct subject subject_at(struct job *job, int offset, const char *name)
{
    struct frontend *frontend = &job->frontend;
    const struct tokens *tokens = job_tokens(job);
    int before = token_before(tokens, offset), kind = kind_of(tokens, before);
    /* A line that ends in a dot, as one does while it is typed, gives no owner to the next. */
    bool continues =
        before >= 0 && (tokens->list.items[before + 1].length || tokens->list.items[before + 1].offset >= offset);
    struct subject subject = {.tokens = tokens, .scope = scope_at(frontend->main->scope, offset), .name = name};
    subject.token = *name ? token_before(tokens, offset + 1) : continues ? before : -1;
    bool is_defined_here = continues && *name && (kind == TOKEN_DEF || kind == TOKEN_CLASS) && subject.scope->parent;
    const struct scope *defined = subject.scope;
    subject.scope = is_defined_here ? subject.scope->parent : subject.scope;
    subject.site = (struct site){
        .frame = frame_of(frontend, subject.scope), .token = before + 1, .late = subject.scope->kind != SCOPE_CLASS};
    if (is_defined_here) {
        subject.binding = defined->definition;
        subject.definition = binding_name(subject.binding);
        subject.object = if_bound(frontend_binding_value(frontend, subject.site.frame, subject.binding));
    } else if (continues && read_import(frontend, &subject, before)) {
        return subject;
    } else if (continues && kind == '.') {
        int first = primary_start(tokens, before - 1);
        subject.is_member = true;
        if (first >= 0) {
            subject.owner_text = range_position((struct token_range){tokens, first, before});
            subject.owner = fixed_owner(frontend, &subject, first, before - 1);
        }
        if (subject.owner && *name)
            subject_find_member(frontend, &subject, subject.owner);
    } else if (*name) {
        find_name(frontend, &subject);
    }
    return subject;
}
