#include "lib/loaded_object.h"

#include "arch/host.h"
#include "cfi/extent.h"
#include "cfi/row_policy.h"

const Elf64_Phdr *loaded_object_segment(const struct loaded_object *object, uint64_t link_address,
                                        uint32_t flags)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
            link_address - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

/* As many of the bytes as are in one readable segment. */
static struct cfi_section bytes_at(const struct loaded_object *object, uint64_t link_address,
                                   size_t size)
{
    const Elf64_Phdr *segment = loaded_object_segment(object, link_address, PF_R);
    return (struct cfi_section){
        .format = CFI_EH_FRAME,
        .arch = host_arch,
        .bytes = (const uint8_t *)(object->load_bias + link_address),
        .size = segment ? MIN(size, segment->p_vaddr + segment->p_memsz - link_address) : 0,
        .link_address = link_address,
    };
}

static void open_eh_frame(struct loaded_object *object, const struct cfi_section *header_bytes)
{
    struct cfi_header header;
    if (cfi_read_header(header_bytes, &header) != CFI_OK || !header.pairs)
        return;
    struct cfi_section section = bytes_at(object, header.eh_frame_address, SIZE_MAX);
    cfi_table_init(&object->eh_frame, &section, &header);
}

void loaded_object_init(struct loaded_object *object, uint64_t load_bias,
                        const Elf64_Phdr *segments, size_t segment_count)
{
    memset(object, 0, sizeof *object);
    object->load_bias = load_bias;
    object->segments = segments;
    object->segment_count = segment_count;
    for (size_t i = 0; i < segment_count; i++) {
        struct cfi_section contents = bytes_at(object, segments[i].p_vaddr, segments[i].p_memsz);
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            open_eh_frame(object, &contents);
        else if (segments[i].p_type == PT_BACKSTAY_TABLE)
            packed_table_open_for(&object->packed, host_arch, contents.bytes, contents.size);
    }
}

static bool is_code(const void *object, uint64_t link_address)
{
    return loaded_object_segment(object, link_address, PF_X);
}

bool loaded_object_index(struct loaded_object *object)
{
    if (object->eh_frame.count)
        return true;
    struct cfi_section best = {0};
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        struct cfi_section contents = bytes_at(object, segment->p_vaddr, segment->p_filesz);
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            cfi_search_segment(&contents, (struct code_test){is_code, object}, &best);
    }
    return !best.size || cfi_table_init(&object->eh_frame, &best, NULL) == CFI_OK;
}

void loaded_object_deinit(struct loaded_object *object)
{
    cfi_table_deinit(&object->eh_frame);
}

static struct cursor find_build_id(struct cursor notes, size_t alignment)
{
    while (cursor_left(&notes)) {
        uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_take(&notes, name_size);
        cursor_take(&notes, -(uintptr_t)notes.at % alignment);
        struct cursor contents = cursor_split(&notes, size);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return contents;
        cursor_take(&notes, -(uintptr_t)notes.at % alignment);
    }
    return (struct cursor){0};
}

struct cursor loaded_object_build_id(const struct loaded_object *object)
{
    struct cursor id = {0};
    for (size_t i = 0; i < object->segment_count && !cursor_left(&id); i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        struct cfi_section notes = bytes_at(object, segment->p_vaddr, segment->p_memsz);
        if (segment->p_type == PT_NOTE)
            id = find_build_id(cfi_cursor(&notes, 0), segment->p_align == 8 ? 8 : 4);
    }
    return id;
}

static enum cfi_status find_fde(void *context, uint64_t link_address, struct fde *fde)
{
    const struct loaded_object *object = context;
    return cfi_table_find_fde(&object->eh_frame, link_address, fde);
}

static struct nearby_code code_near(void *context, struct code_address address)
{
    const struct loaded_object *object = context;
    const uint8_t *at = (const uint8_t *)(object->load_bias + address.link_address);
    const Elf64_Phdr *segment =
        loaded_object_segment(object, code_address_inside(address), PF_X | PF_R);
    if (!segment)
        return (struct nearby_code){host_arch, at};
    uint64_t offset = address.link_address - segment->p_vaddr;
    return (struct nearby_code){host_arch, at, MIN(offset, ARCH_CODE_CONTEXT),
                                MIN(segment->p_memsz - offset, ARCH_CODE_CONTEXT)};
}

/* The loader's entry has no FDE. It is what lies between the ELF entry and the next FDE. */
static bool is_in_loader_entry(const struct loaded_object *object, uint64_t link_address)
{
    const struct cfi_table *table = &object->eh_frame;
    return object->is_loader && table->count && link_address >= object->entry &&
           cfi_table_after(table, link_address) == cfi_table_after(table, object->entry);
}

static bool is_root(void *context, struct code_address address, bool is_synthetic)
{
    const struct loaded_object *object = context;
    return (address.is_return && address.link_address == object->context_root) ||
           (!is_synthetic && is_in_loader_entry(object, code_address_inside(address)));
}

void loaded_object_answer(const struct loaded_object *object, struct code_address address,
                          struct cfi_program *scratch, struct row_answer *answer)
{
    struct row_evidence evidence = {
        .arch = host_arch,
        .packed = &object->packed,
        .entry = object->entry,
        .scratch = scratch,
        .context = (void *)object,
        .find_fde = find_fde,
        .code_near = code_near,
        .is_root = is_root,
    };
    if (is_code(object, code_address_inside(address)))
        row_policy_answer(&evidence, address, answer);
    else
        answer->verdict = address.is_return ? WALK_BAD_RETURN : WALK_NO_CODE;
}
