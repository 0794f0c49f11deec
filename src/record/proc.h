/* What /proc says about the kernel and about a thread. A thread that is gone gives false. */
#pragma once

#include "record/event.h"

/* The number in /proc/sys/kernel/NAME. */
bool proc_kernel_setting(const char *name, long *value);

/* Whether the thread has the signal blocked at this moment. */
bool proc_blocks_signal(pid_t tid, int signal_number);
bool proc_catches_signal(pid_t tid, int signal_number);

/* Whether a signal for the whole process waits to be delivered. */
bool proc_has_pending_signal(pid_t pid, int signal_number);

/* Visits each mapping of the thread's process, in the order of addresses. */
void proc_each_mapping(pid_t tid, void (*visit)(void *, const struct mapping *, bool is_code),
                       void *context);

/* Reads another process's memory, as far as it is there. Returns how many bytes that is. */
size_t proc_read_memory(pid_t tid, uint64_t address, void *out, size_t size);
