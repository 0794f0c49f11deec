/* Moves instructions out of a file's code, and writes the code that runs in their place. The
 * rewriters are in the decoders' library. All addresses are link-time addresses. */
#pragma once

#include "arch/arch.h"
#include "arch/patch_hooks.h"
#include "base/buffer.h"
#include "base/vector.h"

/* New code, written as if it were to run at address 0. It starts with a word for each
 * enum patch_hook. */
struct trampolines {
    struct buffer code;
    VECTOR(uint32_t) fixups; /* the offsets of its distances to the file: see host_add_distance */
};

/* A place in the file, or an offset in the trampolines. */
struct destination {
    uint64_t address;
    bool is_trampoline;
};

/* The bytes that start with an instruction. */
struct original {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
};

enum mobility {
    MOBILITY_NONE,
    MOBILITY_POOR, /* a signal handler is likely to ask where it is */
    MOBILITY_CALL, /* it leaves its own end as a return address */
    MOBILITY_FREE,
};

struct rewriter {
    const struct arch *arch;
    uint8_t jump_size;
    uint8_t short_jump_size;       /* 0 if there is none; then all else about it is left out */
    uint8_t short_reach;           /* either way from the short jump's start */
    uint8_t jump_byte, short_byte; /* what each jump starts with */
    bool has_fragile_clock;        /* seccomp's strict mode makes hook_ticks fault */
    uint8_t call_number_register;  /* of a system call; only if so */

    enum mobility (*mobility)(const struct original *instruction);

    /* Appends a call of the hook that changes no register, flag or live part of the stack. */
    void (*add_hook)(struct trampolines *out, uint64_t function);

    /* The same for a hook that times calls, and takes an address of the file. */
    void (*add_timing_hook)(struct trampolines *out, enum patch_hook hook, uint64_t address);

    /* The same before a return or an indirect jump, for when that is taken; or, for NULL, in any
     * case. It passes 0, or the target of a jump that does not use the stack pointer. */
    void (*add_exit_hook)(struct trampolines *out, const struct original *exit, bool passes_target);

    /* Whether that works for a return or an indirect jump. NULL if it does for all. */
    bool (*can_hook_exit)(const struct original *exit);

    /* Appends code that does what the instruction did. A direct jump goes to `taken` instead. */
    void (*add_moved)(struct trampolines *out, const struct original *instruction,
                      struct destination taken);

    void (*add_jump)(struct trampolines *out, struct destination destination);

    /* A short jump is `short_byte` and a distance. These two convert the distance. */
    uint8_t (*short_distance)(uint64_t from, uint64_t to);
    uint64_t (*short_target)(uint64_t from, uint8_t distance);
};

/* NULL if this build has none for the architecture. */
const struct rewriter *rewriter_for(const struct arch *arch);
