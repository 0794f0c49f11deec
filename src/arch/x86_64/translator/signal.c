/* The kernel's frames for signals: those that the engine's handler gets, and those that it makes
 * for the program's. */
#include <string.h>

#include "arch/translator.h"
#include "arch/x86_64/translator/switch.h"
#include "arch/x86_64/translator/vectors.h"
#include "base/macros.h"

enum {
    FLAG_TRAP = 0x100,
    FLAG_DIRECTION = 0x400,
    FLAG_RESUME = 0x10000,
    FLAG_ALIGNMENT = 0x40000,
    FLAGS_OF_PROGRAM = MACHINE_FLAGS | FLAG_TRAP | FLAG_DIRECTION | FLAG_ALIGNMENT,
};

static const uint8_t places[MACHINE_REGISTERS] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

/* The C library's ucontext_t is longer than the kernel's. */
struct frame {
    uint64_t return_address;
    uint64_t flags, link;
    stack_t alternate;
    mcontext_t machine;
    uint64_t mask;
    siginfo_t info;
};

const uint8_t *machine_signal_pc(const ucontext_t *context)
{
    return (const uint8_t *)context->uc_mcontext.gregs[REG_RIP];
}

static bool is_within(const ucontext_t *context, const void *start, const void *end)
{
    const void *pc = machine_signal_pc(context);
    return pc >= start && pc < end;
}

static uint64_t fast_word(size_t offset)
{
    uint64_t value;
    __asm__ volatile("mov %%gs:(%1), %0" : "=r"(value) : "r"(offset));
    return value;
}

bool machine_signal_in_copy(ucontext_t *context)
{
    if (!is_within(context, machine_copy_access, machine_copy_end))
        return false;
    context->uc_mcontext.gregs[REG_RAX] = false;
    context->uc_mcontext.gregs[REG_RIP] = (uintptr_t)machine_copy_end;
    return true;
}

void machine_signal_note(struct machine_thread *thread, const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    const struct vector_state *vectors = (const void *)context->uc_mcontext.fpregs;
    thread->trap_error = saved[REG_ERR];
    thread->trap_number = saved[REG_TRAPNO];
    thread->trap_address = saved[REG_CR2];
    thread->segments = saved[REG_CSGSFS];
    thread->frame_flags = context->uc_flags;
    memcpy(&thread->vector_layout, vectors->for_software, sizeof thread->vector_layout);
}

bool machine_signal_is_step(const ucontext_t *context, const siginfo_t *info)
{
    const void *pc = machine_signal_pc(context);
    return info->si_signo == SIGTRAP &&
           (info->si_code == TRAP_TRACE ||
            (info->si_code == SI_KERNEL && pc == machine_helper_trap_end));
}

static void send_to_dispatcher(greg_t *saved)
{
    saved[REG_RIP] = (uintptr_t)machine_run;
    saved[REG_EFL] &= ~FLAGS_OF_PROGRAM;
}

void machine_signal_step(ucontext_t *context, bool is_in_translation)
{
    greg_t *saved = context->uc_mcontext.gregs;
    bool is_near_helper = is_within(context, machine_call_helper, machine_call_helper_end) &&
                          !(uint32_t)fast_word(FAST_IS_IN_HELPER);
    saved[REG_EFL] &= ~FLAG_TRAP;
    if (is_in_translation || is_near_helper) {
        saved[REG_EFL] |= FLAG_TRAP;
    } else if (is_within(context, machine_resume, machine_resume_end)) {
        send_to_dispatcher(saved);
    } else if (is_within(context, machine_call_check, machine_call_end)) {
        saved[REG_RAX] = saved[REG_RCX] ? CALL_TO_RESTART : CALL_NOT_STARTED;
        saved[REG_RIP] = (uintptr_t)machine_call_end;
    }
}

void machine_signal_take(struct machine_thread *thread, ucontext_t *context, uint8_t borrowed)
{
    greg_t *saved = context->uc_mcontext.gregs;
    for (size_t i = 0; i < MACHINE_REGISTERS; i++)
        thread->registers[i] = saved[places[i]];
    thread->flags = saved[REG_EFL] & ~(FLAG_TRAP | FLAG_RESUME);
    if (borrowed == MACHINE_BORROWED_USUALLY) {
        thread->registers[RAX] = fast_word(SPILLED_RAX);
        thread->registers[RCX] = fast_word(SPILLED_RCX);
    } else if (borrowed) {
        thread->registers[borrowed - 1] = fast_word(SPILLED_OTHER);
    }
    send_to_dispatcher(saved);
}

