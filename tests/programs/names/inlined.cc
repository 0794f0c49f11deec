/* Inlined functions with every kind of scope, with and without linkage names. */
#include <algorithm>
#include <vector>

#define INLINE inline __attribute__((always_inline))

volatile int sink;

namespace outer
{
namespace
{
struct Hidden {
    static INLINE void method(int value)
    {
        sink = value * 3;
    }
};
} // namespace

static INLINE void local(int value)
{
    Hidden::method(value);
    sink = value + 7;
}

template <typename T> struct Box {
    INLINE void put(T value)
    {
        local(value);
        sink = value - 1;
    }
};

__attribute__((noinline)) void fill(int count)
{
    struct Nested {
        static __attribute__((noinline)) void run(int value)
        {
            local(value);
        }
    };
    for (int i = 0; i < count; i++)
        Box<int>().put(i);
    Nested::run(count);
}
} // namespace outer

int main(int argc, char **)
{
    std::vector<int> numbers(argc * 100);
    for (int &number : numbers)
        number = sink;
    std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a > b; });
    outer::fill(numbers[0]);
}
