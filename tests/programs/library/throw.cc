// Single-steps through exceptions. Just before it jumps, the C++ runtime puts the catcher's return
// address in its own frame, so the catcher's row is applied in the wrong place. For some size of
// frame, that finds another return address. Prints the numbers of whole and of false stacks.
#include "check.h"

#include <algorithm>

namespace
{
constexpr int trap_flag = 0x100;

backstay *walker;
volatile int is_stepping = 1, sink;
void *volatile in_catcher;
long whole_stacks, false_stacks;

void on_step(int, siginfo_t *, void *context)
{
    void *addresses[ROOM];
    backstay_end end;
    size_t count = backstay_walk_context(walker, context, addresses, ROOM, &end);
    whole_stacks += end == BACKSTAY_END_ROOT;
    false_stacks += std::count(addresses, addresses + count, in_catcher) > 1;
    greg_t &flags = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_EFL];
    flags = is_stepping ? flags | trap_flag : flags & ~trap_flag;
}

NOINLINE void fail()
{
    in_catcher = __builtin_return_address(0);
    if (!sink)
        throw 1;
}

template <int size> NOINLINE void catcher()
{
    volatile unsigned char frame[size];
    frame[0] = 0;
    try {
        fail();
    } catch (int) {
        sink = frame[0];
    }
}
} // namespace

int main()
{
    walker = backstay_new(nullptr);
    catcher<1>();
    on_signal(SIGTRAP, on_step);
    raise(SIGTRAP);
    for (auto each : {catcher<1>, catcher<24>, catcher<40>, catcher<56>})
        each();
    is_stepping = 0;
    printf("%ld %ld\n", whole_stacks, false_stacks);
    return EXIT_SUCCESS;
}
