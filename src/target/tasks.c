#include "target/tasks.h"

#include "base/clock.h"
#include "linux/proc.h"

static const uint64_t survey_interval_ns = 250 * MILLISECOND;

static void set_name(char name[TASK_NAME_SIZE], const char *text)
{
    snprintf(name, TASK_NAME_SIZE, "%s", text);
}

struct thread *tasks_find(const struct tasks *tasks, pid_t tid)
{
    uint32_t position = map_get(&tasks->positions, tid);
    return position == MAP_ABSENT ? NULL : tasks->threads.items[position];
}

static struct process *new_process(const struct tasks *tasks, pid_t pid)
{
    struct process *process = xmalloc(sizeof *process);
    *process = (struct process){.pid = pid, .space.images = tasks->images};
    return process;
}

static void forget_code(struct process *process)
{
    address_space_clear(&process->space);
    if (process->jit_image)
        images_release(process->space.images, process->jit_image);
    process->jit_image = IMAGE_NONE;
}

static struct thread *add_thread(struct tasks *tasks, struct process *process, pid_t tid)
{
    struct thread *thread = xmalloc(sizeof *thread);
    *thread = (struct thread){.tid = tid, .process = process, .profile_thread = MAP_ABSENT};
    process->thread_count++;
    map_set(&tasks->positions, tid, tasks->threads.count);
    vector_push(&tasks->threads, thread);
    return thread;
}

/* Accepts NULL. A process lasts as long as any of its threads, be it not the first. */
static void end_thread(struct tasks *tasks, struct thread *thread)
{
    if (!thread)
        return;
    if (tasks->on_thread_end)
        tasks->on_thread_end(tasks->context, thread);
    uint32_t position = map_get(&tasks->positions, thread->tid);
    struct thread *last = tasks->threads.items[--tasks->threads.count];
    tasks->threads.items[position] = last;
    map_set(&tasks->positions, last->tid, position);
    map_remove(&tasks->positions, thread->tid);
    if (--thread->process->thread_count == 0) {
        forget_code(thread->process);
        free(thread->process);
    }
    free(thread);
}

void tasks_deinit(struct tasks *tasks)
{
    while (tasks->threads.count)
        end_thread(tasks, *vector_last(&tasks->threads));
    vector_deinit(&tasks->threads);
    map_deinit(&tasks->positions);
}

struct thread *tasks_thread_of(struct tasks *tasks, const struct event *event)
{
    struct thread *thread = tasks_find(tasks, event->tid);
    if (thread && thread->process->pid == event->pid)
        return thread;
    end_thread(tasks, thread);
    VECTOR_EACH(sibling, &tasks->threads)
        if ((*sibling)->process->pid == event->pid)
            return add_thread(tasks, (*sibling)->process, event->tid);
    return add_thread(tasks, new_process(tasks, event->pid), event->tid);
}

static void end_process(struct tasks *tasks, pid_t pid)
{
    for (size_t i = tasks->threads.count; i--;)
        if (tasks->threads.items[i]->process->pid == pid)
            end_thread(tasks, tasks->threads.items[i]);
}

/* Whatever still has the newcomer's IDs ended without a notice. */
static void take_fork(struct tasks *tasks, const struct event *notice)
{
    end_thread(tasks, tasks_find(tasks, notice->tid));
    const struct thread *parent = tasks_find(tasks, notice->parent_tid);
    if (!parent)
        return;
    struct process *process = parent->process;
    if (process->pid != notice->pid) {
        end_process(tasks, notice->pid);
        process = new_process(tasks, notice->pid);
        set_name(process->name, parent->name);
        address_space_inherit(&process->space, &parent->process->space);
    }
    set_name(add_thread(tasks, process, notice->tid)->name, parent->name);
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
    address_space_add(&process->space, region);
}

/* Any region may since have been replaced, so all of them are surveyed anew when next needed. */
static void take_loss(struct tasks *tasks)
{
    VECTOR_EACH(thread, &tasks->threads) {
        address_space_clear(&(*thread)->process->space);
        (*thread)->process->exec_stage = EXEC_DONE;
        (*thread)->process->next_survey_ns = 0;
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
        end_thread(tasks, tasks_find(tasks, notice->tid));
        break;
    case EVENT_LOST_NOTICES:
        take_loss(tasks);
        break;
    default:
        break;
    }
}

struct survey {
    struct tasks *tasks;
    const struct thread *thread;
};

static void survey_mapping(void *context, const struct mapping *mapping, bool is_code)
{
    const struct survey *survey = context;
    struct process *process = survey->thread->process;
    struct event notice = {EVENT_MAPPING, clock_now_ns(), process->pid, survey->thread->tid,
                           .mapping = *mapping};
    if (is_code && !(address_space_find(&process->space, mapping->start) &&
                     address_space_find(&process->space, mapping->end - 1)))
        take_mapping(survey->tasks, process, &notice);
}

bool tasks_survey(struct tasks *tasks, const struct thread *thread)
{
    struct process *process = thread->process;
    if (tasks->images->archive || process->exec_stage != EXEC_DONE ||
        clock_now_ns() < process->next_survey_ns)
        return false;
    proc_each_mapping(thread->tid, survey_mapping, &(struct survey){tasks, thread});
    process->next_survey_ns = clock_now_ns() + survey_interval_ns;
    return true;
}
