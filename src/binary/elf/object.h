/* Links an object file by itself, in memory, so that it can be read like an executable. Undefined
 * symbols get addresses outside every segment. */
#pragma once

#include "base/arena.h"
#include "binary/elf/elf_file.h"

/* The way back from the linked file to the object. A zeroed layout stands for a file that needed no
 * linking. */
struct object_layout {
    bool is_object;
    VECTOR(struct object_section) sections;     /* by address */
    VECTOR(struct object_reference) references; /* those in code, by address */
    struct arena names;
};

struct object_section {
    uint64_t start, end;
    const char *name;
};

struct object_reference {
    uint64_t link_address; /* of the relocated field */
    const char *symbol;    /* or the name of a section */
    uint64_t symbol_address;
    int64_t addend;
    const char *modifier; /* such as "@GOTPCREL" if the field holds something else; or "" */
};

/* An address as `objdump -d` shows it. */
struct object_place {
    const char *section; /* NULL for a link-time address */
    uint64_t address;
};

/* The object's machine must be known. Release the layout also after a failure. */
MUST_CHECK struct error *object_link(const struct elf_file *object, struct elf_file **linked,
                                     struct object_layout *layout);

struct object_place object_place(const struct object_layout *layout, uint64_t link_address);

/* The relocation of a field in the code, or NULL. */
const struct object_reference *object_reference(const struct object_layout *layout, uint64_t field);

void object_layout_deinit(struct object_layout *layout);
