#include "cli/invocation.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/files/output.h"
#include "cli/memory.h"
#include "cli/values/generate.h"
#include "cli/values/value.h"

static const char *const command_names[COMMAND_NONE] = {"run", "tune", "emit", "check", "build", "devices", "lsp"};

/* Sets of commands. */
enum {
    RUN = 1 << COMMAND_RUN,
    TUNE = 1 << COMMAND_TUNE,
    EMIT = 1 << COMMAND_EMIT,
    CHECK = 1 << COMMAND_CHECK,
    BUILD = 1 << COMMAND_BUILD,
    DEVICES = 1 << COMMAND_DEVICES,
    LSP = 1 << COMMAND_LSP,
    LAUNCHING = RUN | TUNE | EMIT | BUILD,
    COMPILING = LAUNCHING | CHECK,
    ALL = COMPILING | DEVICES | LSP | 1 << COMMAND_NONE
};

enum flag {
    FLAG_DEFINE,
    FLAG_INCLUDE,
    FLAG_OPTIMIZE,
    FLAG_REMAP,
    FLAG_CHECKED,
    FLAG_FLOAT32,
    FLAG_LINES,
    FLAG_SIZE,
    FLAG_GRID,
    FLAG_BLOCK,
    FLAG_SHARED,
    FLAG_DEVICE,
    FLAG_SCHEDULE,
    FLAG_TUNE,
    FLAG_SAVE,
    FLAG_TIME,
    FLAG_MAP,
    FLAG_AXIS,
    FLAG_INITIAL,
    FLAG_OUTPUT,
    FLAG_ARCH,
    FLAG_AS,
    FLAG_TARGET,
    FLAG_STANDALONE,
    FLAG_GRADIENT,
    FLAG_EXPLAIN,
    FLAG_AFTER,
    FLAG_JSON,
    FLAG_STDIO,
    FLAG_HELP,
    FLAG_VERSION
};

/* getopt_long returns a long flag as its number plus FIRST_LONG_CODE, an operation's flag as its kind plus
 * FIRST_OPERATION_CODE, and an operand as OPERAND_CODE. */
enum { FLAG_COUNT = FLAG_VERSION + 1, FIRST_LONG_CODE = 256, FIRST_OPERATION_CODE = 512, OPERAND_CODE = 1 };

static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
static const char sizes_form[] = "one to three whole numbers, as in 64,64";

