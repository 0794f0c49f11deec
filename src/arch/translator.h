/* What an architecture gives the engine of `backstay count`: docs/internals/translator.md explains
 * the words. All of it runs inside the counted program, with that program's thread pointer and
 * vector registers in place, and so may not use the C library.
 *
 * Its machine.h defines struct machine_thread (with the members of MACHINE_THREAD_MEMBERS), struct
 * machine_instruction, the MACHINE_ constants, and these:
 *
 * machine_sp(thread), machine_set_sp(thread, sp)
 * machine_call_number(thread)          of the system call that it makes
 * machine_call_arguments(thread, six)
 * machine_call_return(thread, result)  leaves the registers as the kernel would
 * machine_current_thread() */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#include "arch/translator_models.h"
#include "arch/translator_state.h"

#define MACHINE_THREAD_MEMBERS                                                                     \
    uint64_t pc;                                                                                   \
    void *engine_stack; /* its top */                                                              \
    /* Runs whenever the thread leaves translated code, and says where it goes on. */              \
    const void *(*dispatch)(struct machine_thread *);                                              \
    /* Runs for machine_emit_helper. The target is that of an indirect transfer. */                \
    void (*helper)(struct machine_thread *, uint32_t exit, uint64_t target);                       \
    volatile uint32_t has_signal; /* which keeps it out of translated code and system calls */     \
    volatile uint32_t is_alive;                                                                    \
    uint64_t thread_pointer;

#if defined __x86_64__
#include "arch/x86_64/translator/machine.h"
#else
#error "the translator is not ported to this machine: see docs/internals/porting.md"
#endif

/* ---- Reading instructions ---- */

enum flow {
    FLOW_ONWARD,
    FLOW_BRANCH, /* conditional */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_SYSTEM_CALL,
    FLOW_EMULATED, /* by machine_emulate */
    FLOW_REQUEST,  /* the last instruction of one of valgrind.h */
    FLOW_UNKNOWN,  /* no instruction that the decoder knows; it traps when it is emitted */
    FLOW_REFUSED,  /* it cannot be run faithfully */
};

/* To base + (index << shift) + displacement. A register may be MACHINE_NO_REGISTER, and the base
 * MACHINE_THREAD_POINTER. */
struct access {
    int64_t displacement;
    uint16_t size;
    uint8_t base, index, shift;
    bool is_write; /* also if it reads first */
};

struct instruction {
    uint64_t address;
    uint64_t target;  /* of a direct transfer */
    const char *name; /* if it is refused */
    enum flow flow;
    uint8_t size;
    uint16_t flags_read, flags_replaced; /* among MACHINE_FLAGS */

    /* Only if accesses were asked for. */
    uint8_t access_count;
    struct access accesses[2];
    uint32_t registers_written; /* a bit for each */
    bool may_write_code;        /* it stores, and not on the stack */
    /* If it makes its accesses many times over, the register that counts them down. Their bases
     * then move on each time. Otherwise MACHINE_NO_REGISTER. */
    uint8_t repeat_register;

    struct machine_instruction machine;
};

/* Returns what the processor lacks, or NULL. Call it first, while the C library still works. */
const char *machine_init(void);

/* Calls the function so that it may use machine_decode. */
void machine_with_decoder(void (*function)(void *context), void *context);

/* Returns false if the instruction goes past `end`. Code may be read back as far as `start`. */
bool machine_decode(uint64_t start, uint64_t address, uint64_t end, bool wants_accesses,
                    struct instruction *instruction);

/* ---- Writing code ----
 *
 * Between the program's instructions, translated code is either closed, when all registers are the
 * program's, or open, when some of them and the flags are put aside. */

struct code_buffer {
    uint8_t *at;
};

enum arrival { ARRIVAL_CALL, ARRIVAL_JUMP, ARRIVAL_RETURN, ARRIVAL_PLAIN, ARRIVALS };

/* For FLOW_ONWARD and FLOW_UNKNOWN; stays closed. Returns what machine_signal_take must know if the
 * instruction faults. */
uint8_t machine_emit_instruction(struct code_buffer *code, const struct instruction *instruction);

/* Does to the stack what a call, a return or an indirect jump would, and opens. Returns likewise.
 */
uint8_t machine_emit_transfer(struct code_buffer *code, const struct instruction *instruction);

/* Emits a jump that is taken if the instruction would branch, or always if that is NULL. Returns it
 * for machine_link. */
uint8_t *machine_emit_link(struct code_buffer *code, const struct instruction *instruction);

/* Other threads may be running the jump. */
void machine_link(uint8_t *link, const uint8_t *target);

void machine_emit_jump(struct code_buffer *code, const uint8_t *target);
void machine_emit_open(struct code_buffer *code);
void machine_emit_close(struct code_buffer *code, bool needs_flags);

/* Adds one to a counter, and the instructions to those that are uncharged. */
void machine_emit_count(struct code_buffer *code, uint32_t counter, uint32_t instructions,
                        bool needs_flags);

/* These two leave everything else as it is. */
void machine_emit_site(struct code_buffer *code, uint32_t site);
void machine_emit_log(struct code_buffer *code, uint8_t register_number, uint32_t position);

/* Open. */
void machine_emit_helper(struct code_buffer *code, uint32_t exit);

