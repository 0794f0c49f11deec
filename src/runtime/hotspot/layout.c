#include "runtime/hotspot/layout.h"

#include <stdio.h>

#include "base/macros.h"

enum { MOST_ENTRIES = 8192, LONGEST_NAME = 64 };

/* The tables give no encodings, and no layout of a stack frame. These releases' have been checked.
 */
enum { JDK_17 = 1 << 17, JDK_21 = 1 << 21, JDK_25 = 1 << 25 };
enum { UP_TO_21 = JDK_17 | JDK_21, FROM_21 = JDK_21 | JDK_25, ALL = UP_TO_21 | JDK_25 };

#define WANT(member, type, field, releases)                                                        \
    {                                                                                              \
        type, field, offsetof(struct jvm_layout, member), releases                                 \
    }

/* An entry without a field is for the type's size. */
static const struct wanted {
    const char *type, *field;
    size_t member;
    uint32_t releases; /* a bit for each that must have it */
} wanted[] = {
    WANT(global.release, "Abstract_VM_Version", "_vm_major_version", ALL),
    WANT(global.code_heaps, "CodeCache", "_heaps", ALL),
    WANT(global.interpreter, "AbstractInterpreter", "_code", ALL),
    WANT(global.call_stub_return, "StubRoutines", "_call_stub_return_address", ALL),
    WANT(global.java_heap, "Universe", "_collectedHeap", ALL),
    WANT(global.threads, "ThreadsSMRSupport", "_java_thread_list", ALL),
    WANT(global.flags, "JVMFlag", "flags", ALL),
    WANT(global.flag_count, "JVMFlag", "numFlags", ALL),
    WANT(global.counters, "PerfMemory", "_prologue", ALL),
    WANT(list.length, "GrowableArrayBase", "_len", ALL),
    WANT(list.items, "GrowableArray<int>", "_data", ALL),
    WANT(threads.length, "ThreadsList", "_length", ALL),
    WANT(threads.items, "ThreadsList", "_threads", ALL),
    WANT(thread.stack_end, "JavaThread", "_stack_base", ALL),
    WANT(thread.stack_size, "JavaThread", "_stack_size", ALL),
    WANT(thread.anchor, "JavaThread", "_anchor", ALL),
    WANT(anchor.sp, "JavaFrameAnchor", "_last_Java_sp", ALL),
    WANT(anchor.fp, "JavaFrameAnchor", "_last_Java_fp", ALL),
    WANT(code_heap.memory, "CodeHeap", "_memory", ALL),
    WANT(code_heap.segment_map, "CodeHeap", "_segmap", ALL),
    WANT(code_heap.segment_bits, "CodeHeap", "_log2_segment_size", ALL),
    WANT(space.start, "VirtualSpace", "_low_boundary", ALL),
    WANT(space.limit, "VirtualSpace", "_high_boundary", ALL),
    WANT(block.size, "HeapBlock", "", ALL),
    WANT(block.is_used, "HeapBlock::Header", "_used", ALL),
    WANT(blob.name, "CodeBlob", "_name", ALL),
    WANT(blob.size, "CodeBlob", "_size", ALL),
    WANT(blob.frame_words, "CodeBlob", "_frame_size", ALL),
    WANT(blob.frame_complete, "CodeBlob", "_frame_complete_offset", ALL),
    WANT(blob.oop_maps, "CodeBlob", "_oop_maps", ALL),
    WANT(blob.code, "CodeBlob", "_code_begin", UP_TO_21),
    WANT(blob.code_end, "CodeBlob", "_code_end", UP_TO_21),
    WANT(blob.code_offset, "CodeBlob", "_code_offset", JDK_25),
    WANT(blob.data_offset, "CodeBlob", "_data_offset", JDK_25),
    WANT(blob.changing, "CodeBlob", "_mutable_data", JDK_25),
    WANT(blob.changing_size, "CodeBlob", "_mutable_data_size", JDK_25),
    WANT(blob.relocations_size, "CodeBlob", "_relocation_size", JDK_25),
    WANT(nmethod.method, "CompiledMethod", "_method", UP_TO_21),
    WANT(nmethod.method, "nmethod", "_method", JDK_25),
    WANT(nmethod.compile_id, "nmethod", "_compile_id", ALL),
    WANT(nmethod.stubs_offset, "nmethod", "_stub_offset", ALL),
    WANT(nmethod.handler_offset, "nmethod", "_exception_offset", ALL),
    WANT(nmethod.saved_pc_offset, "nmethod", "_orig_pc_offset", ALL),
    WANT(nmethod.pcs_offset, "nmethod", "_scopes_pcs_offset", ALL),
    WANT(nmethod.deopt, "CompiledMethod", "_deopt_handler_begin", UP_TO_21),
    WANT(nmethod.handle_deopt, "CompiledMethod", "_deopt_mh_handler_begin", UP_TO_21),
    WANT(nmethod.scopes, "CompiledMethod", "_scopes_data_begin", UP_TO_21),
    WANT(nmethod.pcs_end_offset, "nmethod", "_dependencies_offset", UP_TO_21),
    WANT(nmethod.metadata_offset, "nmethod", "_metadata_offset", UP_TO_21),
    WANT(nmethod.deopt_offset, "nmethod", "_deopt_handler_offset", JDK_25),
    WANT(nmethod.handle_deopt_offset, "nmethod", "_deopt_mh_handler_offset", JDK_25),
    WANT(nmethod.lasting, "nmethod", "_immutable_data", JDK_25),
    WANT(nmethod.scopes_offset, "nmethod", "_scopes_data_offset", JDK_25),
    WANT(pc_record.size, "PcDesc", "", ALL),
    WANT(pc_record.pc_offset, "PcDesc", "_pc_offset", ALL),
    WANT(pc_record.scope_offset, "PcDesc", "_scope_decode_offset", ALL),
    WANT(queue.start, "StubQueue", "_stub_buffer", ALL),
    WANT(queue.size, "StubQueue", "_queue_end", ALL),
    WANT(codelet.header_size, "InterpreterCodelet", "", ALL),
    WANT(codelet.size, "InterpreterCodelet", "_size", ALL),
    WANT(codelet.description, "InterpreterCodelet", "_description", ALL),
    WANT(method.constant, "Method", "_constMethod", ALL),
    WANT(const_method.header_size, "ConstMethod", "", ALL),
    WANT(const_method.words, "ConstMethod", "_constMethod_size", ALL),
    WANT(const_method.pool, "ConstMethod", "_constants", ALL),
    WANT(const_method.flags, "ConstMethod", "_flags", JDK_17),
    WANT(const_method.flags, "ConstMethod", "_flags._flags", FROM_21),
    WANT(const_method.code_size, "ConstMethod", "_code_size", ALL),
    WANT(const_method.name_index, "ConstMethod", "_name_index", ALL),
    WANT(pool.header_size, "ConstantPool", "", ALL),
    WANT(pool.length, "ConstantPool", "_length", ALL),
    WANT(pool.tags, "ConstantPool", "_tags", ALL),
    WANT(pool.holder, "ConstantPool", "_pool_holder", ALL),
    WANT(pool.source_index, "ConstantPool", "_source_file_name_index", ALL),
    WANT(symbol.hash, "Symbol", "_hash_and_refcount", ALL),
    WANT(symbol.length, "Symbol", "_length", ALL),
    WANT(symbol.text, "Symbol", "_body", ALL),
    WANT(flag.size, "JVMFlag", "", ALL),
    WANT(flag.name, "JVMFlag", "_name", ALL),
    WANT(flag.value, "JVMFlag", "_addr", ALL),
    WANT(counters.length, "PerfDataPrologue", "num_entries", ALL),
    WANT(counters.items, "PerfDataPrologue", "entry_offset", ALL),
    WANT(counter.size, "PerfDataEntry", "entry_length", ALL),
    WANT(counter.name, "PerfDataEntry", "name_offset", ALL),
    WANT(counter.value, "PerfDataEntry", "data_offset", ALL),
    WANT(class_name, "Klass", "_name", ALL),
    WANT(byte_array_items, "Array<u1>", "_data", ALL),
    WANT(collection_count, "CollectedHeap", "_total_collections", ALL),
};

