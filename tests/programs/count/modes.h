/* A test program whose first argument names one of its functions. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WHOLE __attribute__((noipa))

struct mode {
    const char *name;
    void (*run)(void);
};

static volatile long sink;
static char **arguments;

/* Runs 2 * turns + 1 instructions. */
void spin(long turns);
__asm__(".pushsection .text\n.type spin, @function\n"
        "spin: .cfi_startproc\n1: dec %rdi\njnz 1b\nret\n.cfi_endproc\n"
        ".size spin, . - spin\n.popsection");

#define MODES(...)                                                                                 \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct mode modes[] = {__VA_ARGS__};                                          \
        arguments = argv;                                                                          \
        for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {                    \
            if (strcmp(argv[1], modes[i].name) == 0) {                                             \
                modes[i].run();                                                                    \
                return 0;                                                                          \
            }                                                                                      \
        }                                                                                          \
        return 2;                                                                                  \
    }
#define MODE(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }
