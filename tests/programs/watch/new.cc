// Uses every form of new and delete, and one that fails. Also builds as a library.
// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): `used` hides each block from the compiler
#include <cstdio>
#include <new>

#define STEP extern "C" __attribute__((noinline))

static void *used(void *block)
{
    __asm__ volatile("" : "+r"(block)::"memory");
    return block;
}

STEP void every_form()
{
    const std::align_val_t wide{64};
    operator delete(used(operator new(64)));
    operator delete(used(operator new(128)), 128);
    operator delete(used(operator new(256, std::nothrow)), std::nothrow);
    operator delete(used(operator new(512, wide)), wide);
    operator delete(used(operator new(1024, wide, std::nothrow)), 1024, wide);
    operator delete[](used(operator new[](2048)));
    operator delete[](used(operator new[](4096, std::nothrow)), 4096);
    operator delete[](used(operator new[](8192, wide)), wide);
    operator delete[](used(operator new[](16384, wide, std::nothrow)), wide, std::nothrow);
}

STEP void fail()
{
    volatile std::size_t too_much = std::size_t{1} << 60;
    try {
        used(operator new(too_much));
    } catch (const std::bad_alloc &) {
        std::puts(operator new(too_much, std::nothrow) ? "got it" : "refused twice");
    }
}

STEP void leak()
{
    used(new char[333]);
}

STEP void run()
{
    every_form();
    fail();
    leak();
}

int main()
{
    run();
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
