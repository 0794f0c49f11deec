/* Has the symbols of a Python of that VERSION, but not its layouts. */
#include <unistd.h>

#ifdef VERSION
const unsigned long Py_Version = VERSION;
#endif
char _PyRuntime[1024] = {1}, PyCode_Type[512] = {1}, PyFunction_Type[512], PyGen_Type[512],
     PyCoro_Type[512], PyAsyncGen_Type[512], PyCMethod_New[1];

void Py_GetVersion(void)
{
}

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
    write(1, "ready\n", 6);
    read(0, &(char){0}, 1);
}

int main(void)
{
    _PyEval_EvalFrameDefault();
    return 0;
}
