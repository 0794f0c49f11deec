// One thread holds a lock for HOLD_NS after all that want it are asleep. Prints how long they
// waited.
#include <atomic>
#include <cassert>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <dlfcn.h>
#include <fstream>
#include <functional>
#include <memory>
#include <mutex>
#include <semaphore.h>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define STEP extern "C" __attribute__((noipa))

using namespace std::chrono_literals;

namespace shop
{
std::mutex till, shelves[4];
}
static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t catalog = PTHREAD_RWLOCK_INITIALIZER, atlas = PTHREAD_RWLOCK_INITIALIZER;
static std::condition_variable bell;
static sem_t tickets;
static std::vector<std::thread> waiters;
static std::atomic<long> waited_ns;

static void await_sleep(int tid)
{
    for (std::string text; text.find(") S ") == text.npos; usleep(200))
        std::getline(std::ifstream("/proc/" + std::to_string(tid) + "/stat"), text);
}

STEP void hold_up(int count, const std::function<void()> &want)
{
    while (count--) {
        std::atomic<int> tid{0};
        waiters.emplace_back([&tid, want] {
            auto start = std::chrono::steady_clock::now();
            tid = gettid();
            want();
            waited_ns += (std::chrono::steady_clock::now() - start) / 1ns;
        });
        while (!tid)
            sched_yield();
        await_sleep(tid);
    }
    std::this_thread::sleep_for(20ms);
}

static void finish(const char *name)
{
    for (std::thread &waiter : waiters)
        waiter.join();
    waiters.clear();
    printf("%s %ld\n", name, waited_ns.exchange(0));
}

STEP void pass(std::mutex *mutex)
{
    std::lock_guard<std::mutex> guard(*mutex);
}

STEP void hold(std::mutex *mutex, int count)
{
    std::lock_guard<std::mutex> guard(*mutex);
    hold_up(count, [mutex] { pass(mutex); });
}

struct account {
    char name[3000];
    std::mutex mutex;
};

STEP account *open_account()
{
    return new account();
}

static const std::function<void()> pass_table = [] {
    pthread_mutex_lock(&table);
    pthread_mutex_unlock(&table);
};

STEP __attribute__((optimize("optimize-sibling-calls"))) void end_with_a_jump()
{
    pthread_mutex_lock(&table);
    hold_up(1, pass_table);
    pthread_mutex_unlock(&table);
}

STEP void outlast_a_deadline()
{
    pthread_rwlock_rdlock(&catalog);
    hold_up(1, [] {
        timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec += 200000000) / 1000000000;
        until.tv_nsec %= 1000000000;
        assert(pthread_rwlock_timedwrlock(&catalog, &until) == ETIMEDOUT);
    });
    finish("[lock catalog]");
    std::this_thread::sleep_for(50ms);
    pthread_rwlock_unlock(&catalog);
}

STEP void glance()
{
    pthread_rwlock_rdlock(&atlas);
    pthread_rwlock_unlock(&atlas);
}

STEP void read_at_length()
{
    pthread_rwlock_rdlock(&atlas);
    hold_up(1, [] {
        pthread_rwlock_wrlock(&atlas);
        pthread_rwlock_unlock(&atlas);
    });
    std::thread(glance).join();
    std::this_thread::sleep_for(1ms);
    pthread_rwlock_unlock(&atlas);
    finish("[lock atlas]");
}

STEP void release_by_waiting()
{
    static bool has_rung;
    std::unique_lock<std::mutex> guard(shop::shelves[0]);
    hold_up(1, [] {
        pass(&shop::shelves[0]);
        has_rung = true;
        bell.notify_one();
    });
    bell.wait_for(guard, 100s, [] { return has_rung; });
}

STEP void post_after_a_cancellation()
{
    pthread_t thread;
    static std::atomic<int> tid;
    auto wait = [](void *) -> void * {
        tid = gettid();
        return (void *)(long)sem_wait(&tickets);
    };
    pthread_create(&thread, nullptr, wait, nullptr);
    while (!tid)
        sched_yield();
    await_sleep(tid);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
    sem_post(&tickets);
}

STEP void wait_for_another_process()
{
    auto shared =
        (sem_t *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(shared, true, 1);
    sem_wait(shared);
    hold_up(1, [shared] { sem_wait(shared); });
    auto unseen_post = (int (*)(sem_t *))dlsym(dlopen("libc.so.6", RTLD_NOW), "sem_post");
    if (fork() == 0)
        _exit(unseen_post(shared));
    wait(nullptr);
}

int main()
{
    sem_init(&tickets, false, 0);
    hold(&shop::till, 3);
    finish("[lock shop::till]");
    hold(&shop::shelves[1], 1);
    finish(
        ("[lock shop::shelves+0x" + std::string(sizeof(std::mutex) == 40 ? "28]" : "30]")).c_str());
    hold(&open_account()->mutex, 1);
    finish("[lock allocated at open_account]");
    end_with_a_jump();
    finish("[lock table]");
    outlast_a_deadline();
    read_at_length();
    release_by_waiting();
    finish("[lock shop::shelves]");
    post_after_a_cancellation();
    wait_for_another_process();
    finish("[unnamed lock]");
}
