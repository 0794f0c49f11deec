/* An input chooses one of the cores that BACKSTAY_FUZZ_CORES matches, and damages what the reader
 * of its runtime reads from it. */
#include "fuzz/fuzz.h"

#include <glob.h>

#include "snapshot/core_system.h"
#include "target/target.h"

struct subject {
    struct core_file core;
    struct core_system sound;
    struct system damaged;
    struct target target;
};

static struct subject *subjects;
static size_t subject_count;

static struct cursor damages;
static uint16_t read_count;

/* A copy of a nearby word is likely to be a pointer, and so makes cycles. */
static void damage(uint8_t *bytes, size_t size, struct cursor *order)
{
    size_t word_count = size / sizeof(uint64_t), at = cursor_u16(order) % word_count;
    uint8_t kind = cursor_u8(order);
    uint64_t value = cursor_u64(order), word;
    memcpy(&word, bytes + (kind % 3 == 2 ? value % word_count : at) * sizeof word, sizeof word);
    word = kind % 3 == 0 ? value : kind % 3 == 1 ? word ^ UINT64_C(1) << value % 64 : word;
    memcpy(bytes + at * sizeof word, &word, sizeof word);
}

static size_t read_damaged(void *context, pid_t tid, uint64_t address, void *out, size_t size)
{
    enum { ORDER_SIZE = 11 };
    const struct core_system *sound = context;
    size = sound->system.read(context, tid, address, out, size);
    read_count++;
    for (struct cursor all = damages; cursor_left(&all) && size >= sizeof(uint64_t);) {
        uint16_t number = cursor_u16(&all);
        struct cursor order = cursor_split(&all, ORDER_SIZE);
        if (number % 1024 == read_count % 1024)
            damage(out, size, &order);
    }
    return size;
}

/* Returns how many of the frames are a language's. */
static size_t unwind_all(struct subject *subject)
{
    static struct system_window window;
    struct target *target = &subject->target;
    size_t count = 0;
    VECTOR_EACH(dumped, &subject->core.threads) {
        struct capture capture = {CAPTURE_NATIVE, dumped->registers,
                                  system_window_init(&window, &subject->damaged, dumped->tid)};
        struct sampled_stack stack =
            target_unwind(target, tasks_find(&target->tasks, dumped->tid), &capture);
        for (size_t i = 0; i < stack.count; i++) {
            if (stack.frames[i].image != IMAGE_LANGUAGES)
                continue;
            const struct runtime_name *name =
                runtime_names_find(&target->weaver.names, stack.frames[i].link_address);
            REQUIRE(name && strlen(name->function) < RUNTIME_TEXT_SIZE &&
                    strlen(name->file) < RUNTIME_TEXT_SIZE);
            count++;
        }
    }
    return count;
}

static void open_subject(struct subject *subject, const char *path)
{
    static const char *const no_sysroots[] = {NULL};
    struct tasks *tasks = &subject->target.tasks;
    REQUIRE(!core_file_open(&subject->core, path));
    core_system_init(&subject->sound, &subject->core, no_sysroots);
    subject->damaged = subject->sound.system;
    subject->damaged.read = read_damaged;
    target_init(&subject->target, &subject->damaged, NULL);
    target_read_runtimes(&subject->target);
    VECTOR_EACH(dumped, &subject->core.threads)
        tasks_take_notice(tasks, &(struct event){EVENT_RENAME, 0, 1, dumped->tid, .name = ""});
    tasks_adopt(tasks, tasks->threads.items[0], subject->core.auxv);
    REQUIRE(unwind_all(subject) > 0);
}

static void open_subjects(void)
{
    const char *pattern = getenv("BACKSTAY_FUZZ_CORES");
    glob_t found;
    REQUIRE(pattern && glob(pattern, 0, NULL, &found) == 0);
    subjects = xcalloc(subject_count = found.gl_pathc, sizeof *subjects);
    for (size_t i = 0; i < subject_count; i++)
        open_subject(&subjects[i], found.gl_pathv[i]);
    globfree(&found);
}

/* Or the readers would not look again at what they have described. */
static void forget_what_was_read(struct target *target)
{
    struct process_runtimes *runtimes = &target->tasks.processes.items[0]->runtimes;
    process_runtimes_deinit(runtimes, &target->images);
    *runtimes = (struct process_runtimes){0};
    runtime_names_clear(&target->weaver.names);
    struct glimpser *glimpser = target->weaver.glimpser;
    if (glimpser)
        memset(glimpser->remembered, 0, sizeof glimpser->remembered);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!subjects)
        open_subjects();
    damages = cursor_over(bytes, size, false);
    struct subject *subject = &subjects[cursor_u8(&damages) % subject_count];
    forget_what_was_read(&subject->target);
    read_count = 0;
    unwind_all(subject);
    return 0;
}
