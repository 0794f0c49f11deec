#include "binary/binary.h"

#include <inttypes.h>
#include <link.h>
#include <sys/auxv.h>

#include "base/text.h"
#include "binary/rows/row_finder.h"

struct binary {
    struct elf_file *file;
    struct row_sources sources;
    struct row_finder finder;
    bool has_run;

    const struct namer_listener *listener;
    struct namer *namer; /* opened at the first name */
    struct place nameless;
};

struct binary *binary_create(struct elf_file *file, const struct namer_listener *listener)
{
    struct binary *binary = xmalloc(sizeof *binary);
    *binary = (struct binary){.file = file, .sources.file = file, .listener = listener};
    row_finder_init(&binary->finder, &binary->sources);
    return binary;
}

void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    free((char *)binary->nameless.function);
    namer_close(binary->namer);
    row_finder_deinit(&binary->finder);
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
    binary->finder.entry = binary->file->header.e_entry;
}

/* Names are looked up at the end, by when a build may have overwritten the program. */
static void keep_symbols(const struct elf_file *file)
{
    static const char *const sections[] = {".symtab", ".strtab", ".dynsym", ".dynstr",
                                           ".gnu.version"};
    for (size_t i = 0; i < COUNT_OF(sections) && elf_file_is_unchanged(file); i++)
        elf_file_section(file, sections[i], &(struct elf_bytes){0});
}

void binary_find_row(struct binary *binary, struct code_address address, struct row_answer *answer)
{
    if (!binary->has_run)
        keep_symbols(binary->file);
    binary->has_run = true;
    if (arch_knows_code(binary->file->arch))
        row_finder_answer(&binary->finder, address, answer);
    else
        answer->verdict = WALK_NO_RULE;
}

const struct go_runtime *binary_go_runtime(struct binary *binary)
{
    const struct go_runtime *runtime =
        arch_knows_code(binary->file->arch) ? row_finder_go_runtime(&binary->finder) : NULL;
    return runtime && runtime->functions.count ? runtime : NULL;
}

bool binary_audit(struct binary *binary, uint64_t link_address)
{
    return arch_knows_code(binary->file->arch) && row_finder_audit(&binary->finder, link_address);
}

bool binary_audit_function(struct binary *binary, uint64_t link_address, uint32_t *cost)
{
    *cost = 0;
    return arch_knows_code(binary->file->arch) &&
           row_finder_audit_function(&binary->finder, link_address, cost);
}

bool binary_confirms(struct binary *binary, uint64_t link_address)
{
    return arch_knows_code(binary->file->arch) &&
           row_finder_confirms(&binary->finder, link_address);
}

enum call_fit binary_call_fit(struct binary *binary, uint64_t return_address, uint64_t callee)
{
    return arch_knows_code(binary->file->arch)
               ? calls_fit(&binary->finder.calls, return_address, callee)
               : CALL_MAY_FIT;
}

bool binary_takes_address(struct binary *binary, uint64_t link_address)
{
    return arch_knows_code(binary->file->arch) &&
           calls_is_taken(&binary->finder.calls, link_address);
}

enum caller_signs binary_caller_signs(struct binary *binary, uint64_t link_address)
{
    return arch_knows_code(binary->file->arch)
               ? row_finder_caller_signs(&binary->finder, link_address)
               : CALLER_SHOWN;
}

bool binary_frame_depth(struct binary *binary, uint64_t link_address, int32_t *depth)
{
    struct inference *inference =
        arch_knows_code(binary->file->arch) ? row_sources_inference(&binary->sources) : NULL;
    const struct function *function =
        inference ? inference_function(inference, link_address) : NULL;
    return function && function_find_depth(function, link_address, depth);
}

static void note_unusable_tables(const struct binary *binary)
{
    const struct row_sources *sources = &binary->sources;
    if (sources->packed_status != PACKED_OK)
        namer_note(binary->listener, "the packed table in %s was not used: it %s",
                   binary->file->path, packed_status_text(sources->packed_status));
    if (sources->sframe_error)
        namer_note(binary->listener, "the SFrame of %s was not used: %s", binary->file->path,
                   sources->sframe_error->message);
}

struct namer *binary_namer(struct binary *binary)
{
    if (!binary->namer) {
        note_unusable_tables(binary);
        binary->namer = namer_open_elf(binary->file, binary->listener);
    }
    return binary->namer;
}

uint64_t binary_function_start(struct binary *binary, uint64_t link_address)
{
    uint64_t start = link_address;
    if (arch_knows_code(binary->file->arch))
        row_sources_function_start(&binary->sources, link_address, &start);
    return start;
}

bool binary_function_range(struct binary *binary, uint64_t link_address, uint64_t *start,
                           uint64_t *end)
{
    const struct symbol *symbol = namer_symbol(binary_namer(binary), link_address);
    if (!symbol)
        return binary_code_range(binary, link_address, start, end);
    *start = symbol->start;
    *end = symbol->end;
    return range_holds((struct range){*start, *end}, link_address);
}

bool binary_code_range(struct binary *binary, uint64_t link_address, uint64_t *start, uint64_t *end)
{
    struct range range = {0};
    struct fde fde;
    if (row_sources_find_fde(&binary->sources, link_address, &fde) == CFI_OK) {
        range = (struct range){fde.start, fde.end};
    } else if (arch_knows_code(binary->file->arch) && row_sources_inference(&binary->sources)) {
        const struct function *found = inference_function(binary->sources.inference, link_address);
        range = found ? (struct range){found->start, found->end} : range;
    }
    *start = range.start;
    *end = range.end;
    return range_holds(range, link_address);
}

size_t binary_locate(struct binary *binary, uint64_t link_address, const struct place **places)
{
    size_t count = namer_locate(binary_namer(binary), link_address, places);
    if (count)
        return count;
    uint64_t start = binary_function_start(binary, link_address);
    if (namer_locate_by_start(binary->namer, start, places))
        return 1;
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
