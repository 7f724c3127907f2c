/* Python's statements and expressions, as far as a kernel or a constant may hold them. Compound statements that no
 * kernel may hold arrive from parser.c as one token. */
%require "3.6"
%define api.pure full
%define api.prefix {grammar_}
%define api.token.prefix {TOKEN_}
%define api.value.type {struct node *}
%define api.location.type {struct position}
%define parse.error custom
%locations
%param {struct parser *parser}
%expect 0

%code requires {
#include "support/report.h"
struct node;
struct parser;
}

%code {
#include <string.h>

#include "frontend/parser.h"

#define grammar_lex parser_next_token
#define YYMALLOC(size) arena_allocate(parser->report->arena, size)
#define YYFREE(memory) (void)(memory)

#define YYLLOC_DEFAULT(whole, parts, count) \
    do { \
        struct position last = YYRHSLOC(parts, count); \
        (whole) = YYRHSLOC(parts, (count) ? 1 : 0); \
        (whole).length = last.offset + last.length - (whole).offset; \
    } while (0)

#define NODE(kind, position, ...) \
    parser_node(parser, kind, position, COUNT_OF(((struct node *[]){__VA_ARGS__})), (struct node *[]){__VA_ARGS__})
#define EMPTY(kind, position) parser_node(parser, kind, position, 0, NULL)
#define APPEND(node, child) parser_append(parser, node, child)
#define BINARY(op, position, left, right) with_operator(NODE(NODE_BINARY, position, left, right), op)
#define UNARY(op, position, operand) with_operator(NODE(NODE_UNARY, position, operand), op)
#define TARGET(node) parser_check_target(parser, node)
#define UNSUPPORTED(position, what, hint) parser_unsupported(parser, position, what, hint)

static struct node *with_operator(struct node *node, enum python_operator op)
{
    node->op = op;
    return node;
}

static struct node *with_text(struct node *node, const char *text)
{
    node->text = text;
    return node;
}

static struct node *recast(struct node *node, enum node_kind kind, struct position position)
{
    node->kind = kind;
    node->position = position;
    return node;
}

static void grammar_error(const struct position *position, struct parser *parser, const char *message)
{
    (void)message; /* with custom syntax errors, only a full stack comes here */
    parser_too_deep(parser, *position);
}
}

%token END 0 "the end"
%token GOAL_EXPRESSION GOAL_STATEMENT GOAL_HEADER GOAL_FUNCTION
%token NAME "a name" NUMBER STRING FAULT UNSUPPORTED_STATEMENT OLD_PRINT
%token NEWLINE "the end of the line" INDENT "an indented block" DEDENT
%token FALSE NONE TRUE AND AS ASSERT ASYNC AWAIT BREAK CLASS CONTINUE DEF DEL ELIF ELSE "'else'" EXCEPT FINALLY FOR FROM
%token GLOBAL IF IMPORT IN "'in'" IS LAMBDA NONLOCAL NOT OR PASS RAISE RETURN TRY WHILE WITH YIELD
%token AUGMENTED COMPARISON POWER FLOOR_DIVIDE SHIFT_LEFT SHIFT_RIGHT WALRUS ARROW ELLIPSIS

%left '|'
%left '^'
%left '&'
%left SHIFT_LEFT SHIFT_RIGHT
%left '+' '-'
%left '*' '/' '%' '@' FLOOR_DIVIDE

%%

goal:
  GOAL_EXPRESSION expressions optional_newline { parser->result = $2; }
| GOAL_STATEMENT simple_statement              { parser->result = $2; }
| GOAL_HEADER header                           { parser->result = $2; }
| GOAL_FUNCTION function                       { parser->result = $2; }
;

optional_newline: %empty { $$ = NULL; } | NEWLINE;
optional_comma: %empty { $$ = NULL; } | ',';

header:
  DEF NAME '(' parameters ')'                  { $$ = with_text(NODE(NODE_FUNCTION, @2, $4, NULL), $2->text); }
| DEF NAME '(' parameters ')' ARROW expression { $$ = with_text(NODE(NODE_FUNCTION, @2, $4, $7), $2->text); }
;

