/* The alternate stack on which a thread takes the agent's signal, so that its own may be small or
 * nearly full. The program does not see it, and one that the program sets takes its place. */
#pragma once

/* The stack's lowest address, or NULL. */
void *side_stack_create(void);
void side_stack_destroy(void *stack);

/* Gives it to the calling thread. Accepts NULL. */
void side_stack_enter(void *stack);

/* Destroys the calling thread's. */
void side_stack_leave(void);
