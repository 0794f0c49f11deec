#include "repair/destination.h"

static struct error *require_another_file(const char *path, const struct elf_file *file)
{
    if (output_would_replace(path, file->path))
        return error_advise(error_new("the output, %s, is the same file", path), "choose another");
    return NULL;
}

struct error *destination_open_copy(struct output *output, const char *path,
                                    const struct elf_file *file)
{
    TRY(require_another_file(path, file));
    struct stat status;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return error_advise(error_new("the output, %s, is a stream", path), "choose a file");
    mode_t mode = file->status.st_mode & ACCESSPERMS;
    TRY(output_open(output, path, mode));
    if (output->temporary)
        fchmod(fileno(output->stream), mode); /* whatever the umask */
    return NULL;
}

struct error *destination_open_table(struct output *output, const char *path,
                                     const struct elf_file *file)
{
    TRY(require_another_file(path, file));
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return error_advise(error_new("the output is a terminal"), "choose a file");
    return output_open(output, path, DEFFILEMODE);
}
