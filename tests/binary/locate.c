/* locate elf|jit|kernel PATH < ADDRESSES
 *
 * Prints a line for each hexadecimal address: the function, file and line of each of its places,
 * with tabs between them. Notes and progress go to standard error. */
#include <inttypes.h>

#include "binary/names/namer.h"

static void on_note(__attribute__((unused)) void *context, const char *text)
{
    fprintf(stderr, "%s\n", text);
}

static bool on_progress(__attribute__((unused)) void *context, const char *path, uint64_t done,
                        uint64_t total)
{
    fprintf(stderr, "downloading %s: %" PRIu64 " of %" PRIu64 "\n", path, done, total);
    return !getenv("LOCATE_SKIPS_DOWNLOADS");
}

static void print_places(struct namer *namer)
{
    AUTO_VECTOR(uint64_t) addresses = {0};
    for (char line[32]; fgets(line, sizeof line, stdin);)
        vector_push(&addresses, strtoull(line, NULL, 16));
    VECTOR_EACH(address, &addresses)
        namer_expect(namer, *address);
    VECTOR_EACH(address, &addresses) {
        const struct place *places;
        size_t count = namer_locate(namer, *address, &places);
        for (size_t i = 0; i < count; i++)
            printf("%s\t%s\t%u\t", places[i].function, places[i].file, places[i].line);
        putchar('\n');
    }
    namer_close(namer);
}

int main(int argc, char **argv)
{
    static const struct namer_listener listener = {.progress = on_progress, .note = on_note};
    AUTO_ELF_FILE struct elf_file *file = NULL;
    if (argc != 3)
        return 2;
    if (strcmp(argv[1], "elf") != 0) {
        print_places(strcmp(argv[1], "jit") == 0 ? namer_open_jit(argv[2], 0, &listener)
                                                 : namer_open_kernel());
        return 0;
    }
    struct error *error = elf_file_open(argv[2], &file);
    if (error)
        on_note(NULL, error->message);
    else
        print_places(namer_open_elf(file, &listener));
    error_free(error);
    return !file;
}
