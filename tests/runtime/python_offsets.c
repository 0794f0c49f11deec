/* python_offsets BINARY: prints the layout by which backstay would read that Python, as assertions
 * for a compiler that has its headers. */
#include <err.h>

#include "binary/elf/elf_file.h"
#include "runtime/exports.h"
#include "runtime/python/layout.h"

enum { FIRST = 10, LAST = 99 };

#define FIELD(ours, first, last, theirs)                                                           \
    {                                                                                              \
        offsetof(struct python_offsets, ours), first, last, theirs                                 \
    }
#define OF(type, field) "offsetof(" #type ", " #field ")"

/* With the minor versions that have it, and its value by the headers. */
static const struct {
    size_t ours;
    int first, last;
    const char *theirs;
} fields[] = {
    FIELD(runtime.interpreters_head, FIRST, LAST, OF(_PyRuntimeState, interpreters.head)),
    FIELD(interpreter.next, FIRST, LAST, OF(PyInterpreterState, next)),
    FIELD(interpreter.threads_head, FIRST, 10, OF(PyInterpreterState, tstate_head)),
    FIELD(interpreter.threads_head, 11, LAST, OF(PyInterpreterState, threads.head)),
    FIELD(thread.next, FIRST, LAST, OF(PyThreadState, next)),
    FIELD(thread.interp, FIRST, LAST, OF(PyThreadState, interp)),
    FIELD(thread.native_thread_id, 11, LAST, OF(PyThreadState, native_thread_id)),
    FIELD(thread.current_frame, FIRST, 10, OF(PyThreadState, frame)),
    FIELD(thread.current_frame, 13, LAST, OF(PyThreadState, current_frame)),
    FIELD(thread.cframe, FIRST, 12, OF(PyThreadState, cframe)),
    FIELD(thread.datastack_top, 11, LAST, OF(PyThreadState, datastack_top)),
    FIELD(thread.datastack_top, 11, LAST, OF(PyThreadState, datastack_limit) " - 8"),
    FIELD(cframe.previous, FIRST, 10, OF(CFrame, previous)),
    FIELD(cframe.previous, 11, 12, OF(_PyCFrame, previous)),
    FIELD(cframe.current_frame, 11, 12, OF(_PyCFrame, current_frame)),
    FIELD(frame.previous, FIRST, 10, OF(PyFrameObject, f_back)),
    FIELD(frame.code, FIRST, 10, OF(PyFrameObject, f_code)),
    FIELD(frame.instruction, FIRST, 10, OF(PyFrameObject, f_lasti)),
    FIELD(frame.stackdepth, FIRST, 10, OF(PyFrameObject, f_stackdepth)),
    FIELD(frame.gen, FIRST, 10, OF(PyFrameObject, f_gen)),
    FIELD(frame.lineno, FIRST, 10, OF(PyFrameObject, f_lineno)),
    FIELD(frame.state, FIRST, 10, OF(PyFrameObject, f_state)),
    FIELD(frame.previous, 11, LAST, OF(_PyInterpreterFrame, previous)),
    FIELD(frame.code, 11, 12, OF(_PyInterpreterFrame, f_code)),
    FIELD(frame.code, 13, LAST, OF(_PyInterpreterFrame, f_executable)),
    FIELD(frame.instruction, 11, 12, OF(_PyInterpreterFrame, prev_instr)),
    FIELD(frame.instruction, 13, LAST, OF(_PyInterpreterFrame, instr_ptr)),
    FIELD(frame.owner, 11, LAST, OF(_PyInterpreterFrame, owner)),
    FIELD(frame.is_entry, 11, 11, OF(_PyInterpreterFrame, is_entry)),
    FIELD(frame.stackdepth, 11, 12, OF(_PyInterpreterFrame, stacktop)),
    FIELD(frame.tlbc_index, 14, LAST, "IF_FREE_THREADED(" OF(_PyInterpreterFrame, tlbc_index) ")"),
    FIELD(code.filename, FIRST, LAST, OF(PyCodeObject, co_filename)),
    FIELD(code.name, FIRST, LAST, OF(PyCodeObject, co_name)),
    FIELD(code.qualname, 11, LAST, OF(PyCodeObject, co_qualname)),
    FIELD(code.linetable, FIRST, LAST, OF(PyCodeObject, co_linetable)),
    FIELD(code.firstlineno, FIRST, LAST, OF(PyCodeObject, co_firstlineno)),
    FIELD(code.flags, FIRST, 10, OF(PyCodeObject, co_flags)),
    FIELD(code.version, 12, LAST, OF(PyCodeObject, co_version)),
    FIELD(code.tlbc, 14, LAST, "IF_FREE_THREADED(" OF(PyCodeObject, co_tlbc) ")"),
    FIELD(code.instructions, FIRST, 10, "sizeof(PyCodeObject)"),
    FIELD(code.instructions, 11, LAST, OF(PyCodeObject, co_code_adaptive)),
    FIELD(function.code, FIRST, 10, OF(PyFunctionObject, func_code)),
    FIELD(function.qualname, FIRST, 10, OF(PyFunctionObject, func_qualname)),
    FIELD(generator.code, FIRST, 10, OF(PyGenObject, gi_code)),
    FIELD(generator.qualname, FIRST, 10, OF(PyGenObject, gi_qualname)),
    FIELD(object.type, FIRST, LAST, OF(PyObject, ob_type)),
    FIELD(object.size, FIRST, LAST, OF(PyVarObject, ob_size)),
    FIELD(type.name, FIRST, LAST, OF(PyTypeObject, tp_name)),
    FIELD(type.flags, FIRST, LAST, OF(PyTypeObject, tp_flags)),
    FIELD(bytes.data, FIRST, LAST, OF(PyBytesObject, ob_sval)),
    FIELD(string.length, FIRST, LAST, OF(PyASCIIObject, length)),
    FIELD(string.state, FIRST, LAST, OF(PyASCIIObject, state)),
    FIELD(string.ascii_data, FIRST, LAST, "sizeof(PyASCIIObject)"),
    FIELD(string.compact_data, FIRST, LAST, "sizeof(PyCompactUnicodeObject)"),
};