/* Goes to the dispatcher. With an exit of 0, the one in the fast state stays. */
void machine_emit_leave(struct code_buffer *code, uint32_t exit, bool is_open);

/* After an indirect transfer: goes to `base` plus the table's entry for the target. */
void machine_emit_lookup(struct code_buffer *code, const uint8_t *base, const uint32_t *table);

/* Goes on if the target of the indirect transfer is this address. */
void machine_emit_landing(struct code_buffer *code, uint64_t address, const uint8_t *otherwise);

/* Open. Brings the frames and the context up to date in the usual case, or else changes nothing and
 * goes to `otherwise`. */
void machine_emit_gate(struct code_buffer *code, enum arrival arrival, uint32_t function,
                       bool is_entry, const uint8_t *otherwise);

/* Closed. Goes on if the program's code is still what it is now. It has MACHINE_BORROWED_USUALLY.
 */
void machine_emit_check(struct code_buffer *code, uint64_t address, size_t size,
                        const uint8_t *otherwise);

/* ---- Running ---- */

/* Makes this the calling thread's fast state. */
void machine_use_fast_state(struct machine_thread *thread, struct fast_state *fast);

/* Gives the thread the registers with which a program starts. */
void machine_start_program(struct machine_thread *thread, uint64_t entry, uint64_t sp);

/* Starts over on the engine's stack, in the dispatcher. */
_Noreturn void machine_run(void);

/* The target of the indirect transfer by which the thread left. */
uint64_t machine_transfer_target(const struct machine_thread *thread);

/* Runs the FLOW_EMULATED instruction that ends at the address. Fast repeats make libraries copy
 * with one instruction, whatever the length. */
void machine_emulate(struct machine_thread *thread, uint64_t end, enum cpu_model model,
                     bool has_fast_repeats);

/* Whether this processor has all that the model promises. */
bool machine_has_model(enum cpu_model model);

/* Where the words of a FLOW_REQUEST are, and its answer. */
uint64_t machine_request_address(const struct machine_thread *thread);
void machine_answer_request(struct machine_thread *thread, uint64_t answer);

/* ---- System calls, which return a negated error number ---- */

enum { CALL_NOT_STARTED = -512, CALL_TO_RESTART = -513, CALL_REFUSED = -514 };

/* One for the engine's own sake. The kernel sees it made at machine_own_call_end. */
long machine_own_call(long number, const uint64_t arguments[6]);
extern const char machine_own_call_end[];

/* One of the program's. */
long machine_program_call(long number, const uint64_t arguments[6]);

/* The same, but it gives way to a signal, with CALL_NOT_STARTED or CALL_TO_RESTART. */
long machine_interruptible_call(long number, const uint64_t arguments[6],
                                const struct machine_thread *thread);

/* Makes a call that only this architecture has, and that needs care. False for all others. */
bool machine_special_call(struct machine_thread *thread, long number, const uint64_t arguments[6],
                          long *result);

/* Makes a call like clone. The child runs `begin` on the engine stack of `child`, and is told of
 * the stack pointer that the kernel gave it. */
long machine_spawn(long number, const uint64_t arguments[6], struct machine_thread *child,
                   void (*begin)(struct machine_thread *child, uint64_t sp));

/* For a new thread, which may have been given its own. */
void machine_read_thread_pointer(struct machine_thread *thread);

/* Ends the calling thread, and clears is_alive once it no longer needs its stack. */
_Noreturn void machine_exit_thread(struct machine_thread *thread, int status);

/* Returns false at a fault, if the handler calls machine_signal_in_copy. */
bool machine_copy(void *to, const void *from, size_t size);

/* ---- Signals ---- */

/* As the kernel has it. */
struct signal_action {
    uint64_t handler, flags, restorer, mask;
};

/* The restorer for the engine's handler. */
void machine_signal_return(void);

/* These are for that handler. */
const uint8_t *machine_signal_pc(const ucontext_t *context);
bool machine_signal_in_copy(ucontext_t *context);

/* Keeps what the program's handler will be told of the trap. */
void machine_signal_note(struct machine_thread *thread, const ucontext_t *context);

/* Whether the signal only says that one more instruction has run, as machine_signal_step asked. */
bool machine_signal_is_step(const ucontext_t *context, const siginfo_t *info);

/* For a thread that has a signal, where the program's state is not known. Has it step on, or go to
 * the dispatcher by the shortest way. */
void machine_signal_step(ucontext_t *context, bool is_in_translation);

/* Takes the program's registers, and sends the thread to the dispatcher. `borrowed` is 0 before an
 * instruction, and at a fault what its emitter returned. */
void machine_signal_take(struct machine_thread *thread, ucontext_t *context, uint8_t borrowed);

/* What a signal's frame holds beside the registers. */
struct signal_scene {
    uint64_t mask;
    stack_t alternate;
};

/* Does to the thread what the kernel would to run the handler, on a stack that ends at `top` and
 * may not go below `limit`. False if that memory cannot be written. */
bool machine_enter_handler(struct machine_thread *thread, const struct signal_action *action,
                           const siginfo_t *info, const struct signal_scene *scene, uint64_t top,
                           uint64_t limit);

/* Undoes that, as rt_sigreturn does. */
bool machine_leave_handler(struct machine_thread *thread, struct signal_scene *scene);
