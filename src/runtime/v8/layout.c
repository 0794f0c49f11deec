#include "runtime/v8/layout.h"

#include <stdio.h>

#include "base/macros.h"

_Static_assert(sizeof(struct v8_layout) <= RUNTIME_LAYOUT_SIZE, "a build must hold the layout");

/* Those of Node.js 18, 20, 22 and 24. Each of these keeps one minor version of V8 for life. */
static const struct v8_version versions[] = {
    {10, 2, .code_flags = 48, .code_size = 40, .code_deoptimization = 16, .code_positions = 24,
     .bytecode_positions = 32, .bytecode_constants = 16, .shared_builtin = 8,
     .script_source_url = 104, .scope_flags = 12, .feedback_vector = 40},
    {11, 3, .code_flags = 48, .code_size = 56, .code_deoptimization = 16, .code_positions = 24,
     .bytecode_positions = 32, .bytecode_constants = 16, .shared_builtin = 8,
     .script_source_url = 112, .scope_flags = 12, .feedback_vector = 40,
     .has_code_with_stream = true},
    {12, 4, .code_flags = 48, .code_size = 52, .code_deoptimization = 8, .code_positions = 16,
     .bytecode_positions = 24, .bytecode_constants = 40, .shared_builtin = 8,
     .script_source_url = 112, .scope_flags = 12, .module_scope = 3, .feedback_vector = 48,
     .has_code_with_stream = true, .operand_counts = "5333213432103311111111111111111101111121"},
    {13, 6, .code_flags = 52, .code_size = 56, .code_deoptimization = 8, .code_positions = 16,
     .bytecode_positions = 24, .bytecode_constants = 40, .shared_builtin = 16,
     .script_source_url = 112, .scope_flags = 8, .module_scope = 5, .safepoint_count = 4,
     .feedback_vector = 48, .has_code_with_stream = true,
     .operand_counts = "643321343331003311101111111111111111101111121"},
};

enum { ABSENT = -1, REQUIRED = -2 };

#define FIELD(name) offsetof(struct v8_layout, name)

