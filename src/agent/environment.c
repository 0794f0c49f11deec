#include "agent/environment.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/connection.h"
#include "agent/loadable.h"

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

void environment_examine(struct environment *given, const char *library)
{
    const char *ours = connection_variable();
    bool has_channel = false;
    given->library = library;
    given->preloaded = given->sanitizer_options = "";
    for (; given->variables && given->variables[given->count]; given->count++) {
        const char *variable = given->variables[given->count];
        has_channel |= strncmp(variable, ours, strcspn(ours, "=") + 1) == 0;
        given->preloaded = value_of(variable, PRELOAD) ?: given->preloaded;
        given->sanitizer_options = value_of(variable, SANITIZER) ?: given->sanitizer_options;
    }
    const char *place = strstr(given->preloaded, library);
    bool is_in_place = place && (place == given->preloaded || !exec_agent_goes_first());
    bool has_all =
        is_in_place && has_channel && strstr(given->sanitizer_options, CHANNEL_ASAN_OPTION);
    given->is_welcome =
        given->course != EXEC_LEAVE && loadable_by(library, given->program, given->is_searched);
    if (given->is_welcome ? has_all || given->course == EXEC_LET_BE : !place)
        return;
    given->room = (given->count + ENVIRONMENT_ADDED + 1) * sizeof(char *) + sizeof PRELOAD ":" +
                  strlen(library) + strlen(given->preloaded) +
                  sizeof SANITIZER ":" CHANNEL_ASAN_OPTION + strlen(given->sanitizer_options);
}

static char *join(char *text, const char *prefix, const char *first, const char *second)
{
    text = stpcpy(stpcpy(text, prefix), first);
    return stpcpy(stpcpy(text, *first && *second ? ":" : ""), second) + 1;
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
    char *start = stpcpy(text, PRELOAD), *end = start;
    for (const char *item = given->preloaded; *item; item += strspn(item, ": ")) {
        size_t length = strcspn(item, ": ");
        if (length != strlen(given->library) || !value_of(item, given->library))
            end = mempcpy(stpcpy(end, end == start ? "" : ":"), item, length);
        item += length;
    }
    *end = '\0';
    next[0] = end == start ? NULL : text;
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
