#include "target/tasks.h"

#include "base/clock.h"
#include "target/moved_text.h"

static const uint64_t survey_interval_ns = 250 * MILLISECOND;
static const uint64_t longest_copying_ns = SECOND;

static void set_name(char name[TASK_NAME_SIZE], const char *text)
{
    snprintf(name, TASK_NAME_SIZE, "%s", text);
}

struct thread *tasks_find(const struct tasks *tasks, pid_t tid)
{
    struct thread **found = id_map_find(&tasks->threads, tid);
    return found ? *found : NULL;
}

/* It is made if there is none, and must then get a thread. */
static struct process *process_of(struct tasks *tasks, pid_t pid)
{
    struct process **process = id_map_intern(&tasks->processes, pid, NULL);
    if (!*process) {
        *process = xmalloc(sizeof **process);
        **process =
            (struct process){pid, .space.images = tasks->images, .loss_count = tasks->loss_count};
    }
    return *process;
}

static struct thread *add_thread(struct tasks *tasks, pid_t pid, pid_t tid)
{
    struct thread *thread = xmalloc(sizeof *thread);
    *thread = (struct thread){tid, .process = process_of(tasks, pid), .profile_thread = MAP_ABSENT};
    LIST_INSERT_HEAD(&thread->process->threads, thread, siblings);
    return *id_map_intern(&tasks->threads, tid, thread);
}

/* Accepts NULL. A process lasts as long as any of its threads, be it not the first. */
static void end_thread(struct tasks *tasks, struct thread *thread)
{
    if (!thread)
        return;
    if (tasks->on_thread_end)
        tasks->on_thread_end(tasks->context, thread);
    struct process *process = thread->process;
    id_map_remove(&tasks->threads, thread->tid);
    LIST_REMOVE(thread, siblings);
    free(thread);
    if (!LIST_EMPTY(&process->threads))
        return;
    id_map_remove(&tasks->processes, process->pid);
    process_runtimes_deinit(&process->runtimes, tasks->images);
    address_space_clear(&process->space);
    VECTOR_EACH(displaced, &process->displaced)
        images_release(tasks->images, displaced->region.image);
    vector_deinit(&process->displaced);
    generated_rows_deinit(&process->generated);
    if (process->jit_image)
        images_release(tasks->images, process->jit_image);
    free(process);
}

static void end_process(struct tasks *tasks, pid_t pid)
{
    for (struct process **process; (process = id_map_find(&tasks->processes, pid));)
        end_thread(tasks, LIST_FIRST(&(*process)->threads));
}

void tasks_deinit(struct tasks *tasks)
{
    while (tasks->threads.count)
        end_thread(tasks, *vector_last(&tasks->threads));
    id_map_deinit(&tasks->threads);
    id_map_deinit(&tasks->processes);
}

bool tasks_is_alive(const struct tasks *tasks, pid_t pid)
{
    struct process **process = id_map_find(&tasks->processes, pid);
    const struct thread *thread = process ? LIST_FIRST(&(*process)->threads) : NULL;
    while (thread && thread->is_exiting)
        thread = LIST_NEXT(thread, siblings);
    return thread;
}

void tasks_sweep(struct tasks *tasks, uint64_t since_ns)
{
    for (size_t i = tasks->threads.count; i--;)
        if (tasks->threads.items[i]->is_exiting && tasks->threads.items[i]->event_ns < since_ns)
            end_thread(tasks, tasks->threads.items[i]);
}

static void follow_exec(struct process *process, struct binary *binary)
{
    bool has_loader = binary && elf_file_find_segment(binary_file(binary), PT_INTERP);
    if (process->exec_stage == EXEC_DONE)
        return;
    if (binary)
        binary_mark_started(binary);
    process->exec_stage = has_loader ? EXEC_EXPECTS_LOADER : EXEC_DONE;
}

static uint32_t jit_image_of(struct tasks *tasks, struct process *process)
{
    if (!process->jit_image) {
        process->jit_image = images_add_jit(tasks->images, process->pid);
        images_hold(tasks->images, process->jit_image);
    }
    return process->jit_image;
}

