/* 200 threads that wait in the C++ library, at several depths. It prints a line when all do, and
 * ends with its input. */
#include <condition_variable>
#include <cstdio>
#include <functional>
#include <thread>
#include <unistd.h>

namespace
{
constexpr int threads = 200, most_depth = 12;

std::mutex mutex;
std::condition_variable all_there, never;
int waiting = 1;

__attribute__((noinline)) void descend(int depth, const std::function<void()> &bottom)
{
    if (depth)
        descend(depth - 1, bottom);
    else
        bottom();
    asm("");
}

void wait()
{
    std::unique_lock<std::mutex> lock(mutex);
    waiting++;
    all_there.notify_one();
    never.wait(lock, [] { return false; });
}
} // namespace

int main()
{
    for (int i = 1; i < threads; i++)
        std::thread(descend, i % most_depth, wait).detach();
    std::unique_lock<std::mutex> lock(mutex);
    all_there.wait(lock, [] { return waiting == threads; });
    lock.unlock();
    std::puts("ready");
    std::fflush(stdout);
    _exit(std::getchar() != EOF);
}
