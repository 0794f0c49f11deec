/* With -DCHOOSER, has a function whose resolver the loader calls before the program starts. */
int call(void);

#ifdef CHOOSER
static volatile int sink;

static int chosen(void)
{
    return sink - 1;
}

__attribute__((used)) static int (*choose(void))(void)
{
    sink++;
    return chosen;
}

static int resolved(void) __attribute__((ifunc("choose")));

int call(void)
{
    return resolved() * 2;
}
#else
int main(void)
{
    return call();
}
#endif
