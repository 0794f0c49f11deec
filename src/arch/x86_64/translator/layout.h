/* Offsets for assembly. GS leads to the thread's fast state. */
#pragma once

#include "arch/translator_state.h"

/* Open code has put these aside. Its flags are as LAHF and SETO leave them in AX. */
#define SPILLED_RAX   FAST_SPILLED
#define SPILLED_RCX   (FAST_SPILLED + 8)
#define SPILLED_RDX   (FAST_SPILLED + 16)
#define SPILLED_FLAGS (FAST_SPILLED + 24)
/* The stack pointer during a helper, or a register that one instruction has borrowed. */
#define SPILLED_OTHER (FAST_SPILLED + 32)

#define ROUTINE_LEAVE_CLOSED FAST_ROUTINES
#define ROUTINE_LEAVE_OPEN   (FAST_ROUTINES + 8)
#define ROUTINE_HELPER       (FAST_ROUTINES + 16)

#define THREAD_FLAGS      128
#define THREAD_TARGET     136
#define THREAD_STACK      152
#define THREAD_DISPATCH   160
#define THREAD_HELPER     168
#define THREAD_HAS_SIGNAL 176
#define THREAD_IS_ALIVE   180

/* What fills a hole in a template. */
#define HOLE_FIRST  0 /* a value of 32 bits */
#define HOLE_SECOND 1
#define HOLE_WIDE   2 /* a value of 64 bits */
#define HOLE_PLACE  3 /* the distance to an address */
#define HOLE_TABLE  4 /* likewise */
