#include "runtime/v8/classes.h"

#include "runtime/v8/heap.h"

enum { DEEPEST_NESTING = 1024 };

struct token {
    enum { PUNCTUATION, WORD, PROPERTY, VALUE } kind; /* a property is a word after a dot */
    uint32_t start, end;
};

struct level {
    uint16_t closer;    /* a backquote for the brace that goes back into a template */
    bool is_condition;  /* a statement follows it */
    bool awaits_body;   /* the next brace at this level opens a class, */
    struct token named; /* which this word names */
    uint32_t class;     /* the number of the one whose body this is; or MAP_ABSENT */
};

struct scanner {
    struct js_classes *classes;
    const uint16_t *text;
    uint32_t at, length;
    struct token recent[3]; /* the last one first */
    bool has_closed_condition;
    size_t depth;
    struct level levels[DEEPEST_NESTING];
};

static uint16_t ahead(const struct scanner *scanner, uint32_t count)
{
    return scanner->at + count < scanner->length ? scanner->text[scanner->at + count] : 0;
}

static bool is_space(uint16_t unit)
{
    return unit <= ' ' || unit == 0xa0 || unit == 0xfeff || js_ends_line(unit);
}

static bool is_in_word(uint16_t unit)
{
    return (unsigned)(unit | 0x20) - 'a' < 26 || (unsigned)unit - '0' < 10 || unit == '_' ||
           unit == '$' || unit == '#' || unit == '\\' || (unit >= 0x80 && !is_space(unit));
}

static bool spells(const struct scanner *scanner, struct token token, const char *text)
{
    while (token.start < token.end && *text && scanner->text[token.start] == *text)
        token.start++, text++;
    return token.start == token.end && !*text && token.kind != PROPERTY;
}

/* The list ends with NULL. */
static bool spells_any(const struct scanner *scanner, struct token token, const char *const *texts)
{
    while (*texts && !spells(scanner, token, *texts))
        texts++;
    return *texts;
}

static bool skip_comment(struct scanner *scanner)
{
    uint16_t first = ahead(scanner, 0), second = ahead(scanner, 1);
    if (first == '/' && second == '*') {
        scanner->at += 2;
        while (scanner->at < scanner->length &&
               !(ahead(scanner, 0) == '*' && ahead(scanner, 1) == '/'))
            scanner->at++;
        scanner->at += 2;
        return true;
    }
    if (!(first == '/' && second == '/') && !(first == '#' && second == '!'))
        return false;
    while (scanner->at < scanner->length && !js_ends_line(ahead(scanner, 0)))
        scanner->at++;
    return true;
}

static bool open_level(struct scanner *scanner, struct level level)
{
    if (scanner->depth + 1 == DEEPEST_NESTING)
        return false;
    scanner->levels[++scanner->depth] = level;
    return true;
}

/* To the end of a string, or to the next expression in a template. */
static bool skip_quoted(struct scanner *scanner, uint16_t quote, struct token *token)
{
    while (scanner->at < scanner->length) {
        uint16_t unit = scanner->text[scanner->at++];
        if (unit == quote) {
            token->kind = VALUE;
            return true;
        }
        if (unit == '\n' && quote != '`')
            return false;
        if (unit == '\\')
            scanner->at += ahead(scanner, 0) == '\r' && ahead(scanner, 1) == '\n' ? 2 : 1;
        if (unit == '$' && quote == '`' && ahead(scanner, 0) == '{') {
            scanner->at++;
            return open_level(scanner, (struct level){'`', .class = MAP_ABSENT});
        }
    }
    return false;
}

/* Whether a slash here starts a regular expression. Only a parser could always tell. */
static bool expects_operand(const struct scanner *scanner)
{
    static const char *const operators[] = {"await",  "case",       "delete", "do",   "else",
                                            "in",     "instanceof", "of",     "void", "return",
                                            "typeof", "throw",      "yield",  NULL};
    struct token last = scanner->recent[0];
    if (last.kind != PUNCTUATION)
        return last.kind == WORD && spells_any(scanner, last, operators);
    if (spells(scanner, last, ")"))
        return scanner->has_closed_condition;
    return !spells_any(scanner, last, (const char *const[]){"]", "++", "--", NULL});
}

static bool skip_regular_expression(struct scanner *scanner)
{
    bool is_in_set = false;
    for (; scanner->at < scanner->length && !js_ends_line(ahead(scanner, 0)); scanner->at++) {
        uint16_t unit = ahead(scanner, 0);
        if (unit == '/' && !is_in_set) {
            scanner->at++;
            return true;
        }
        scanner->at += unit == '\\';
        is_in_set = unit == '[' || (is_in_set && unit != ']');
    }
    return false;
}

