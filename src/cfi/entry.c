#include "cfi/entry.h"

#include <dwarf.h>

#include "base/macros.h"

enum { FORMAT_BITS = 0x0f, BASE_BITS = 0x70 };

const char *cfi_status_text(enum cfi_status status)
{
    static const char *const texts[] = {
        [CFI_OK] = "is sound",
        [CFI_NONE] = "is missing",
        [CFI_TRUNCATED] = "is truncated",
        [CFI_NO_FDE] = "is no FDE, although the index lists it",
        [CFI_BAD_CIE_POINTER] = "points at no CIE",
        [CFI_BAD_VERSION] = "has an unknown version",
        [CFI_BAD_AUGMENTATION] = "has an unknown augmentation",
        [CFI_BAD_ENCODING] = "has an invalid pointer",
        [CFI_BAD_OPERATION] = "has an invalid operation",
        [CFI_BAD_STATE] = "restores a state that it never remembered",
        [CFI_LONG_HEAD] = "has more than 256 bytes before its instructions",
        [CFI_TOO_LARGE] = "has more registers or remembered states than backstay allows",
        [CFI_NO_MEMORY] = "does not fit in memory",
    };
    return texts[status];
}

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return cursor_signed(cursor, 2);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return cursor_signed(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_signed:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
                          uint8_t encoding, uint64_t function_start)
{
    if (encoding == DW_EH_PE_omit || cursor->failed)
        return 0;
    uint64_t here = section->link_address + (cursor->at - section->bytes), base = 0;
    switch (encoding & BASE_BITS) {
    case DW_EH_PE_absptr:
        break;
    case DW_EH_PE_pcrel:
        base = here;
        break;
    case DW_EH_PE_textrel:
        base = section->text_base;
        break;
    case DW_EH_PE_datarel:
        base = section->data_base;
        break;
    case DW_EH_PE_funcrel:
        base = function_start;
        break;
    case DW_EH_PE_aligned:
        cursor_take(cursor, -here % ARCH_WORD_SIZE);
        break;
    default:
        cursor_fail(cursor);
    }
    return base + read_encoded(cursor, encoding);
}

/* What CIEs and FDEs have in common. */
struct entry {
    struct cursor body;
    bool is_empty, is_cie;
    uint64_t cie_offset; /* of an FDE */
};

/* Steps over one entry. */
static struct entry read_entry(const struct cfi_section *section, struct cursor *cursor)
{
    uint64_t length = cursor_u32(cursor);
    bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = cursor_u64(cursor);
    size_t id_offset = section->size - cursor_left(cursor);
    struct entry entry = {.body = cursor_split(cursor, length), .is_empty = length == 0};
    if (entry.is_empty)
        return entry;
    if (section->format == CFI_EH_FRAME) {
        uint32_t id = cursor_u32(&entry.body);
        entry.is_cie = id == 0;
        entry.cie_offset = id_offset - id;
    } else {
        entry.cie_offset = cursor_unsigned(&entry.body, is_wide ? 8 : 4);
        entry.is_cie = entry.cie_offset == (is_wide ? UINT64_MAX : UINT32_MAX);
    }
    return entry;
}

static struct cursor head_of(const struct entry *entry)
{
    struct cursor head = entry->body;
    head.end = head.at + MIN(cursor_left(&head), CFI_MAX_HEAD_SIZE);
    return head;
}

/* The instructions are what follows the head. */
static enum cfi_status end_head(const struct entry *entry, const struct cursor *head,
                                struct cursor *instructions)
{
    *instructions = entry->body;
    instructions->at = head->at;
    if (!head->failed)
        return CFI_OK;
    return head->end == entry->body.end ? CFI_TRUNCATED : CFI_LONG_HEAD;
}

/* Each letter may own some of the data. After an unknown one, the rest cannot be told apart. */
static enum cfi_status read_augmentation(const struct cfi_section *section, const char *letters,
                                         struct cursor data, struct cie *cie)
{
    for (; *letters; letters++) {
        switch (*letters) {
        case 'R':
            cie->address_encoding = cursor_u8(&data);
            break;
        case 'L':
            cie->lsda_encoding = cursor_u8(&data);
            break;
        case 'P':
            cie->personality_encoding = cursor_u8(&data);
            cie->personality = cfi_read_pointer(section, &data, cie->personality_encoding, 0);
            break;
        case 'S':
            cie->is_signal_frame = true;
            break;
        case 'B':
            cie->has_b_key = true;
            break;
        case 'G':
            cie->has_tagged_stack = true;
            break;
        default:
            return strpbrk(letters, "RLPSBG") || data.failed ? CFI_BAD_AUGMENTATION : CFI_OK;
        }
    }
    return data.failed ? CFI_BAD_ENCODING : CFI_OK;
}

