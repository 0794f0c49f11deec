#include "binary/binary.h"

#include <inttypes.h>
#include <link.h>
#include <sys/auxv.h>

#include "base/text.h"
#include "binary/roots.h"
#include "cfi/program.h"

struct binary {
    struct elf_file *file;
    struct row_sources sources;
    struct roots roots;
    bool has_run, is_started;

    const struct namer_listener *listener;
    struct namer *namer; /* opened at the first name */
    struct place nameless;
};

struct binary *binary_create(struct elf_file *file, const struct namer_listener *listener)
{
    struct binary *binary = xmalloc(sizeof *binary);
    *binary = (struct binary){.file = file,
                              .sources.file = file,
                              .roots.sources = &binary->sources,
                              .listener = listener};
    return binary;
}

void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    free((char *)binary->nameless.function);
    namer_close(binary->namer);
    roots_deinit(&binary->roots);
    row_sources_deinit(&binary->sources);
    elf_file_close(binary->file);
    free(binary);
}

struct elf_file *binary_file(const struct binary *binary)
{
    return binary->file;
}

void binary_mark_started(struct binary *binary)
{
    binary->is_started = true;
}

/* Names are looked up at the end, by when a build may have written another program over this one.
 */
static void keep_symbols(const struct elf_file *file)
{
    static const char *const sections[] = {".symtab", ".strtab", ".dynsym", ".dynstr",
                                           ".gnu.version"};
    for (size_t i = 0; i < COUNT_OF(sections) && elf_file_is_unchanged(file); i++)
        elf_file_section(file, sections[i], &(struct elf_bytes){0});
}

static bool follows_call(const struct elf_file *file, uint64_t link_address)
{
    const GElf_Phdr *segment = elf_file_segment_at(file, link_address - 1);
    uint8_t code[ARCH_CODE_CONTEXT];
    size_t size = segment ? MIN(link_address - segment->p_vaddr, sizeof code) : 0;
    return size && segment->p_flags & PF_X &&
           elf_file_peek(file, link_address - size, code, size) == size &&
           file->arch->ends_with_call(code, size);
}

static bool is_signal_stub(const struct elf_file *file, uint64_t link_address)
{
    uint8_t code[ARCH_CODE_CONTEXT];
    size_t size = elf_file_peek(file, link_address, code, sizeof code);
    return file->arch->starts_signal_return(code, size);
}

static enum walk_end give_row(struct row_answer *answer, const struct row *row,
                              enum row_origin origin)
{
    row_copy(&answer->row, row);
    answer->origin = origin;
    return WALK_ONWARD;
}

/* For a return address that no call precedes. */
static enum walk_end answer_for_planted(struct binary *binary, uint64_t link_address,
                                        struct row_answer *answer)
{
    struct fde fde;
    answer->is_planted = true;
    if (row_sources_find_fde(&binary->sources, link_address - 1, &fde) == CFI_OK &&
        fde.cie.is_signal_frame && cfi_fde_row(&fde, link_address - 1, &answer->row) == CFI_OK)
        return WALK_ONWARD;
    if (is_signal_stub(binary->file, link_address))
        return give_row(answer, binary->file->arch->signal_row, ROW_FROM_TABLE);
    if (roots_cover(&binary->roots, link_address) || roots_plant(&binary->roots, link_address))
        return WALK_ROOT;
    return WALK_BAD_RETURN;
}

static bool is_entry(const struct binary *binary, uint64_t function_start)
{
    return binary->is_started && function_start == binary->file->header.e_entry;
}

static enum walk_end answer_without_fde(struct binary *binary, uint64_t link_address,
                                        struct row_answer *answer)
{
    uint64_t start;
    if (row_sources_function_start(&binary->sources, link_address, &start) &&
        is_entry(binary, start))
        return WALK_ROOT;
    if (is_signal_stub(binary->file, link_address))
        return give_row(answer, binary->file->arch->signal_row, ROW_FROM_TABLE);
    return give_row(answer, binary->file->arch->frame_pointer_row, ROW_FROM_FRAME_POINTER);
}

static enum walk_end answer_for_code(struct binary *binary, uint64_t link_address,
                                     struct row_answer *answer)
{
    struct fde fde;
    if (roots_cover(&binary->roots, link_address))
        return WALK_ROOT;
    enum cfi_status status = row_sources_find_fde(&binary->sources, link_address, &fde);
    if (status == CFI_NONE)
        return answer_without_fde(binary, link_address, answer);
    if (status == CFI_OK && is_entry(binary, fde.start))
        return WALK_ROOT;
    if (status != CFI_OK || cfi_fde_row(&fde, link_address, &answer->row) != CFI_OK)
        return WALK_BAD_RULE;
    return row_rule(&answer->row, answer->row.return_column).kind == RULE_UNDEFINED ? WALK_ROOT
                                                                                    : WALK_ONWARD;
}

void binary_find_row(struct binary *binary, struct code_address address, struct row_answer *answer)
{
    if (!binary->has_run)
        keep_symbols(binary->file);
    binary->has_run = true;
    if (!binary->file->arch)
        answer->verdict = WALK_NO_RULE;
    else if (address.is_return && !follows_call(binary->file, address.link_address))
        answer->verdict = answer_for_planted(binary, address.link_address, answer);
    else
        answer->verdict = answer_for_code(binary, code_address_inside(address), answer);
}

bool binary_audit(struct binary *binary, uint64_t link_address)
{
    (void)binary, (void)link_address;
    return false;
}

struct namer *binary_namer(struct binary *binary)
{
    if (!binary->namer)
        binary->namer = namer_open_elf(binary->file, binary->listener);
    return binary->namer;
}

size_t binary_locate(struct binary *binary, uint64_t link_address, const struct place **places)
{
    size_t count = namer_locate(binary_namer(binary), link_address, places);
    if (count)
        return count;
    uint64_t start = link_address;
    if (binary->file->arch)
        row_sources_function_start(&binary->sources, link_address, &start);
    free((char *)binary->nameless.function);
    binary->nameless =
        (struct place){xformat("%s+0x%" PRIx64, text_base_name(binary->file->path), start), ""};
    *places = &binary->nameless;
    return 1;
}

struct error *binary_open_vdso(struct elf_file **opened)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return error_new("this kernel has no vDSO");
    /* The section headers come last. */
    size_t size = header->e_shoff + header->e_shnum * header->e_shentsize;
    return elf_file_from_memory(header, size, "[vdso]", opened);
}
