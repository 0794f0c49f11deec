// Throws from inside the C++ library, and through a frame that must run a destructor. With
// WRONG_CFI, that frame's CFI is wrong at the call.
#include <cstdio>
#include <stdexcept>
#include <string>

struct announcer {
    ~announcer()
    {
        std::puts("destroyed");
    }
};

__attribute__((noinline)) static void thrower(const char *text)
{
    std::puts(std::string(text).substr(4096).c_str());
}

__attribute__((noinline)) static void with_cleanup(const char *text)
{
    announcer guard;
#ifdef WRONG_CFI
    asm volatile(".cfi_adjust_cfa_offset -8" ::: "memory");
#endif
    thrower(text);
#ifdef WRONG_CFI
    asm volatile(".cfi_adjust_cfa_offset 8" ::: "memory");
#endif
}

int main(int, char **argv)
{
    try {
        with_cleanup(argv[0]);
    } catch (const std::out_of_range &) {
        std::puts("caught");
    }
    return 0;
}
