/* Runs a script in libpython. Its references to the library's variables make the loader move those
 * into this program. `nest(text)` runs the text in a new interpreter, on the same thread. */
#include <Python.h>

static PyObject *nest(PyObject *Py_UNUSED(module), PyObject *text)
{
    if (!PyUnicode_CheckExact(text) || PyCode_Check(text) || PyFunction_Check(text))
        return NULL;
    const char *source = PyUnicode_AsUTF8(text);
    PyThreadState *outer = PyThreadState_Get(), *inner = Py_NewInterpreter();
    PyRun_SimpleString(source);
    Py_EndInterpreter(inner);
    PyThreadState_Swap(outer);
    Py_RETURN_NONE;
}

int main(int argc, char **argv)
{
#ifdef MOVE_RUNTIME
    extern volatile char _PyRuntime;
    (void)_PyRuntime;
#endif
    static PyMethodDef method = {"nest", nest, METH_O};
    Py_Initialize();
    PyDict_SetItemString(PyEval_GetBuiltins(), "nest", PyCFunction_New(&method, NULL));
    return argc < 2 || PyRun_SimpleString(argv[1]) || Py_FinalizeEx();
}
