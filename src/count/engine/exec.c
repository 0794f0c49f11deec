#include "count/engine/exec.h"

#include <fcntl.h>

#include "count/engine/connection.h"
#include "count/engine/exe_link.h"
#include "count/engine/executable.h"
#include "count/engine/signals.h"

enum { LONGEST_ARGUMENT = 32 * MACHINE_PAGE, MOST_ARGUMENT_BYTES = 8 << 20 };

/* What the program has asked for. Only the path has been read. */
struct exec_request {
    int folder, flags;
    char path[PATH_MAX];
    char *const *argv, *const *environment;
    bool is_first; /* so its environment is hidden already */
};

bool exec_read_handover(const char *text, struct handover *handover)
{
    uint8_t *bytes = memset(handover, 0, sizeof *handover);
    if (strspn(text, "0123456789abcdef") != 2 * sizeof *handover)
        return false;
    for (size_t i = 0; i < 2 * sizeof *handover; i++)
        bytes[i / 2] = bytes[i / 2] << 4 | (text[i] <= '9' ? text[i] - '0' : text[i] - 'a' + 10);
    return true;
}

/* Copies a text of the program's. Returns its size, or a negated error. */
static long read_text(char *to, const char *from, size_t room)
{
    for (size_t done = 0; done < room;) {
        size_t size = MIN(room - done, 256 - (uintptr_t)(from + done) % 256);
        if (!machine_copy(to + done, from + done, size))
            return -EFAULT;
        size_t length = strnlen(to + done, size);
        done += length;
        if (length < size)
            return done + 1;
    }
    return -E2BIG;
}

/* Until the lists are done, a pointer is one more than an offset into the texts. */
static long add_text(struct thread *thread, const char *text, bool hides)
{
    __typeof__(thread->exec_texts) *texts = &thread->exec_texts;
    vector_push(&thread->exec_pointers, texts->count + 1);
    if (hides)
        vector_push(texts, COUNTS_HIDING_LETTER);
    vector_reserve(texts, LONGEST_ARGUMENT);
    long size = read_text(texts->items + texts->count, text, LONGEST_ARGUMENT);
    texts->count += MAX(size, 0);
    return texts->count > MOST_ARGUMENT_BYTES ? -E2BIG : MIN(size, 0);
}

static long add_list(struct thread *thread, char *const *list, size_t skipped, bool hides)
{
    for (size_t i = 0; list; i++) {
        char *text;
        if (!machine_copy(&text, &list[i], sizeof text))
            return -EFAULT;
        if (!text)
            break;
        long result = i < skipped ? 0 : add_text(thread, text, hides);
        if (result)
            return result;
    }
    return 0;
}

/* Returns where the environment starts among the pointers, or a negated error. */
static long make_lists(struct thread *thread, const struct exec_request *request,
                       const struct executable *executable, const struct handover *handover)
{
    char text[2 * sizeof *handover + 1] = "", name[PATH_MAX] = "";
    for (size_t i = 0; i < 2 * sizeof *handover; i++)
        own_append_number(text, sizeof text,
                          ((const uint8_t *)handover)[i / 2] >> (i % 2 ? 0 : 4) & 0xf, 16);
    if (request->folder != AT_FDCWD && *request->path != '/') {
        own_append(name, sizeof name, "/dev/fd/");
        own_append_number(name, sizeof name, request->folder, 10);
        own_append(name, sizeof name, *request->path ? "/" : "");
    }
    own_append(name, sizeof name, request->path);
    thread->exec_texts.count = thread->exec_pointers.count = 0;
    add_text(thread, exe_link_engine_path, false);
    add_text(thread, text, false);
    add_text(thread, name, false);
    size_t before = thread->exec_pointers.count;
    for (size_t i = executable->script_count; i--;) {
        add_text(thread, executable->scripts[i].interpreter, false);
        if (executable->scripts[i].argument)
            add_text(thread, executable->scripts[i].argument, false);
    }
    if (executable->script_count)
        add_text(thread, name, false);
    long result = add_list(thread, request->argv, executable->script_count > 0, false);
    if (thread->exec_pointers.count == before)
        add_text(thread, "", false);
    vector_push(&thread->exec_pointers, 0);
    size_t environment = thread->exec_pointers.count;
    result = result ?: add_list(thread, request->environment, 0, !request->is_first);
    vector_push(&thread->exec_pointers, 0);
    VECTOR_EACH(pointer, &thread->exec_pointers)
        *pointer += *pointer ? (uintptr_t)thread->exec_texts.items - 1 : 0;
    return result ?: (long)environment;
}

/* The new program gets the mask that the old one has set. */
static long make_exec(struct thread *thread, long number, const uint64_t arguments[6])
{
    if (!thread->process)
        return machine_program_call(number, arguments);
    connection_rename(thread);
    signals_end_quiet(thread);
    signals_pass_on_ignored(thread->process, true);
    long result = machine_interruptible_call(number, arguments, &thread->machine);
    signals_pass_on_ignored(thread->process, false);
    return result;
}

