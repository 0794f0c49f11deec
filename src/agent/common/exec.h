/* exec.c takes the agent out of the program's environment, and interposes on the functions that
 * start a program, to put it back. Both agents link it, and each defines what is declared here.
 * All may run after a vfork, so they allocate only on the stack. */
#pragma once

#include <stdbool.h>

/* The one that leads to the recorder. */
extern const char exec_variable_name[];

/* Runs a function that uses libc, unnoticed by the program and by the agent. */
void exec_aside(void (*function)(void *), void *argument);

/* What becomes of the agent, in a new program that could load it. */
enum exec_course {
    EXEC_FOLLOW,
    EXEC_LET_BE, /* it stays if it is there */
    EXEC_LEAVE,  /* and no system call is made to look at the program */
};

/* Called before each attempt. */
enum exec_course exec_choose_course(void);

/* Runs aside, with the path or command, so that the recorder can look whether the agent got in. */
void exec_announce(const char *name);

/* Whether it is preloaded before the program's own libraries. An agent need not define this. */
bool exec_agent_goes_first(void);
