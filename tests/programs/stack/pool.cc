/* Threads that wait in the C++ library, and an exception that nothing catches. */
#include <condition_variable>
#include <future>
#include <stdexcept>
#include <thread>
#include <vector>

namespace pool
{
struct Queue {
    std::mutex mutex;
    std::condition_variable changed;
    int waiting = 0;

    void wait_for(int count)
    {
        std::unique_lock<std::mutex> lock(mutex);
        waiting++;
        changed.notify_all();
        changed.wait(lock, [&] { return waiting == count; });
    }
};

template <typename Failure> [[noreturn]] __attribute__((noinline)) void fail()
{
    throw Failure("on purpose");
}
} // namespace pool

int main() // NOLINT(bugprone-exception-escape)
{
    pool::Queue queue;
    for (int i = 0; i < 3; i++)
        std::thread([&] { queue.wait_for(0); }).detach();
    queue.wait_for(4);
    pool::fail<std::runtime_error>();
}
