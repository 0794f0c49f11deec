/* Identical functions, each with an inlined call of its own. PART chooses some for one unit. */
#define TWIN(name)                                                                                 \
    static inline __attribute__((always_inline)) unsigned name##_step(unsigned x)                  \
    {                                                                                              \
        for (unsigned i = 0; i < x; i++)                                                           \
            x = x * 69069 + i;                                                                     \
        return x;                                                                                  \
    }                                                                                              \
    __attribute__((noinline)) unsigned name(unsigned x)                                            \
    {                                                                                              \
        return name##_step(x);                                                                     \
    }

#if PART & 1
TWIN(try_lock)
#endif

#if PART & 2
TWIN(lock)
TWIN(release)

unsigned try_lock(unsigned x);

int main(int argc, char **argv)
{
    return try_lock(lock(release(argc))) == !argv;
}
#endif
