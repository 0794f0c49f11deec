#include "snapshot/core.h"

#include <inttypes.h>
#include <signal.h>

#include "snapshot/core_system.h"
#include "snapshot/mutex.h"

/* Its instruction is at the thread's address or just before, and a core leaves code out. */
static struct system_call call_of(const struct target *target, const struct process *process,
                                  const struct core_thread *dumped)
{
    uint8_t code[2 * ARCH_CALL_CONTEXT] = {0};
    struct walk_frame frame = target_lone_frame(process, dumped->registers.pc);
    const struct binary *binary = images_get(&target->images, frame.image)->binary;
    if (binary)
        elf_file_peek(binary_file(binary), frame.link_address - ARCH_CALL_CONTEXT, code,
                      sizeof code);
    return target->images.system->arch->find_system_call(dumped->status, code + ARCH_CALL_CONTEXT);
}

/* Memory that the core was meant to hold, and does not. */
static bool is_cut_off(const struct core_file *core, uint64_t address)
{
    return core_file_segment_at(core, address) &&
           !core_file_read(core, address + ARCH_WORD_SIZE - 1, &(char){0}, 1);
}

/* A debugger stops a process with a signal that was none of the process's. */
static struct error *add_thread(struct snapshot *snapshot, const struct core_file *core,
                                const struct core_thread *dumped)
{
    struct target *target = &snapshot->pipeline.target;
    struct thread *task = tasks_find(&target->tasks, dumped->tid);
    struct snapshot_thread thread = {dumped->tid, dumped->tid,
                                     .call = call_of(target, task->process, dumped)};
    thread.signal = dumped == core->threads.items && dumped->signal != SIGSTOP ? dumped->signal : 0;
    thread.state = thread.signal ? "signalled" : thread.call.is_waiting ? "sleeping" : "running";
    if (thread.call.is_waiting)
        mutex_read_wait(target->images.system, &thread);

    struct system_window window;
    struct capture capture = {CAPTURE_NATIVE, dumped->registers,
                              system_window_init(&window, target->images.system, dumped->tid)};
    struct sampled_stack stack = target_unwind(target, task, &capture);
    if (is_cut_off(core, capture.stack.missed))
        sampled_stack_explain_cut(&stack, ENDING_NOT_IN_CORE);
    snapshot_set_stack(snapshot, &thread, &stack);
    return snapshot_add(snapshot, &thread);
}

/* A core has only the name of the process, which is that of its first thread. */
static struct error *add_threads(struct snapshot *snapshot, const struct core_file *core)
{
    struct tasks *tasks = &snapshot->pipeline.target.tasks;
    snapshot->pid = core->pid ?: core->threads.items->tid;
    VECTOR_EACH(dumped, &core->threads)
        tasks_take_notice(tasks,
                          &(struct event){EVENT_RENAME, 0, snapshot->pid, dumped->tid,
                                          .name = dumped->tid == snapshot->pid ? core->name : ""});
    tasks_adopt(tasks, tasks->threads.items[0], core->auxv);
    VECTOR_EACH(dumped, &core->threads)
        TRY(add_thread(snapshot, core, dumped));
    return NULL;
}

struct error *snapshot_of_core(struct snapshot *snapshot, const char *path,
                               const char *const *sysroots, struct namer_listener listener)
{
    AUTO(core_file_deinit) struct core_file core;
    TRY(core_file_open(&core, path));
    const struct namer_listener *noting = &snapshot->pipeline.listener;
    AUTO(core_system_deinit) struct core_system system;
    core_system_init(&system, &core, sysroots);
    TRY(snapshot_start(snapshot, &system.system, listener));
    if (core.whole_size > (uint64_t)core.status.st_size)
        namer_note(noting,
                   "%s is truncated: it has %jd of %" PRIu64
                   " bytes, so threads and frames may be missing",
                   path, (intmax_t)core.status.st_size, core.whole_size);
    if (!core.files.count)
        namer_note(noting, "%s does not say which files were mapped, so its code has no names",
                   path);
    snapshot->pipeline.target.has_all_code = core.files.count;
    TRY(error_wrap(add_threads(snapshot, &core), "cannot read %s", path));
    TRY(snapshot_finish(snapshot));
    mutex_find_holders(snapshot);
    return NULL;
}
