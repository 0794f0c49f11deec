/* Where one running HotSpot has things. It lists its own types for debuggers, in the tables that
 * start at gHotSpotVMStructs. Those are complete only in a process, and not in the file. */
#pragma once

#include "runtime/reader/runtime.h"

/* A field's offset, a type's size, or the address of a static field. */
typedef uint64_t vm_place;

/* What a release lacks is 0. */
struct jvm_layout {
    unsigned release; /* such as 21 */
    struct {
        vm_place release, code_heaps, interpreter, call_stub_return, java_heap, threads;
        vm_place flags, flag_count, counters;
    } global;
    struct {
        vm_place length, items;
    } list, threads, counters;
    struct {
        vm_place stack_end, stack_size, anchor;
    } thread;
    struct {
        vm_place sp, fp;
    } anchor;
    struct {
        vm_place memory, segment_map, segment_bits;
    } code_heap;
    struct {
        vm_place start, limit;
    } space;
    struct {
        vm_place size, is_used;
    } block;
    struct {
        vm_place name, size, frame_words, frame_complete, oop_maps;
        vm_place code, code_end;                            /* up to 21 */
        vm_place code_offset, data_offset;                  /* from 25 */
        vm_place changing, changing_size, relocations_size; /* from 25 */
    } blob;
    struct {
        vm_place method, compile_id, stubs_offset, handler_offset, saved_pc_offset, pcs_offset;
        vm_place deopt, handle_deopt, scopes, pcs_end_offset, metadata_offset; /* up to 21 */
        vm_place deopt_offset, handle_deopt_offset, lasting, scopes_offset;    /* from 25 */
    } nmethod;
    struct {
        vm_place size, pc_offset, scope_offset;
    } pc_record;
    struct {
        vm_place start, size;
    } queue;
    struct {
        vm_place header_size, size, description;
    } codelet;
    struct {
        vm_place constant;
    } method;
    struct {
        vm_place header_size, words, pool, flags, code_size, name_index;
    } const_method;
    struct {
        vm_place header_size, length, tags, holder, source_index;
    } pool;
    struct {
        vm_place hash, length, text;
    } symbol;
    struct {
        vm_place size, name, value;
    } flag, counter;
    vm_place class_name, byte_array_items, collection_count;
};

/* The tables of one process. */
struct jvm_layout_source {
    const struct runtime_file *file;
    uint64_t load_bias;
};

enum jvm_layout_state { LAYOUT_NOT_YET, LAYOUT_KNOWN, LAYOUT_REFUSED };

/* The layout starts zeroed, and this may be called again until the machine has made its
 * interpreter. A refusal comes with an obstacle. */
enum jvm_layout_state jvm_layout_read(struct jvm_layout *layout,
                                      const struct jvm_layout_source *source, struct peek *peek,
                                      char *obstacle, size_t obstacle_room);

/* Whether an option like -XX:+NAME is on. */
bool jvm_layout_has_flag(const struct jvm_layout *layout, struct peek *peek, const char *name);