function: header ':' block { $$ = APPEND($1, $3); };

parameters:
  %empty { $$ = EMPTY(NODE_PARAMETERS, @$); }
| parameter_list optional_comma
;

parameter_list:
  parameter                    { $$ = NODE(NODE_PARAMETERS, @$, $1); }
| parameter_list ',' parameter { $$ = APPEND($1, $3); }
| parameter_list ',' '/'
;

parameter:
  NAME annotation default { $$ = with_text(NODE(NODE_PARAMETER, @1, $2, $3), $1->text); }
| starred_parameter annotation
| '*'                     { $$ = with_operator(NODE(NODE_PARAMETER, @1, NULL, NULL), OPERATOR_MULTIPLY); }
;

starred_parameter:
  '*' NAME   { $$ = with_operator(with_text(NODE(NODE_PARAMETER, @2, NULL, NULL), $2->text), OPERATOR_MULTIPLY); }
| POWER NAME { $$ = with_operator(with_text(NODE(NODE_PARAMETER, @2, NULL, NULL), $2->text), OPERATOR_POWER); }
;

annotation: %empty { $$ = NULL; } | ':' expression { $$ = $2; };
default: %empty { $$ = NULL; } | '=' expression { $$ = $2; };

block:
  line
| NEWLINE INDENT statements DEDENT { $$ = $3; }
;

statements:
  statement            { $$ = NODE(NODE_BLOCK, @$, $1); }
| statements statement { $$ = APPEND($1, $2); }
;

statement:
  line
| function
| '@' named_expression NEWLINE statement { $$ = $4; }
| IF named_expression ':' block otherwise { $$ = NODE(NODE_IF, @1, $2, $4, $5); }
| WHILE named_expression ':' block else   { $$ = NODE(NODE_WHILE, @1, $2, $4, $5); }
| FOR targets IN expressions ':' block else { $$ = NODE(NODE_FOR, @1, $4, $6, $7, TARGET($2)); }
| UNSUPPORTED_STATEMENT
| error NEWLINE                           { yyerrok; $$ = EMPTY(NODE_BLOCK, @$); }
| error NEWLINE INDENT statements DEDENT  { $$ = $4; }
;

otherwise:
  else
| ELIF named_expression ':' block otherwise { $$ = NODE(NODE_IF, @1, $2, $4, $5); }
;

else: %empty { $$ = NULL; } | ELSE ':' block { $$ = $3; };

line: simple_statements NEWLINE | simple_statements ';' NEWLINE;

simple_statements:
  simple_statement                       { $$ = NODE(NODE_BLOCK, @$, $1); }
| simple_statements ';' simple_statement { $$ = APPEND($1, $3); }
;

simple_statement:
  expressions                               { $$ = NODE(NODE_EVALUATE, @$, $1); }
| assigned value                            { $$ = recast(APPEND($1, $2), NODE_ASSIGN, @$); }
| expressions AUGMENTED value               { $$ = with_operator(NODE(NODE_AUGMENTED, @$, TARGET($1), $3), $2->op); }
| expressions ':' expression '=' value      { $$ = NODE(NODE_ASSIGN, @$, TARGET($1), $5); }
| expressions ':' expression                { $$ = EMPTY(NODE_BLOCK, @$); }
| yield                                     { $$ = NODE(NODE_EVALUATE, @$, $1); }
| PASS                                      { $$ = EMPTY(NODE_BLOCK, @$); }
| import                                    { $$ = EMPTY(NODE_BLOCK, @$); }
| DEL targets                               { $$ = parser_delete(parser, $2); }
| old_print optional_comma                  { $$ = NODE(NODE_EVALUATE, @$, recast($1, NODE_CALL, @$)); }
| BREAK                                     { $$ = EMPTY(NODE_BREAK, @$); }
| CONTINUE                                  { $$ = EMPTY(NODE_CONTINUE, @$); }
| RETURN                                    { $$ = NODE(NODE_RETURN, @$, NULL); }
| RETURN expressions                        { $$ = NODE(NODE_RETURN, @$, $2); }
| RAISE                                     { $$ = NODE(NODE_RAISE, @$, NULL); }
| RAISE expression                          { $$ = NODE(NODE_RAISE, @$, $2); }
| RAISE expression FROM expression          { $$ = NODE(NODE_RAISE, @$, $2); }
| ASSERT expression                         { $$ = NODE(NODE_ASSERT, @$, $2, NULL); }
| ASSERT expression ',' expression          { $$ = NODE(NODE_ASSERT, @$, $2, $4); }
| GLOBAL names                              { $$ = $2; }
| NONLOCAL names                            { $$ = $2; }
;

