#include "support/stepper.h"

#include <elf.h>
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum { LONGEST_INSTRUCTION = 15, LONGEST_REGISTER_PUSH = 2, BREAKPOINT = 0xcc };

static uint64_t peek(const struct stepper *stepper, uint64_t address)
{
    return ptrace(PTRACE_PEEKDATA, stepper->pid, (void *)address, NULL);
}

static void read_registers(struct stepper *stepper)
{
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGS, stepper->pid, NULL, &user) != 0)
        err(EXIT_FAILURE, "cannot read the program's registers");
    stepper->registers = (struct registers){
        .pc = user.rip,
        .known = UINT16_MAX,
        .value = {user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp,
                  user.r8, user.r9, user.r10, user.r11, user.r12, user.r13, user.r14, user.r15},
    };
}

/* Returns the signal that stopped the program, or 0 if it has ended. */
static int resume(struct stepper *stepper, enum __ptrace_request how, long signal_number)
{
    int status;
    if (ptrace(how, stepper->pid, NULL, (void *)signal_number) != 0 ||
        waitpid(stepper->pid, &status, 0) < 0)
        err(EXIT_FAILURE, "cannot resume the program");
    if (!WIFSTOPPED(status)) {
        stepper->exit_status = status;
        stepper->pid = 0;
        return 0;
    }
    read_registers(stepper);
    return WSTOPSIG(status);
}

static uint64_t program_entry(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/auxv", pid);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    for (Elf64_auxv_t entry; file && fread(&entry, sizeof entry, 1, file) == 1;)
        if (entry.a_type == AT_ENTRY)
            return entry.a_un.a_val;
    errx(EXIT_FAILURE, "cannot find the program's entry");
}

static void run_to_entry(struct stepper *stepper)
{
    uint64_t entry = program_entry(stepper->pid), code = peek(stepper, entry);
    ptrace(PTRACE_POKEDATA, stepper->pid, (void *)entry, (void *)((code & ~0xffUL) | BREAKPOINT));
    if (resume(stepper, PTRACE_CONT, 0) != SIGTRAP)
        errx(EXIT_FAILURE, "the program did not reach its entry");
    ptrace(PTRACE_POKEDATA, stepper->pid, (void *)entry, (void *)code);
    ptrace(PTRACE_POKEUSER, stepper->pid, (void *)offsetof(struct user, regs.rip), (void *)entry);
    stepper->registers.pc = entry;
}

/* A step is several times faster if both sides of it are on one processor. */
static void stay_on_this_processor(void)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    sched_setaffinity(0, sizeof set, &set);
}

void stepper_init(struct stepper *stepper, char *const *argv, enum stepper_start start)
{
    stay_on_this_processor();
    *stepper = (struct stepper){.pid = fork()};
    if (stepper->pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(argv[0], argv);
        _exit(EXIT_FAILURE);
    }
    int status;
    if (waitpid(stepper->pid, &status, 0) < 0 || !WIFSTOPPED(status))
        errx(EXIT_FAILURE, "cannot trace %s", argv[0]);
    ptrace(PTRACE_SETOPTIONS, stepper->pid, NULL, (void *)PTRACE_O_EXITKILL);
    read_registers(stepper);
    if (start == STEP_FROM_PROGRAM_ENTRY)
        run_to_entry(stepper);
}

static void enter_handler(struct stepper *stepper, int signal_number)
{
    uint64_t interrupted = stepper->registers.pc;
    if (!resume(stepper, PTRACE_SINGLESTEP, signal_number))
        return;
    uint64_t sp = stepper->registers.value[host_arch->sp];
    vector_push(&stepper->callers,
                (struct true_frame){interrupted, sp + ARCH_WORD_SIZE, .is_interrupted = true});
    vector_push(&stepper->callers,
                (struct true_frame){peek(stepper, sp), sp, .is_signal_stub = true});
}

bool stepper_step(struct stepper *stepper)
{
    uint64_t old_pc = stepper->registers.pc, old_sp = stepper->registers.value[host_arch->sp];
    int signal_number = resume(stepper, PTRACE_SINGLESTEP, 0);
    uint64_t sp = stepper->registers.value[host_arch->sp];
    while (stepper->callers.count && vector_last(&stepper->callers)->slot < sp)
        stepper->callers.count--;
    if (signal_number && signal_number != SIGTRAP) {
        enter_handler(stepper, signal_number);
    } else if (signal_number && sp == old_sp - ARCH_WORD_SIZE) {
        uint64_t pushed = peek(stepper, sp);
        bool has_jumped = stepper->registers.pc - old_pc > LONGEST_REGISTER_PUSH;
        if (has_jumped && pushed > old_pc && pushed - old_pc <= LONGEST_INSTRUCTION)
            vector_push(&stepper->callers, (struct true_frame){pushed, sp});
    }
    return stepper->pid;
}

void stepper_deinit(struct stepper *stepper)
{
    if (stepper->pid) {
        kill(stepper->pid, SIGKILL);
        waitpid(stepper->pid, NULL, 0);
    }
    vector_deinit(&stepper->callers);
}
