#include "record/doctor.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/optional.h"
#include "binary/debug/debug_file.h"
#include "binary/names/running_kernel.h"
#include "launch/preload.h"
#include "linux/cpu_timers.h"
#include "linux/glibc.h"
#include "linux/proc.h"
#include "sample/counter.h"
#include "sample/perf/record.h"
#include "sample/perf/rings.h"
#include "sample/signal/sampler.h"

static struct diagnosis good(char *finding)
{
    return (struct diagnosis){HEALTH_GOOD, finding};
}

static struct diagnosis limited(const char *finding, const char *remedy)
{
    return (struct diagnosis){HEALTH_LIMITED, xstrdup(finding), xstrdup(remedy)};
}

static struct diagnosis untried(void)
{
    return limited("cannot be tried", "allow perf_event_open first");
}

/* Takes the error. */
static struct diagnosis blocked(struct error *error)
{
    struct diagnosis diagnosis = {HEALTH_BLOCKED, xstrdup(error->message),
                                  error->remedy ? xstrdup(error->remedy) : NULL};
    error_free(error);
    return diagnosis;
}

/* Takes the error. */
static struct diagnosis limited_by(struct error *error)
{
    struct diagnosis diagnosis = blocked(error);
    diagnosis.health = HEALTH_LIMITED;
    return diagnosis;
}

static struct error *try_agents(void)
{
    AUTO_ELF_FILE struct elf_file *loader = glibc_open_system_loader();
    AUTO_FREE char *path = NULL;
    if (!loader)
        return error_new("backstay's agents need glibc, and this system has none");
    return preload_find_agent("libbackstay-watcher.so", &path);
}

static struct error *try_signal_sampler(unsigned *most_hertz)
{
    return try_agents() ?: signal_sampler_check(most_hertz) ?: cpu_timers_check_harmless();
}

static struct diagnosis check_agents(void)
{
    struct error *error = error_wrap(try_agents(), "no trace, --heap, --locks or --io");
    return error ? limited_by(error)
                 : good(xstrdup("can be preloaded, for trace, --heap, --locks and --io"));
}

static struct diagnosis check_signal_sampler(void)
{
    unsigned most = 0;
    struct error *error = try_signal_sampler(&most);
    if (error)
        return limited_by(error);
    return good(
        xformat("the signal sampler works, at up to %u Hz, on dynamically linked programs", most));
}

/* Recording still works, if the signal sampler does. */
static struct diagnosis without_perf(struct error *error)
{
    struct diagnosis diagnosis = blocked(error);
    error = try_signal_sampler(&(unsigned){0});
    diagnosis.health = error ? HEALTH_BLOCKED : HEALTH_LIMITED;
    error_free(error);
    return diagnosis;
}

static struct diagnosis check_sampling(void)
{
    struct error *error = perf_check_access();
    long most = 0;
    if (error)
        return without_perf(error);
    proc_kernel_setting("perf_event_max_sample_rate", &most);
    return good(xformat("perf_event_open works, at up to %ld Hz", most));
}

static bool may_open_events(void)
{
    struct error *error = perf_check_access();
    bool may = !error;
    error_free(error);
    return may;
}

static struct diagnosis check_buffers(void)
{
    if (!may_open_events())
        return untried();
    struct perf_rings rings;
    struct error *error = perf_rings_init(&rings, MILLISECOND);
    if (error)
        return blocked(error);
    struct diagnosis diagnosis =
        good(xformat("%zu KB for each CPU, and %zu KB of stack in a sample", rings.ring_size >> 10,
                     howmany(rings.copy_size, 1024)));
    if (rings.copy_size < PERF_LARGEST_STACK_COPY) {
        diagnosis.health = HEALTH_LIMITED;
        diagnosis.remedy = xstrdup("raise 'ulimit -l', so that fewer samples are cut or lost");
    }
    perf_rings_deinit(&rings);
    return diagnosis;
}

static bool may_read_a_child(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        _exit(read(ends[0], &(char){0}, 1) != 0);
    }
    bool may = child > 0 && proc_probe(child, (uintptr_t)ends) == PROC_READABLE;
    close(ends[0]);
    close(ends[1]);
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    return may;
}

