#include "cfi/writer.h"

#include <dwarf.h>

#include "base/hash.h"

enum { RELATIVE = DW_EH_PE_pcrel | DW_EH_PE_sdata4, FIELD_SIZE = 4, SHORT_ADVANCES = 64 };

struct cfi_written_fde {
    uint64_t start, link_address;
};

static void put_distance(struct cfi_writer *writer, struct buffer *out, uint64_t distance)
{
    writer->is_out_of_reach |= (int64_t)distance != (int32_t)distance;
    buffer_integer(out, distance, FIELD_SIZE);
}

static void put_pointer(struct cfi_writer *writer, uint64_t target)
{
    put_distance(writer, &writer->frames, target - (writer->link_address + writer->frames.size));
}

/* Returns the entry's offset, for end_entry. */
static size_t begin_entry(struct buffer *out)
{
    buffer_integer(out, 0, FIELD_SIZE);
    return out->size - FIELD_SIZE;
}

static void end_entry(struct buffer *out, size_t offset, struct cursor instructions)
{
    buffer_bytes(out, instructions.at, cursor_left(&instructions));
    while (out->size % FIELD_SIZE)
        buffer_integer(out, DW_CFA_nop, 1);
    buffer_patch(out, offset, out->size - offset - FIELD_SIZE, FIELD_SIZE);
}

static bool has_personality(const struct cie *cie)
{
    return cie->personality_encoding != DW_EH_PE_omit;
}

static bool has_lsda(const struct cie *cie)
{
    return cie->lsda_encoding != DW_EH_PE_omit;
}

static uint8_t relative_encoding(uint8_t old_encoding)
{
    return RELATIVE | (old_encoding & DW_EH_PE_indirect);
}

static void put_cie(struct cfi_writer *writer, const struct cie *cie)
{
    struct buffer *out = &writer->frames;
    char letters[sizeof "zPLRSBG"];
    snprintf(letters, sizeof letters, "z%s%sR%s%s%s", has_personality(cie) ? "P" : "",
             has_lsda(cie) ? "L" : "", cie->is_signal_frame ? "S" : "", cie->has_b_key ? "B" : "",
             cie->has_tagged_stack ? "G" : "");
    size_t offset = begin_entry(out);
    buffer_integer(out, 0, FIELD_SIZE); /* marks a CIE */
    buffer_integer(out, 1, 1);          /* the version */
    buffer_string(out, letters);
    buffer_uleb(out, cie->code_alignment);
    buffer_sleb(out, cie->data_alignment);
    buffer_integer(out, cie->return_column, 1);
    buffer_uleb(out, has_personality(cie) * (1 + FIELD_SIZE) + has_lsda(cie) + 1);
    if (has_personality(cie)) {
        buffer_integer(out, relative_encoding(cie->personality_encoding), 1);
        put_pointer(writer, cie->personality);
    }
    if (has_lsda(cie))
        buffer_integer(out, relative_encoding(cie->lsda_encoding), 1);
    buffer_integer(out, RELATIVE, 1);
    end_entry(out, offset, cie->instructions);
}

/* CIEs are told apart by where their instructions are, and by what ours take over from others. */
static bool is_same_cie(const struct cie *a, const struct cie *b)
{
    return a->instructions.at == b->instructions.at && a->instructions.end == b->instructions.end &&
           a->code_alignment == b->code_alignment && a->data_alignment == b->data_alignment &&
           a->personality == b->personality && a->personality_encoding == b->personality_encoding &&
           a->lsda_encoding == b->lsda_encoding && a->is_signal_frame == b->is_signal_frame &&
           a->return_column == b->return_column && a->has_b_key == b->has_b_key &&
           a->has_tagged_stack == b->has_tagged_stack;
}

/* The offset of the CIE, which is written when it is first needed. */
static size_t intern_cie(struct cfi_writer *writer, const struct cie *cie)
{
    for (uint64_t key = hash_number((uintptr_t)cie->instructions.at) + cie->personality;; key++) {
        uint32_t number = map_intern(&writer->cies_by_hash, key, writer->cies.count);
        if (number == writer->cies.count) {
            vector_push(&writer->cies, *cie);
            vector_last(&writer->cies)->offset = writer->frames.size;
            put_cie(writer, cie);
        }
        if (is_same_cie(&writer->cies.items[number], cie))
            return writer->cies.items[number].offset;
    }
}

