#include "binary/debug/demangle.h"

/* libiberty.h would declare basename and the functions of base/memory.h all over again. */
#define LIBIBERTY_H

#include <stddef.h>

/* Debian and Arch have a folder for these headers; Fedora has none. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>
#else
#include <ansidecl.h>
#include <demangle.h>
#endif

#include <setjmp.h>
#include <stdatomic.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/cpu_alarm.h"
#include "base/memory.h"
#include "binary/debug/rust_escapes.h"

enum {
    LONGEST_SYMBOL = 8 * 1024, /* the demanglers take stack in proportion */
    LONGEST_NAME = 256 * 1024, /* back references can double a name at every step */
    LONGEST_TAME_CXX = 100,    /* such a symbol has too few steps for that to take long */
    MOST_TIMEOUTS = 8,         /* after these, no symbol that could take long is tried */
};

static const uint64_t patience_ns = 50 * MILLISECOND;
static atomic_int timeouts;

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

struct job {
    char *symbol;
    struct buffer name;
    jmp_buf way_out;
    volatile sig_atomic_t is_running, is_late;
};

static void append(const char *text, size_t length, void *context)
{
    struct job *job = context;
    if (job->is_late || job->name.size + length > LONGEST_NAME)
        longjmp(job->way_out, 1);
    buffer_bytes(&job->name, text, length);
}

static bool is_d(const char *symbol)
{
    return symbol[1] == 'D';
}

/* A jump out of a signal handler must not leave malloc. The demangler for D allocates all the time,
 * so it has its input erased instead. The others allocate only as they print, and printing ends a
 * late job; so at the second alarm they are in a loop that does neither. */
static void hurry(void *context)
{
    struct job *job = context;
    if (!job->is_running)
        return;
    if (is_d(job->symbol))
        memset(job->symbol + strlen("_D"), 0, strlen(job->symbol) - strlen("_D"));
    else if (job->is_late)
        longjmp(job->way_out, 1);
    job->is_late = true;
}

/* Rust goes first: its legacy symbols are also valid C++, with the hash as a last name. */
static char *demangle_rust_or_cxx(struct job *job)
{
    bool is_rust = rust_demangle_callback(job->symbol, DMGL_NO_OPTS, append, job);
    if (!is_rust) {
        job->name.size = 0;
        if (!cplus_demangle_v3_callback(job->symbol, DMGL_NO_RECURSE_LIMIT, append, job))
            return NULL;
    }
    job->is_running = false;
    char *name = memory_check(strndup((const char *)job->name.bytes ?: "", job->name.size));
    if (is_rust && job->symbol[1] == 'Z')
        rust_escapes_decode(name);
    return name;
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

static char *run(struct job *job)
{
    if (setjmp(job->way_out)) {
        job->is_running = false;
        return NULL;
    }
    job->is_running = true;
    char *name = is_d(job->symbol) ? demangle_d(job->symbol) : demangle_rust_or_cxx(job);
    job->is_running = false;
    return name;
}

/* A short symbol can keep each of the demanglers busy for years, without a byte of output. */
static char *run_for_a_while(struct job *job)
{
    struct cpu_alarm alarm = {hurry, job};
    if (timeouts >= MOST_TIMEOUTS || !cpu_alarm_set(&alarm, patience_ns))
        return NULL;
    char *name = run(job);
    cpu_alarm_clear(&alarm);
    timeouts += job->is_late;
    if (name && !job->is_late && strlen(name) <= LONGEST_NAME)
        return name;
    free(name);
    return NULL;
}

char *demangle(const char *symbol)
{
    char *plain = xstrdup(symbol);
    drop_suffixes(plain);
    size_t length = strlen(plain);
    if (plain[0] != '_' || length > LONGEST_SYMBOL)
        return plain;
    struct job job = {xstrdup(plain)};
    bool is_tame = length <= LONGEST_TAME_CXX && !is_d(plain) && plain[1] != 'R';
    char *name = is_tame ? run(&job) : run_for_a_while(&job);
    free(job.symbol);
    buffer_deinit(&job.name);
    if (!name)
        return plain;
    free(plain);
    return name;
}
