#include "binary/demangle.h"

/* libiberty.h would declare basename and the functions of base/memory.h all over again. */
#define LIBIBERTY_H

#include <libiberty/ansidecl.h>
#include <stddef.h>

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

enum {
    LONGEST_SYMBOL = 8 * 1024, /* the demanglers take stack in proportion */
    LONGEST_NAME = 256 * 1024, /* back references can double a name at every step */
};

/* The length of a suffix such as ".part.3" at the text, or 0. */
static size_t clone_suffix_length(const char *text)
{
    static const char *const suffixes[] = {
        ".cold",  ".part.",   ".isra.",      ".constprop.",   ".lto_priv.",
        ".llvm.", ".__uniq.", ".localalias", ".specialized.", ".__part.",
    };
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t length = strlen(suffixes[i]);
        if (strncmp(text, suffixes[i], length) != 0)
            continue;
        bool needs_number = text[length - 1] == '.';
        size_t dot = !needs_number && text[length] == '.';
        size_t digits = strspn(text + length + dot, "0123456789");
        length += digits ? dot + digits : 0;
        if ((digits || !needs_number) && (!text[length] || text[length] == '.'))
            return length;
    }
    return 0;
}

const char *demangle_clone_suffix(const char *symbol)
{
    while (*symbol && !clone_suffix_length(symbol))
        symbol++;
    return symbol;
}

static void drop_suffixes(char *symbol)
{
    char *version = *symbol ? strchr(symbol + 1, '@') : NULL;
    if (version)
        *version = '\0';
    char *to = symbol;
    for (const char *from = symbol; *from;) {
        size_t length = *from == '.' && from != symbol ? clone_suffix_length(from) : 0;
        if (length)
            from += length;
        else
            *to++ = *from++;
    }
    *to = '\0';
}

struct sink {
    struct buffer text;
    jmp_buf overflow;
};

static void sink_append(const char *text, size_t length, void *context)
{
    struct sink *sink = context;
    if (sink->text.size + length > LONGEST_NAME)
        longjmp(sink->overflow, 1);
    buffer_bytes(&sink->text, text, length);
}

/* Rust goes first: its legacy symbols are also valid C++, with the hash as a last name. */
static bool demangle_into(const char *symbol, struct sink *sink)
{
    if (setjmp(sink->overflow))
        return false;
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, sink_append, sink))
        return true;
    sink->text.size = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, sink_append, sink);
}

static char *demangle_rust_or_cxx(const char *symbol)
{
    struct sink sink = {0};
    if (demangle_into(symbol, &sink))
        buffer_string(&sink.text, "");
    else
        buffer_deinit(&sink.text);
    return (char *)sink.text.bytes;
}

/* libiberty always prints a D function's parameters, and after them the qualifiers of `this`. */
static char *demangle_d(const char *symbol)
{
    char *name = dlang_demangle(symbol, DMGL_NO_OPTS);
    char *at = name ? strrchr(name, ')') : NULL;
    if (!at || strchr(at, '.'))
        return name;
    for (int depth = 0; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            break;
        }
    }
    return name;
}

char *demangle(const char *symbol)
{
    char *plain = xstrdup(symbol);
    drop_suffixes(plain);
    if (plain[0] != '_' || strlen(plain) > LONGEST_SYMBOL)
        return plain;
    char *name = plain[1] == 'D' ? demangle_d(plain) : demangle_rust_or_cxx(plain);
    if (!name)
        return plain;
    free(plain);
    return name;
}
