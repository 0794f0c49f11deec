#include "runtime/python/layout.h"

#include <assert.h>
#include <stdio.h>

static_assert(sizeof(struct python_layout) <= RUNTIME_LAYOUT_SIZE, "it must fit in a build");

enum { OLDEST = 10, FIRST_TO_PUBLISH = 13, NEWEST = 14 };
enum { RELEASE_CANDIDATE = 0xc }; /* from then on, a version's layouts stay as they are */

/* tests/cli/runtimes/python_test.py holds these against each version's headers. */
static const struct python_layout unpublished[] = {
    {
        PYTHON_CFRAME_PER_FRAME,
        .at.runtime = {.interpreters_head = 32},
        .at.interpreter = {.next = 0, .threads_head = 8},
        .at.thread = {.next = 8, .interp = 16, .current_frame = 24, .cframe = 48},
        .at.cframe = {.previous = 8},
        .at.frame = {.previous = 24,
                     .code = 32,
                     .instruction = 96,
                     .stackdepth = 80,
                     .gen = 88,
                     .lineno = 100,
                     .state = 108},
        .at.code = {.filename = 104,
                    .name = 112,
                    .linetable = 120,
                    .firstlineno = 40,
                    .flags = 36,
                    .instructions = 176},
        .at.function = {.code = 48, .qualname = 40},
        .at.generator = {.code = 24, .qualname = 48},
        .at.object = {.type = 8, .size = 16},
        .at.type = {.name = 24, .flags = 168},
        .at.bytes = {.data = 32},
        .at.string = {16, .state = 32, .ascii_data = 48, .compact_data = 72, .kind_shift = 2},
    },
    {
        PYTHON_CFRAME_PER_GROUP,
        .at.runtime = {.interpreters_head = 40},
        .at.interpreter = {.next = 0, .threads_head = 16},
        .at.thread =
            {.next = 8, .interp = 16, .native_thread_id = 160, .cframe = 56, .datastack_top = 304},
        .at.cframe = {.previous = 16, .current_frame = 8},
        .at.frame = {.previous = 48,
                     .code = 32,
                     .instruction = 56,
                     .owner = 69,
                     .is_entry = 68,
                     .stackdepth = 64},
        .at.code = {.filename = 112,
                    .name = 120,
                    .qualname = 128,
                    .linetable = 136,
                    .firstlineno = 72,
                    .instructions = 184},
        .at.object = {.type = 8, .size = 16},
        .at.type = {.name = 24, .flags = 168},
        .at.bytes = {.data = 32},
        .at.string = {16, .state = 32, .ascii_data = 48, .compact_data = 72, .kind_shift = 2},
    },
    {
        PYTHON_CFRAME_PER_GROUP,
        .at.runtime = {.interpreters_head = 40},
        .at.interpreter = {.next = 0, .threads_head = 72},
        .at.thread =
            {.next = 8, .interp = 16, .native_thread_id = 144, .cframe = 56, .datastack_top = 240},
        .at.cframe = {.previous = 8, .current_frame = 0},
        .at.frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70, .stackdepth = 64},
        .at.code = {.filename = 112,
                    .name = 120,
                    .qualname = 128,
                    .linetable = 136,
                    .firstlineno = 68,
                    .version = 92,
                    .instructions = 192},
        .at.object = {.type = 8, .size = 16},
        .at.type = {.name = 24, .flags = 168},
        .at.bytes = {.data = 32},
        .at.string = {16, .state = 32, .ascii_data = 40, .compact_data = 56, .kind_shift = 2},
    },
};

/* From 3.13 on, _PyRuntime starts with a cookie, the version, and a word for each of many offsets.
 */
enum { PUBLISHED_VERSION = 8, PUBLISHED_FREE_THREADED = 16, LARGEST_OFFSET = 1 << 20 };

#define FIELD(name) offsetof(struct python_offsets, name)

static const struct published_offset {
    size_t field;
    uint16_t places[NEWEST + 1 - FIRST_TO_PUBLISH]; /* of its word, by version */
    int addend;                                     /* for a field that lies by a published one */
} published[] = {
    {FIELD(runtime.interpreters_head), {40, 40}},
    {FIELD(interpreter.next), {64, 64}},
    {FIELD(interpreter.threads_head), {72, 72}},
    {FIELD(thread.next), {168, 192}},
    {FIELD(thread.interp), {176, 200}},
    {FIELD(thread.current_frame), {184, 208}},
    {FIELD(thread.native_thread_id), {200, 224}},
    {FIELD(thread.datastack_top), {208, 232}, 8},
    {FIELD(frame.previous), {232, 256}},
    {FIELD(frame.code), {240, 264}},
    {FIELD(frame.instruction), {248, 272}},
    {FIELD(frame.owner), {264, 288}},
    {FIELD(frame.tlbc_index), {0, 304}},
    {FIELD(code.filename), {280, 320}},
    {FIELD(code.name), {288, 328}},
    {FIELD(code.qualname), {296, 336}},
    {FIELD(code.linetable), {304, 344}},
    {FIELD(code.firstlineno), {312, 352}},
    {FIELD(code.version), {328, 368}, -4},
    {FIELD(code.instructions), {344, 384}},
    {FIELD(code.tlbc), {0, 392}},
    {FIELD(object.type), {360, 408}},
    {FIELD(type.name), {376, 424}},
    {FIELD(type.flags), {392, 440}},
    {FIELD(object.size), {520, 600}},
    {FIELD(bytes.data), {528, 608}},
    {FIELD(string.state), {544, 624}},
    {FIELD(string.length), {552, 632}},
    {FIELD(string.ascii_data), {560, 640}},
    {FIELD(string.compact_data), {560, 640}, 16},
};

