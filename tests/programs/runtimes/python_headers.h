/* What the assertions of tests/runtime/python_offsets.c need. */
#define Py_BUILD_CORE
#include <stddef.h>

#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#ifdef Py_GIL_DISABLED
#define IF_FREE_THREADED(offset) offset
#else
#define IF_FREE_THREADED(offset) 0
#endif