/* For the token that follows the word `class`. One without a name takes that of its variable. */
static void begin_class(struct scanner *scanner, struct token token)
{
    struct level *level = &scanner->levels[scanner->depth];
    level->awaits_body = true;
    level->named = (struct token){0};
    if (token.kind == WORD && !spells(scanner, token, "extends"))
        level->named = token;
    else if (spells(scanner, scanner->recent[1], "=") &&
             (scanner->recent[2].kind == WORD || scanner->recent[2].kind == PROPERTY))
        level->named = scanner->recent[2];
}

static bool open_brace(struct scanner *scanner)
{
    struct level *outer = &scanner->levels[scanner->depth], level = {'}', .class = MAP_ABSENT};
    if (outer->awaits_body && outer->named.end) {
        char name[RUNTIME_TEXT_SIZE];
        v8_encode_text(scanner->text + outer->named.start, outer->named.end - outer->named.start,
                       name);
        level.class = string_pool_number(&scanner->classes->pool, name);
    }
    outer->awaits_body = false;
    return open_level(scanner, level);
}

static bool open_parenthesis(struct scanner *scanner, uint32_t position)
{
    uint32_t class = scanner->levels[scanner->depth].class;
    if (class != MAP_ABSENT)
        map_set(&scanner->classes->names, position, class);
    bool is_condition =
        spells_any(scanner, scanner->recent[0], (const char *const[]){"if", "while", "for", NULL});
    return open_level(scanner, (struct level){')', is_condition, .class = MAP_ABSENT});
}

static bool close_level(struct scanner *scanner, uint16_t closer, struct token *token)
{
    if (!scanner->depth)
        return false;
    const struct level *level = &scanner->levels[scanner->depth--];
    scanner->has_closed_condition = level->is_condition;
    return closer == '}' && level->closer == '`' ? skip_quoted(scanner, '`', token)
                                                 : closer == level->closer;
}

/* Takes whatever starts with that unit, which is behind the scanner. */
static bool take_punctuation(struct scanner *scanner, uint16_t unit, struct token *token)
{
    switch (unit) {
    case '(':
        return open_parenthesis(scanner, token->start);
    case '[':
        return open_level(scanner, (struct level){']', .class = MAP_ABSENT});
    case '{':
        return open_brace(scanner);
    case ')':
    case ']':
    case '}':
        return close_level(scanner, unit, token);
    case '"':
    case '\'':
    case '`':
        return skip_quoted(scanner, unit, token);
    case '+':
    case '-':
        scanner->at += ahead(scanner, 0) == unit;
        return true;
    case '/':
        if (!expects_operand(scanner))
            return true;
        token->kind = VALUE;
        return skip_regular_expression(scanner);
    default:
        return true;
    }
}

static bool take_token(struct scanner *scanner)
{
    uint16_t unit = scanner->text[scanner->at++];
    struct token token = {PUNCTUATION, scanner->at - 1, scanner->at}, *recent = scanner->recent;
    if (is_in_word(unit)) {
        while (is_in_word(ahead(scanner, 0)))
            token.end = ++scanner->at;
        token.kind = spells(scanner, recent[0], ".") ? PROPERTY : WORD;
    }
    if ((token.kind == WORD || unit == '{') && spells(scanner, recent[0], "class"))
        begin_class(scanner, token);
    if (token.kind == PUNCTUATION && !take_punctuation(scanner, unit, &token))
        return false;
    token.end = scanner->at;
    recent[2] = recent[1];
    recent[1] = recent[0];
    recent[0] = token;
    return true;
}

void js_classes_find(struct js_classes *classes, const uint16_t *text, uint32_t length)
{
    AUTO_FREE struct scanner *scanner = xmalloc(sizeof *scanner);
    *scanner = (struct scanner){classes, text, .length = length, .levels[0].class = MAP_ABSENT};
    bool is_understood = true;
    while (is_understood && scanner->at < length) {
        if (is_space(text[scanner->at]))
            scanner->at++;
        else if (!skip_comment(scanner))
            is_understood = take_token(scanner);
    }
    if (!is_understood || scanner->depth)
        js_classes_deinit(classes);
}

const char *js_classes_owner(const struct js_classes *classes, uint32_t position)
{
    uint32_t number = map_get(&classes->names, position);
    return number == MAP_ABSENT ? NULL : classes->pool.strings.items[number];
}

void js_classes_deinit(struct js_classes *classes)
{
    map_deinit(&classes->names);
    string_pool_deinit(&classes->pool);
    *classes = (struct js_classes){0};
}