static struct diagnosis check_large_stacks(void)
{
    static const char finding[] =
        "a program's memory may not be read, so stacks over 64 KB stay broken";
    long scope;
    if (may_read_a_child())
        return good(xstrdup("a program's memory can be read, so large stacks are whole"));
    if (proc_kernel_setting("yama/ptrace_scope", &scope) && scope > 1)
        return limited(finding, "set kernel.yama.ptrace_scope to 1");
    return limited(finding, "in a container, allow it with '--cap-add SYS_PTRACE'");
}

static struct diagnosis check_kernel_time(void)
{
    if (perf_may_sample_kernel())
        return good(xstrdup("is sampled, except by the signal sampler"));
    return limited("is not sampled, and is reported as unseen",
                   may_open_events() ? "run 'sudo sysctl kernel.perf_event_paranoid=1'"
                                     : "allow perf_event_open first");
}

static struct diagnosis check_kernel_names(void)
{
    AUTO_FCLOSE FILE *file = fopen(RUNNING_KERNEL_LIST, "re");
    unsigned long long address = 0;
    char type = 0;
    while (file && type != 'T' && fscanf(file, "%llx %c%*[^\n]", &address, &type) == 2)
        continue;
    if (address)
        return good(xstrdup("come from /proc/kallsyms"));
    return limited("are hidden from this user",
                   "run 'sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1'");
}

static struct diagnosis check_software_events(void)
{
    AUTO_FREE char *names = counter_usable_names(false);
    return *names ? good(xstrdup(names)) : untried();
}

static struct diagnosis check_hardware_events(void)
{
    AUTO_FREE char *names = counter_usable_names(true);
    AUTO_FREE char *software = counter_usable_names(false);
    if (*names)
        return good(xformat("%s, and the processor's own", names));
    if (!*software)
        return untried();
    return limited("none: this machine has no counters that can sample",
                   "in a virtual machine, have the host pass its PMU through");
}

/* The loader's debug file comes in one package with the library's. */
static struct diagnosis check_debug_files(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (servers && *servers) {
        struct error *error = optional_load(OPTIONAL_DEBUGINFOD, &(void *){NULL});
        return error
                   ? limited_by(error)
                   : good(xstrdup("are fetched when missing, from the servers in DEBUGINFOD_URLS"));
    }
    AUTO_ELF_FILE struct elf_file *loader = glibc_open_system_loader();
    if (!loader)
        return good(xstrdup("are used where they are installed; DEBUGINFOD_URLS is not set"));
    AUTO_ELF_FILE struct elf_file *debug = debug_file_open(loader, NULL);
    if (debug)
        return good(xstrdup("are installed for the C library; DEBUGINFOD_URLS is not set"));
    return limited("are missing for the C library: stacks are whole, but some names are addresses",
                   "install libc6-dbg and the -dbgsym packages, or set DEBUGINFOD_URLS");
}

static void add_item(char **list, const char *item)
{
    AUTO_FREE char *old = *list;
    *list = old ? xformat("%s\n%s", old, item) : xstrdup(item);
}

static struct diagnosis check_libraries(void)
{
    struct diagnosis diagnosis = {HEALTH_LIMITED};
    for (enum optional which = 0; which < OPTIONALS; which++) {
        struct error *error = optional_load(which, &(void *){NULL});
        if (error) {
            add_item(&diagnosis.finding, error->message);
            add_item(&diagnosis.remedy, error->remedy);
        }
        error_free(error);
    }
    return diagnosis.finding ? diagnosis : good(xstrdup("all the optional ones are there"));
}

const struct checkup checkups[] = {
    {"sampling", check_sampling},       {"fallback", check_signal_sampler},
    {"buffers", check_buffers},         {"large stacks", check_large_stacks},
    {"kernel time", check_kernel_time}, {"kernel names", check_kernel_names},
    {"events", check_software_events},  {"counters", check_hardware_events},
    {"debug files", check_debug_files}, {"agents", check_agents},
    {"libraries", check_libraries},     {NULL},
};
