#include "runtime/hotspot/blobs.h"

#include "base/hash.h"
#include "base/macros.h"
#include "runtime/hotspot/numbers.h"

enum { FREE_SEGMENT = 0xff, MOST_SEGMENT_BITS = 16, MOST_FRAME_WORDS = 1 << 20 };

/* Only names tell the kinds apart in every release. These are how they start. */
static const struct {
    const char *name;
    enum blob_kind kind;
} kinds[] = {
    {"nmethod", BLOB_METHOD},
    {"native nmethod", BLOB_NATIVE_METHOD},
    {"Interpreter", BLOB_INTERPRETER},
    {"I2C/C2I adapters", BLOB_ADAPTERS},
    {"MethodHandles adapters", BLOB_HANDLE_ADAPTERS},
    {"DeoptimizationBlob", BLOB_DEOPTIMIZER},
    {"UncommonTrapBlob", BLOB_DEOPTIMIZER},
    {"ExceptionBlob", BLOB_THROWER},
    {"StubRoutines (continuation", BLOB_CONTINUATIONS},
    {"upcall_stub", BLOB_UPCALL},
};

bool code_cache_init(struct code_cache *cache, const struct jvm_layout *layout, struct peek *peek)
{
    uint64_t list = peek_u64(peek, layout->global.code_heaps);
    uint64_t items = peek_u64(peek, list + layout->list.items);
    uint32_t count = peek_u32(peek, list + layout->list.length);
    *cache = (struct code_cache){layout, MIN(count, MOST_CODE_HEAPS)};
    for (size_t i = 0; i < cache->heap_count; i++) {
        uint64_t heap = peek_u64(peek, items + i * ARCH_WORD_SIZE);
        uint32_t segment_bits = peek_u32(peek, heap + layout->code_heap.segment_bits);
        cache->heaps[i] = (struct code_heap){
            peek_u64(peek, heap + layout->code_heap.memory + layout->space.start),
            peek_u64(peek, heap + layout->code_heap.memory + layout->space.limit),
            peek_u64(peek, heap + layout->code_heap.segment_map + layout->space.start),
            MIN(segment_bits, MOST_SEGMENT_BITS),
        };
    }
    return count && !peek->has_failed;
}

static const struct code_heap *find_heap(const struct code_cache *cache, uint64_t address)
{
    for (size_t i = 0; i < cache->heap_count; i++)
        if (address >= cache->heaps[i].start && address < cache->heaps[i].limit)
            return &cache->heaps[i];
    return NULL;
}

bool code_cache_holds(const struct code_cache *cache, uint64_t address)
{
    return find_heap(cache, address);
}

/* A heap has a byte for each segment, which says how far to go back toward the start of its block.
 * Returns 0 if there is none. */
static uint64_t find_block(const struct code_heap *heap, struct peek *peek, uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->segment_bits;
    for (uint8_t back; (back = peek_u8(peek, heap->segment_map + segment)); segment -= back)
        if (back == FREE_SEGMENT || back > segment)
            return 0;
    return heap->start + (segment << heap->segment_bits);
}

static enum blob_kind read_kind(const struct jvm_layout *layout, struct peek *peek, uint64_t blob)
{
    char name[32];
    peek_text(peek, peek_u64(peek, blob + layout->blob.name), name, sizeof name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strncmp(name, kinds[i].name, strlen(kinds[i].name)) == 0)
            return kinds[i].kind;
    return BLOB_STUB;
}

/* A freed blob keeps its header while a new one takes the end of its block. So the stamp includes
 * whether the block is in use, and is 0 if not. */
static uint64_t read_stamp(const struct jvm_layout *layout, struct peek *peek,
                           const struct blob_identity *identity)
{
    uint64_t blob = identity->address;
    if (!peek_u8(peek, blob - layout->block.size + layout->block.is_used))
        return 0;
    uint64_t stamp = hash_mix(peek_u64(peek, blob + layout->blob.name),
                              peek_u32(peek, blob + layout->blob.size));
    return identity->is_nmethod ? hash_mix(stamp, peek_u32(peek, blob + layout->nmethod.compile_id))
                                : stamp;
}

bool blob_is_there(const struct jvm_layout *layout, struct peek *peek,
                   const struct blob_identity *identity)
{
    return read_stamp(layout, peek, identity) == identity->stamp;
}

/* Up to 21, an nmethod has its records behind its code. */
static void read_inner_records(const struct jvm_layout *layout, struct peek *peek,
                               struct blob *blob)
{
    uint64_t at = blob->identity.address;
    blob->body = blob->code + peek_i32(peek, at + layout->blob.frame_complete);
    blob->deoptimized[0] = peek_u64(peek, at + layout->nmethod.deopt);
    blob->deoptimized[1] = peek_u64(peek, at + layout->nmethod.handle_deopt);
    blob->pc_records = at + peek_i32(peek, at + layout->nmethod.pcs_offset);
    blob->pc_records_end = at + peek_i32(peek, at + layout->nmethod.pcs_end_offset);
    blob->metadata = at + peek_i32(peek, at + layout->nmethod.metadata_offset);
    blob->scopes = blob->metadata_end = peek_u64(peek, at + layout->nmethod.scopes);
}

