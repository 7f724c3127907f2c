/* Python 3's tokens, for re2c. The text ends in a NUL. */
#include "frontend/syntax.h"
#include "frontend/token.h"

enum { DEEPEST_FORMAT = 16 };

/* Returns the end of the string whose quote is at `at`, or NULL if it is never closed. Since Python 3.12 the fields of
 * a format string may hold strings with the same quote. */
static const char *skip_string(const char *at, bool formatted, int depth)
{
    char quote = *at;
    bool triple = at[1] == quote && at[2] == quote;
    int fields = 0;
    for (at += triple ? 3 : 1; *at && (*at != '\n' || triple || fields); at++) {
        if (fields && (*at == '"' || *at == '\'')) {
            const char *end = depth < DEEPEST_FORMAT ? skip_string(at, at[-1] == 'f', depth + 1) : NULL;
            if (!end)
                return NULL;
            at = end - 1;
        } else if (*at == quote && (!triple || (at[1] == quote && at[2] == quote))) {
            return at + (triple ? 3 : 1);
        } else if (*at == '\\' ? at[1] && at[1] != '{' && at[1] != '}' : !fields && *at == '{' && at[1] == '{') {
            at++;
        } else if (formatted) {
            fields += (*at == '{') - (fields && *at == '}');
        }
    }
    return NULL;
}

static const char *finish(struct token *token, const char *end, int kind, int detail)
{
    token->kind = (short)kind;
    token->detail = (short)detail;
    return end;
}

static const char *scan_string(struct token *token, const char *quote, bool formatted)
{
    const char *end = formatted ? skip_string(quote, true, 0) : NULL;
    if (!end)
        end = skip_string(quote, false, 0);
    if (end)
        return finish(token, end, TOKEN_STRING, 0);
    for (end = quote; *end && *end != '\n';)
        end++;
    return finish(token, end, TOKEN_FAULT, FAULT_OPEN_STRING);
}

#define FOUND(kind, detail) return finish(token, (const char *)cursor, kind, detail)

