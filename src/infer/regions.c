/* Each source of bounds in turn either covers the address, or narrows the range that is left for
 * the next source. */
#include "infer/regions.h"

#include "base/search.h"

/* Bounds that come from a corrupt file may lie on either side. */
static void narrow(struct range *range, uint64_t address, uint64_t bound)
{
    if (bound <= address)
        range->start = MAX(range->start, bound);
    else
        range->end = MIN(range->end, bound);
}

static bool find_in_stubs(const struct code *code, uint64_t address, struct region *region)
{
    VECTOR_EACH(stubs, &code->stubs) {
        narrow(&region->range, address, stubs->start);
        narrow(&region->range, address, stubs->end);
        if (range_holds(*stubs, address))
            region->kind = REGION_STUBS;
    }
    return region->kind == REGION_STUBS;
}

static bool find_in_table(const struct cfi_table *table, uint64_t address, struct region *region)
{
    size_t after = cfi_table_after(table, address);
    if (after < table->count)
        narrow(&region->range, address, cfi_table_start(table, after));
    struct fde fde;
    for (size_t position = after; position-- && cfi_table_start(table, position);) {
        /* An entry that cannot be read has ended the range before it, and so must start this. */
        narrow(&region->range, address, cfi_table_start(table, position));
        if (cfi_table_fde(table, position, &fde) != CFI_OK)
            return false;
        narrow(&region->range, address, fde.start);
        if (code_fde_is_void(&fde))
            continue;
        narrow(&region->range, address, fde.end);
        if (!range_holds((struct range){fde.start, fde.end}, address))
            return false;
        region->kind = REGION_FDE;
        region->is_declared = fde.start == region->range.start;
        return true;
    }
    return false;
}

static bool find_in_symbols(const struct code *code, uint64_t address, struct region *region)
{
    size_t after = count_at_most(code->symbols.items, code->symbols.count, start, address);
    if (after < code->symbols.count)
        narrow(&region->range, address, code->symbols.items[after].start);
    if (!after)
        return false;
    struct range symbol = code->symbols.items[after - 1];
    narrow(&region->range, address, symbol.start);
    narrow(&region->range, address, symbol.end);
    region->kind = REGION_SYMBOL;
    region->is_declared = symbol.start == region->range.start;
    return address < symbol.end;
}

bool regions_find_unswept(const struct code *code, uint64_t address, struct region *region)
{
    const struct code_bytes *text = code_text_at(code, address);
    if (!text)
        return false;
    *region = (struct region){.range = {text->start, text->end}};
    if (find_in_stubs(code, address, region))
        return true;
    for (size_t i = 0; i < CODE_TABLES; i++)
        if (find_in_table(code->tables[i], address, region))
            return true;
    if (code->entry_point)
        narrow(&region->range, address, code->entry_point);
    if (!find_in_symbols(code, address, region))
        region->kind = REGION_GAP;
    return true;
}

/* A large gap is divided into chunks that can be swept one by one, at boundaries where a function
 * starts. Each is found from the bytes near it alone, so the chunks are the same in whatever order
 * they are asked for.
 *
 * The text is laid out in stretches, and each has at most one boundary. The best is the target of a
 * call, since a sweep of the whole gap would start a function there too. Code without calls has one
 * only now and then, where a sweep of its surroundings starts one. */
enum {
    LARGEST_UNDIVIDED_GAP = 1 << 20,
    GUESS_INTERVAL = 256 << 10,
    GUESS_MARGIN = 64 << 10,
    LONGEST_MISSTEP = 64, /* bytes until decoding that starts inside an instruction is in step */
};

enum boundary_kind { BOUNDARY_NONE, BOUNDARY_GUESSED, BOUNDARY_CALLED, BOUNDARY_KINDS };

struct boundary {
    enum boundary_kind kind;
    uint64_t address;
};

/* Longer chunks know more calls. Where the decoder cannot guess at branches, that much is read
 * anyway, in search of references. */
static uint64_t stretch_size(const struct code *code)
{
    return code->decoder->guess_far_branches ? 16 << 10 : 128 << 10;
}

static struct boundary find_called(const struct code *code, struct range stretch)
{
    const struct code_bytes *text = code_text_at(code, stretch.start);
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    for (uint64_t at = stretch.start; at < stretch.end; at += instruction.size) {
        code_decode(code, text, at, &instruction, effects);
        if (instruction_calls_directly(&instruction) && at - stretch.start >= LONGEST_MISSTEP &&
            range_holds(stretch, instruction.target) && instruction.target != at + instruction.size)
            return (struct boundary){BOUNDARY_CALLED, instruction.target};
    }
    return (struct boundary){BOUNDARY_NONE, stretch.start};
}

static void sweep(struct regions *regions, struct chunk chunk, struct pieces *pieces)
{
    regions->pointers.code = regions->code;
    sweep_chunk(&regions->pointers, chunk, pieces);
}