static void note_displaced(struct tasks *tasks, struct process *process, const struct event *notice)
{
    const struct mapping *mapping = &notice->mapping;
    VECTOR_EACH(old, &process->space.regions) {
        struct code_region part = {MAX(old->start, mapping->start), MIN(old->end, mapping->end),
                                   old->load_bias, old->image};
        if (part.start >= part.end || !images_get(tasks->images, part.image)->binary)
            continue;
        images_hold(tasks->images, part.image);
        vector_push(&process->displaced,
                    (struct displaced){part, notice->time_ns + longest_copying_ns});
    }
}

/* Returns whether to try again. If a file has been mapped there since, the matter is closed. */
static bool try_to_restore(struct tasks *tasks, struct process *process,
                           const struct displaced *displaced, const struct event *event)
{
    const struct code_region *now = address_space_find(&process->space, displaced->region.start);
    if (now && !images_get(tasks->images, now->image)->binary &&
        !moved_text_claim(&process->space, event->tid, displaced->region) &&
        event->time_ns < displaced->until_ns)
        return true;
    images_release(tasks->images, displaced->region.image);
    return false;
}

static void restore_displaced(struct tasks *tasks, struct process *process,
                              const struct event *event)
{
    vector_keep_if(displaced, &process->displaced,
                   try_to_restore(tasks, process, displaced, event));
}

static void take_mapping(struct tasks *tasks, struct process *process, const struct event *notice)
{
    if (images_is_dump(&notice->mapping)) {
        images_give_dump(tasks->images, jit_image_of(tasks, process), notice);
        return;
    }
    struct code_region region = images_map(tasks->images, notice);
    if (region.image != IMAGE_NONE)
        follow_exec(process, images_get(tasks->images, region.image)->binary);
    else
        region.image = jit_image_of(tasks, process);
    if (!images_get(tasks->images, region.image)->binary)
        note_displaced(tasks, process, notice);
    address_space_add(&process->space, region);
    restore_displaced(tasks, process, notice);
}

struct survey {
    struct tasks *tasks;
    const struct thread *thread;
    const struct address_space *doubtful; /* what the process had before a loss */
    bool has_found, has_found_fileless;
};

static void survey_mapping(void *context, const struct mapping *mapping, bool is_code)
{
    struct survey *survey = context;
    struct process *process = survey->thread->process;
    if (!is_code || (address_space_find(&process->space, mapping->start) &&
                     address_space_find(&process->space, mapping->end - 1)))
        return;
    survey->has_found = true;
    const struct code_region *old = address_space_find(survey->doubtful, mapping->start);
    if (old && images_confirm(survey->tasks->images, old, mapping))
        address_space_add(&process->space, (struct code_region){mapping->start, mapping->end,
                                                                old->load_bias, old->image});
    else
        take_mapping(survey->tasks, process,
                     &(struct event){EVENT_MAPPING, clock_now_ns(), process->pid,
                                     survey->thread->tid, .mapping = *mapping});
    const struct code_region *found = address_space_find(&process->space, mapping->start);
    survey->has_found_fileless |= found && !images_get(survey->tasks->images, found->image)->binary;
}

static bool survey(struct tasks *tasks, const struct thread *thread,
                   const struct address_space *doubtful)
{
    const struct system *system = tasks->images->system;
    struct survey progress = {tasks, thread, doubtful};
    system->each_mapping(system->context, thread->tid, survey_mapping, &progress);
    if (progress.has_found_fileless)
        moved_text_search(&thread->process->space, thread->process->pid, thread->tid);
    thread->process->next_survey_ns = clock_now_ns() + survey_interval_ns;
    return progress.has_found;
}

bool tasks_survey(struct tasks *tasks, const struct thread *thread)
{
    const struct process *process = thread->process;
    return process->exec_stage == EXEC_DONE && clock_now_ns() >= process->next_survey_ns &&
           survey(tasks, thread, &(struct address_space){0});
}

/* Keeps the regions that the system confirms, and gets the others anew. */
static void survey_anew(struct tasks *tasks, const struct thread *thread)
{
    struct process *process = thread->process;
    AUTO(address_space_clear) struct address_space doubtful = process->space;
    process->space = (struct address_space){tasks->images};
    process->loss_count = tasks->loss_count;
    process->exec_stage = EXEC_DONE;
    survey(tasks, thread, &doubtful);
}

