/* Prints the stack of a crash, even of a stack overflow, and then dies as it would have.
 *
 *     cc -rdynamic crash_handler.c $(pkg-config --cflags --libs backstay)
 *     ./a.out [overflow]
 */
#include <backstay.h>
#include <err.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_FRAMES = 32 };

static struct backstay *backstay;

static void say(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _exit(EXIT_FAILURE);
}

static void on_crash(int signal_number, siginfo_t *info, void *context)
{
    (void)info;
    void *addresses[MOST_FRAMES];
    enum backstay_end end;
    size_t count = backstay_walk_context(backstay, context, addresses, MOST_FRAMES, &end);
    say("crashed; stack: ");
    say(backstay_end_text(end));
    say("\n");
    /* Naming takes the loader's lock, which is a fair risk only because the program is dying. */
    backtrace_symbols_fd(addresses, (int)count, STDERR_FILENO);
    raise(signal_number);
}

static void catch_crashes(void)
{
    backstay = backstay_new(&(struct backstay_options){.size = sizeof(struct backstay_options),
                                                       .flags = BACKSTAY_INSIDE_CALLS});
    static char room[64 << 10]; /* each thread needs its own */
    stack_t stack = {.ss_sp = room, .ss_size = sizeof room};
    struct sigaction action = {.sa_sigaction = on_crash,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    if (!backstay || sigaltstack(&stack, NULL) != 0)
        err(EXIT_FAILURE, "cannot catch crashes");
    const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &action, NULL);
}

/* Not static, so that -rdynamic gives it a name. */
int descend(long levels);

__attribute__((noinline)) int descend(long levels)
{
    if (levels == 0)
        return raise(SIGSEGV) != 0;
    volatile int below = descend(levels - 1);
    return below;
}

int main(int argc, char **argv)
{
    catch_crashes();
    return descend(argc > 1 && strcmp(argv[1], "overflow") == 0 ? -1 : 2) != 0;
}