struct reading {
    struct jvm_layout *layout;
    const struct jvm_layout_source *source;
    struct peek *peek;
    bool is_found[COUNT_OF(wanted)];
};

static uint64_t read_export(const struct reading *reading, const char *name)
{
    const struct runtime_file *file = reading->source->file;
    struct runtime_symbol symbol;
    bool is_there = file->find_symbol(file, name, &symbol);
    return peek_u64(reading->peek, is_there ? symbol.link_address + reading->source->load_bias : 0);
}

/* False at the null pointer that ends a table. */
static bool read_name(struct peek *peek, uint64_t pointer, char name[LONGEST_NAME])
{
    uint64_t address = peek_u64(peek, pointer);
    return address && peek_text(peek, address, name, LONGEST_NAME);
}

static void take(struct reading *reading, const char *type, const char *field, vm_place place)
{
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (strcmp(wanted[i].field, field) == 0 && strcmp(wanted[i].type, type) == 0) {
            memcpy((char *)reading->layout + wanted[i].member, &place, sizeof place);
            reading->is_found[i] = true;
        }
    }
}

static void read_fields(struct reading *reading)
{
    struct peek *peek = reading->peek;
    uint64_t entry = read_export(reading, "gHotSpotVMStructs");
    uint64_t stride = read_export(reading, "gHotSpotVMStructEntryArrayStride");
    uint64_t type_at = read_export(reading, "gHotSpotVMStructEntryTypeNameOffset");
    uint64_t field_at = read_export(reading, "gHotSpotVMStructEntryFieldNameOffset");
    uint64_t is_static_at = read_export(reading, "gHotSpotVMStructEntryIsStaticOffset");
    uint64_t offset_at = read_export(reading, "gHotSpotVMStructEntryOffsetOffset");
    uint64_t address_at = read_export(reading, "gHotSpotVMStructEntryAddressOffset");
    char type[LONGEST_NAME], field[LONGEST_NAME];
    for (int i = 0; i < MOST_ENTRIES && read_name(peek, entry + type_at, type) &&
                    read_name(peek, entry + field_at, field);
         i++, entry += stride) {
        bool is_static = peek_u32(peek, entry + is_static_at);
        take(reading, type, field, peek_u64(peek, entry + (is_static ? address_at : offset_at)));
    }
}

