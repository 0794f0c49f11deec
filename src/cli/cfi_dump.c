#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/mman.h>

#include "base/output.h"
#include "base/text.h"
#include "binary/elf/member.h"
#include "binary/rows/row_listing.h"
#include "cfi/row_text.h"
#include "cli/command.h"
#include "cli/message.h"

struct options {
    const char *path;
    const struct row_listing *listing;
    bool has_address;
    uint64_t link_address;
};

static const struct row_listing *parse_source(const char *argument, const struct argp_state *state)
{
    for (const struct row_listing *listing = row_listings; listing->name; listing++)
        if (strcasecmp(argument + (*argument == '.'), listing->name) == 0)
            return listing;
    message_usage_error(state, "unknown source '%s'", argument);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    char *end;
    switch (key) {
    case 'f':
        options->listing = parse_source(argument, state);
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

struct printer {
    const struct arch *arch;
    struct object_layout layout;
    const char *section; /* of the last row, in an object file */
};

static void print_row(void *context, const struct row *linked, struct row_marks marks)
{
    struct printer *printer = context;
    struct object_place place = object_place(&printer->layout, linked->start);
    if (place.section != printer->section && printer->section) {
        AUTO_FREE char *name = text_printable(place.section ? place.section : "");
        printf("# %s\n", name);
    }
    printer->section = place.section;
    struct row row;
    row_copy(&row, linked);
    row.start = place.address;
    row.end = place.address + (linked->end - linked->start);
    row_print(stdout, printer->arch, &row, marks.origin);
}

/* An object file's address is one in its first section of code. */
static uint64_t linked_address(const struct object_layout *layout, uint64_t address)
{
    return layout->sections.count ? layout->sections.items->start + address : address;
}

static struct error *dump_member(const struct options *options, const struct member *member)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    AUTO(object_layout_deinit) struct object_layout layout = {0};
    TRY(member_open(member, &file, &layout));
    AUTO(row_sources_deinit) struct row_sources sources = {file};
    struct row_visitor visitor = {print_row, &(struct printer){file->arch, layout}};
    uint64_t address = linked_address(&layout, options->link_address);
    return error_wrap(
        options->listing->list(&sources, options->has_address ? &address : NULL, &visitor), "%s",
        member->name);
}

static struct error *dump_elf(const struct options *options)
{
    AUTO(member_list_deinit) struct member_list list = {0};
    TRY(member_list_add(&list, options->path));
    if (list.members.count != 1)
        return error_advise(
            error_new("%s is an archive of %zu files", options->path, list.members.count),
            "extract one with 'ar x'");
    return dump_member(options, list.members.items);
}

static struct error *dump_packed(const struct options *options, const void *bytes, size_t size)
{
    struct packed_table table;
    enum packed_status status = packed_table_open(&table, bytes, size);
    if (status != PACKED_OK)
        return error_new("the packed table %s", packed_status_text(status));
    if (options->listing != row_listings && strcmp(options->listing->name, "packed") != 0)
        return error_new("it is a packed table, and has no other source of rows");
    return row_list_packed(&table, options->has_address ? &options->link_address : NULL,
                           &(struct row_visitor){print_row, &(struct printer){table.arch}});
}

static struct error *dump_file(const struct options *options)
{
    AUTO_CLOSE int fd = open(options->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char magic[PACKED_MAGIC_SIZE];
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || pread(fd, magic, sizeof magic, 0) != sizeof magic ||
        memcmp(magic, PACKED_MAGIC, sizeof magic) != 0)
        return dump_elf(options);
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return error_from_errno("cannot map %s", options->path);
    struct error *error = dump_packed(options, bytes, status.st_size);
    munmap(bytes, status.st_size);
    return error_wrap(error, "%s", options->path);
}

static struct error *dump(const struct options *options)
{
    AUTO(output_deinit) struct output output;
    TRY(output_open(&output, NULL, 0));
    TRY(dump_file(options));
    return output_commit(&output);
}

int command_cfi_dump(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"from", 'f', "SOURCE", 0,
         "packed, eh_frame, debug_frame, sframe, go, inferred, or by default tables: the first "
         "four, as record uses them"},
        {"at", 'a', "ADDRESS", 0, "Only the row for this link-time address, in hexadecimal"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "FILE",
        "Print the rows of a binary or a packed table.\v"
        "Example:\n"
        "  backstay cfi dump --at 0x2b6c4 --from inferred libgmp.so.10"};
    struct options options = {.listing = row_listings};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    return message_outcome(dump(&options));
}