static const struct constant {
    size_t field;
    int32_t otherwise;
    const char *names[3]; /* by which versions know it */
} constants[] = {
    {FIELD(types.map), REQUIRED, {"type_Map__MAP_TYPE"}},
    {FIELD(types.function), REQUIRED, {"type_JSFunction__JS_FUNCTION_TYPE"}},
    {FIELD(types.last_function), ABSENT, {"LastJSFunctionType"}},
    {FIELD(types.shared), REQUIRED, {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {FIELD(types.shared_wrapper),
     ABSENT,
     {"type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE"}},
    {FIELD(types.scope), REQUIRED, {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {FIELD(types.script), REQUIRED, {"type_Script__SCRIPT_TYPE"}},
    {FIELD(types.debug_info), REQUIRED, {"type_DebugInfo__DEBUG_INFO_TYPE"}},
    {FIELD(types.bytecode), REQUIRED, {"type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {FIELD(types.interpreter_data), REQUIRED, {"type_InterpreterData__INTERPRETER_DATA_TYPE"}},
    {FIELD(types.feedback_vector), REQUIRED, {"type_FeedbackVector__FEEDBACK_VECTOR_TYPE"}},
    {FIELD(types.code), REQUIRED, {"type_Code__CODE_TYPE"}},
    {FIELD(types.stream),
     REQUIRED,
     {"type_InstructionStream__INSTRUCTION_STREAM_TYPE", "type_Code__CODE_TYPE"}},
    {FIELD(types.byte_array), REQUIRED, {"type_ByteArray__BYTE_ARRAY_TYPE"}},
    {FIELD(types.trusted_byte_array), ABSENT, {"type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"}},
    {FIELD(types.fixed_array), REQUIRED, {"type_FixedArray__FIXED_ARRAY_TYPE"}},
    {FIELD(types.weak_array), REQUIRED, {"type_WeakFixedArray__WEAK_FIXED_ARRAY_TYPE"}},
    {FIELD(types.trusted_array), ABSENT, {"type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE"}},
    {FIELD(types.protected_array),
     ABSENT,
     {"type_ProtectedFixedArray__PROTECTED_FIXED_ARRAY_TYPE"}},
    {FIELD(function_shared), REQUIRED, {"class_JSFunction__shared__SharedFunctionInfo"}},
    {FIELD(shared_name),
     REQUIRED,
     {"class_SharedFunctionInfo__name_or_scope_info__Object",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
    {FIELD(shared_script),
     REQUIRED,
     {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
      "class_SharedFunctionInfo__script__Tagged_HeapObject_"}},
    {FIELD(scope_first_variable), REQUIRED, {"scopeinfo_idx_first_vars"}},
    {FIELD(bytecode_start), REQUIRED, {"class_BytecodeArray__data__uintptr_t"}},
    {FIELD(code_instructions), ABSENT, {"class_Code__instruction_start__uintptr_t"}},
    {FIELD(baseline_kind), REQUIRED, {"CodeKindBaseline"}},
    {FIELD(builtin_exit_frame), REQUIRED, {"frametype_BuiltinExitFrame"}},
    {FIELD(bytecode_register), REQUIRED, {"InterpreterBytecodeArrayRegister"}},
    {FIELD(bytecode_offset_register), REQUIRED, {"InterpreterBytecodeOffsetRegister"}},
    {FIELD(deoptimization.literals), 2, {"DeoptimizationDataLiteralArrayIndex"}},
    {FIELD(deoptimization.id), 5, {"DeoptimizationDataOptimizationIdIndex"}},
    {FIELD(deoptimization.shared),
     6,
     {"DeoptimizationDataSharedFunctionInfoIndex",
      "DeoptimizationDataWrappedSharedFunctionInfoIndex"}},
    {FIELD(deoptimization.inlinings), 7, {"DeoptimizationDataInliningPositionsIndex"}},
};

/* A zero may be in no part of the file. */
static bool read_number(const struct runtime_file *file, const char *name, int32_t *number)
{
    struct runtime_symbol symbol;
    if (!file->find_symbol(file, name, &symbol))
        return false;
    *number = 0;
    file->read(file, symbol.link_address, number, sizeof *number);
    return true;
}

static int32_t read_constant(const struct runtime_file *file, const struct constant *constant)
{
    for (size_t i = 0; i < COUNT_OF(constant->names) && constant->names[i]; i++) {
        char name[128];
        int32_t number;
        snprintf(name, sizeof name, "v8dbg_%s", constant->names[i]);
        if (read_number(file, name, &number))
            return number;
    }
    return constant->otherwise;
}

/* Returns why that cannot be done, or NULL. */
static const char *fill_layout(const struct runtime_file *file, struct v8_layout *layout)
{
    enum { CLASS_AND_ARRAY_CONSTRUCTORS = 15 }; /* their types follow that of a plain function */
    int32_t tagged_size;
    if (!read_number(file, "v8dbg_TaggedSize", &tagged_size) || tagged_size != ARCH_WORD_SIZE)
        return "was built with pointer compression";
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        int32_t number = read_constant(file, &constants[i]);
        if (number == REQUIRED)
            return "lacks some of the constants that describe its objects";
        memcpy((char *)layout + constants[i].field, &number, sizeof number);
    }
    if (layout->types.last_function == ABSENT)
        layout->types.last_function = layout->types.function + CLASS_AND_ARRAY_CONSTRUCTORS;
    if (!file->find_symbol(file, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
                           &layout->bytecode_sizes))
        layout->bytecode_sizes = (struct runtime_symbol){0};
    return NULL;
}

bool v8_recognize(const struct runtime_file *file, struct runtime_build *build)
{
    int32_t major, minor;
    if (!read_number(file, "_ZN2v88internal7Version6major_E", &major) ||
        !read_number(file, "_ZN2v88internal7Version6minor_E", &minor)) {
        snprintf(build->obstacle, sizeof build->obstacle, "this V8 does not show its version");
        return true;
    }
    struct v8_layout *layout = (struct v8_layout *)build->layout;
    const char *reason = "is not that of Node.js 18, 20, 22 or 24";
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (versions[i].major == major && versions[i].minor == minor) {
            layout->version = versions[i];
            reason = fill_layout(file, layout);
        }
    }
    if (reason)
        snprintf(build->obstacle, sizeof build->obstacle, "V8 %d.%d %s", major, minor, reason);
    return true;
}