static const struct {
    const char *name;
    unsigned commands;
    const char *form; /* of its value; NULL if it takes none */
} flags[FLAG_COUNT] = {
    [FLAG_DEFINE] = {"-D", COMPILING | LSP, "NAME=VALUE"},
    [FLAG_INCLUDE] = {"-I", COMPILING | LSP, "a folder"},
    [FLAG_OPTIMIZE] = {"-O", COMPILING, "0, as in -O0"},
    [FLAG_REMAP] = {"--remap", COMPILING, "auto, always or never"},
    [FLAG_CHECKED] = {"--checked", COMPILING, NULL},
    [FLAG_FLOAT32] = {"--float32", COMPILING | LSP, NULL},
    [FLAG_LINES] = {"-g", COMPILING, NULL},
    [FLAG_SIZE] = {"--size", LAUNCHING, sizes_form},
    [FLAG_GRID] = {"--grid", LAUNCHING, sizes_form},
    [FLAG_BLOCK] = {"--block", LAUNCHING, "one to three whole numbers above 0, as in 16,16"},
    [FLAG_SHARED] = {"--shared", LAUNCHING, "a number of bytes"},
    [FLAG_DEVICE] = {"--device", LAUNCHING, "auto, or one of cuda, opencl, gpu and cpu, with :N for a later one"},
    [FLAG_SCHEDULE] = {"--schedule", LAUNCHING, "steps, as in 'split lanes(x,4)', or 'KERNEL: steps'"},
    [FLAG_TUNE] = {"--tune", RUN, "auto, 0 or now"},
    [FLAG_SAVE] = {"--save", RUN, "NAME=PATH, where the path ends in .npz, .npy or .png"},
    [FLAG_TIME] = {"--time", RUN, NULL},
    [FLAG_MAP] = {"--map", RUN, "a function's name or a lambda"},
    [FLAG_AXIS] = {"--axis", RUN, "an axis, as in 0 or -1, or all"},
    [FLAG_INITIAL] = {"--initial", RUN, "a number"},
    [FLAG_OUTPUT] = {"-o", BUILD, "a path that ends in .c or .so"},
    [FLAG_ARCH] = {"--arch", BUILD, "a compute capability, as in 90"},
    [FLAG_AS] = {"--as", BUILD, "a name of letters, digits and _, as in f32"},
    [FLAG_STANDALONE] = {"--standalone", EMIT, NULL},
    [FLAG_GRADIENT] = {"--gradient", EMIT | CHECK | BUILD, NULL},
    [FLAG_TARGET] = {"--target", EMIT, "cuda, opencl, ptx or ir"},
    [FLAG_EXPLAIN] = {"--explain", EMIT, NULL},
    [FLAG_AFTER] = {"--after", EMIT, "the name of a pass or a step, or all"},
    [FLAG_JSON] = {"--json", TUNE | CHECK | DEVICES, NULL},
    [FLAG_STDIO] = {"--stdio", LSP, NULL}, /* some clients add it, and there is no other way */
    [FLAG_HELP] = {"--help", ALL, NULL},
    [FLAG_VERSION] = {"--version", ALL, NULL},
};

/* The axis that an operation takes by default is NumPy's. */
static const struct {
    const char *flag;
    bool takes_function;
    enum { NO_AXIS, ALL_AXES, LAST_AXIS } axis;
} operations[OPERATION_NONE] = {
    [OPERATION_ELEMENTWISE] = {"--elementwise", true, NO_AXIS},
    [OPERATION_REDUCE] = {"--reduce", true, ALL_AXES},
    [OPERATION_SCAN] = {"--scan", true, ALL_AXES},
    [OPERATION_SCAN_EXCLUSIVE] = {"--scan-exclusive", true, ALL_AXES},
    [OPERATION_ARGMIN] = {"--argmin", false, ALL_AXES},
    [OPERATION_ARGMAX] = {"--argmax", false, ALL_AXES},
    [OPERATION_SORT] = {"--sort", false, LAST_AXIS},
    [OPERATION_ARGSORT] = {"--argsort", false, LAST_AXIS},
    [OPERATION_SORT_BY_KEY] = {"--sort-by-key", false, LAST_AXIS},
    [OPERATION_SELECT] = {"--select", false, NO_AXIS},
    [OPERATION_NONZERO] = {"--nonzero", false, NO_AXIS},
    [OPERATION_GATHER] = {"--gather", false, ALL_AXES},
    [OPERATION_SCATTER] = {"--scatter", false, ALL_AXES},
};

const char *operation_flag(enum operation_kind kind)
{
    return operations[kind].flag;
}

bool operation_takes_function(enum operation_kind kind)
{
    return operations[kind].takes_function;
}

struct parser {
    struct invocation *invocation;
    struct strings operands;
    size_t assignments; /* among those, after the FILE */
    bool seen[FLAG_COUNT];
};

/* ---- The values of flags ---- */

static bool add(struct strings *strings, const char *string)
{
    strings->items = reallocate(strings->items, strings->count + 1, sizeof *strings->items);
    strings->items[strings->count++] = string;
    return true;
}

static void add_instance(struct parser *parser, const char *name)
{
    struct invocation *invocation = parser->invocation;
    invocation->instances =
        reallocate(invocation->instances, invocation->instance_count + 1, sizeof *invocation->instances);
    invocation->instances[invocation->instance_count++] = (struct instance){name, parser->assignments};
}

