#include "agent/common/environment.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/common/connection.h"
#include "agent/common/footprint.h"
#include "agent/common/loadable.h"

#define PRELOAD   "LD_PRELOAD="
#define SANITIZER "ASAN_OPTIONS="

/* An exec after a vfork leaves it behind in the parent, until that thread needs another. */
static _Thread_local struct {
    void *memory;
    size_t size;
} mapped;

static const char *value_of(const char *variable, const char *prefix)
{
    return strncmp(variable, prefix, strlen(prefix)) == 0 ? variable + strlen(prefix) : NULL;
}

__attribute__((weak)) bool exec_agent_goes_first(void)
{
    return false;
}

/* Writes the variable without one of its items, and returns the end. NULL if nothing is left. */
static char *write_without(char *text, const char *variable, const char *item)
{
    const char *value = strchr(variable, '=') + 1, *place = strstr(value, item);
    if (!place)
        return stpcpy(text, variable) + 1;
    if (strcmp(value, item) == 0)
        return NULL;
    const char *rest = place + strlen(item);
    if (place == value)
        rest++;
    else
        place--;
    return stpcpy(mempcpy(text, variable, place - variable), rest) + 1;
}

static const char *item_in(const char *variable, const char *library)
{
    return value_of(variable, PRELOAD)     ? library
           : value_of(variable, SANITIZER) ? CHANNEL_ASAN_OPTION
                                           : NULL;
}

static bool is_channel(const char *variable)
{
    const char *rest = value_of(variable, exec_variable_name);
    return rest && *rest == '=';
}

/* In words, with its last entry. */
static size_t measure_vector(char *const *vector)
{
    size_t size = 2;
    while (vector[size - 2])
        size += 2;
    return size;
}

void environment_hide(const char *library, char *const *arguments)
{
    size_t head = 2; /* the arguments, between their number and a NULL */
    while (arguments[head - 2])
        head++;
    char *const *vector = arguments + head - 1;
    while (*vector++)
        continue;
    size_t tail = measure_vector(vector);

    size_t count = 0, text_size = 0;
    for (; environ && environ[count]; count++)
        text_size += item_in(environ[count], library) ? strlen(environ[count]) + 1 : 0;
    size_t words = head + count + 1 + tail;
    char **room = text_size ? footprint_map(NULL, words * sizeof *room + text_size) : NULL;
    if (!room)
        return;
    char **copy = mempcpy(room, arguments - 1, head * sizeof *room);
    char **next = copy, *text = (char *)(room + words);
    for (char **variable = environ; *variable; variable++) {
        const char *item = item_in(*variable, library);
        char *end = item ? write_without(text, *variable, item) : NULL;
        if (end) {
            *next++ = text;
            text = end;
        } else if (!item && !is_channel(*variable)) {
            *next++ = *variable;
        }
    }
    memcpy(next + 1, vector, tail * sizeof *vector);
    environ = copy;
}

void environment_examine(struct environment *given, const char *library, const char *path)
{
    bool has_channel = false;
    given->library = library;
    given->preloaded = given->sanitizer_options = NULL;
    for (; given->variables && given->variables[given->count]; given->count++) {
        const char *variable = given->variables[given->count];
        has_channel |= is_channel(variable);
        given->preloaded = value_of(variable, PRELOAD) ?: given->preloaded;
        given->sanitizer_options = value_of(variable, SANITIZER) ?: given->sanitizer_options;
    }
    const char *preloaded = given->preloaded ?: "", *options = given->sanitizer_options ?: "";
    const char *place = strstr(preloaded, library);
    bool is_in_place = place && (place == preloaded || !exec_agent_goes_first());
    bool has_all = is_in_place && has_channel && strstr(options, CHANNEL_ASAN_OPTION);
    bool is_wanted = given->course == EXEC_FOLLOW || (given->course == EXEC_LET_BE && place);
    given->is_welcome = is_wanted && loadable_by(path, given->program, given->is_searched);
    if (given->is_welcome ? has_all || given->course == EXEC_LET_BE : !place)
        return;
    given->room = (given->count + ENVIRONMENT_ADDED + 1) * sizeof(char *) + sizeof PRELOAD ":" +
                  strlen(library) + strlen(preloaded) + sizeof SANITIZER ":" CHANNEL_ASAN_OPTION +
                  strlen(options);
}

/* Either part may be NULL. An empty one stays, so that environment_hide finds the variable as it
 * was. */
static char *join(char *text, const char *prefix, const char *first, const char *second)
{
    text = stpcpy(stpcpy(text, prefix), first ?: "");
    return stpcpy(stpcpy(text, first && second ? ":" : ""), second ?: "") + 1;
}

/* Of two channels, the first is the one that is found: that of a tracer inside this one. */
static void add_agent(const struct environment *given, char **next, char *text)
{
    *next++ = (char *)connection_variable();
    *next++ = text;
    text = exec_agent_goes_first() ? join(text, PRELOAD, given->library, given->preloaded)
                                   : join(text, PRELOAD, given->preloaded, given->library);
    join(*next++ = text, SANITIZER, given->sanitizer_options, CHANNEL_ASAN_OPTION);
    *next = NULL;
}

static void add_other_libraries(const struct environment *given, char **next, char *text)
{
    next[0] = write_without(text, given->preloaded - strlen(PRELOAD), given->library) ? text : NULL;
    next[1] = NULL;
}

void environment_release(void *unused)
{
    (void)unused;
    if (mapped.memory)
        munmap(mapped.memory, mapped.size);
    mapped.memory = NULL;
}

static void *map_room(size_t size)
{
    environment_release(NULL);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapped.size = size;
    return mapped.memory = memory == MAP_FAILED ? NULL : memory;
}

void environment_rewrite(void *context)
{
    struct environment *given = context;
    char **copy = given->copy ?: map_room(given->room), **next = copy;
    if (!copy)
        return;
    for (size_t i = 0; i < given->count; i++)
        if (!value_of(given->variables[i], PRELOAD) &&
            !(given->is_welcome && value_of(given->variables[i], SANITIZER)))
            *next++ = given->variables[i];
    char *text = (char *)(copy + given->count + ENVIRONMENT_ADDED + 1);
    (given->is_welcome ? add_agent : add_other_libraries)(given, next, text);
    given->variables = copy;
}
