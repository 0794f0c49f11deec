#include "binary/elf/member.h"
#include "cli/command.h"
#include "cli/message.h"
#include "profile/writer.h"
#include "repair/destination.h"
#include "repair/pack.h"

struct options {
    const char *path, *output_path;
    bool infers, embeds;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    if (key != 'i' && key != 'e')
        return command_parse_in_and_out(key, argument, state, &options->path,
                                        &options->output_path);
    options->infers |= key == 'i';
    options->embeds |= key == 'e';
    return 0;
}

static struct error *write_output(const struct options *options, struct elf_file *file)
{
    AUTO(output_deinit) struct output output = {0};
    TRY(options->embeds ? destination_open_copy(&output, options->output_path, file)
                        : destination_open_table(&output, options->output_path, file));
    static const struct file_kind elf = {"binary", FILE_MAGIC(ELFMAG)};
    TRY(file_kind_protect(&profile_file_kind, options->output_path));
    if (!options->embeds)
        TRY(file_kind_protect(&elf, options->output_path));
    AUTO(row_sources_deinit) struct row_sources sources = {file};
    AUTO(pack_deinit) struct pack pack;
    TRY(pack_make(&pack, &sources, options->infers));
    bool can_be_stripped = true;
    if (options->embeds)
        TRY(pack_embed(&pack, file, output.stream, &can_be_stripped));
    else
        fwrite(pack.table.bytes, 1, pack.table.size, output.stream);
    TRY(output_commit(&output));
    message("wrote %s; the table takes %zu bytes; rows: %zu kept, %zu inferred, %zu corrected",
            options->output_path, pack.table.size, pack.row_counts[ROW_FROM_TABLE],
            pack.row_counts[ROW_INFERRED], pack.row_counts[ROW_CORRECTED]);
    if (!can_be_stripped)
        message("its program headers had to move, so do not strip it; strip the original instead");
    return NULL;
}

static struct error *run(const struct options *options)
{
    AUTO(member_list_deinit) struct member_list list = {0};
    TRY(member_list_add(&list, options->path));
    AUTO_ELF_FILE struct elf_file *file = NULL;
    AUTO(object_layout_deinit) struct object_layout layout = {0};
    if (list.members.count == 1)
        TRY(member_open(list.members.items, &file, &layout));
    if (!file || layout.is_object)
        return error_advise(
            error_new("cannot pack %s: its code has no addresses yet", options->path),
            "pack the file that it is linked into");
    return error_wrap(write_output(options, file), "cannot pack %s", options->path);
}

int command_cfi_pack(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"output", 'o', "OUT", 0, "Where to write the table, or the copy"},
        {"infer", 'i', NULL, 0, "Add rows from the code where CFI is missing or proven wrong"},
        {"embed", 'e', NULL, 0, "Write a copy of FILE with the table in it"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "FILE -o OUT",
        "Write a binary's unwind information as one small table that leaves nothing out.\v"
        "'cfi dump' reads both forms. 'record' and libbackstay use an embedded table.\n\n"
        "Examples:\n"
        "  backstay cfi pack libgmp.so.10 -o gmp.table\n"
        "  backstay cfi pack --infer --embed my-program -o my-program.packed"};
    struct options options = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    return message_outcome(run(&options));
}
