/* Where PHP keeps what is read of it, by the names in its headers. */
#pragma once

#include "runtime/reader/pairing.h"
#include "runtime/reader/variable.h"

/* What is the same in all versions. */
enum {
    PHP_GLOBALS_BAILOUT = 416,

    PHP_FRAME_OPLINE = 0, /* zend_execute_data */
    PHP_FRAME_FUNC = 24,
    PHP_FRAME_THIS = 32,
    PHP_FRAME_CALL_INFO = 40,
    PHP_FRAME_PREVIOUS = 48,
    PHP_CALL_TOP = 1 << 17,

    PHP_FUNCTION_TYPE = 0,
    PHP_FUNCTION_NAME = 8,
    PHP_FUNCTION_SCOPE = 16,
    PHP_INTERNAL_FUNCTION = 1,
    PHP_USER_FUNCTION = 2,
    PHP_EVAL_CODE = 4,

    PHP_OP_LINENO = 24,
    PHP_OP_SIZE = 32,
    PHP_CLASS_NAME = 8,

    PHP_STRING_TYPE = 4,
    PHP_STRING_LEN = 16,
    PHP_STRING_VAL = 24,
    PHP_TYPE_MASK = 0xf,
    PHP_IS_STRING = 6,

    PHP_GENERATOR_FRAME = 56,
    PHP_GENERATOR_PARENT = 152,
    PHP_GENERATOR_FAKE_FRAME = 184,
};

struct php_version {
    const char *name;
    const char *first_export; /* a symbol that earlier versions lack */
    uint16_t globals_size;    /* 0 if it cannot be read */
    uint16_t current_execute_data;
    uint16_t last, opcodes, filename; /* of zend_op_array */
};

enum { PHP_ENTRIES = 3 };

struct php_layout {
    const struct php_version *version;
    struct runtime_variable executor_globals;
    uint64_t pass_function;
    struct loop loop;
    uint64_t entries[PHP_ENTRIES]; /* the functions that call the loop */
};

_Static_assert(sizeof(struct php_layout) <= RUNTIME_LAYOUT_SIZE, "it is kept in a build");
