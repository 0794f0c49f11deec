/* Where Ruby keeps what is read of it, by the names in its source. */
#pragma once

#include "runtime/reader/pairing.h"

/* What is the same in all versions. */
enum {
    RB_EC_VM_STACK = 0, /* rb_execution_context_t */
    RB_EC_VM_STACK_SIZE = 8,
    RB_EC_CFP = 16,
    RB_EC_TAG = 24,

    RB_FRAME_PC = 0, /* rb_control_frame_t */
    RB_FRAME_ISEQ = 16,
    RB_FRAME_EP = 32,
    RB_ENV_METHOD = -16,
    RB_ENV_PREVIOUS = -8,

    RB_MAGIC_MASK = 0x7fff0001,
    RB_MAGIC_METHOD = 0x11110001,
    RB_MAGIC_BLOCK = 0x22220001,
    RB_MAGIC_CLASS = 0x33330001,
    RB_MAGIC_TOP = 0x44440001,
    RB_MAGIC_CFUNC = 0x55550001,
    RB_MAGIC_IFUNC = 0x66660001,
    RB_MAGIC_EVAL = 0x77770001,
    RB_MAGIC_RESCUE = 0x78880001,
    RB_MAGIC_DUMMY = 0x79990001,
    RB_FLAG_LOCAL = 0x2,
    RB_FLAG_FINISH = 0x20,

    RB_TYPE_MASK = 0x1f,
    RB_T_CLASS = 2,
    RB_T_MODULE = 3,
    RB_T_STRING = 5,
    RB_T_ARRAY = 7,
    RB_IMEMO_MASK = 0xf01f,
    RB_IMEMO_SVAR = 0x201a,
    RB_IMEMO_MENT = 0x601a,
    RB_IMEMO_ISEQ = 0x701a,

    RB_SVAR_METHOD = 8,
    RB_METHOD_DEF = 16,
    RB_METHOD_OWNER = 32,
    RB_DEF_ORIGINAL_ID = 32,
    RB_DEF_SERIAL = 40,

    RB_ISEQ_BODY = 16,
    RB_BODY_SIZE = 4,
    RB_BODY_ENCODED = 8,
    RB_BODY_PATH = 64,
    RB_BODY_BASE_LABEL = 72,
    RB_BODY_LABEL = 80,
};

struct ruby_version {
    int major, minor;
    uint8_t undefined; /* Qundef */
    uint8_t frame_size;
    uint8_t insns_info;    /* in an iseq's body */
    uint8_t last_operator; /* the highest ID that is its own serial number */
    uint16_t singleton_flag;
    bool has_fixed_slots; /* so an object's flags have the size of what is embedded */
    /* Where a class has its name, and a singleton class its object. */
    enum { RB_IN_TABLE, RB_IN_SHAPE, RB_IN_FIELDS } class_facts;
    uint8_t classpath, attached; /* those fields */
};

struct ruby_layout {
    const struct ruby_version *version;
    uint64_t some_variable; /* one that is exported, and so shows where the others are */
    uint64_t vm_pointer;    /* only where shapes are needed */
    struct loop loop;
};

_Static_assert(sizeof(struct ruby_layout) <= RUNTIME_LAYOUT_SIZE, "it is kept in a build");

static inline const struct ruby_version *ruby_version_of(const struct glimpse *glimpse)
{
    return ((const struct ruby_layout *)glimpse->layout)->version;
}

/* Its `function` is an iseq's body, or the method of a C function; its `position` is an index into
 * that body's code, or 0. */
struct ruby_call {
    struct interpreted_call call;
    uint64_t method; /* the entry of the method that has the code; or 0 */
};
