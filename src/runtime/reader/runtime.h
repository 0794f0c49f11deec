/* What backstay knows of a language's runtime. docs/internals/adding-a-runtime.md leads through it.
 *
 * A runtime has three lifetimes. Its binary is recognized once; what that finds is its *build*; and
 * each process that maps it is then read by that build, at its own load bias. */
#pragma once

#include "arch/arch.h"
#include "base/language.h"
#include "runtime/reader/peek.h"
#include "unwind/ending.h"
#include "unwind/row_source.h"

struct runtime_symbol {
    uint64_t link_address, size; /* of a thread-local one, the offset in its block */
};

/* A function, or a part that the compiler split from one, such as a cold part. */
struct runtime_callee {
    uint64_t link_address, size;
    bool is_part;
};

typedef void callee_visitor(void *context, struct runtime_callee callee);

/* A binary that may be a runtime's: a file, or an object that is loaded in this process. Pointers
 * in its data may or may not have been relocated, and its variables are not a process's. */
struct runtime_file {
    const struct arch *arch;
    const char *path;
    /* Finds what it defines. In a file, that includes what it does not export. */
    bool (*find_symbol)(const struct runtime_file *file, const char *name,
                        struct runtime_symbol *symbol);
    /* Returns how many of the bytes it has. */
    size_t (*read)(const struct runtime_file *file, uint64_t link_address, void *out, size_t size);
    const void *context;
    /* May be NULL. The value of a DT_* entry as the file has it, or 0. */
    uint64_t (*dynamic_value)(const struct runtime_file *file, int64_t tag);
    /* Tells where the direct calls and jumps lead that leave a function, with repeats. NULL inside
     * programs, so what it finds can serve only `place_calls`. */
    void (*visit_callees)(const struct runtime_file *file, uint64_t link_address,
                          callee_visitor *visit, void *context);
};

enum { RUNTIME_LAYOUT_SIZE = 768, RUNTIME_TEXT_SIZE = 1024 };

/* Plain data, which is copied freely. */
struct runtime_build {
    const struct runtime *runtime;
    /* Empty if it can be read. Else which build it is and why not, such as "Python 3.8 is older
     * than 3.10". */
    char obstacle[160];
    _Alignas(8) uint8_t layout[RUNTIME_LAYOUT_SIZE]; /* the reader's own; zero at first */
};

/* A call of one of the language's functions. Longer texts are cut. */
struct runtime_frame {
    char function[RUNTIME_TEXT_SIZE]; /* its qualified name */
    char file[RUNTIME_TEXT_SIZE];     /* or "" */
    uint32_t line;                    /* or 0 */
};

/* One frame of a walked stack. */
struct native_frame {
    uint64_t pc;     /* for a caller, the return address */
    uint64_t sp, fp; /* the second is 0 if it is not known */
    uint64_t end;    /* the caller's stack pointer; 0 in the outermost frame that was found */
    bool is_return;
    enum { CODE_OF_RUNTIME, CODE_GENERATED, CODE_OTHER } code;
    bool has_table_row; /* an unwind table covers it, or no row does */
};

/* The user-mode part of a stack, the leaf first. It may be broken. */
struct native_stack {
    const struct native_frame *frames;
    size_t count;
    bool is_whole;
    struct memory *memory;             /* the stack's own, as it was at the sample */
    const struct registers *registers; /* of the leaf */
    /* Where the function of a frame in the runtime's binary starts, as a link-time address. */
    uint64_t (*function_start)(const struct native_stack *stack, size_t at);
    void *context;
};

struct runtime {
    enum language language;
    const char *marker;         /* a function that its binary exports */
    const char *marker_section; /* or, in one that exports nothing, a section; may be NULL */

    /* For a binary with the marker. False if it is not this runtime's after all. Else it fills in
     * the layout or the obstacle. An interpreter's also runs inside programs, and may not allocate.
     */
    bool (*recognize)(const struct runtime_file *file, struct runtime_build *build);

    /* One of these, by where its frames are. */
    const struct interpreter *interpreter; /* on the heap: see interpreter.h */
    const struct compiler *compiler;       /* on the machine's stack: see compiler.h */

    /* Whether it builds whole frames that return, after no call, to its own code outside its
     * unwind tables. They must have frame pointers. */
    bool plants_returns;

    /* What its own binaries are called, after any "lib" and before a version or the like. Any other
     * is a program that has linked it statically, and whose frames are not to be folded away. */
    const char *binary_name;

    /* For an interpreter: whether it can have a JIT, whose code is then folded away as its own. */
    bool may_generate_code;
};
