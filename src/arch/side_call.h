/* A call on another stack. Only the host's is compiled. */
#pragma once

/* `stack_end` is aligned to 16 bytes. A walk leads from the function back to the caller's stack.
 * Unlike hook_call_preserving, it keeps no more registers than any C function. */
void side_call(void (*function)(void *), void *argument, void *stack_end);