static bool is_assignment(const char *text)
{
    return name_length(text) && text[name_length(text)] == '=';
}

static bool is_one_of(const char *text, const char *const *choices)
{
    while (*choices && strcmp(text, *choices) != 0)
        choices++;
    return *choices;
}

static bool is_number(const char *text, uint64_t most)
{
    uint64_t number = 0;
    return scan_count(&text, most, &number) && !*text;
}

static bool is_device(const char *text)
{
    const char *index = text + strcspn(text, ":");
    char *kind = copy_text(text, (size_t)(index - text));
    bool is_kind = is_one_of(kind, (const char *[]){"cuda", "opencl", "gpu", "cpu", NULL});
    free(kind);
    return strcmp(text, "auto") == 0 || (is_kind && (!*index || is_number(index + 1, INT32_MAX)));
}

static bool is_save(const char *text)
{
    if (!is_assignment(text))
        return false;
    const char *path = text + name_length(text) + 1;
    return format_of(path) != FORMAT_UNKNOWN || output_is_stream(path);
}

/* Fills all `count` sizes; those that the text leaves out are 1. */
static bool parse_sizes(const char *text, uint64_t least, int64_t *sizes, int count)
{
    for (int axis = 0; axis < count; axis++) {
        uint64_t size = 1;
        bool given = axis == 0 || *text == ',';
        if (given && axis)
            text += 1 + strspn(text + 1, " ");
        if (given && (!scan_count(&text, INT64_MAX, &size) || size < least))
            return false;
        sizes[axis] = (int64_t)size;
    }
    return !*text;
}

/* Returns whether the value has the flag's form. */
static bool apply_flag(struct invocation *invocation, enum flag flag, const char *value)
{
    krn_grid *grid = &invocation->grid;
    switch (flag) {
    case FLAG_DEFINE:
        return is_assignment(value) && add(&invocation->bindings, value);
    case FLAG_INCLUDE:
        return *value && add(&invocation->folders, value);
    case FLAG_OPTIMIZE:
        invocation->unoptimized = true;
        return strcmp(value, "0") == 0;
    case FLAG_REMAP:
        invocation->remap = value;
        return is_one_of(value, (const char *[]){"auto", "always", "never", NULL});
    case FLAG_SIZE:
    case FLAG_GRID:
        grid->kind = flag == FLAG_SIZE ? KRN_GRID_THREADS : KRN_GRID_BLOCKS;
        return parse_sizes(value, 0, grid->count, 3);
    case FLAG_BLOCK:
        return parse_sizes(value, 1, grid->block, 3);
    case FLAG_SHARED:
        return parse_sizes(value, 0, &grid->shared_bytes, 1);
    case FLAG_DEVICE:
        invocation->device = value;
        return is_device(value);
    case FLAG_SCHEDULE:
        return *value && add(&invocation->schedules, value);
    case FLAG_TUNE:
        invocation->tune = value;
        return is_one_of(value, (const char *[]){"auto", "0", "now", NULL});
    case FLAG_AFTER:
        invocation->after = value;
        return *value;
    case FLAG_SAVE:
        return is_save(value) && add(&invocation->saves, value);
    case FLAG_TARGET:
        invocation->target = value;
        return is_one_of(value, (const char *[]){"cuda", "opencl", "ptx", "ir", NULL});
    case FLAG_AXIS:
        invocation->axis = strcmp(value, "all") == 0 ? KRN_ALL_AXES : (int)strtol(value, NULL, 10);
        return strcmp(value, "all") == 0 || is_number(value + (*value == '-'), KRN_MAX_RANK);
    case FLAG_INITIAL:
        free(invocation->initial);
        invocation->initial = format_text("initial=%s", value);
        return *value;
    case FLAG_MAP:
        invocation->map = value;
        return *value;
    case FLAG_OUTPUT:
        invocation->output = value;
        return strrchr(value, '.') && is_one_of(strrchr(value, '.'), (const char *[]){".c", ".so", NULL});
    case FLAG_ARCH:
        return strlen(value) > 1 && is_number(value, 999) && add(&invocation->architectures, value);
    case FLAG_AS:
        return *value && !value[strspn(value, name_characters)];
    case FLAG_LINES:
    case FLAG_STANDALONE:
    case FLAG_GRADIENT:
    case FLAG_CHECKED:
    case FLAG_FLOAT32:
    case FLAG_TIME:
    case FLAG_EXPLAIN:
    case FLAG_JSON:
    case FLAG_STDIO:
    case FLAG_HELP:
    case FLAG_VERSION:
        break;
    }
    return true;
}