static enum cfi_status read_cie(const struct cfi_section *section, size_t offset, struct cie *cie)
{
    struct cursor cursor = cfi_cursor(section, offset);
    struct entry entry = read_entry(section, &cursor);
    struct cursor head = head_of(&entry);
    if (head.failed || !entry.is_cie)
        return CFI_BAD_CIE_POINTER;
    *cie = (struct cie){
        .offset = offset, .lsda_encoding = DW_EH_PE_omit, .personality_encoding = DW_EH_PE_omit};
    uint8_t version = cursor_u8(&head);
    if (version != 1 && version != 3 && version != 4)
        return CFI_BAD_VERSION;
    const char *letters = cursor_string(&head);
    if (strncmp(letters, "eh", 2) == 0) { /* GCC 2 kept a pointer here */
        cursor_take(&head, ARCH_WORD_SIZE);
        letters += 2;
    }
    uint8_t address_size = version == 4 ? cursor_u8(&head) : ARCH_WORD_SIZE;
    cie->address_encoding = address_size == 4 ? DW_EH_PE_udata4 : DW_EH_PE_absptr;
    cie->segment_size = version == 4 ? cursor_u8(&head) : 0;
    cie->code_alignment = cursor_uleb(&head);
    cie->data_alignment = cursor_sleb(&head);
    uint64_t return_column = version == 1 ? cursor_u8(&head) : cursor_uleb(&head);
    cie->return_column = return_column;
    cie->has_augmentation_data = *letters == 'z';
    struct cursor data = cursor_split(&head, cie->has_augmentation_data ? cursor_uleb(&head) : 0);
    enum cfi_status status = end_head(&entry, &head, &cie->instructions);
    if (status != CFI_OK)
        return status;
    if (address_size != 4 && address_size != ARCH_WORD_SIZE)
        return CFI_BAD_ENCODING;
    if (return_column >= REGISTER_LIMIT)
        return CFI_TOO_LARGE;
    if (!cie->has_augmentation_data && letters[strspn(letters, "SBG")])
        return CFI_BAD_AUGMENTATION;
    return read_augmentation(section, letters + cie->has_augmentation_data, data, cie);
}

/* A raw zero means "none", whatever the encoding would add to it. */
static uint64_t read_lsda(const struct fde *fde, struct cursor data)
{
    struct cursor raw = data;
    if (fde->cie.lsda_encoding == DW_EH_PE_omit || !read_encoded(&raw, fde->cie.lsda_encoding))
        return 0;
    return cfi_read_pointer(fde->section, &data, fde->cie.lsda_encoding, fde->start);
}

static enum cfi_status read_fde(const struct entry *entry, struct fde *fde)
{
    enum cfi_status status = read_cie(fde->section, entry->cie_offset, &fde->cie);
    if (status != CFI_OK)
        return status;
    struct cursor head = head_of(entry);
    uint8_t encoding = fde->cie.address_encoding;
    cursor_take(&head, fde->cie.segment_size);
    fde->start = cfi_read_pointer(fde->section, &head, encoding, 0);
    fde->end = fde->start + read_encoded(&head, encoding);
    if (head.failed || encoding & DW_EH_PE_indirect)
        return CFI_BAD_ENCODING;
    /* Linkers point the FDEs of discarded code at the last address. */
    if (fde->end < fde->start)
        fde->end = fde->start;
    fde->lsda = read_lsda(
        fde, cursor_split(&head, fde->cie.has_augmentation_data ? cursor_uleb(&head) : 0));
    return end_head(entry, &head, &fde->instructions);
}

__attribute__((flatten)) enum cfi_status cfi_read_fde(const struct cfi_section *section,
                                                      size_t *offset, struct fde *fde)
{
    struct cursor cursor = cfi_cursor(section, *offset);
    struct entry entry = read_entry(section, &cursor);
    fde->section = section;
    fde->offset = *offset;
    *offset = section->size - cursor_left(&cursor);
    if (entry.body.failed)
        return CFI_TRUNCATED;
    return entry.is_empty || entry.is_cie ? CFI_NONE : read_fde(&entry, fde);
}

enum cfi_status cfi_next_fde(const struct cfi_section *section, size_t *offset, struct fde *fde)
{
    enum cfi_status status = CFI_NONE;
    while (status == CFI_NONE && *offset < section->size)
        status = cfi_read_fde(section, offset, fde);
    return status;
}
