// Throws from several threads through a function whose first bytes hold a call.
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <vector>

enum { THREADS = 4, ROUNDS = 50 };

static thread_local int released;

[[gnu::noinline]] void release()
{
    released++;
}

struct Guard {
    ~Guard()
    {
        release();
    }
};

[[gnu::noinline]] int check(int n)
{
    if (n % 2)
        throw std::runtime_error("odd");
    return n;
}

[[gnu::noinline]] int guarded(int n)
{
    Guard guard;
    return check(n) + 1;
}

[[gnu::noinline]] void work()
{
    int caught = 0;
    for (int n = 0; n < ROUNDS; n++) {
        try {
            guarded(n);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    std::printf("%d %d\n", caught, released);
}

int main()
{
    std::vector<std::thread> threads(THREADS);
    for (auto &thread : threads)
        thread = std::thread(work);
    for (auto &thread : threads)
        thread.join();
}
