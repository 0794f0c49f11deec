#include "cli/message.h"

#include <sys/ioctl.h>

#include "base/memory.h"
#include "base/stall.h"
#include "base/text.h"
#include "cli/command.h"

#define ERASE_TO_LINE_END "\033[K"

static bool status_is_shown;
static _Atomic enum { TERMINAL_OWN, TERMINAL_SHARED, TERMINAL_LEFT, TERMINAL_RESUMED } terminal;

VPRINTF_LIKE(1) static char *format_printable(const char *format, va_list arguments)
{
    AUTO_FREE char *raw = xvformat(format, arguments);
    return text_printable(raw);
}

void message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = format_printable(format, arguments);
    va_end(arguments);
    if (!stall_await_room(STDERR_FILENO))
        return;
    message_status_clear();
    bool may_be_in_line = terminal == TERMINAL_SHARED || terminal == TERMINAL_LEFT;
    fprintf(stderr, "%sbackstay: %s\n", may_be_in_line && isatty(STDERR_FILENO) ? "\r\n" : "",
            text);
    if (terminal == TERMINAL_LEFT)
        terminal = TERMINAL_RESUMED;
}

int message_outcome(struct error *error)
{
    if (!error)
        return STATUS_OK;
    AUTO_FREE char *text = error_text(error);
    message("%s", text);
    error_free(error);
    return STATUS_ERROR;
}

static _Noreturn void exit_for_usage(const struct argp_state *state, char *text)
{
    message("%s (see '%s --help')", text, state->name);
    free(text);
    exit(argp_err_exit_status);
}

void message_usage_error(const struct argp_state *state, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvformat(format, arguments);
    va_end(arguments);
    exit_for_usage(state, text);
}

void message_check_usage(const struct argp_state *state, struct error *error)
{
    if (!error)
        return;
    char *text = error_text(error);
    error_free(error);
    exit_for_usage(state, text);
}

void message_status(const char *format, ...)
{
    struct winsize size;
    /* A background job must leave the terminal alone. */
    if (terminal != TERMINAL_OWN || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 ||
        tcgetpgrp(STDERR_FILENO) != getpgrp() || !stall_has_room(STDERR_FILENO, 0))
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = format_printable(format, arguments);
    va_end(arguments);
    int width = size.ws_col ? size.ws_col - 1 : 79;
    fprintf(stderr, "\r%.*s" ERASE_TO_LINE_END, width, text);
    status_is_shown = true;
}

void message_status_clear(void)
{
    if (status_is_shown)
        fputs("\r" ERASE_TO_LINE_END, stderr);
    status_is_shown = false;
}

void message_share_terminal(void)
{
    terminal = TERMINAL_SHARED;
}

bool message_shares_terminal(void)
{
    return terminal != TERMINAL_OWN;
}

void message_resume_lines(void)
{
    terminal = TERMINAL_LEFT;
}

void message_embedded_source(size_t files)
{
    if (files)
        message("the page holds source text from %zu file%s; --no-source leaves it out", files,
                files == 1 ? "" : "s");
}