static void read_outer_records(const struct jvm_layout *layout, struct peek *peek,
                               struct blob *blob)
{
    uint64_t at = blob->identity.address;
    uint64_t lasting = peek_u64(peek, at + layout->nmethod.lasting);
    uint64_t changing = peek_u64(peek, at + layout->blob.changing);
    blob->body = blob->code + (int16_t)peek_u16(peek, at + layout->blob.frame_complete);
    blob->deoptimized[0] = at + peek_i32(peek, at + layout->nmethod.deopt_offset);
    blob->deoptimized[1] = at + peek_i32(peek, at + layout->nmethod.handle_deopt_offset);
    blob->pc_records = lasting + peek_i32(peek, at + layout->nmethod.pcs_offset);
    blob->scopes = blob->pc_records_end =
        lasting + peek_i32(peek, at + layout->nmethod.scopes_offset);
    blob->metadata = changing + peek_i32(peek, at + layout->blob.relocations_size);
    blob->metadata_end = changing + peek_i32(peek, at + layout->blob.changing_size);
}

static void read_nmethod(const struct jvm_layout *layout, struct peek *peek, struct blob *blob)
{
    uint64_t at = blob->identity.address;
    blob->method = peek_u64(peek, at + layout->nmethod.method);
    blob->saved_pc_offset = peek_i32(peek, at + layout->nmethod.saved_pc_offset);
    (layout->release >= 25 ? read_outer_records : read_inner_records)(layout, peek, blob);
    blob->stubs = blob->handlers = blob->code_end;
    if (blob->kind == BLOB_METHOD) {
        blob->stubs = at + peek_i32(peek, at + layout->nmethod.stubs_offset);
        blob->handlers = at + peek_i32(peek, at + layout->nmethod.handler_offset);
    }
    if (blob->handlers < blob->stubs)
        blob->handlers = blob->code_end;
}

bool blob_find(const struct code_cache *cache, struct peek *peek, uint64_t address,
               struct blob *blob)
{
    const struct jvm_layout *layout = cache->layout;
    const struct code_heap *heap = find_heap(cache, address);
    uint64_t block = heap ? find_block(heap, peek, address) : 0, at = block + layout->block.size;
    if (!block)
        return false;
    *blob = (struct blob){{at}, read_kind(layout, peek, at)};
    blob->identity.is_nmethod = blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_METHOD;
    blob->identity.stamp = read_stamp(layout, peek, &blob->identity);
    if (layout->release >= 25) {
        blob->code = at + peek_i32(peek, at + layout->blob.code_offset);
        blob->code_end = at + peek_i32(peek, at + layout->blob.data_offset);
    } else {
        blob->code = peek_u64(peek, at + layout->blob.code);
        blob->code_end = peek_u64(peek, at + layout->blob.code_end);
    }
    uint32_t words = peek_u32(peek, at + layout->blob.frame_words);
    blob->frame_size = words < MOST_FRAME_WORDS ? words * ARCH_WORD_SIZE : 0;
    blob->can_be_walked = blob->frame_size && peek_u64(peek, at + layout->blob.oop_maps);
    if (blob->identity.is_nmethod)
        read_nmethod(layout, peek, blob);
    return blob->identity.stamp && !peek->has_failed && address >= blob->code &&
           address < blob->code_end;
}

uint32_t blob_find_scope(const struct jvm_layout *layout, struct peek *peek,
                         const struct blob *blob, uint64_t address, bool is_exact)
{
    uint64_t size = MAX(layout->pc_record.size, 1);
    uint64_t count = (blob->pc_records_end - blob->pc_records) / size, low = 0;
    int64_t offset = (int64_t)(address - blob->code);
    for (uint64_t high = count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (peek_i32(peek, blob->pc_records + middle * size + layout->pc_record.pc_offset) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t record = blob->pc_records + low * size;
    if (low == count ||
        (is_exact && peek_i32(peek, record + layout->pc_record.pc_offset) != offset))
        return 0;
    return peek_u32(peek, record + layout->pc_record.scope_offset);
}

/* A caller's scope is written before its callees', so a chain has an end. */
bool blob_read_scope(const struct jvm_layout *layout, struct peek *peek, const struct blob *blob,
                     uint32_t offset, struct scope *scope)
{
    uint64_t at = blob->scopes + offset;
    scope->caller = jvm_number_read(layout, peek, &at);
    uint64_t method_number = jvm_number_read(layout, peek, &at);
    scope->bytecode_index = (int32_t)(jvm_number_read(layout, peek, &at) - 1);
    uint64_t slot = blob->metadata + (method_number - 1) * ARCH_WORD_SIZE;
    scope->method = peek_u64(peek, slot);
    return method_number && slot < blob->metadata_end && scope->caller < offset &&
           !peek->has_failed;
}