/* ---- Words ---- */

static bool is_long(int flag)
{
    return flags[flag].name[1] == '-';
}

/* The flag for a code from getopt_long, or -1. */
static int flag_of(int code)
{
    if (code >= FIRST_LONG_CODE)
        return code - FIRST_LONG_CODE;
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        if (!is_long(flag) && flags[flag].name[1] == code)
            return flag;
    }
    return code == 'h' ? FLAG_HELP : -1;
}

static bool refuse_flag(const char *word)
{
    if (optopt >= FIRST_OPERATION_CODE)
        return FAIL(NULL, "%s takes no value", operations[optopt - FIRST_OPERATION_CODE].flag);
    int flag = flag_of(optopt);
    if (flag >= 0 && flags[flag].form)
        return FAIL(NULL, "%s needs a value: %s", flags[flag].name, flags[flag].form);
    if (flag >= 0)
        return FAIL(NULL, "%s takes no value", flags[flag].name);
    return optopt ? FAIL(NULL, "there is no flag -%c", optopt) : FAIL(NULL, "there is no flag %s", word);
}

static bool take_operand(struct parser *parser, const char *word)
{
    struct invocation *invocation = parser->invocation;
    if (invocation->command != COMMAND_NONE) {
        parser->assignments += parser->operands.count && is_assignment(word);
        return add(&parser->operands, word) && add(&invocation->words_for_build, word);
    }
    if (strcmp(word, "help") == 0) {
        parser->seen[FLAG_HELP] = true;
        return true;
    }
    for (enum command command = COMMAND_RUN; command < COMMAND_NONE; command++) {
        if (strcmp(word, command_names[command]) == 0)
            invocation->command = command;
    }
    return invocation->command != COMMAND_NONE ||
           FAIL(NULL, "'%s' is not a command; the commands are run, tune, emit, check, build, devices and lsp", word);
}

static bool take_operation(struct invocation *invocation, enum operation_kind kind)
{
    if (invocation->operation != OPERATION_NONE && invocation->operation != kind)
        return FAIL(NULL, "give only one of %s and %s", operations[invocation->operation].flag, operations[kind].flag);
    invocation->operation = kind;
    return true;
}

/* The one flag whose value may be left out, so that it has no form in the table. */
static bool take_checks(struct invocation *invocation, const char *value)
{
    invocation->checked = value ? value : "1";
    return !value || strcmp(value, "races") == 0 || FAIL(NULL, "--checked takes races or no value, not '%s'", value);
}

static bool take_word(struct parser *parser, int code, const char *word)
{
    if (code == OPERAND_CODE)
        return take_operand(parser, optarg);
    if (code >= FIRST_OPERATION_CODE)
        return take_operation(parser->invocation, (enum operation_kind)(code - FIRST_OPERATION_CODE));
    int flag = flag_of(code);
    if (flag < 0)
        return refuse_flag(word);
    parser->seen[flag] = true;
    if (flags[flag].commands & BUILD && flag != FLAG_DEVICE) {
        add(&parser->invocation->words_for_build, flags[flag].name);
        if (flags[flag].form)
            add(&parser->invocation->words_for_build, optarg);
    }
    if (flag == FLAG_AS)
        add_instance(parser, optarg);
    if (flag == FLAG_CHECKED)
        return take_checks(parser->invocation, optarg);
    return !flags[flag].form || apply_flag(parser->invocation, (enum flag)flag, optarg) ||
           FAIL(NULL, "%s takes %s, not '%s'", flags[flag].name, flags[flag].form, optarg);
}