/* The outline has found what these bind. */
import:
  IMPORT aliases
| FROM origin IMPORT aliases
| FROM origin IMPORT '(' aliases optional_comma ')'
;

origin: dotted | dots | dots dotted;
dots: '.' | ELLIPSIS | dots '.' | dots ELLIPSIS;
dotted: NAME | dotted '.' NAME;
aliases: alias | aliases ',' alias;
alias: dotted | dotted AS NAME;

old_print:
  OLD_PRINT expression     { $$ = with_text(NODE(NODE_CALL, @$, $1, $2), "print"); }
| old_print ',' expression { $$ = APPEND($1, $3); }
;

names:
  NAME           { $$ = NODE(NODE_GLOBAL, @$, $1); }
| names ',' NAME { $$ = APPEND($1, $3); }
;

assigned:
  expressions '='          { $$ = NODE(NODE_ASSIGN, @$, TARGET($1)); }
| assigned expressions '=' { $$ = APPEND($1, TARGET($2)); }
;

value: expressions | yield;

yield: yield_form { $$ = UNSUPPORTED(@$, "'yield'", "store the items in an array"); };
yield_form: YIELD | YIELD expressions | YIELD FROM expression;

expressions:
  starred
| expression_list optional_comma { $$ = recast($1, NODE_TUPLE, @$); }
| starred ','                    { $$ = NODE(NODE_TUPLE, @$, $1); }
;

expression_list:
  starred ',' starred         { $$ = NODE(NODE_TUPLE, @$, $1, $3); }
| expression_list ',' starred { $$ = APPEND($1, $3); }
;

starred: expression | star;
star: '*' arithmetic { $$ = NODE(NODE_STAR, @$, $2); };

targets:
  target
| target_list optional_comma { $$ = recast($1, NODE_TUPLE, @$); }
| target ','                 { $$ = NODE(NODE_TUPLE, @$, $1); }
;

target_list:
  target ',' target      { $$ = NODE(NODE_TUPLE, @$, $1, $3); }
| target_list ',' target { $$ = APPEND($1, $3); }
;

target: primary | '*' primary { $$ = NODE(NODE_STAR, @$, $2); };

named_expression:
  expression
| NAME WALRUS expression { $$ = NODE(NODE_WALRUS, @$, $1, $3); }
;

expression:
  disjunction
| disjunction IF disjunction ELSE expression { $$ = NODE(NODE_CONDITIONAL, @$, $3, $1, $5); }
| LAMBDA lambda_parameters ':' expression    { $$ = NODE(NODE_FUNCTION, @$, $2, NULL, NODE(NODE_RETURN, @4, $4)); }
;

lambda_parameters:
  %empty { $$ = EMPTY(NODE_PARAMETERS, @$); }
| lambda_parameter_list optional_comma
;

lambda_parameter_list:
  lambda_parameter                           { $$ = NODE(NODE_PARAMETERS, @$, $1); }
| lambda_parameter_list ',' lambda_parameter { $$ = APPEND($1, $3); }
| lambda_parameter_list ',' '/'
;

lambda_parameter:
  NAME default { $$ = with_text(NODE(NODE_PARAMETER, @1, NULL, $2), $1->text); }
| starred_parameter
| '*'          { $$ = with_operator(NODE(NODE_PARAMETER, @1, NULL, NULL), OPERATOR_MULTIPLY); }
;

disjunction:
  conjunction
| disjunction OR conjunction { $$ = with_operator(NODE(NODE_LOGICAL, @$, $1, $3), OPERATOR_OR); }
;

