/* Where one build of V8 keeps things. Most of that is in its `v8dbg_` constants, which are there
 * for debuggers; the rest is in a table of versions. Offsets count from the start of an object. */
#pragma once

#include "runtime/reader/runtime.h"

/* What the constants leave out. */
struct v8_version {
    uint8_t major, minor;
    uint8_t code_flags, code_size; /* in a Code */
    uint8_t code_deoptimization;   /* or, in Sparkplug's code, the bytecode */
    uint8_t code_positions;        /* or, likewise, the table of bytecode offsets */
    uint8_t bytecode_positions, bytecode_constants;
    uint8_t shared_builtin; /* the number of a function that is built in */
    uint8_t script_source_url;
    uint8_t scope_flags;
    uint8_t module_scope;      /* that type of scope, if its count of variables comes early; or 0 */
    uint8_t safepoint_count;   /* its offset in a table of safepoints */
    uint8_t feedback_vector;   /* how far below the frame pointer an unoptimized frame has it */
    bool has_code_with_stream; /* a Code and its instructions are two objects */
    /* A digit for each opcode of a translation; NULL in versions that do not use Maglev. */
    const char *operand_counts;
};

struct v8_layout {
    struct v8_version version;
    struct {
        int32_t map, function, last_function, shared, shared_wrapper, scope, script, debug_info;
        int32_t bytecode, interpreter_data, feedback_vector, code, stream;
        int32_t byte_array, trusted_byte_array, fixed_array, trusted_array, protected_array,
            weak_array;
    } types; /* -1 for one that the version lacks */

    int32_t function_shared;
    int32_t shared_name, shared_script;
    int32_t scope_first_variable; /* an index */
    int32_t bytecode_start;
    int32_t code_instructions; /* where a Code has them, if it has no stream */
    int32_t baseline_kind;
    int32_t builtin_exit_frame;
    int32_t bytecode_register, bytecode_offset_register;
    struct {
        int32_t literals, id, shared, inlinings;
    } deoptimization; /* indices */

    /* A table in the binary of each bytecode's size, for three widths of operands; or none. */
    struct runtime_symbol bytecode_sizes;
};

/* As `recognize` of a struct runtime. The build's layout is a struct v8_layout. */
bool v8_recognize(const struct runtime_file *file, struct runtime_build *build);