static bool read_words(struct parser *parser, int count, char **words)
{
    /* A flag may be cut short. These had one meaning before later flags began like them, and keep it. */
    enum { SHORT_FORMS = 4 };
    struct option options[SHORT_FORMS + FLAG_COUNT + OPERATION_NONE + 1] = {
        {"ar", true, NULL, FIRST_LONG_CODE + FLAG_ARCH},
        {"g", true, NULL, FIRST_LONG_CODE + FLAG_GRID},
        {"gr", true, NULL, FIRST_LONG_CODE + FLAG_GRID},
        {"sc", true, NULL, FIRST_LONG_CODE + FLAG_SCHEDULE}};
    struct option *next = options + SHORT_FORMS;
    for (int kind = 0; kind < OPERATION_NONE; kind++)
        *next++ = (struct option){operations[kind].flag + 2, false, NULL, FIRST_OPERATION_CODE + kind};
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        int takes = flag == FLAG_CHECKED ? optional_argument : flags[flag].form ? required_argument : no_argument;
        if (is_long(flag))
            *next++ = (struct option){flags[flag].name + 2, takes, NULL, FIRST_LONG_CODE + flag};
    }
    /* The leading "-" hands over operands in their order, and the ":" keeps getopt from printing. */
    for (int code; (code = getopt_long(count, words, "-:D:I:O:o:gh", options, NULL)) != -1;) {
        if (!take_word(parser, code, words[optind - 1]))
            return false;
    }
    for (; optind < count; optind++) {
        if (!take_operand(parser, words[optind]))
            return false;
    }
    return true;
}

/* ---- The whole ---- */

static bool check_operation(const struct parser *parser)
{
    const bool *seen = parser->seen;
    struct invocation *invocation = parser->invocation;
    enum operation_kind kind = invocation->operation;
    if (kind == OPERATION_NONE)
        return !(seen[FLAG_AXIS] || seen[FLAG_INITIAL] || seen[FLAG_MAP]) ||
               FAIL(NULL, "--axis, --initial and --map need --reduce, or another array operation that takes them");
    if (invocation->command != COMMAND_RUN)
        return FAIL(NULL, "krn %s does not take %s", command_names[invocation->command], operations[kind].flag);
    if (seen[FLAG_AXIS] && operations[kind].axis == NO_AXIS)
        return FAIL(NULL, "%s takes no --axis", operations[kind].flag);
    if (seen[FLAG_MAP] && kind != OPERATION_REDUCE)
        return FAIL(NULL, "--map needs --reduce");
    if (seen[FLAG_INITIAL] && kind != OPERATION_REDUCE && kind != OPERATION_SCAN_EXCLUSIVE)
        return FAIL(NULL, "--initial needs --reduce or --scan-exclusive");
    if (!seen[FLAG_INITIAL] && kind == OPERATION_SCAN_EXCLUSIVE)
        return FAIL(NULL, "--scan-exclusive needs --initial, the first element of its result");
    if (!seen[FLAG_AXIS] && operations[kind].axis == LAST_AXIS)
        invocation->axis = -1;
    return true;
}

static bool check_emitted_gradient(const bool *seen)
{
    static const struct {
        enum flag flag;
        const char *reason;
    } conflicts[] = {
        {FLAG_STANDALONE, "an adjoint has no launcher; krn build --gradient gives one that a tape launches"},
        {FLAG_SCHEDULE, "each part of an adjoint has its own schedule"},
        {FLAG_CHECKED, "an adjoint leaves the checks to its kernel"},
    };
    for (size_t index = 0; index < sizeof conflicts / sizeof *conflicts; index++)
        if (seen[conflicts[index].flag])
            return FAIL(NULL, "krn emit --gradient does not take %s: %s", flags[conflicts[index].flag].name,
                        conflicts[index].reason);
    return true;
}