conjunction:
  inversion
| conjunction AND inversion { $$ = with_operator(NODE(NODE_LOGICAL, @$, $1, $3), OPERATOR_AND); }
;

inversion:
  arithmetic
| comparison    { $$ = recast($1, NODE_COMPARE, @$); }
| NOT inversion { $$ = UNARY(OPERATOR_NOT, @$, $2); }
;

comparison:
  arithmetic compared { $$ = NODE(NODE_COMPARE, @$, $1, $2); }
| comparison compared { $$ = APPEND($1, $2); }
;

compared:
  COMPARISON arithmetic { $$ = UNARY($1->op, @$, $2); }
| IN arithmetic         { $$ = UNARY(OPERATOR_IN, @$, $2); }
| NOT IN arithmetic     { $$ = UNARY(OPERATOR_NOT_IN, @$, $3); }
| IS arithmetic         { $$ = UNARY(OPERATOR_IS, @$, $2); }
| IS NOT arithmetic     { $$ = UNARY(OPERATOR_IS_NOT, @$, $3); }
;

arithmetic:
  factor
| arithmetic '|' arithmetic          { $$ = BINARY(OPERATOR_BIT_OR, @$, $1, $3); }
| arithmetic '^' arithmetic          { $$ = BINARY(OPERATOR_BIT_XOR, @$, $1, $3); }
| arithmetic '&' arithmetic          { $$ = BINARY(OPERATOR_BIT_AND, @$, $1, $3); }
| arithmetic SHIFT_LEFT arithmetic   { $$ = BINARY(OPERATOR_SHIFT_LEFT, @$, $1, $3); }
| arithmetic SHIFT_RIGHT arithmetic  { $$ = BINARY(OPERATOR_SHIFT_RIGHT, @$, $1, $3); }
| arithmetic '+' arithmetic          { $$ = BINARY(OPERATOR_ADD, @$, $1, $3); }
| arithmetic '-' arithmetic          { $$ = BINARY(OPERATOR_SUBTRACT, @$, $1, $3); }
| arithmetic '*' arithmetic          { $$ = BINARY(OPERATOR_MULTIPLY, @$, $1, $3); }
| arithmetic '/' arithmetic          { $$ = BINARY(OPERATOR_DIVIDE, @$, $1, $3); }
| arithmetic '%' arithmetic          { $$ = BINARY(OPERATOR_MODULO, @$, $1, $3); }
| arithmetic '@' arithmetic          { $$ = BINARY(OPERATOR_MATRIX_MULTIPLY, @$, $1, $3); }
| arithmetic FLOOR_DIVIDE arithmetic { $$ = BINARY(OPERATOR_FLOOR_DIVIDE, @$, $1, $3); }
;

factor:
  primary
| primary POWER factor { $$ = BINARY(OPERATOR_POWER, @$, $1, $3); }
| '+' factor           { $$ = UNARY(OPERATOR_PLUS, @$, $2); }
| '-' factor           { $$ = UNARY(OPERATOR_NEGATE, @$, $2); }
| '~' factor           { $$ = UNARY(OPERATOR_INVERT, @$, $2); }
| AWAIT primary        { $$ = UNSUPPORTED(@$, "'await'", "call a plain function"); }
;

primary:
  atom
| primary '.' NAME        { $$ = with_text(NODE(NODE_ATTRIBUTE, @$, $1), $3->text); }
| primary '[' indices ']' { $$ = NODE(NODE_SUBSCRIPT, @$, $1, $3); }
| primary '(' ')'         { $$ = NODE(NODE_CALL, @$, $1); }
| call optional_comma ')' { $$ = recast($1, NODE_CALL, @$); }
;

call:
  primary '(' argument { $$ = NODE(NODE_CALL, @$, $1, $3); }
| call ',' argument    { $$ = APPEND($1, $3); }
;

argument:
  named_expression
| comprehension
| '*' expression      { $$ = NODE(NODE_STAR, @$, $2); }
| POWER expression    { $$ = NODE(NODE_KEYWORD, @$, $2); }
| NAME '=' expression { $$ = with_text(NODE(NODE_KEYWORD, @$, $3), $1->text); }
;

