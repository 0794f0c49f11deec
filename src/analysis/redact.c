#include "analysis/redact.h"

#include <ctype.h>
#include <strings.h>

#include "analysis/words/phrase.h"
#include "base/buffer.h"
#include "base/text.h"

enum { FULL_ADDRESS_DIGITS = 16, SHORTEST_ADDRESS_DIGITS = 8, PROCESS_NAME_SIZE = 15 };

static bool is_in_kernel(const struct profile *profile, uint32_t binary)
{
    return profile->binaries.items[binary].kind == PROFILE_BINARY_KERNEL;
}

/* Imported stacks may not say which frames are the kernel's, but no program has an address that
 * high. Digits that only end a word are a hash. */
static bool holds_kernel_address(const char *name, bool is_kernel)
{
    for (const char *at = name; *at; at++) {
        if (at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
            continue;
        const char *digits = strncasecmp(at, "0x", 2) == 0 ? at + 2 : at;
        size_t count = strspn(digits, "0123456789abcdefABCDEF");
        if (is_kernel ? count >= SHORTEST_ADDRESS_DIGITS
                      : count == FULL_ADDRESS_DIGITS && strncasecmp(digits, "ff", 2) == 0)
            return true;
    }
    return false;
}

void redact_kernel_addresses(struct profile *profile)
{
    VECTOR_EACH(frame, &profile->frames)
        if (is_in_kernel(profile, frame->binary) || frame->link_address > INT64_MAX)
            frame->link_address = frame->offset = 0;
    VECTOR_EACH(function, &profile->functions) {
        bool is_kernel = is_in_kernel(profile, function->binary);
        if (holds_kernel_address(function->name, is_kernel))
            function->name =
                string_pool_keep(&profile->strings, is_kernel ? "[kernel]" : "[unknown]");
    }
}

/* Undoes text_shell_quoted for the first word. The caller frees it. */
static char *first_word(const char *at)
{
    struct buffer plain = {0};
    for (bool is_quoted = false; *at && (is_quoted || *at != ' '); at++) {
        if (*at == '\'')
            is_quoted = !is_quoted;
        else
            buffer_bytes(&plain, *at == '\\' && !is_quoted && at[1] ? ++at : at, 1);
    }
    buffer_string(&plain, "");
    return (char *)plain.bytes;
}

static bool names_a_process(const struct profile *profile, const char *path)
{
    VECTOR_EACH(thread, &profile->threads)
        if (strncmp(thread->process_name, text_base_name(path), PROCESS_NAME_SIZE) == 0)
            return true;
    return false;
}

/* A process that sets its title has all of its arguments in the first word. */
static char *program_of(const struct profile *profile, const char *command)
{
    AUTO_FREE char *word = first_word(command);
    if (strstr(word, " -") || !names_a_process(profile, word))
        word[strcspn(word, " \t\n")] = '\0';
    return text_shell_quoted(word);
}

char *redact_command(const struct profile *profile)
{
    if (profile->origin.command_is_path || !*profile->origin.command)
        return xstrdup(profile->origin.command);
    AUTO(string_pool_deinit) struct string_pool programs = {0};
    VECTOR_EACH(command, &profile->merged[PROFILE_COMMANDS]) {
        AUTO_FREE char *program = program_of(profile, *command);
        string_pool_number(&programs, program);
    }
    return phrase_join(&programs, "; ");
}

void redact_arguments(struct profile *profile)
{
    AUTO_FREE char *command = redact_command(profile);
    profile->origin.command = string_pool_keep(&profile->strings, command);
    VECTOR_EACH(process, &profile->processes)
        process->command = process->title = "";
}
