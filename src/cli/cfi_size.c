#include "base/output.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/message.h"
#include "repair/pack.h"

struct sizes {
    size_t eh_frame, sframe, packed; /* bytes */
    size_t rows, unsayable_rows;
    bool is_estimate; /* of SFrame */
};

static size_t eh_frame_size(struct row_sources *sources)
{
    const struct cfi_table *table = row_sources_eh_frame(sources);
    const GElf_Phdr *header = elf_file_find_segment(sources->file, PT_GNU_EH_FRAME);
    /* Without section headers, the table's bytes run on to the end of their segment. */
    size_t size = table->section.size;
    if (!elf_nextscn(sources->file->elf, NULL)) {
        struct fde fde;
        size = 0;
        for (size_t i = 0; i < table->count; i++)
            if (cfi_table_fde(table, i, &fde) == CFI_OK)
                size = MAX(size, (size_t)(fde.instructions.end - table->section.bytes));
    }
    return size + (header ? header->p_filesz : 0);
}

static struct error *measure(const char *path, struct sizes *sizes)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    TRY(elf_file_open(path, &file));
    TRY(elf_file_require_sound(file));
    if (file->header.e_type == ET_REL)
        return error_advise(error_new("cannot measure %s: it is an object file", path),
                            "give the linked file");
    AUTO(row_sources_deinit) struct row_sources sources = {file};
    AUTO(pack_deinit) struct pack pack;
    TRY(error_wrap(pack_make(&pack, &sources, false), "cannot measure %s", path));
    struct elf_bytes sframe;
    sizes->is_estimate = !sframe_table_bytes(file, &sframe);
    sizes->eh_frame = eh_frame_size(&sources);
    sizes->sframe = sizes->is_estimate ? pack.sframe_size : sframe.size;
    sizes->packed = pack.table.size;
    for (size_t i = 0; i < COUNT_OF(pack.row_counts); i++)
        sizes->rows += pack.row_counts[i];
    sizes->unsayable_rows = pack.unsayable_rows;
    return NULL;
}

static void print_ratio(size_t size, size_t eh_frame)
{
    if (eh_frame)
        printf(" %6.3f", (double)size / eh_frame);
    else
        printf(" %6s", "-");
}

static void print_line(const struct sizes *sizes, const char *name)
{
    AUTO_FREE char *sframe = xformat("%s%zu", sizes->is_estimate ? "~" : "", sizes->sframe);
    AUTO_FREE char *printable = text_printable(name);
    printf("%9zu %10zu %10s", sizes->rows, sizes->eh_frame, sframe);
    print_ratio(sizes->sframe, sizes->eh_frame);
    printf(" %6zu %9zu", sizes->unsayable_rows, sizes->packed);
    print_ratio(sizes->packed, sizes->eh_frame);
    printf("  %s\n", printable);
}

/* Returns how many of the files could be measured. */
static int print_table(char **paths, int count)
{
    struct sizes total = {0};
    int measured = 0;
    for (int i = 0; i < count; i++) {
        struct sizes sizes = {0};
        if (message_outcome(measure(paths[i], &sizes)) != STATUS_OK)
            continue;
        if (!measured++)
            puts("     rows   eh_frame     sframe  ratio   lost    packed  ratio  file");
        print_line(&sizes, paths[i]);
        total.eh_frame += sizes.eh_frame;
        total.sframe += sizes.sframe;
        total.packed += sizes.packed;
        total.rows += sizes.rows;
        total.unsayable_rows += sizes.unsayable_rows;
        total.is_estimate |= sizes.is_estimate;
    }
    if (measured > 1)
        print_line(&total, "total");
    return measured;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    if (key == ARGP_KEY_NO_ARGS)
        message_usage_error(state, "give a file");
    return ARGP_ERR_UNKNOWN;
}

int command_cfi_size(int argc, char **argv)
{
    static const struct argp argp = {
        NULL, parse, "FILE...",
        "Compare the sizes in bytes of .eh_frame with its header, SFrame and the packed table.\v"
        "Ratios are to the first. '~' marks what SFrame version 3 would take, for a file that has "
        "none; 'lost' counts the rows that it could not hold.\n\n"
        "Example:\n"
        "  backstay cfi size /usr/bin/gzip /usr/bin/tar"};
    int first;
    argp_parse(&argp, argc, argv, 0, &first, NULL);
    AUTO(output_deinit) struct output output;
    struct error *error = output_open(&output, NULL, 0);
    if (error)
        return message_outcome(error);
    bool is_whole = print_table(argv + first, argc - first) == argc - first;
    return message_outcome(output_commit(&output)) == STATUS_OK && is_whole ? STATUS_OK
                                                                            : STATUS_ERROR;
}
