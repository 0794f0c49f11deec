/* HotSpot's code cache. Each piece of code in it is a *blob*, with a header that describes it. The
 * blob of a compiled method is an *nmethod*. */
#pragma once

#include "runtime/hotspot/layout.h"

enum { MOST_CODE_HEAPS = 8 };

struct code_cache {
    const struct jvm_layout *layout;
    size_t heap_count;
    struct code_heap {
        uint64_t start, limit, segment_map;
        uint32_t segment_bits;
    } heaps[MOST_CODE_HEAPS];
};

enum blob_kind {
    BLOB_STUB, /* any that is none of the others */
    BLOB_METHOD,
    BLOB_NATIVE_METHOD, /* which calls its C function, or is one of HotSpot's own */
    BLOB_INTERPRETER,
    BLOB_ADAPTERS,        /* from the interpreter to compiled code, and then back */
    BLOB_HANDLE_ADAPTERS, /* the interpreter's way through a method handle */
    BLOB_DEOPTIMIZER,     /* replaces a compiled frame with interpreted ones */
    BLOB_THROWER,         /* leads an exception to its handler in a method that C2 compiled */
    BLOB_CONTINUATIONS,   /* moves a virtual thread's frames from the heap to the stack */
    BLOB_UPCALL,          /* from a foreign function to Java */
};

/* Which blob an address holds. No later one has the same stamp, unless it is a stub like it. */
struct blob_identity {
    uint64_t address, stamp;
    bool is_nmethod;
};

struct blob {
    struct blob_identity identity;
    enum blob_kind kind;
    uint64_t code, code_end;
    uint32_t frame_size; /* with the return address; 0 if it is not known */
    bool can_be_walked;  /* by HotSpot itself, which relies on that size */

    /* Of an nmethod. Its code is the prologue, the body, stubs for its calls, and handlers. */
    uint64_t method;
    uint64_t body, stubs, handlers;
    uint64_t deoptimized[2]; /* the return addresses of a frame that is no longer to run */
    int32_t saved_pc_offset; /* of the address that it had, from its stack pointer */
    uint64_t pc_records, pc_records_end, scopes, metadata, metadata_end;
};

bool code_cache_init(struct code_cache *cache, const struct jvm_layout *layout, struct peek *peek);
bool code_cache_holds(const struct code_cache *cache, uint64_t address);

/* Finds the blob whose code has the address. */
bool blob_find(const struct code_cache *cache, struct peek *peek, uint64_t address,
               struct blob *blob);

/* Whether it has not been freed. */
bool blob_is_there(const struct jvm_layout *layout, struct peek *peek,
                   const struct blob_identity *identity);

/* One of the calls, inlined or not, that an nmethod is in at some address. */
struct scope {
    uint64_t method;
    int32_t bytecode_index; /* -1 before the first */
    uint32_t caller;        /* the offset of its scope; 0 for none */
};

/* The offset of the innermost scope in the first record from the address on, or in the one for just
 * that address; or 0. */
uint32_t blob_find_scope(const struct jvm_layout *layout, struct peek *peek,
                         const struct blob *blob, uint64_t address, bool is_exact);

bool blob_read_scope(const struct jvm_layout *layout, struct peek *peek, const struct blob *blob,
                     uint32_t offset, struct scope *scope);
