// Goes through phases, each of which it announces and ends when it has read a line.
#include <cassert>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <map>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>
#include <vector>

#define STEP extern "C" __attribute__((noipa))

enum { MEGABYTE = 1 << 20 };

static std::vector<char> *spiked;
static std::map<int, long> table;

STEP void spike()
{
    spiked->resize(40 * MEGABYTE, 1);
}

STEP void leak(int first)
{
    for (int key = first; key < first + 1000; key++)
        table[key] = key;
}

STEP void map_memory()
{
    int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    void *memory = mmap(nullptr, 200 * MEGABYTE, access, flags, -1, 0);
    memory = mremap(memory, 200 * MEGABYTE, 203 * MEGABYTE, MREMAP_MAYMOVE);
    assert(munmap(memory, 203 * MEGABYTE) == 0);
    assert(mmap(nullptr, MEGABYTE, PROT_NONE, flags, -1, 0) != MAP_FAILED);
    assert(mmap(nullptr, MEGABYTE, access, MAP_PRIVATE, -1, 0) == MAP_FAILED);
    assert(mmap64(nullptr, 8192, PROT_READ, MAP_PRIVATE, open("/dev/zero", 0), 0) != MAP_FAILED);
    assert(sbrk(4096) != MAP_FAILED);
    assert(brk((char *)sbrk(0) + 12288) == 0);
    int id = shmget(IPC_PRIVATE, 16384, 0600);
    assert(shmat(id, nullptr, 0) != MAP_FAILED && shmctl(id, IPC_RMID, nullptr) == 0);
}

static void pause_in(const char *phase)
{
    puts(phase);
    fflush(stdout);
    getchar();
}

int main()
{
    map_memory();
    spiked = new std::vector<char>;
    leak(0);
    spike();
    pause_in("spike");
    delete spiked;
    leak(1000);
    pause_in("after");
    _exit(0);
}