static bool push_vectors(const struct machine_thread *thread, uint64_t address)
{
    const struct _fpx_sw_bytes *layout = &thread->vector_layout;
    struct vector_state vectors;
    memset(&vectors, 0, layout->extended_size);
    vectors_save(&vectors, layout->xstate_bv);
    vectors.present |= VECTORS_X87_AND_SSE;
    memcpy(vectors.for_software, layout, sizeof *layout);
    memcpy((uint8_t *)&vectors + layout->xstate_size, &(uint32_t){FP_XSTATE_MAGIC2},
           FP_XSTATE_MAGIC2_SIZE);
    return machine_copy((void *)address, &vectors, layout->extended_size);
}

bool machine_enter_handler(struct machine_thread *thread, const struct signal_action *action,
                           const siginfo_t *info, const struct signal_scene *scene, uint64_t top,
                           uint64_t limit)
{
    uint64_t vectors = (top - thread->vector_layout.extended_size) & -64;
    uint64_t sp = ((vectors - sizeof(struct frame)) & -16) - sizeof(uint64_t);
    struct frame frame = {action->restorer,
                          thread->frame_flags,
                          .alternate = scene->alternate,
                          .machine.fpregs = (void *)vectors,
                          .mask = scene->mask,
                          .info = *info};
    greg_t *saved = frame.machine.gregs;
    for (size_t i = 0; i < MACHINE_REGISTERS; i++)
        saved[places[i]] = thread->registers[i];
    saved[REG_RIP] = thread->pc;
    saved[REG_EFL] = thread->flags;
    saved[REG_CSGSFS] = thread->segments;
    saved[REG_ERR] = thread->trap_error;
    saved[REG_TRAPNO] = thread->trap_number;
    saved[REG_OLDMASK] = scene->mask;
    saved[REG_CR2] = thread->trap_address;
    if (sp <= limit || !push_vectors(thread, vectors) ||
        !machine_copy((void *)sp, &frame, sizeof frame))
        return false;
    thread->registers[RSP] = sp;
    thread->registers[RAX] = 0;
    thread->registers[RDI] = info->si_signo;
    thread->registers[RSI] = sp + offsetof(struct frame, info);
    thread->registers[RDX] = sp + offsetof(struct frame, flags);
    thread->flags &= ~(FLAG_DIRECTION | FLAG_TRAP);
    thread->pc = action->handler;
    vectors_reset();
    return true;
}

static bool pop_vectors(const uint8_t *address)
{
    const size_t legacy_size = offsetof(struct vector_state, present);
    struct vector_state vectors;
    struct _fpx_sw_bytes layout;
    vectors_reset();
    if (!address)
        return true;
    if (!machine_copy(&vectors, address, legacy_size))
        return false;
    memcpy(&layout, vectors.for_software, sizeof layout);
    uint64_t components = VECTORS_X87_AND_SSE;
    vectors.present = components;
    if (layout.magic1 == FP_XSTATE_MAGIC1 && layout.xstate_size <= sizeof vectors) {
        components = layout.xstate_bv & vectors_register(0);
        if (!machine_copy(&vectors, address, layout.xstate_size))
            return false;
    }
    vectors.present &= components;
    vectors.mxcsr &= UINT16_MAX;
    memset(vectors.reserved, 0, sizeof vectors.reserved);
    vectors_load(&vectors, components);
    return true;
}

bool machine_leave_handler(struct machine_thread *thread, struct signal_scene *scene)
{
    struct frame frame;
    const uint8_t *address = (const uint8_t *)machine_sp(thread) - sizeof frame.return_address;
    if (!machine_copy(&frame, address, offsetof(struct frame, info)) ||
        !pop_vectors((const uint8_t *)frame.machine.fpregs))
        return false;
    const greg_t *saved = frame.machine.gregs;
    for (size_t i = 0; i < MACHINE_REGISTERS; i++)
        thread->registers[i] = saved[places[i]];
    thread->pc = saved[REG_RIP];
    thread->flags = (thread->flags & ~FLAGS_OF_PROGRAM) | (saved[REG_EFL] & FLAGS_OF_PROGRAM);
    *scene = (struct signal_scene){frame.mask, frame.alternate};
    return true;
}
