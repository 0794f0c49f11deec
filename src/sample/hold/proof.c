#include "sample/hold/proof.h"

#include "arch/host.h"
#include "base/clock.h"

enum {
    LEAST_DELAYS = 3,
    DELAY_CLASS_SIZE = 16 << 10,
};

#define NEVER UINT32_MAX

/* Even an emulator is quicker. Delays that cluster further out come from something else. */
static const uint64_t longest_bound_ns = MILLISECOND;

/* A sample whose report has yet to come. */
struct hold_trial {
    pid_t tid;
    int cpu;
    uint64_t sample_ns;
    struct registers registers;
    bool in_kernel;
    size_t delay_class;
    bool has_left;     /* its CPU, at least once */
    bool is_still;     /* it is known not to have run on, up to its latest switch */
    bool goes_by_time; /* for want of equal registers */
    uint64_t left_ns;  /* 0 while it is on a CPU */
};

void hold_proof_deinit(struct hold_proof *proof)
{
    vector_deinit(&proof->trials);
}

static int compare_delays(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The delays of immediate preemptions lie close together, at the low end, and the closer, the
 * tighter the bound. If too few do, there are none: a thread that ran on until something else took
 * its CPU gives delays of any length. */
static void add_delay(struct hold_delays *delays, uint64_t delay_ns)
{
    delays->ns[delays->count++ % HOLD_DELAYS] = MIN(delay_ns, NEVER);
    size_t count = MIN(delays->count, HOLD_DELAYS);
    uint32_t sorted[HOLD_DELAYS];
    qsort(memcpy(sorted, delays->ns, sizeof sorted), count, sizeof *sorted, compare_delays);
    uint64_t low_ns = sorted[count / 8], usual_ns = sorted[count / 2];
    uint64_t limit_ns = MIN(2 * low_ns, longest_bound_ns);
    uint64_t bound_ns = usual_ns + usual_ns / 8 + 3 * (usual_ns - low_ns);
    bool is_cluster = count >= LEAST_DELAYS && usual_ns <= limit_ns;
    delays->longest_prompt_ns = is_cluster ? MIN(bound_ns, limit_ns) : 0;
}

/* What is prompt after a shorter copy of the stack is prompt after a longer one. */
static bool is_prompt(const struct hold_proof *proof, size_t class, uint64_t delay_ns)
{
    for (size_t i = class + 1; i--;)
        if (proof->delays[i].count >= LEAST_DELAYS)
            return delay_ns <= proof->delays[i].longest_prompt_ns;
    return false;
}

static struct hold_trial *find_trial(const struct hold_proof *proof, pid_t tid)
{
    VECTOR_EACH(trial, &proof->trials)
        if (trial->tid == tid)
            return trial;
    return NULL;
}

static void end_trial(struct hold_proof *proof, struct hold_trial *trial)
{
    if (!trial->has_left && !trial->in_kernel)
        add_delay(&proof->delays[trial->delay_class], NEVER);
    *trial = proof->trials.items[--proof->trials.count];
}

void hold_proof_take_sample(struct hold_proof *proof, const struct event *sample, int cpu)
{
    for (size_t i = proof->trials.count; i--;)
        if (proof->trials.items[i].tid == sample->tid || proof->trials.items[i].cpu == cpu)
            end_trial(proof, &proof->trials.items[i]);
    const struct capture *capture = &sample->capture;
    vector_push(&proof->trials,
                (struct hold_trial){
                    sample->tid, cpu, sample->time_ns, capture->registers, capture->in_kernel,
                    MIN(capture->stack.size / DELAY_CLASS_SIZE, HOLD_DELAY_CLASSES - 1)});
}

/* A system call may meanwhile have set its result. And if a hardware counter interrupts the kernel,
 * the registers that are not at hand are given as all ones. */
static bool has_same_registers(const struct hold_trial *trial, const struct registers *now)
{
    const struct registers *then = &trial->registers;
    unsigned changed = 0;
    for (unsigned i = 0; i < ARCH_WALKED_REGISTERS; i++)
        changed += then->known >> i & 1 && then->value[i] != now->value[i] &&
                   !(trial->in_kernel && then->value[i] == UINT64_MAX);
    return then->pc == now->pc && then->value[host_arch->sp] == now->value[host_arch->sp] &&
           changed <= trial->in_kernel;
}

static void take_switch(struct hold_proof *proof, struct hold_trial *trial,
                        const struct event *event)
{
    if (event->direction == SWITCH_IN) {
        trial->left_ns = 0;
        trial->is_still = false;
        return;
    }
    if (!trial->has_left && !trial->in_kernel && event->direction == SWITCH_TO_WAIT) {
        uint64_t delay_ns = event->time_ns - trial->sample_ns;
        add_delay(&proof->delays[trial->delay_class], delay_ns);
        trial->goes_by_time = !trial->is_still;
        trial->is_still |= is_prompt(proof, trial->delay_class, delay_ns);
    }
    trial->has_left = true;
    trial->left_ns = event->time_ns;
}

/* Only in the kernel can a thread be back on a CPU, and still not have run on. On some machines a
 * wake-up takes a few instructions to arrive; if those stayed in the frame, time decides. */
static void take_registers(struct hold_proof *proof, struct hold_trial *trial,
                           const struct registers *now)
{
    bool is_first = !trial->in_kernel && !trial->has_left;
    bool is_in_frame = now->value[host_arch->sp] == trial->registers.value[host_arch->sp];
    trial->is_still = (trial->in_kernel || is_first) && has_same_registers(trial, now);
    if (!trial->is_still && !(is_first && is_in_frame))
        end_trial(proof, trial);
}

void hold_proof_take_evidence(struct hold_proof *proof, const struct event *event)
{
    struct hold_trial *trial = find_trial(proof, event->tid);
    if (event->kind == EVENT_LOST_CAPTURES) {
        proof->trials.count = 0; /* switches may be among what was lost */
    } else if (trial && event->kind == EVENT_SWITCH) {
        take_switch(proof, trial, event);
    } else if (trial) {
        take_registers(proof, trial, &event->capture.registers);
    }
}

bool hold_proof_judge(struct hold_proof *proof, const struct hold_report *report)
{
    struct hold_trial *trial = find_trial(proof, report->tid);
    if (!trial || trial->sample_ns != report->sample_ns)
        return false;
    bool is_true = trial->is_still && trial->left_ns && trial->left_ns <= report->began_ns &&
                   !(trial->goes_by_time && report->is_top_changed);
    end_trial(proof, trial);
    return is_true;
}