static void read_sizes(struct reading *reading)
{
    struct peek *peek = reading->peek;
    uint64_t entry = read_export(reading, "gHotSpotVMTypes");
    uint64_t stride = read_export(reading, "gHotSpotVMTypeEntryArrayStride");
    uint64_t type_at = read_export(reading, "gHotSpotVMTypeEntryTypeNameOffset");
    uint64_t size_at = read_export(reading, "gHotSpotVMTypeEntrySizeOffset");
    char type[LONGEST_NAME];
    for (int i = 0; i < MOST_ENTRIES && read_name(peek, entry + type_at, type);
         i++, entry += stride)
        take(reading, type, "", peek_u64(peek, entry + size_at));
}

/* The call stub is made before the interpreter, and the code heaps before either. */
static bool has_interpreter(const struct jvm_layout *layout, struct peek *peek)
{
    return peek_u64(peek, layout->global.interpreter);
}

static bool find_obstacle(const struct reading *reading, char *obstacle, size_t room)
{
    unsigned release = reading->layout->release;
    uint32_t bit = release < 32 ? 1U << release : 0;
    if (!(bit & ALL))
        return snprintf(obstacle, room, "Java %u is not one of 17, 21 and 25", release);
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (wanted[i].releases & bit && !reading->is_found[i])
            return snprintf(obstacle, room, "this build of Java %u does not describe %s%s%s",
                            release, wanted[i].type, *wanted[i].field ? "::" : "", wanted[i].field);
    return false;
}

enum jvm_layout_state jvm_layout_read(struct jvm_layout *layout,
                                      const struct jvm_layout_source *source, struct peek *peek,
                                      char *obstacle, size_t obstacle_room)
{
    if (layout->global.interpreter && !has_interpreter(layout, peek))
        return LAYOUT_NOT_YET;
    struct reading reading = {layout, source, peek};
    read_fields(&reading);
    read_sizes(&reading);
    layout->release = peek_u32(peek, layout->global.release);
    if (!layout->release || (layout->global.interpreter && !has_interpreter(layout, peek)) ||
        peek->has_failed)
        return LAYOUT_NOT_YET;
    return find_obstacle(&reading, obstacle, obstacle_room) ? LAYOUT_REFUSED : LAYOUT_KNOWN;
}

bool jvm_layout_has_flag(const struct jvm_layout *layout, struct peek *peek, const char *name)
{
    uint64_t flag = peek_u64(peek, layout->global.flags);
    uint64_t count = MIN(peek_u64(peek, layout->global.flag_count), MOST_ENTRIES);
    char found[LONGEST_NAME];
    for (; count && read_name(peek, flag + layout->flag.name, found);
         count--, flag += layout->flag.size)
        if (strcmp(found, name) == 0)
            return peek_u8(peek, peek_u64(peek, flag + layout->flag.value));
    return false;
}
