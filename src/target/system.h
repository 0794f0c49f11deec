/* Where a target's processes are, or were: on this machine, in another tool's recording, in a core.
 * All that the target knows beyond its events, it asks of this. */
#pragma once

#include <time.h>

#include "binary/elf/elf_file.h"
#include "target/event.h"

/* The file in which a runtime lists the code that it has generated. */
struct perf_map {
    char *path;
    int folder_fd;  /* through which the path leads, or -1 */
    uid_t owner;    /* of the process; 0 if that is not known */
    time_t started; /* likewise */
};

/* Where a process finds its files, and since when. */
struct process_setting {
    char *root;   /* leads to its root folder from here */
    char *folder; /* its working folder, as it knows it */
    uint64_t start_unix_ns;
};

/* Each function takes the context. A notice is of a mapping. */
struct system {
    const struct arch *arch;
    time_t started;          /* an older perf map is that of an earlier process with the same ID */
    const char *kernel_list; /* a file like /proc/kallsyms; NULL if none is known to fit */
    char boot_id[40];        /* or empty */

    /* A number that only mappings of the same code have; 0 if that cannot be told. */
    uint64_t (*identify)(void *context, const struct event *notice);
    /* Opens the very file that was mapped, or the vDSO. The error says why it cannot be had. With
     * a file, it tells of a doubt. With neither, the code is generated. */
    struct error *(*open_code)(void *context, const struct event *notice, struct elf_file **opened);
    /* A descriptor for a mapped file that may still be growing, or -1. */
    int (*open_log)(void *context, const struct event *notice);
    /* Corrects the map's usual place, where the process has namespaces of its own. */
    void (*find_perf_map)(void *context, pid_t pid, struct perf_map *map);
    /* Visits each mapping of the thread's process, in the order of addresses. */
    void (*each_mapping)(void *context, pid_t tid, mapping_visitor *visit, void *visit_context);
    /* Reads its memory as far as that is there, and returns how many bytes that is. */
    size_t (*read)(void *context, pid_t tid, uint64_t address, void *out, size_t size);
    void *context;
    /* May be NULL. False if the process is gone; otherwise the caller frees the texts. */
    bool (*find_setting)(void *context, pid_t pid, struct process_setting *setting);
};

/* One whose processes have ended and left only files. The caller adds how code is found. */
struct system system_of_the_past(const struct arch *arch, time_t started);

/* False if it can never read any. */
bool system_has_memory(const struct system *system);

/* A thread's memory, for a walk. */
struct system_window {
    const struct system *system;
    pid_t tid;
    uint64_t read_ns; /* when it was last read */
    uint64_t words[8 << 10];
};

/* The result is empty until it moves, and lasts as long as the window. */
struct memory system_window_init(struct system_window *window, const struct system *system,
                                 pid_t tid);

/* Whether the memory is that of a window, and no copy that was made earlier. */
bool system_window_shows(const struct memory *memory);

/* Reads past such a window, as the system does. */
size_t system_window_read(const struct memory *memory, uint64_t address, void *out, size_t size);
