#include <errno.h>
#include <inttypes.h>

#include "base/output.h"
#include "binary/frame_tables.h"
#include "cfi/program.h"
#include "cfi/row_text.h"
#include "cli/command.h"
#include "cli/message.h"

static const struct source {
    const char *name;
    void (*load)(const struct elf_file *file, struct cfi_table *table);
} sources[] = {
    {"eh_frame", frame_table_load_eh},
    {"debug_frame", frame_table_load_debug},
};

struct options {
    const char *path;
    const struct source *source;
    bool has_address;
    uint64_t link_address;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    char *end;
    switch (key) {
    case 'f':
        for (size_t i = 0; i < COUNT_OF(sources); i++)
            if (strcmp(argument, sources[i].name) == 0)
                options->source = &sources[i];
        if (!options->source)
            message_usage_error(state, "unknown source '%s'", argument);
        return 0;
    case 'a':
        errno = 0;
        options->has_address = true;
        options->link_address = strtoull(argument, &end, 16);
        if (errno || end == argument || *end)
            message_usage_error(state, "'%s' is not a hexadecimal address", argument);
        return 0;
    case ARGP_KEY_ARG:
        if (options->path)
            message_usage_error(state, "give one file");
        options->path = argument;
        return 0;
    case ARGP_KEY_NO_ARGS:
        message_usage_error(state, "give a file");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static struct error *dump(const struct options *options)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    TRY(elf_file_open(options->path, &file));
    TRY(elf_file_require_sound(file));
    AUTO(cfi_table_deinit) struct cfi_table table;
    (options->source ? options->source : sources)->load(file, &table);
    for (size_t i = 0; i < table.count; i++) {
        struct fde fde;
        struct cfi_program program;
        if (cfi_table_fde(&table, i, &fde) != CFI_OK)
            continue;
        cfi_program_init(&program, &fde);
        while (cfi_program_next(&program) == CFI_OK)
            row_print(stdout, file->arch, &program.row);
    }
    return NULL;
}

int command_cfi_dump(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"from", 'f', "SOURCE", 0, "eh_frame or debug_frame (default: what record would use)"},
        {"at", 'a', "ADDRESS", 0, "Only the row for this link-time address, in hexadecimal"},
        {0},
    };
    static const struct argp argp = {flags, parse, "FILE", "Print the rows of an unwind table."};
    struct options options = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    return message_outcome(dump(&options));
}
