/* A thread's registers, and its two segments: FS is the program's, and GS the engine's. */
#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "arch/translator.h"
#include "arch/x86_64/translator/switch.h"
#include "arch/x86_64/translator/vectors.h"

enum { FIRST_FLAGS = 0x202, SHADOW_STACK_CALLS = 0x5000, OLD_SHADOW_STACK_CALLS = 0x3000 };

static bool has_segment_instructions;
static uint64_t library_thread_pointer;

static uint64_t read_fs(void)
{
    uint64_t base;
    if (has_segment_instructions)
        __asm__ volatile("rdfsbase %0" : "=r"(base));
    else
        machine_own_call(SYS_arch_prctl, (uint64_t[6]){ARCH_GET_FS, (uintptr_t)&base});
    return base;
}

static void write_fs(uint64_t base)
{
    if (has_segment_instructions)
        __asm__ volatile("wrfsbase %0" : : "r"(base) : "memory");
    else
        machine_own_call(SYS_arch_prctl, (uint64_t[6]){ARCH_SET_FS, base});
}

const char *machine_init(void)
{
    unsigned eax, ebx, ecx = 0, edx;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    has_segment_instructions = getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
    library_thread_pointer = read_fs();
    return ecx & bit_OSXSAVE ? NULL : "XSAVE";
}

/* Zydis is a shared library, which reads its stack protector through FS and may use any register.
 */
void machine_with_decoder(void (*function)(void *context), void *context)
{
    struct vector_state vectors;
    uint64_t thread_pointer = read_fs();
    vectors_save(&vectors, VECTORS_OF_LIBRARIES);
    write_fs(library_thread_pointer);
    function(context);
    write_fs(thread_pointer);
    vectors_load(&vectors, VECTORS_OF_LIBRARIES);
}

void machine_use_fast_state(struct machine_thread *thread, struct fast_state *fast)
{
    fast->machine = thread;
    fast->routines[0] = machine_leave_closed;
    fast->routines[1] = machine_leave_open;
    fast->routines[2] = machine_call_helper;
    if (has_segment_instructions)
        __asm__ volatile("wrgsbase %0" : : "r"(fast) : "memory");
    else
        machine_own_call(SYS_arch_prctl, (uint64_t[6]){ARCH_SET_GS, (uintptr_t)fast});
}

void machine_start_program(struct machine_thread *thread, uint64_t entry, uint64_t sp)
{
    memset(thread->registers, 0, sizeof thread->registers);
    thread->registers[RSP] = sp;
    thread->flags = FIRST_FLAGS;
    thread->pc = entry;
    write_fs(0);
    vectors_reset();
}

void machine_read_thread_pointer(struct machine_thread *thread)
{
    thread->thread_pointer = read_fs();
}

uint64_t machine_transfer_target(const struct machine_thread *thread)
{
    return thread->transfer_target;
}

uint64_t machine_request_address(const struct machine_thread *thread)
{
    return thread->registers[RAX];
}

void machine_answer_request(struct machine_thread *thread, uint64_t answer)
{
    thread->registers[RDX] = answer;
}

bool machine_special_call(struct machine_thread *thread, long number, const uint64_t arguments[6],
                          long *result)
{
    if (number != SYS_arch_prctl)
        return false;
    int code = arguments[0], group = code & ~0xff;
    if (code == ARCH_SET_GS)
        *result = arguments[1] ? CALL_REFUSED : 0;
    else if (group == SHADOW_STACK_CALLS || group == OLD_SHADOW_STACK_CALLS)
        *result = -EINVAL; /* as on a kernel without them */
    else
        *result = machine_program_call(number, arguments);
    if (code == ARCH_GET_GS && *result == 0)
        *(uint64_t *)arguments[1] = 0;
    machine_read_thread_pointer(thread);
    return true;
}