/* Padding and data may be cut anywhere. */
static struct boundary guess_boundary(struct regions *regions, struct range gap,
                                      struct range stretch)
{
    struct range window = {stretch.start - MIN(stretch.start - gap.start, GUESS_MARGIN),
                           stretch.start + MIN(gap.end - stretch.start, GUESS_MARGIN)};
    AUTO(pieces_deinit) struct pieces pieces = {0};
    sweep(regions, (struct chunk){window}, &pieces);
    bool is_in_code = false;
    VECTOR_EACH(piece, &pieces.list) {
        if (range_holds(stretch, piece->start))
            return (struct boundary){BOUNDARY_GUESSED, piece->start};
        is_in_code |=
            !piece->is_data && range_holds((struct range){piece->start, piece->end}, stretch.start);
    }
    return (struct boundary){is_in_code ? BOUNDARY_NONE : BOUNDARY_GUESSED, stretch.start};
}

/* The stretch starts inside the gap. */
static struct boundary boundary_of(struct regions *regions, struct range gap, uint64_t number)
{
    const struct code *code = regions->code;
    uint64_t start = number * stretch_size(code);
    uint32_t known = map_get(&regions->boundaries, number);
    if (known != MAP_ABSENT)
        return (struct boundary){known % BOUNDARY_KINDS, start + known / BOUNDARY_KINDS};
    struct range stretch = {start, start + MIN(gap.end - start, stretch_size(code))};
    if (!code->is_readable(code->owner))
        return (struct boundary){BOUNDARY_NONE};
    struct boundary boundary = find_called(code, stretch);
    if (!boundary.kind && start % GUESS_INTERVAL == 0)
        boundary = guess_boundary(regions, gap, stretch);
    map_set(&regions->boundaries, number,
            (boundary.address - start) * BOUNDARY_KINDS + boundary.kind);
    return boundary;
}

/* The chunk that holds an address of the gap. */
static struct chunk chunk_at(struct regions *regions, struct range gap, uint64_t address)
{
    struct chunk chunk = {gap};
    uint64_t size = stretch_size(regions->code);
    uint64_t first = gap.start / size + 1, last = (gap.end - 1) / size;
    for (uint64_t number = address / size; number >= first; number--) {
        struct boundary boundary = boundary_of(regions, gap, number);
        if (boundary.kind && boundary.address <= address) {
            chunk = (struct chunk){{boundary.address, gap.end}, boundary.kind == BOUNDARY_CALLED};
            break;
        }
    }
    for (uint64_t number = MAX(address / size, first); number <= last; number++) {
        struct boundary boundary = boundary_of(regions, gap, number);
        if (boundary.kind && boundary.address > address) {
            chunk.range.end = boundary.address;
            break;
        }
    }
    return chunk;
}

bool regions_divide(const struct regions *regions, const struct region *region)
{
    return regions->is_local && region->kind == REGION_GAP &&
           region->range.end - region->range.start > LARGEST_UNDIVIDED_GAP;
}

static const struct pieces *pieces_of(struct regions *regions, struct chunk chunk)
{
    uint32_t index = map_intern(&regions->chunk_indices, chunk.range.start, regions->chunks.count);
    if (index < regions->chunks.count)
        return &regions->chunks.items[index];
    vector_push(&regions->chunks, (struct pieces){0});
    if (!regions->is_local || regions->code->is_readable(regions->code->owner))
        sweep(regions, chunk, vector_last(&regions->chunks));
    return vector_last(&regions->chunks);
}

static void find_in_gap(struct regions *regions, uint64_t address, struct region *region)
{
    struct range gap = region->range;
    struct chunk chunk =
        regions_divide(regions, region) ? chunk_at(regions, gap, address) : (struct chunk){gap};
    const struct pieces *pieces = pieces_of(regions, chunk);
    region->range = chunk.range;
    size_t after = count_at_most(pieces->list.items, pieces->list.count, start, address);
    if (after < pieces->list.count)
        narrow(&region->range, address, pieces->list.items[after].start);
    region->kind = REGION_PADDING;
    if (!after)
        return;
    const struct piece *piece = &pieces->list.items[after - 1];
    narrow(&region->range, address, piece->start);
    narrow(&region->range, address, piece->end);
    if (address < piece->end)
        region->kind = piece->is_data        ? REGION_DATA
                       : piece->is_near_data ? REGION_NEAR_DATA
                                             : REGION_SWEPT;
    region->is_compact = pieces->is_compact;
    region->chunk = pieces - regions->chunks.items;
    region->is_declared = piece->is_called || (region->is_declared && piece->start == gap.start);
}

bool regions_find(struct regions *regions, uint64_t address, struct region *region)
{
    if (!regions_find_unswept(regions->code, address, region))
        return false;
    if (region->kind == REGION_GAP)
        find_in_gap(regions, address, region);
    return true;
}

void regions_deinit(struct regions *regions)
{
    VECTOR_EACH(pieces, &regions->chunks)
        pieces_deinit(pieces);
    vector_deinit(&regions->chunks);
    pointers_deinit(&regions->pointers);
    map_deinit(&regions->chunk_indices);
    map_deinit(&regions->boundaries);
}
