/* Copies of the pages of a process's generated code, which know since when each line has been as it
 * is. A runtime rewrites its code without notice, so only reading it again can tell. A zeroed copy
 * is empty. */
#pragma once

#include "base/id_map.h"
#include "target/system.h"

enum { CODE_PAGE_SIZE = 4096, CODE_LINE_SIZE = CODE_PAGE_SIZE / 64, CODE_MOST_PAGES_USED = 12 };

struct code_page {
    uint64_t address;
    uint64_t read_ns;        /* when that was last tried */
    unsigned reading_count;  /* since it was first read, or last found rewritten */
    struct rewriting {       /* what is known of the functions in it that were found replaced */
        uint64_t ns;         /* when the last one was; or 0 */
        uint64_t lines;      /* a bit for each */
        uint32_t frame_size; /* the largest, before and after */
    } rewriting;
    bool has_bytes, is_gone; /* it has once been read; the last try failed */
    uint64_t since_ns[CODE_PAGE_SIZE / CODE_LINE_SIZE];
    uint8_t bytes[CODE_PAGE_SIZE];
};

struct code_copy {
    ID_MAP(struct code_page *) pages;
};

/* Whose code is wanted, and from when. */
struct code_reader {
    const struct system *system;
    pid_t pid, tid;
    uint64_t after_ns; /* an older copy is read again */
};

/* The lines that something was learned from. Lasts as long as the copy. */
struct code_use {
    unsigned count;
    struct used_page {
        struct code_page *page;
        uint64_t lines; /* a bit for each */
    } pages[CODE_MOST_PAGES_USED];
};

void code_copy_deinit(struct code_copy *copy);

/* Returns how many bytes there are, and adds them to the use. A page that can no longer be read
 * keeps its last bytes. */
size_t code_copy_read(struct code_copy *copy, const struct code_reader *reader,
                      struct code_use *use, uint64_t address, uint8_t *out, size_t size);

struct code_age {
    uint64_t since_ns; /* no line has been seen to change after this */
    bool is_gone;      /* one of them may have, unseen */
};

/* Brings the lines up to date. */
struct code_age code_use_review(const struct code_use *use, const struct code_reader *reader);
