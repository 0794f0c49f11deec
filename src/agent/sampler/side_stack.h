/* The alternate stack on which a thread takes the agent's signal, so that its own may be small or
 * nearly full. The program does not see it, and one that the program sets takes its place. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* The agent needs little. But the Go runtime takes an alternate stack that it finds for its own,
 * and the handlers that handlers.c cannot move run here too. */
enum { SIDE_STACK_SIZE = 256 << 10 };

/* With what other threads must know of its thread. These records are never unmapped. */
struct side_stack {
    struct side_stack *next;
    char *memory; /* its lowest address */
    _Atomic bool is_taken;
    _Atomic pid_t timed_tid; /* 0 unless the thread has a timer */
    int timer;
};

/* NULL if there is no memory. */
struct side_stack *side_stack_create(void);
void side_stack_destroy(struct side_stack *stack);

/* The list of all, taken or not. */
struct side_stack *side_stack_first(void);

/* Gives it to the calling thread. Accepts NULL. */
void side_stack_enter(struct side_stack *stack);

/* Destroys the calling thread's. */
void side_stack_leave(void);

/* Whether the address is on the calling thread's. */
bool side_stack_holds(const void *address);

/* Destroys all but the calling thread's, in the child of a fork. */
void side_stack_forget_others(void);

/* Unmaps those that no thread has. */
void side_stack_give_back(void);