static bool check_flags(const struct parser *parser)
{
    const bool *seen = parser->seen;
    enum command command = parser->invocation->command;
    if (command == COMMAND_NONE)
        return FAIL(NULL, "a command is needed: run, tune, emit, check, build, devices or lsp");
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        bool needs_gradient = command == COMMAND_CHECK && flags[flag].commands == LAUNCHING;
        if (seen[flag] && !(needs_gradient ? seen[FLAG_GRADIENT] : flags[flag].commands & 1U << command))
            return FAIL(NULL, "krn %s does not take %s%s", command_names[command], flags[flag].name,
                        needs_gradient ? " without --gradient" : "");
    }
    if (seen[FLAG_SIZE] && seen[FLAG_GRID])
        return FAIL(NULL, "--size counts threads and --grid counts blocks; give only one");
    if (seen[FLAG_GRID] && !seen[FLAG_BLOCK])
        return FAIL(NULL, "--grid counts blocks, so it needs --block; --size counts threads");
    if (command == COMMAND_BUILD && !seen[FLAG_OUTPUT])
        return FAIL(NULL, "krn build needs -o: %s", flags[FLAG_OUTPUT].form);
    if (command == COMMAND_EMIT && !seen[FLAG_TARGET])
        return FAIL(NULL, "krn emit needs --target: %s", flags[FLAG_TARGET].form);
    if (seen[FLAG_AFTER] && strcmp(parser->invocation->target, "ir") != 0)
        return FAIL(NULL, "--after shows the IR, so it needs --target ir");
    if (seen[FLAG_STANDALONE] && !is_one_of(parser->invocation->target, (const char *[]){"cuda", "opencl", NULL}))
        return FAIL(NULL, "--standalone needs --target cuda or --target opencl");
    return command != COMMAND_EMIT || !seen[FLAG_GRADIENT] || check_emitted_gradient(seen);
}

/* Whether an operation's first operand is its function, which is a lambda or a builtin, in place of a FILE. */
static bool is_function(const char *word)
{
    bool is_name = !strpbrk(word, "./=") || (strncmp(word, "math.", strlen("math.")) == 0 && !strpbrk(word, "/="));
    bool is_lambda = strncmp(word, "lambda", strlen("lambda")) == 0 && strchr(word, ':') && !is_assignment(word);
    return is_name || is_lambda;
}

/* Whether a later operand of `krn check` is another FILE. A KERNEL is a name, with dots if it is in a factory. */
static bool is_another_file(const char *word)
{
    const char *ending = strrchr(word, '.');
    return !is_assignment(word) &&
           (word[name_length(word)] ||
            (ending && is_one_of(ending, (const char *[]){".krn", ".py", ".pyw", ".ipynb", ".cu", ".cl", NULL})));
}

static bool check_files(const struct invocation *invocation)
{
    size_t inputs = 0;
    for (size_t index = 0; index < invocation->files.count; index++)
        inputs += strcmp(invocation->files.items[index], "-") == 0;
    if (invocation->command == COMMAND_CHECK && invocation->gradient && (inputs || invocation->files.count > 1))
        return FAIL(NULL, "krn check --gradient takes a single FILE, which is not standard input");
    if (inputs > 1)
        return FAIL(NULL, "standard input can be read only once");
    return !invocation->kernel || invocation->files.count < 2 ||
           FAIL(NULL, "a KERNEL needs a single FILE; if '%s' is a file, write ./%s", invocation->kernel,
                invocation->kernel);
}