indices:
  index
| index_list optional_comma { $$ = recast($1, NODE_TUPLE, @$); }
| index ','                 { $$ = NODE(NODE_TUPLE, @$, $1); }
;

index_list:
  index ',' index      { $$ = NODE(NODE_TUPLE, @$, $1, $3); }
| index_list ',' index { $$ = APPEND($1, $3); }
;

index:
  item
| bound ':' bound           { $$ = NODE(NODE_SLICE, @2, $1, $3, NULL); }
| bound ':' bound ':' bound { $$ = NODE(NODE_SLICE, @2, $1, $3, $5); }
;

bound: %empty { $$ = NULL; } | expression;

atom:
  NAME
| NUMBER
| strings
| TRUE | FALSE | NONE | ELLIPSIS
| '(' ')'                          { $$ = EMPTY(NODE_TUPLE, @$); }
| '(' item ')'                     { $$ = $2; }
| '(' yield ')'                    { $$ = $2; }
| '(' comprehension ')'            { $$ = $2; }
| '(' item ',' ')'                 { $$ = NODE(NODE_TUPLE, @$, $2); }
| '(' items optional_comma ')'     { $$ = recast($2, NODE_TUPLE, @$); }
| '[' ']'                          { $$ = EMPTY(NODE_LIST, @$); }
| '[' item optional_comma ']'      { $$ = NODE(NODE_LIST, @$, $2); }
| '[' items optional_comma ']'     { $$ = recast($2, NODE_LIST, @$); }
| '[' comprehension ']'            { $$ = $2; }
| '{' '}'                          { $$ = EMPTY(NODE_DICTIONARY, @$); }
| '{' pairs optional_comma '}'     { $$ = recast($2, NODE_DICTIONARY, @$); }
| '{' expression ':' expression clauses '}' { $$ = UNSUPPORTED(@$, "a dictionary", "use a list or an array"); }
| '{' set '}'                      { $$ = UNSUPPORTED(@$, "a set", "use a tuple"); }
;

set: item optional_comma | items optional_comma | comprehension;

strings:
  STRING
| strings STRING { $$ = string_join(parser, $1, $2, @$); }
;

item: named_expression | star;

items:
  item ',' item  { $$ = NODE(NODE_TUPLE, @$, $1, $3); }
| items ',' item { $$ = APPEND($1, $3); }
;

pairs:
  expression ':' expression           { $$ = NODE(NODE_DICTIONARY, @$, $1, $3); }
| pairs ',' expression ':' expression { $$ = APPEND(APPEND($1, $3), $5); }
;

comprehension: named_expression clauses { $$ = NODE(NODE_COMPREHENSION, @$, $1, $2); };

clauses:
  FOR targets IN disjunction         { $$ = NODE(NODE_BLOCK, @$, NODE(NODE_FOR, @1, $4, $2)); }
| clauses FOR targets IN disjunction { $$ = APPEND($1, NODE(NODE_FOR, @2, $5, $3)); }
| clauses IF disjunction             { $$ = APPEND($1, NODE(NODE_IF, @2, $3)); }
;

%%

static int yyreport_syntax_error(const yypcontext_t *context, struct parser *parser)
{
    /* A closing token, where one would do, is nearly always what was forgotten. */
    static const char *const closers[] = {"an indented block", "':'", "')'", "']'", "'}'", "'in'", "'else'"};
    yysymbol_kind_t expected[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, expected, YYNTOKENS);
    const char *best = count == 1 ? yysymbol_name(expected[0]) : NULL;
    bool line_may_end = false;
    for (int i = 0; i < count; i++)
        line_may_end |= expected[i] == YYSYMBOL_NEWLINE;
    for (size_t c = 0; c < COUNT_OF(closers) && !line_may_end; c++)
        for (int i = 0; i < count; i++)
            if (strcmp(yysymbol_name(expected[i]), closers[c]) == 0 && (!best || c < 5))
                best = closers[c];
    parser_unexpected(parser, best);
    return 0;
}
