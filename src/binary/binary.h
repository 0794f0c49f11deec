/* One ELF image of code: its best source of rows, and its names.
 * Tables are read when they are first needed, so a binary that never runs costs little. */
#pragma once

#include "binary/names/namer.h"
#include "binary/rows/call_evidence.h"
#include "unwind/row_source.h"

struct binary;

/* Takes the file. The listener, which may be NULL, must outlive the binary. */
struct binary *binary_create(struct elf_file *file, const struct namer_listener *listener);

/* Accepts NULL. */
void binary_destroy(struct binary *binary);

struct elf_file *binary_file(const struct binary *binary);

/* Says that the kernel started a process in this binary, as a program or as its loader. The
 * function at its entry is then a root. */
void binary_mark_started(struct binary *binary);

/* Answers a walk's question, as a row_source does. */
void binary_find_row(struct binary *binary, struct code_address address, struct row_answer *answer);

/* NULL unless the binary has Go's runtime. It belongs to the binary. */
const struct go_runtime *binary_go_runtime(struct binary *binary);

/* Holds the table's row at an address against the code. Returns true if that newly proves it wrong:
 * answers about its function change, and cached ones must go. */
bool binary_audit(struct binary *binary, uint64_t link_address);

/* The same for all rows of the function, without a suspicion. The cost is in bytes of code that
 * take as long to analyse; it is 0 after the first time. */
bool binary_audit_function(struct binary *binary, uint64_t link_address, uint32_t *cost);

/* Whether the code shows that the row at the address finds the true return address. */
bool binary_confirms(struct binary *binary, uint64_t link_address);

/* These two are calls_fit and calls_is_taken. */
enum call_fit binary_call_fit(struct binary *binary, uint64_t return_address, uint64_t callee);
bool binary_takes_address(struct binary *binary, uint64_t link_address);

/* For the function that holds the address. */
enum caller_signs binary_caller_signs(struct binary *binary, uint64_t link_address);

/* How far the CFA is above the stack pointer at an address whose row goes by another register.
 * False if the code does not show that, as after alloca. */
bool binary_frame_depth(struct binary *binary, uint64_t link_address, int32_t *depth);

/* Opened at the first call, and owned by the binary. */
struct namer *binary_namer(struct binary *binary);

/* Where the function that holds an address starts; the address itself if nothing tells. */
uint64_t binary_function_start(struct binary *binary, uint64_t link_address);

/* The run of code that holds an address, by a symbol, an FDE or inference. False if none tells. */
bool binary_function_range(struct binary *binary, uint64_t link_address, uint64_t *start,
                           uint64_t *end);

/* The same without symbols, which are slow to load. */
bool binary_code_range(struct binary *binary, uint64_t link_address, uint64_t *start,
                       uint64_t *end);

/* As namer_locate, but there is always a place: code without a name is FILE+0xSTART. */
size_t binary_locate(struct binary *binary, uint64_t link_address, const struct place **places);

/* The running kernel's vDSO, under the path "[vdso]". */
MUST_CHECK struct error *binary_open_vdso(struct elf_file **opened);