const char *scanner_next(const char *start, struct token *token)
{
    const unsigned char *cursor = (const unsigned char *)start, *marker = cursor;
    /*!re2c
    re2c:yyfill:enable = 0;
    re2c:define:YYCTYPE = "unsigned char";
    re2c:define:YYCURSOR = cursor;
    re2c:define:YYMARKER = marker;

    // Well-formed UTF-8 from U+00AA on, less the spaces and punctuation of U+2000 to U+207F and U+3000 to U+303F,
    // which come in with pasted code.
    tail = [\x80-\xBF];
    wide = "\xC2" [\xAA\xB5\xB7\xBA] | "\xC3" (tail \ [\x97\xB7]) | [\xC4-\xDF] tail
         | "\xE0" [\xA0-\xBF] tail | "\xE2" [\x82-\x86\xB0-\xBF] tail | "\xE3" [\x81-\xBF] tail
         | [\xE1\xE4-\xEC\xEE] tail tail | "\xED" [\x80-\x9F] tail | "\xEF" [\xA4-\xB7\xBD-\xBF] tail
         | "\xF0" [\x90-\xBF] tail tail | [\xF1-\xF3] tail tail tail;
    letter = [a-zA-Z_] | wide;
    digits = [0-9] ("_"? [0-9])*;
    integer = [1-9] ("_"? [0-9])* | "0" ("_"? "0")*
            | '0x' ("_"? [0-9a-fA-F])+ | '0o' ("_"? [0-7])+ | '0b' ("_"? [01])+;
    point = digits? "." digits | digits ".";
    real = point | (digits | point) 'e' [+-]? digits;

    ('r' | 'u' | 'b' | 'br' | 'rb' | 'ur')? ["'] { return scan_string(token, (const char *)cursor - 1, false); }
    ('f' | 'fr' | 'rf' | 't' | 'tr' | 'rt') ["'] { return scan_string(token, (const char *)cursor - 1, true); }
    integer | real | (real | digits) 'j' { FOUND(TOKEN_NUMBER, 0); }
    digits | digits 'l' { FOUND(TOKEN_FAULT, FAULT_NUMBER); }

    "False" { FOUND(TOKEN_FALSE, 0); }
    "None" { FOUND(TOKEN_NONE, 0); }
    "True" { FOUND(TOKEN_TRUE, 0); }
    "and" { FOUND(TOKEN_AND, 0); }
    "as" { FOUND(TOKEN_AS, 0); }
    "assert" { FOUND(TOKEN_ASSERT, 0); }
    "async" { FOUND(TOKEN_ASYNC, 0); }
    "await" { FOUND(TOKEN_AWAIT, 0); }
    "break" { FOUND(TOKEN_BREAK, 0); }
    "class" { FOUND(TOKEN_CLASS, 0); }
    "continue" { FOUND(TOKEN_CONTINUE, 0); }
    "def" { FOUND(TOKEN_DEF, 0); }
    "del" { FOUND(TOKEN_DEL, 0); }
    "elif" { FOUND(TOKEN_ELIF, 0); }
    "else" { FOUND(TOKEN_ELSE, 0); }
    "except" { FOUND(TOKEN_EXCEPT, 0); }
    "finally" { FOUND(TOKEN_FINALLY, 0); }
    "for" { FOUND(TOKEN_FOR, 0); }
    "from" { FOUND(TOKEN_FROM, 0); }
    "global" { FOUND(TOKEN_GLOBAL, 0); }
    "if" { FOUND(TOKEN_IF, 0); }
    "import" { FOUND(TOKEN_IMPORT, 0); }
    "in" { FOUND(TOKEN_IN, 0); }
    "is" { FOUND(TOKEN_IS, 0); }
    "lambda" { FOUND(TOKEN_LAMBDA, 0); }
    "nonlocal" { FOUND(TOKEN_NONLOCAL, 0); }
    "not" { FOUND(TOKEN_NOT, 0); }
    "or" { FOUND(TOKEN_OR, 0); }
    "pass" { FOUND(TOKEN_PASS, 0); }
    "raise" { FOUND(TOKEN_RAISE, 0); }
    "return" { FOUND(TOKEN_RETURN, 0); }
    "try" { FOUND(TOKEN_TRY, 0); }
    "while" { FOUND(TOKEN_WHILE, 0); }
    "with" { FOUND(TOKEN_WITH, 0); }
    "yield" { FOUND(TOKEN_YIELD, 0); }
    letter (letter | [0-9])* { FOUND(TOKEN_NAME, 0); }

    "+=" { FOUND(TOKEN_AUGMENTED, OPERATOR_ADD); }
    "-=" { FOUND(TOKEN_AUGMENTED, OPERATOR_SUBTRACT); }
    "*=" { FOUND(TOKEN_AUGMENTED, OPERATOR_MULTIPLY); }
    "/=" { FOUND(TOKEN_AUGMENTED, OPERATOR_DIVIDE); }
    "//=" { FOUND(TOKEN_AUGMENTED, OPERATOR_FLOOR_DIVIDE); }
    "%=" { FOUND(TOKEN_AUGMENTED, OPERATOR_MODULO); }
    "**=" { FOUND(TOKEN_AUGMENTED, OPERATOR_POWER); }
    "<<=" { FOUND(TOKEN_AUGMENTED, OPERATOR_SHIFT_LEFT); }
    ">>=" { FOUND(TOKEN_AUGMENTED, OPERATOR_SHIFT_RIGHT); }
    "&=" { FOUND(TOKEN_AUGMENTED, OPERATOR_BIT_AND); }
    "|=" { FOUND(TOKEN_AUGMENTED, OPERATOR_BIT_OR); }
    "^=" { FOUND(TOKEN_AUGMENTED, OPERATOR_BIT_XOR); }
    "@=" { FOUND(TOKEN_AUGMENTED, OPERATOR_MATRIX_MULTIPLY); }
    "==" { FOUND(TOKEN_COMPARISON, OPERATOR_EQUAL); }
    "!=" | "<>" { FOUND(TOKEN_COMPARISON, OPERATOR_NOT_EQUAL); }
    "<" { FOUND(TOKEN_COMPARISON, OPERATOR_LESS); }
    "<=" { FOUND(TOKEN_COMPARISON, OPERATOR_LESS_EQUAL); }
    ">" { FOUND(TOKEN_COMPARISON, OPERATOR_GREATER); }
    ">=" { FOUND(TOKEN_COMPARISON, OPERATOR_GREATER_EQUAL); }
    "**" { FOUND(TOKEN_POWER, 0); }
    "//" { FOUND(TOKEN_FLOOR_DIVIDE, 0); }
    "<<" { FOUND(TOKEN_SHIFT_LEFT, 0); }
    ">>" { FOUND(TOKEN_SHIFT_RIGHT, 0); }
    ":=" { FOUND(TOKEN_WALRUS, 0); }
    "->" { FOUND(TOKEN_ARROW, 0); }
    "..." { FOUND(TOKEN_ELLIPSIS, 0); }
    [-+*%@&|^~()[\]{},:.;=] | "/" { FOUND(*start, 0); }

    [\xC0-\xFF] tail* { FOUND(TOKEN_FAULT, FAULT_CHARACTER); }
    * { FOUND(TOKEN_FAULT, FAULT_CHARACTER); }
    */
}
