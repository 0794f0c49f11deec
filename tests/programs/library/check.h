/* For the programs that test libbackstay. */
#pragma once

#include <backstay.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __LINE__))

enum { ROOM = 256 };

static inline __attribute__((noreturn)) void check_failed(const char *condition, int line)
{
    fprintf(stderr, "line %d: %s\n", line, condition);
    _Exit(EXIT_FAILURE);
}

static inline void on_signal(int signal_number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    CHECK(sigaction(signal_number, &action, NULL) == 0);
}
