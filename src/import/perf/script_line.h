/* The kinds of line that `perf script` prints. Its -F may leave out any field, and a thread's name
 * may hold spaces and digits, so fields are told by their shapes, their order and their widths:
 *
 *     COMM PID/TID [CPU] MISC TIME: PERIOD EVENT: ...  ADDRESS SYMBOL+0xOFFSET (FILE)
 *
 * A sample that has a call chain has its frames on the lines below, each perhaps followed by a line
 * that names its source. The functions that split a line change it, and point into it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct script_heading {
    const char *comm, *event; /* or "" */
    uint32_t pid, tid;        /* or 0 */
    uint64_t time_ns, period;
    bool has_id, has_time, has_period;
    char *frame; /* the running function, if the line has it; or NULL */
};

struct script_frame {
    uint64_t address;
    char *symbol;     /* "" if it is unknown */
    const char *path; /* likewise */
    const char *file;
    uint32_t line;
    bool is_inlined; /* into the next frame, if that has the same address */
};

/* Whether the line has a sample's time, and so is surely a heading. */
bool script_line_has_time(const char *line);

/* Whether the line is an address and what follows one. Within a call chain, less evidence will do.
 */
bool script_line_is_frame(const char *line, bool is_in_chain);

/* Whether a line without a heading's fields is indented as the frames of a call chain are. */
bool script_line_is_indented_for_chain(const char *line);

/* Whether a line that follows a frame is that frame's source. */
bool script_line_is_source(const char *line);

struct script_heading script_line_split_heading(char *line);

/* The source is "" if there is none. */
struct script_frame script_line_split_frame(char *line, char *source);