void cfi_writer_copy(struct cfi_writer *writer, const struct fde *fde)
{
    struct buffer *out = &writer->frames;
    size_t cie_offset = intern_cie(writer, &fde->cie), offset = begin_entry(out);
    vector_push(&writer->fdes, (struct cfi_written_fde){fde->start, writer->link_address + offset});
    buffer_integer(out, out->size - cie_offset, FIELD_SIZE);
    put_pointer(writer, fde->start);
    writer->is_out_of_reach |= fde->end - fde->start > INT32_MAX;
    buffer_integer(out, fde->end - fde->start, FIELD_SIZE);
    buffer_uleb(out, has_lsda(&fde->cie) * FIELD_SIZE);
    if (fde->lsda)
        put_pointer(writer, fde->lsda);
    else if (has_lsda(&fde->cie))
        buffer_integer(out, 0, FIELD_SIZE);
    end_entry(out, offset, fde->instructions);
}

static void put_advance(struct buffer *out, uint64_t distance)
{
    if (distance >= SHORT_ADVANCES) {
        unsigned log_size = (distance > UINT8_MAX) + (distance > UINT16_MAX);
        buffer_integer(out, DW_CFA_advance_loc1 + log_size, 1);
        buffer_integer(out, distance, 1 << log_size);
    } else if (distance) {
        buffer_integer(out, DW_CFA_advance_loc | distance, 1);
    }
}

static void put_plan(struct buffer *out, const struct cfi_plan *plan, uint64_t link_address)
{
    VECTOR_EACH(change, &plan->changes) {
        put_advance(out, change->link_address - link_address);
        link_address = change->link_address;
        cfi_change_encode(change, out);
    }
}

static struct cursor contents(const struct buffer *buffer)
{
    return cursor_over(buffer->bytes, buffer->size, buffer->big_endian);
}

void cfi_writer_replace(struct cfi_writer *writer, const struct fde *old,
                        const struct cfi_plan *plan)
{
    AUTO(buffer_deinit) struct buffer instructions = {.big_endian = writer->arch->big_endian};
    put_plan(&instructions, plan, old->start);
    struct fde fde = *old;
    fde.cie.has_b_key |= plan->has_b_key;
    fde.cie.code_alignment = 1;
    fde.cie.data_alignment = CFI_DATA_ALIGNMENT;
    fde.cie.instructions = contents(&writer->entry_rules);
    fde.instructions = contents(&instructions);
    cfi_writer_copy(writer, &fde);
}

void cfi_writer_add(struct cfi_writer *writer, uint64_t start, uint64_t end,
                    const struct cfi_plan *plan)
{
    struct cie plain = {.return_column = writer->arch->entry_row->return_column,
                        .is_signal_frame = plan->is_signal_frame,
                        .lsda_encoding = DW_EH_PE_omit,
                        .personality_encoding = DW_EH_PE_omit};
    cfi_writer_replace(writer, &(struct fde){.cie = plain, .start = start, .end = end}, plan);
}

void cfi_writer_init(struct cfi_writer *writer, const struct arch *arch, uint64_t link_address)
{
    *writer = (struct cfi_writer){.arch = arch, .link_address = link_address};
    writer->frames.big_endian = writer->header.big_endian = arch->big_endian;
    static const struct row no_rules = {.cfa.kind = RULE_UNDEFINED};
    AUTO(cfi_plan_deinit) struct cfi_plan plan;
    cfi_plan_init(&plan, &no_rules);
    cfi_plan_add(&plan, arch->entry_row);
    put_plan(&writer->entry_rules, &plan, arch->entry_row->start);
}

void cfi_writer_deinit(struct cfi_writer *writer)
{
    buffer_deinit(&writer->frames);
    buffer_deinit(&writer->header);
    buffer_deinit(&writer->entry_rules);
    vector_deinit(&writer->cies);
    map_deinit(&writer->cies_by_hash);
    vector_deinit(&writer->fdes);
}

static int compare_fdes(const void *left, const void *right)
{
    const struct cfi_written_fde *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start)
                                : COMPARE(a->link_address, b->link_address);
}

struct error *cfi_writer_finish(struct cfi_writer *writer)
{
    static const uint8_t version_and_encodings[] = {1, RELATIVE, DW_EH_PE_udata4,
                                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct buffer *out = &writer->header;
    buffer_integer(&writer->frames, 0, FIELD_SIZE); /* the terminator */
    uint64_t base = writer->header_link_address = writer->link_address + writer->frames.size;
    buffer_bytes(out, version_and_encodings, sizeof version_and_encodings);
    put_distance(writer, out, writer->link_address - (base + out->size));
    buffer_integer(out, writer->fdes.count, FIELD_SIZE);
    vector_sort(&writer->fdes, compare_fdes);
    VECTOR_EACH(fde, &writer->fdes) {
        put_distance(writer, out, fde->start - base);
        put_distance(writer, out, fde->link_address - base);
    }
    if (writer->is_out_of_reach)
        return error_new("its code is more than 2 GiB from its end, too far for an .eh_frame_hdr");
    return NULL;
}