static size_t read_file(const struct runtime_file *file, uint64_t link_address, void *out,
                        size_t size)
{
    return elf_file_peek(file->context, link_address, out, size);
}

static bool find_symbol(const struct runtime_file *file, const char *name,
                        struct runtime_symbol *symbol)
{
    struct exports exports = {.gnu_hash = elf_file_dynamic_value(file->context, DT_GNU_HASH),
                              .symbols = elf_file_dynamic_value(file->context, DT_SYMTAB),
                              .names = elf_file_dynamic_value(file->context, DT_STRTAB)};
    return exports_find(&exports, file, name, symbol);
}

int main(__attribute__((unused)) int argc, char **argv)
{
    AUTO_ELF_FILE struct elf_file *elf = NULL;
    if (elf_file_open(argv[1], &elf))
        errx(EXIT_FAILURE, "cannot read %s", argv[1]);
    struct runtime_file file = {.find_symbol = find_symbol, .read = read_file, .context = elf};
    struct runtime_build build = {0};
    if (!python_recognize(&file, &build) || *build.obstacle)
        errx(EXIT_FAILURE, "%s", build.obstacle);
    const char *at = (const char *)&((const struct python_layout *)build.layout)->at;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        printf("#if PY_MINOR_VERSION >= %d && PY_MINOR_VERSION <= %d\n"
               "_Static_assert(%s == %u, \"\");\n#endif\n",
               fields[i].first, fields[i].last, fields[i].theirs,
               *(const uint32_t *)(at + fields[i].ours));
    return EXIT_SUCCESS;
}