static bool assign_operands(const struct parser *parser)
{
    struct invocation *invocation = parser->invocation;
    const struct strings *operands = &parser->operands;
    if (invocation->command == COMMAND_DEVICES || invocation->command == COMMAND_LSP)
        return !operands->count || FAIL(NULL, "krn %s takes no operand, and got '%s'",
                                        command_names[invocation->command], operands->items[0]);
    bool has_file = invocation->operation == OPERATION_NONE || operations[invocation->operation].takes_function;
    if (has_file && !operands->count)
        return FAIL(NULL, "krn %s needs a FILE of kernels", command_names[invocation->command]);
    invocation->file = has_file ? operands->items[0] : NULL;
    if (has_file && invocation->operation != OPERATION_NONE && access(invocation->file, F_OK) != 0) {
        if (is_assignment(invocation->file))
            return FAIL(NULL, "%s needs a function, as in 'lambda a, b: a + b'",
                        operations[invocation->operation].flag);
        if (is_function(invocation->file)) {
            invocation->kernel = invocation->file;
            invocation->is_file_left_out = true;
            invocation->file = "/dev/null"; /* an empty module, which takes -D and the other compiling flags */
        }
    }
    if (has_file)
        add(&invocation->files, invocation->file);
    for (size_t index = has_file; index < operands->count; index++) {
        const char *word = operands->items[index];
        if (is_assignment(word))
            add(&invocation->arguments, word);
        else if (invocation->command == COMMAND_CHECK && is_another_file(word) &&
                 (!strchr(word, '=') || access(word, F_OK) == 0))
            add(&invocation->files, word);
        else if (!has_file)
            return FAIL(NULL, "%s takes no FILE or function, and '%s' is not of the form NAME=VALUE",
                        operations[invocation->operation].flag, word);
        else if (index == 1 && !invocation->kernel &&
                 (!strchr(word, '=') || strncmp(word, "lambda", strlen("lambda")) == 0))
            invocation->kernel = word;
        else
            return FAIL(NULL, "'%s' is not of the form NAME=VALUE", word);
    }
    return check_files(invocation);
}

bool invocation_parse(struct invocation *invocation, int count, char **words)
{
    *invocation = (struct invocation){
        .command = COMMAND_NONE, .operation = OPERATION_NONE, .axis = KRN_ALL_AXES, .grid = krn_automatic()};
    struct parser parser = {.invocation = invocation};
    bool valid = read_words(&parser, count, words);

    const bool *seen = parser.seen;
    invocation->float32 = seen[FLAG_FLOAT32];
    invocation->lineinfo = seen[FLAG_LINES];
    invocation->standalone = seen[FLAG_STANDALONE];
    invocation->gradient = seen[FLAG_GRADIENT];
    invocation->explain = seen[FLAG_EXPLAIN];
    invocation->time = seen[FLAG_TIME];
    invocation->json = seen[FLAG_JSON];
    invocation->help = seen[FLAG_HELP];
    invocation->version = seen[FLAG_VERSION];
    for (int flag = 0; flag < FLAG_COUNT; flag++)
        invocation->has_launch |= seen[flag] && flags[flag].commands == LAUNCHING;

    if (valid && !invocation->help && !invocation->version)
        valid = check_flags(&parser) && check_operation(&parser) && assign_operands(&parser);
    if (!valid && invocation->command == COMMAND_NONE)
        fputs("  hint: see 'krn --help'\n", stderr);
    else if (!valid)
        fprintf(stderr, "  hint: see 'krn %s --help'\n", command_names[invocation->command]);
    free(parser.operands.items);
    return valid;
}

void invocation_free(struct invocation *invocation)
{
    free(invocation->initial);
    free(invocation->instances);
    free(invocation->files.items);
    free(invocation->arguments.items);
    free(invocation->bindings.items);
    free(invocation->saves.items);
    free(invocation->folders.items);
    free(invocation->architectures.items);
    free(invocation->schedules.items);
    free(invocation->words_for_build.items);
}
