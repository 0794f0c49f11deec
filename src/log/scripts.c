#include "log/scripts.h"

#include "binary/elf/digest.h"

/* A file that is newer than its process may have changed since the runtime read it. */
static void take_digest(struct profile_binary *binary, const char *place)
{
    AUTO(buffer_deinit) struct buffer contents = {0};
    uint64_t modified_unix_ns;
    struct error *error = digest_read_source(place, &contents, &modified_unix_ns);
    if (!error && modified_unix_ns <= binary->modified_unix_ns) {
        binary->modified_unix_ns = modified_unix_ns;
        binary->code_digest = digest_source(&contents);
    }
    error_free(error);
}

uint32_t script_write(struct profile_writer *writer, const struct system *system, pid_t pid,
                      const char *path, enum language language)
{
    struct profile_binary binary = {PROFILE_BINARY_SOURCE, path, "", .language = language};
    struct process_setting setting;
    if (!pid || !*path || !system->find_setting ||
        !system->find_setting(system->context, pid, &setting))
        return profile_write_binary(writer, &binary);
    AUTO_FREE char *root = setting.root;
    AUTO_FREE char *folder = setting.folder;
    AUTO_FREE char *whole = *path == '/' ? xstrdup(path) : xformat("%s/%s", folder, path);
    AUTO_FREE char *place = xformat("%s%s", root, whole);
    binary.modified_unix_ns = setting.start_unix_ns;
    /* Java runs what was compiled earlier, perhaps from another text. */
    if (language != LANGUAGE_JAVA)
        take_digest(&binary, place);
    uint32_t number = profile_write_binary(writer, &binary);
    if (access(place, F_OK) == 0)
        profile_write_source(writer, &(struct profile_source){number, whole, binary.code_digest});
    return number;
}
