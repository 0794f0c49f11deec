/* step_and_infer [--without-cfi] FILE PROGRAM...
 *
 * Single-steps a program. At each instruction in FILE, applies the row that lazy inference gives,
 * and holds the result to what the registers really were at the call. Prints each address that is
 * "undecided" or "wrong", and last how many were "executed". */
#include <inttypes.h>

#include "base/map.h"
#include "infer/inference.h"
#include "infer/subject.h"
#include "linux/proc.h"
#include "support/stepper.h"
#include "unwind/step.h"

enum status { RIGHT, REPORTED };

struct run {
    struct subject subject;
    struct inference *inference;
    struct range mapped;
    uint64_t load_bias;
    struct stepper stepper;
    VECTOR(struct registers) at_entry; /* for each of the stepper's callers */
    struct map statuses;               /* by link-time address */
    uint8_t window[ARCH_WORD_SIZE];
};

static void find_mapping(void *context, const struct mapping *mapping, bool is_code)
{
    struct run *run = context;
    const struct elf_file *file = run->subject.file;
    struct stat status;
    if (!is_code || stat(mapping->path, &status) != 0 || status.st_ino != file->status.st_ino)
        return;
    VECTOR_EACH(segment, &file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        run->load_bias = mapping->start - (segment->p_vaddr & -(uint64_t)getpagesize());
        run->mapped.start = run->load_bias + segment->p_vaddr;
        run->mapped.end = run->mapped.start + segment->p_filesz;
    }
}

static bool read_word(struct memory *memory, uint64_t address, size_t size)
{
    struct run *run = memory->context;
    memory->start = address;
    memory->bytes = run->window;
    memory->size = proc_read_memory(run->stepper.pid, address, run->window, sizeof run->window);
    return memory->size >= size;
}

/* The name of something that the row gets wrong, or NULL. */
static const char *find_fault(struct run *run, const struct row *row)
{
    const struct arch *arch = host_arch;
    const struct true_frame *truth = vector_last(&run->stepper.callers);
    struct memory memory = {.move = read_word, .context = run};
    struct step step = {arch, &run->stepper.registers, &memory, run->load_bias};
    struct registers caller;
    if (step_apply(&step, row, &caller) != WALK_ONWARD || caller.pc != truth->address)
        return "ra";
    const struct registers *at_entry = vector_last(&run->at_entry);
    if (caller.value[arch->sp] + arch->cfa_above_sp !=
        at_entry->value[arch->sp] + arch->entry_row->cfa.offset)
        return "cfa";
    for (unsigned i = 0; i < ARCH_WALKED_REGISTERS; i++)
        if ((arch->callee_saved & caller.known) >> i & 1 && caller.value[i] != at_entry->value[i])
            return arch_register_name(arch, i);
    return NULL;
}

static void check_step(struct run *run)
{
    run->at_entry.count = MIN(run->at_entry.count, run->stepper.callers.count);
    while (run->at_entry.count < run->stepper.callers.count)
        vector_push(&run->at_entry, run->stepper.registers);
    uint64_t address = run->stepper.registers.pc - run->load_bias;
    if (!range_holds(run->mapped, run->stepper.registers.pc) || !run->at_entry.count ||
        map_intern(&run->statuses, address, RIGHT) == REPORTED)
        return;
    struct row row;
    enum undecided reason = inference_row(run->inference, address, &row);
    const char *fault = reason ? undecided_text(reason) : find_fault(run, &row);
    if (!fault)
        return;
    printf("%s 0x%" PRIx64 " %s\n", reason ? "undecided" : "wrong", address, fault);
    map_set(&run->statuses, address, REPORTED);
}

int main(int argc, char **argv)
{
    bool is_blind = argc > 1 && strcmp(argv[1], "--without-cfi") == 0;
    argv += 1 + is_blind;
    struct run run = {0};
    subject_init(&run.subject, argv[0], is_blind ? WITHOUT_CFI : WITH_CFI);
    run.inference = inference_new(&run.subject.code);
    stepper_init(&run.stepper, argv + 1, STEP_FROM_PROGRAM_ENTRY);
    proc_each_mapping(run.stepper.pid, find_mapping, &run);
    do
        check_step(&run);
    while (stepper_step(&run.stepper));
    printf("executed %zu\n", run.statuses.count);

    stepper_deinit(&run.stepper);
    map_deinit(&run.statuses);
    vector_deinit(&run.at_entry);
    inference_free(run.inference);
    subject_deinit(&run.subject);
    return run.stepper.exit_status != 0;
}
