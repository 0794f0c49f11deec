/* The text is laid out in stretches, and each has at most one seam. The best is the target of a
 * call, since a sweep of the whole gap would start a function there too. Code without calls has a
 * seam only now and then, where a sweep of its surroundings starts one. */
#include "infer/seams.h"

enum {
    GUESS_INTERVAL = 256 << 10,
    GUESS_MARGIN = 64 << 10,
    LONGEST_MISSTEP = 64, /* bytes until decoding that starts inside an instruction is in step */
};

enum seam_kind { SEAM_NONE, SEAM_GUESSED, SEAM_CALLED, SEAM_KINDS };

struct seam {
    enum seam_kind kind;
    uint64_t address;
};

/* Longer tracts know more calls. Where the decoder cannot guess at branches, that much is read
 * anyway, in search of references. */
static uint64_t stretch_size(const struct code *code)
{
    return code->decoder->guess_far_branches ? 16 << 10 : 128 << 10;
}

static struct seam find_called(const struct code *code, struct range stretch)
{
    const struct code_bytes *text = code_text_at(code, stretch.start);
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    for (uint64_t at = stretch.start; at < stretch.end; at += instruction.size) {
        code_decode(code, text, at, &instruction, effects);
        if (instruction_calls_directly(&instruction) && at - stretch.start >= LONGEST_MISSTEP &&
            range_holds(stretch, instruction.target) && instruction.target != at + instruction.size)
            return (struct seam){SEAM_CALLED, instruction.target};
    }
    return (struct seam){SEAM_NONE, stretch.start};
}

/* Padding and data may be cut anywhere. */
static struct seam guess(const struct code *code, struct range gap, struct range stretch)
{
    struct range window = {stretch.start - MIN(stretch.start - gap.start, GUESS_MARGIN),
                           stretch.start + MIN(gap.end - stretch.start, GUESS_MARGIN)};
    AUTO(pieces_deinit) struct pieces pieces = {0};
    sweep_tract(code, (struct tract){window}, &pieces);
    bool is_in_code = false;
    VECTOR_EACH(piece, &pieces.list) {
        if (range_holds(stretch, piece->start))
            return (struct seam){SEAM_GUESSED, piece->start};
        is_in_code |=
            !piece->is_data && range_holds((struct range){piece->start, piece->end}, stretch.start);
    }
    return (struct seam){is_in_code ? SEAM_NONE : SEAM_GUESSED, stretch.start};
}

/* The stretch starts inside the gap. */
static struct seam seam_of(struct seams *seams, const struct code *code, struct range gap,
                           uint64_t number)
{
    uint64_t start = number * stretch_size(code);
    uint32_t known = map_get(&seams->by_stretch, number);
    if (known != MAP_ABSENT)
        return (struct seam){known % SEAM_KINDS, start + known / SEAM_KINDS};
    struct range stretch = {start, start + MIN(gap.end - start, stretch_size(code))};
    if (!code->is_readable(code->owner))
        return (struct seam){SEAM_NONE};
    struct seam seam = find_called(code, stretch);
    if (!seam.kind && start % GUESS_INTERVAL == 0)
        seam = guess(code, gap, stretch);
    map_set(&seams->by_stretch, number, (seam.address - start) * SEAM_KINDS + seam.kind);
    return seam;
}

struct tract seams_tract(struct seams *seams, const struct code *code, struct range gap,
                         uint64_t address)
{
    struct tract tract = {gap};
    uint64_t size = stretch_size(code);
    uint64_t first = gap.start / size + 1, last = (gap.end - 1) / size;
    for (uint64_t number = address / size; number >= first; number--) {
        struct seam seam = seam_of(seams, code, gap, number);
        if (seam.kind && seam.address <= address) {
            tract = (struct tract){{seam.address, gap.end}, seam.kind == SEAM_CALLED};
            break;
        }
    }
    for (uint64_t number = MAX(address / size, first); number <= last; number++) {
        struct seam seam = seam_of(seams, code, gap, number);
        if (seam.kind && seam.address > address) {
            tract.range.end = seam.address;
            break;
        }
    }
    return tract;
}

void seams_deinit(struct seams *seams)
{
    map_deinit(&seams->by_stretch);
}
