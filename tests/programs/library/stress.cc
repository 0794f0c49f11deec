// library_stress SECONDS PLUGIN PLUGIN: threads allocate, throw, load and unload libraries and
// walk, each under a 10 kHz signal whose handler walks. Functions keep their own return addresses,
// which a whole stack must end with. Prints how many walks ended in each way, and how many were
// false.
#include "check.h"

#include <atomic>
#include <chrono>
#include <dlfcn.h>
#include <execinfo.h>
#include <stdexcept>
#include <thread>
#include <unistd.h>
#include <vector>

namespace
{
constexpr long period_ns = 100000, least_samples = 2000;

backstay *walker;
char **plugins;
std::atomic<bool> is_done;
std::atomic<long> ends[BACKSTAY_END_BUSY + 1], false_stacks, samples;

thread_local void *volatile callers[ROOM]; // the outermost first
thread_local volatile size_t depth;
thread_local volatile backstay_end tolerated;

struct Call {
    explicit Call(void *return_address)
    {
        callers[depth] = return_address;
        depth = depth + 1;
    }
    ~Call()
    {
        depth = depth - 1;
    }
};

void judge(void **addresses, size_t count, backstay_end end)
{
    ends[end]++;
    // The start-up code of a library has no CFI, and the last instructions of a throw have it
    // wrong.
    CHECK(end == BACKSTAY_END_ROOT || end == tolerated);
    bool is_true = count > depth;
    for (size_t i = 0; is_true && i < depth; i++)
        is_true = addresses[count - 1 - i] == callers[i];
    false_stacks += end == BACKSTAY_END_ROOT && !is_true;
}

void on_tick(int, siginfo_t *, void *context)
{
    void *addresses[ROOM];
    backstay_end end;
    size_t count = backstay_walk_context(walker, context, addresses, ROOM, &end);
    judge(addresses, count, end);
    samples++;
}

NOINLINE void allocate()
{
    Call call(__builtin_return_address(0));
    for (size_t size = 16; size < 1 << 20; size *= 3) {
        void *volatile block = malloc(size);
        free(block);
    }
}

NOINLINE void fail(int levels)
{
    Call call(__builtin_return_address(0));
    if (levels)
        fail(levels - 1);
    else if (!is_done)
        throw std::runtime_error("on purpose");
}

NOINLINE void throw_and_catch()
{
    Call call(__builtin_return_address(0));
    try {
        fail(3);
    } catch (const std::runtime_error &) {
    }
}

NOINLINE void under_plugin(void *relay_return)
{
    Call relay(relay_return), call(__builtin_return_address(0));
    void *addresses[ROOM];
    backstay_end end;
    size_t count = backstay_walk(walker, addresses, ROOM, &end);
    CHECK(end == BACKSTAY_END_ROOT && count == depth + 1);
    for (size_t i = 0; i < depth; i++)
        CHECK(addresses[count - 1 - i] == callers[i]);
    allocate();
}

NOINLINE void load_and_unload()
{
    Call call(__builtin_return_address(0));
    void *library = dlopen(plugins[random() % 2], RTLD_NOW);
    CHECK(library);
    auto relay = reinterpret_cast<void (*)(void (*)(void *))>(dlsym(library, "relay"));
    for (int i = 0; i < 20; i++)
        relay(under_plugin);
    dlclose(library);
}

NOINLINE void repeat(void (*work)(), backstay_end may_end)
{
    tolerated = may_end;
    void *outer[ROOM];
    for (int i = backtrace(outer, ROOM); --i;) {
        callers[depth] = outer[i];
        depth = depth + 1;
    }
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGPROF;
    event._sigev_un._tid = gettid();
    timer_t timer;
    itimerspec period = {{0, period_ns}, {0, period_ns}};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &period, nullptr);
    while (!is_done)
        work();
    timer_delete(timer);
    depth = 0;
}
} // namespace

int main(int argc, char **argv)
{
    walker = backstay_new(nullptr);
    CHECK(argc == 4 && walker);
    plugins = argv + 2;
    on_signal(SIGPROF, on_tick);
    std::vector<std::thread> threads;
    threads.emplace_back(repeat, allocate, BACKSTAY_END_ROOT);
    threads.emplace_back(repeat, throw_and_catch, BACKSTAY_END_BAD_RETURN);
    threads.emplace_back(repeat, load_and_unload, BACKSTAY_END_NO_RULE);
    threads.emplace_back(repeat, load_and_unload, BACKSTAY_END_NO_RULE);
    do
        std::this_thread::sleep_for(std::chrono::seconds(atoi(argv[1])));
    while (samples < least_samples);
    is_done = true;
    for (auto &thread : threads)
        thread.join();
    for (int end = 0; end <= BACKSTAY_END_BUSY; end++)
        printf("%s: %ld\n", backstay_end_text(static_cast<backstay_end>(end)), ends[end].load());
    printf("false: %ld\n", false_stacks.load());
    return EXIT_SUCCESS;
}