/* Returns as executable_open does, or CALL_NOT_STARTED. */
static long run_in_engine(struct thread *thread, const struct exec_request *request)
{
    struct executable executable;
    char target[PATH_MAX];
    bool is_link = exe_link_follow(request->folder, request->path, target);
    long result = executable_open(&executable, request->folder, is_link ? target : request->path,
                                  request->flags);
    if (result)
        return result;
    struct handover handover = {OWN_CALL(openat, AT_FDCWD, counts->path, O_RDWR),
                                executable.image.fd, .random = thread->random};
    if (thread->process) {
        size_t position = thread->shared - counts->threads;
        handover.old_thread = position < COUNTS_MOST_THREADS ? position + 1 : 0;
        handover.last_thread_number = thread->process->last_thread_number;
    }
    if (thread->process && thread->process->is_confined)
        result = OBSTACLE_CONFINED;
    else if (handover.counts_fd < 0 || !exe_link_leads_to_engine(AT_FDCWD, exe_link_engine_path))
        result = OBSTACLE_NO_ENGINE;
    else if ((result = make_lists(thread, request, &executable, &handover)) > 0)
        result = make_exec(thread, SYS_execve,
                           OWN_SIX(exe_link_engine_path, thread->exec_pointers.items,
                                   thread->exec_pointers.items + result, 0, 0, 0));
    OWN_CALL(close, handover.counts_fd);
    OWN_CALL(close, handover.program_fd);
    return result;
}

long exec_call(struct thread *thread, long number, const uint64_t arguments[6])
{
    bool has_folder = number == SYS_execveat;
    const uint64_t *rest = arguments + has_folder;
    struct exec_request request = {has_folder ? (int)arguments[0] : AT_FDCWD,
                                   has_folder ? (int)rest[3] : 0, .argv = (char *const *)rest[1],
                                   (char *const *)rest[2]};
    if (read_text(request.path, (const char *)rest[0], sizeof request.path) <= 0)
        return make_exec(thread, number, arguments);
    bool is_followed = settings.follows_exec && connection_is_open();
    long verdict = is_followed ? run_in_engine(thread, &request) : 0;
    if (!thread->signals.is_quiet && (verdict == CALL_NOT_STARTED || verdict == CALL_TO_RESTART))
        return CALL_NOT_STARTED;
    if (!thread->signals.is_quiet && !signals_begin_quiet(thread))
        return CALL_NOT_STARTED;
    /* The kernel has the last word. If it runs the program, nothing counts that. */
    enum count_obstacle obstacle = verdict > 0                          ? verdict
                                   : verdict == -ENOEXEC                ? OBSTACLE_FOREIGN
                                   : verdict == 0 || verdict == -ENOENT ? OBSTACLE_NONE
                                                                        : OBSTACLE_NO_ENGINE;
    struct count_incident *incident = obstacle ? connection_report(obstacle, request.path) : NULL;
    char target[PATH_MAX];
    uint64_t real[6];
    memcpy(real, arguments, sizeof real);
    if (exe_link_follow(request.folder, request.path, target))
        real[has_folder] = (uintptr_t)target;
    verdict = make_exec(thread, number, real);
    if (incident)
        incident->obstacle = OBSTACLE_NONE;
    return verdict;
}

/* A file of no known kind is a script for the shell. Returns a negated error. */
static long try_to_start(struct exec_request request)
{
    struct thread starter = {0};
    long verdict = run_in_engine(&starter, &request);
    if (verdict == -ENOEXEC) {
        AUTO_VECTOR(char *) argv = {0};
        char script[PATH_MAX];
        vector_push(&argv, "/bin/sh");
        vector_push(&argv, memcpy(script, request.path, sizeof script));
        for (char *const *word = request.argv; *word; word++)
            vector_push(&argv, word[1]);
        request.argv = argv.items;
        memcpy(request.path, "/bin/sh", sizeof "/bin/sh");
        verdict = run_in_engine(&starter, &request);
    }
    if (verdict > 0)
        connection_refuse(verdict, request.path);
    return verdict;
}

void exec_start(char **argv, char **environment)
{
    static const char variable[] = {COUNTS_HIDING_LETTER, 'P', 'A', 'T', 'H', '='};
    const char *folders = "/bin:/usr/bin";
    for (char **text = environment; *text; text++)
        if (strncmp(*text, variable, sizeof variable) == 0)
            folders = *text + sizeof variable;
    long error = -ENOENT;
    for (const char *next = strpbrk(*argv, "/") ? "" : folders; next && **argv;) {
        struct exec_request request = {AT_FDCWD, .argv = argv, environment, true};
        const char *end = strpbrk(next, ":");
        own_append(request.path, end ? MIN(end - next + 1, PATH_MAX) : PATH_MAX, next);
        own_append(request.path, PATH_MAX, *request.path ? "/" : "");
        own_append(request.path, PATH_MAX, *argv);
        long result = try_to_start(request);
        if (result != -ENOENT && (result != -ENOTDIR || !*next))
            error = result;
        next = end && (error == -ENOENT || error == -EACCES) ? end + 1 : NULL;
    }
    counts->start_error = -error;
    for (;;)
        OWN_CALL(exit_group, error == -ENOENT || error == -ENOTDIR ? 127 : 126);
}
