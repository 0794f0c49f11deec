#include "count/functions.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/search.h"
#include "base/sort.h"
#include "binary/debug/demangle.h"
#include "binary/rows/row_sources.h"

struct listed_image {
    uint32_t first, count;
};

struct list {
    VECTOR(struct count_function) all;
};

void count_functions_deinit(struct count_functions *functions)
{
    vector_deinit(&functions->entries);
    map_deinit(&functions->numbers);
    id_map_deinit(&functions->listed);
}

/* Callgrind's patterns have only * and ?. */
static bool matches(const char *pattern, const char *name)
{
    const char *star = NULL, *tried = NULL;
    while (*name) {
        if (*pattern == '*') {
            star = ++pattern;
            tried = name;
        } else if (*pattern == '?' || *pattern == *name) {
            pattern++;
            name++;
        } else if (star) {
            pattern = star;
            name = ++tried;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

/* Callgrind's names for C++ have parameters, and ours do not. */
static bool matches_without_parameters(const char *pattern, const char *name)
{
    for (const char *bracket = pattern; (bracket = strchr(bracket, '(')); bracket++) {
        AUTO_FREE char *head = memory_check(strndup(pattern, bracket - pattern));
        if (strspn(head, "*") < strlen(head) && matches(head, name))
            return true;
    }
    return false;
}

static bool toggles_at(struct toggles *toggles, const char *symbol)
{
    AUTO_FREE char *name = demangle(symbol);
    bool has_matched = false;
    VECTOR_EACH(toggle, &toggles->all)
        if (matches(toggle->pattern, name) || matches_without_parameters(toggle->pattern, name))
            has_matched = toggle->has_matched = true;
    return has_matched;
}

static bool is_toggler(struct toggles *toggles, const struct symbol_table *table,
                       const struct symbol *symbol)
{
    if (!toggles->all.count || symbol->traits & SYMBOL_RESOLVER)
        return false;
    const struct symbol_alias *aliases;
    bool is_named = toggles_at(toggles, symbol->name);
    for (size_t i = symbol_table_aliases(table, symbol, &aliases); i--;)
        is_named |= toggles_at(toggles, aliases[i].name);
    return is_named;
}

static void add_symbols(struct list *list, const struct symbol_table *table,
                        struct toggles *toggles)
{
    VECTOR_EACH(symbol, &table->symbols) {
        bool is_label = symbol->traits & SYMBOL_UNSIZED && symbol->end == symbol->start + 1;
        bool is_entry = !strstr(symbol->name, ".cold");
        if (!(symbol->traits & SYMBOL_DATA) && !is_label)
            vector_push(&list->all,
                        (struct count_function){symbol->start, symbol->end, .is_entry = is_entry,
                                                is_entry && is_toggler(toggles, table, symbol)});
    }
}

/* One FDE covers them all. */
static void add_stubs(struct list *list, const struct elf_file *file)
{
    static const char *const sections[] = {".plt", ".plt.got", ".plt.sec", ".plt.bnd", ".iplt"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        struct elf_bytes code;
        if (!elf_file_section(file, sections[i], &code))
            continue;
        for (size_t at = 0, size; at < code.size; at += size) {
            uint64_t start = code.link_address + at;
            size = file->arch->read_plt_stub(code.bytes + at, code.size - at, start).size;
            vector_push(&list->all, (struct count_function){start, start + size, .is_entry = true});
        }
    }
}

static void add_nameless(struct list *list, struct elf_file *file,
                         const struct symbol_table *symbols)
{
    AUTO(row_sources_deinit) struct row_sources sources = {file};
    const struct cfi_table *table = row_sources_eh_frame(&sources);
    for (size_t i = 0; i < table->count; i++) {
        const struct symbol *symbol = symbol_table_find(symbols, cfi_table_start(table, i));
        struct fde fde;
        if ((!symbol || symbol->end == symbol->start + 1) &&
            cfi_table_fde(table, i, &fde) == CFI_OK && !fde_is_void(&fde))
            vector_push(&list->all, (struct count_function){fde.start, fde.end, .is_entry = true});
    }
}

static uint32_t number_of(struct count_functions *functions, uint32_t image, uint64_t start)
{
    return FUNCTION_FIRST_REAL + vector_intern(&functions->entries, &functions->numbers,
                                               hash_number(image) ^ start,
                                               (struct walk_frame){start, image});
}

/* Of several with one start, the first that was added holds. Each ends where the next starts. */
static struct listed_image list_image(struct count_functions *functions, uint32_t image)
{
    struct binary *binary = images_get(functions->images, image)->binary;
    struct elf_file *file = binary_file(binary);
    const struct symbol_table *symbols = namer_symbols(binary_namer(binary));
    AUTO_FREE struct list list = {0};
    add_symbols(&list, symbols, functions->toggles);
    if (arch_knows_code(file->arch)) {
        add_stubs(&list, file);
        add_nameless(&list, file, symbols);
    }
    vector_sort_by(&list.all, start);
    struct listed_image listed = {functions->listed_count};
    struct count_function *shared = functions->shared->functions + listed.first, last = {0};
    VECTOR_EACH(function, &list.all) {
        if ((listed.count && function->start == last.start) ||
            listed.first + listed.count == COUNTS_MOST_FUNCTIONS)
            continue;
        if (listed.count)
            shared[listed.count - 1].end = MIN(last.end, function->start);
        function->number = number_of(functions, image, function->start);
        shared[listed.count++] = last = *function;
    }
    functions->listed_count += listed.count;
    return listed;
}

struct search {
    struct images *images;
    pid_t tid;
    uint64_t address, inode;
    bool has_found;
    struct code_region region;
};

static void open_if_sought(void *context, const struct mapping *mapping, bool is_code)
{
    (void)is_code;
    struct search *search = context;
    /* In another namespace the ID is another thread's. */
    bool is_same =
        (uint32_t)mapping->inode == (uint32_t)search->inode || search->inode == UINT64_MAX;
    if (search->address < mapping->start || search->address >= mapping->end || !is_same)
        return;
    search->has_found = true;
    search->region =
        images_map(search->images, &(struct event){EVENT_MAPPING, clock_now_ns(), search->tid,
                                                   search->tid, .mapping = *mapping});
}

void count_functions_identify(struct count_functions *functions, struct count_thread *thread)
{
    const struct system *system = functions->images->system;
    struct search search = {functions->images, thread->tid, thread->address, thread->inode};
    system->each_mapping(system->context, search.tid, open_if_sought, &search);
    uint32_t image = search.region.image;
    struct listed_image listed = {0};
    if (image != IMAGE_NONE && images_get(functions->images, image)->binary)
        listed = *id_map_intern(&functions->listed, image, list_image(functions, image));
    else if (image != IMAGE_NONE || !search.has_found)
        image = COUNTS_UNKNOWN_IMAGE;
    functions->has_lost_image |= image == COUNTS_UNKNOWN_IMAGE;
    thread->image = image;
    thread->load_bias = image > COUNTS_UNKNOWN_IMAGE ? search.region.load_bias : 0;
    thread->first_function = listed.first;
    thread->function_count = listed.count;
}

void count_functions_find(struct count_functions *functions, struct count_thread *thread)
{
    uint32_t image = thread->image;
    uint64_t address = thread->address, start, end;
    if (!id_map_find(&functions->listed, image)) {
        thread->function = (struct count_function){0, UINT64_MAX, FUNCTION_UNKNOWN};
        return;
    }
    if (binary_function_range(images_get(functions->images, image)->binary, address, &start, &end))
        thread->function =
            (struct count_function){start, end, number_of(functions, image, start), true};
    else /* nothing tells, so it is taken to start where it is first entered */
        thread->function =
            (struct count_function){address, UINT64_MAX, number_of(functions, image, address)};
}

uint32_t count_functions_image(struct count_functions *functions, uint32_t image)
{
    if (image != COUNTS_GENERATED_IMAGE)
        return id_map_find(&functions->listed, image) ? image : IMAGE_UNKNOWN;
    if (!functions->generated_image) {
        functions->generated_image = images_add_jit(functions->images, getpid());
        /* A context stands for all generated code, so no map may give a part of that a name. */
        struct perf_map *map = &images_get(functions->images, functions->generated_image)->map;
        free(map->path);
        map->path = NULL;
    }
    return functions->generated_image;
}

struct walk_frame count_functions_entry(struct count_functions *functions, uint32_t number)
{
    if (number == FUNCTION_GENERATED)
        return (struct walk_frame){0, count_functions_image(functions, COUNTS_GENERATED_IMAGE)};
    return number - FUNCTION_FIRST_REAL < functions->entries.count
               ? functions->entries.items[number - FUNCTION_FIRST_REAL]
               : (struct walk_frame){0, IMAGE_UNKNOWN};
}