/* Exec would have told which binaries are the program and its loader. */
void tasks_adopt(struct tasks *tasks, const struct thread *thread, struct cursor auxv)
{
    survey_anew(tasks, thread);
    for (uint64_t type; (type = cursor_u64(&auxv)) != AT_NULL;) {
        uint64_t value = cursor_u64(&auxv);
        VECTOR_EACH(region, &thread->process->space.regions) {
            struct binary *binary = images_get(tasks->images, region->image)->binary;
            bool is_program = type == AT_ENTRY && region->start <= value && value < region->end;
            bool is_loader = type == AT_BASE && value && value == region->load_bias;
            if (binary && (is_program || is_loader))
                binary_mark_started(binary);
        }
    }
}

/* Nothing tells whose notices were lost. So each process is surveyed when it is next heard of. */
static struct thread *recover(struct tasks *tasks, struct thread *thread)
{
    if (thread->process->loss_count != tasks->loss_count)
        survey_anew(tasks, thread);
    return thread;
}

struct thread *tasks_thread_of(struct tasks *tasks, const struct event *event)
{
    struct thread *thread = tasks_find(tasks, event->tid);
    if (!thread || thread->process->pid != event->pid) {
        end_thread(tasks, thread);
        thread = add_thread(tasks, event->pid, event->tid);
    }
    thread->event_ns = event->time_ns;
    restore_displaced(tasks, thread->process, event);
    return recover(tasks, thread);
}

/* Whatever still has the newcomer's IDs ended without a notice. */
static void take_fork(struct tasks *tasks, const struct event *notice)
{
    end_thread(tasks, tasks_find(tasks, notice->tid));
    struct thread *parent = tasks_find(tasks, notice->parent_tid);
    if (!parent)
        return;
    if (parent->process->pid != notice->pid) {
        end_process(tasks, notice->pid);
        struct process *process = process_of(tasks, notice->pid);
        set_name(process->name, parent->name);
        process->is_kernel_thread = parent->process->is_kernel_thread;
        address_space_inherit(&process->space, &recover(tasks, parent)->process->space);
    }
    set_name(add_thread(tasks, notice->pid, notice->tid)->name, parent->name);
}

static void take_rename(struct tasks *tasks, const struct event *notice)
{
    struct thread *thread = tasks_thread_of(tasks, notice);
    set_name(thread->name, notice->name);
    thread->profile_thread = MAP_ABSENT;
    if (notice->tid == notice->pid)
        set_name(thread->process->name, notice->name);
}

/* Whichever thread calls exec takes over the process's ID, with no notice of losing its own. */
static void take_exec(struct tasks *tasks, const struct event *notice)
{
    end_process(tasks, notice->pid);
    tasks_thread_of(tasks, notice)->process->exec_stage = EXEC_EXPECTS_PROGRAM;
    take_rename(tasks, notice);
}

static void take_exit(struct tasks *tasks, const struct event *notice)
{
    struct thread *thread = tasks_find(tasks, notice->tid);
    if (thread && tasks->keeps_exiting) {
        thread->is_exiting = true;
        thread->event_ns = notice->time_ns;
    } else {
        end_thread(tasks, thread);
    }
}

void tasks_take_notice(struct tasks *tasks, const struct event *notice)
{
    switch (notice->kind) {
    case EVENT_MAPPING:
        take_mapping(tasks, tasks_thread_of(tasks, notice)->process, notice);
        break;
    case EVENT_UNMAPPING:
        address_space_remove(&tasks_thread_of(tasks, notice)->process->space, notice->mapping.start,
                             notice->mapping.end);
        break;
    case EVENT_PROCESS_END:
        end_process(tasks, notice->pid);
        break;
    case EVENT_FORK:
        take_fork(tasks, notice);
        break;
    case EVENT_EXEC:
        take_exec(tasks, notice);
        break;
    case EVENT_RENAME:
        take_rename(tasks, notice);
        break;
    case EVENT_EXIT:
        take_exit(tasks, notice);
        break;
    case EVENT_LOST_NOTICES:
        tasks->loss_count++;
        break;
    default:
        break;
    }
}