static uint64_t word_at(const struct runtime_file *file, uint64_t link_address)
{
    uint64_t word = 0;
    file->read(file, link_address, &word, sizeof word);
    return word;
}

/* 0 if the file has no such symbol. */
static uint64_t address_of(const struct runtime_file *file, const char *name)
{
    struct runtime_symbol symbol;
    return file->find_symbol(file, name, &symbol) ? symbol.link_address : 0;
}

static bool has_cookie(const struct runtime_file *file, uint64_t runtime)
{
    uint64_t cookie = word_at(file, runtime);
    return runtime && memcmp(&cookie, "xdebugpy", sizeof cookie) == 0;
}

struct version {
    unsigned major, minor, level;
};

/* A version before 3.11 does not state itself, but is known by the functions that it added. */
static struct version find_version(const struct runtime_file *file, uint64_t runtime)
{
    static const char *const added_since_3_7[] = {"_PyRuntime", "Py_RunMain", "PyCMethod_New",
                                                  "Py_NewRef"};
    uint64_t stated =
        has_cookie(file, runtime) ? runtime + PUBLISHED_VERSION : address_of(file, "Py_Version");
    if (stated) {
        uint64_t hex = word_at(file, stated);
        return (struct version){hex >> 24 & 0xff, hex >> 16 & 0xff, hex >> 4 & 0xf};
    }
    for (size_t i = COUNT_OF(added_since_3_7); i--;)
        if (address_of(file, added_since_3_7[i]))
            return (struct version){3, 7 + i, RELEASE_CANDIDATE};
    return (struct version){0};
}

static bool read_published(const struct runtime_file *file, unsigned minor,
                           struct python_layout *layout)
{
    uint64_t runtime = layout->runtime.address;
    layout->linking = PYTHON_ENTRY_FRAMES;
    for (const struct published_offset *offset = published;
         offset < published + COUNT_OF(published); offset++) {
        uint16_t place = offset->places[minor - FIRST_TO_PUBLISH];
        uint64_t value = place ? word_at(file, runtime + place) + offset->addend : 0;
        if (value > LARGEST_OFFSET)
            return false;
        *(uint32_t *)((char *)&layout->at + offset->field) = value;
    }
    bool is_free_threaded = word_at(file, runtime + PUBLISHED_FREE_THREADED);
    layout->at.string.kind_shift = is_free_threaded && minor >= 14 ? 8 : 2;
    return has_cookie(file, runtime);
}

static bool find_addresses(const struct runtime_file *file, struct python_layout *layout)
{
    static const char *const types[PYTHON_TYPE_COUNT] = {
        [PYTHON_CODE] = "PyCode_Type",
        [PYTHON_FUNCTION] = "PyFunction_Type",
        [PYTHON_GENERATOR] = "PyGen_Type",
        [PYTHON_COROUTINE] = "PyCoro_Type",
        [PYTHON_ASYNC_GENERATOR] = "PyAsyncGen_Type",
    };
    layout->runtime = runtime_variable_find(file, "_PyRuntime");
    layout->loop = address_of(file, "_PyEval_EvalFrameDefault");
    bool has_all = layout->runtime.address && layout->loop;
    for (size_t i = 0; i < PYTHON_TYPE_COUNT; i++) {
        layout->types[i] = address_of(file, types[i]);
        has_all &= layout->types[i] != 0;
    }
    return has_all;
}

/* The type of code objects states their size, after its name. That shows up a build with other
 * headers on its objects, as by --with-trace-refs, and most forks of CPython. */
static bool has_expected_code_size(const struct runtime_file *file,
                                   const struct python_layout *layout)
{
    uint64_t basic_size = layout->types[PYTHON_CODE] + layout->at.type.name + sizeof(uint64_t);
    return word_at(file, basic_size) == layout->at.code.instructions;
}

/* Returns why there is none, to follow the version; or NULL. */
static const char *find_layout(const struct runtime_file *file, struct version version,
                               struct python_layout *layout)
{
    if (version.major < 3 || (version.major == 3 && version.minor < OLDEST))
        return "is older than 3.10";
    if (version.major > 3 || version.minor > NEWEST)
        return "is newer than 3.14";
    if (version.level < RELEASE_CANDIDATE)
        return "is an alpha or beta release";
    if (version.minor < FIRST_TO_PUBLISH)
        *layout = unpublished[version.minor - OLDEST];
    if (!find_addresses(file, layout))
        return "is linked without some of its symbols";
    if (version.minor >= FIRST_TO_PUBLISH && !read_published(file, version.minor, layout))
        return "does not publish its offsets in the usual way";
    if (!has_expected_code_size(file, layout))
        return "is built with an unusual layout of objects";
    return NULL;
}

bool python_recognize(const struct runtime_file *file, struct runtime_build *build)
{
    struct version version = find_version(file, address_of(file, "_PyRuntime"));
    const char *obstacle = find_layout(file, version, (struct python_layout *)build->layout);
    if (!obstacle)
        return true;
    if (version.major)
        snprintf(build->obstacle, sizeof build->obstacle, "Python %u.%u %s", version.major,
                 version.minor, obstacle);
    else
        snprintf(build->obstacle, sizeof build->obstacle, "this Python %s",
                 address_of(file, "Py_GetVersion") ? obstacle : "is linked without its symbols");
    return true;
}
