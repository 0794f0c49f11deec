#include "import/foreign.h"

#include <ctype.h>

#include "base/file_kind.h"
#include "profile/format.h"

#define TO_IMPORT " | backstay import -'"
#define ANY_JSON  NULL, 0

static const char by_pprof[] = "convert it with 'pprof -proto PROGRAM FILE" TO_IMPORT;

/* The first that fits counts. */
static const struct foreign_format {
    const char *magic; /* NULL for the start of any JSON */
    size_t magic_size;
    const char *mark; /* a text that soon follows; or "" */
    const char *what;
    const char *remedy; /* or NULL */
} formats[] = {
    // NOLINTBEGIN(bugprone-suspicious-missing-comma): long texts take two lines
    {FILE_MAGIC(FORMAT_MAGIC), "", "a profile of backstay already"},
    {FILE_MAGIC("PERFFILE"), "", "in the first format of perf.data", "use 'perf script" TO_IMPORT},
    {FILE_MAGIC("#"), "\n# Overhead ", "the text of 'perf report'",
     "import the perf.data, or the text of 'perf script'"},
    {FILE_MAGIC("#"), "\n# Children ", "the text of 'perf report'",
     "import the perf.data, or the text of 'perf script'"},
    {FILE_MAGIC("SIMPLEPERF"), "", "a report of simpleperf",
     "convert the recording with its pprof_proto_generator.py"},

    {FILE_MAGIC("\x1f\x8b"), "", "gzipped twice", "use 'zcat FILE" TO_IMPORT},
    {FILE_MAGIC("\x28\xb5\x2f\xfd"), "", "compressed with zstd", "use 'zstdcat FILE" TO_IMPORT},
    {FILE_MAGIC("\3757zXZ"), "", "compressed with xz", "use 'xzcat FILE" TO_IMPORT},
    {FILE_MAGIC("BZh"), "1AY&SY", "compressed with bzip2", "use 'bzcat FILE" TO_IMPORT},
    {FILE_MAGIC("\x04\x22\x4d\x18"), "", "compressed with lz4", "use 'lz4cat FILE" TO_IMPORT},
    {FILE_MAGIC("PK\x03\x04"), "", "a zip archive", "unpack it, and import the profile in it"},
    {FILE_MAGIC("\177ELF"), "", "a program or a core file",
     "use 'backstay record -- PROGRAM' or 'backstay stack CORE'"},

    {FILE_MAGIC("FLR\0"), "", "a recording of Java Flight Recorder (JFR)",
     "convert it with async-profiler's 'jfrconv -o collapsed FILE OUT'"},
    {FILE_MAGIC("gmon\1\0\0\0"), "", "gprof's gmon.out, which has no stacks",
     "run the same -pg build under 'backstay trace'"},
    {FILE_MAGIC("gmon\0\0\0\1"), "", "gprof's gmon.out, which has no stacks",
     "run the same -pg build under 'backstay trace'"},
    {FILE_MAGIC("v "), "\nX ", "a recording of heaptrack",
     "convert it with 'heaptrack_print -F OUT FILE'"},
    {FILE_MAGIC("desc:"), "\ntime_unit:", "Massif's output",
     "run Massif with --xtree-memory=full and import its xtmemory.kcg, or use "
     "'backstay record --heap'"},
    {FILE_MAGIC("go 1."), " trace", "an execution trace of Go",
     "convert it with 'go tool trace -pprof=sched FILE" TO_IMPORT},
    {FILE_MAGIC("\xfb\xa9\x03"), "", "the statistics of Python's cProfile",
     "convert them with 'pyprof2calltree -i FILE -o OUT'"},
    {FILE_MAGIC("\xfb\x29\x03"), "", "the statistics of Python's cProfile",
     "convert them with 'pyprof2calltree -i FILE -o OUT'"},
    {FILE_MAGIC("Attaching "), "\n@", "the output of bpftrace",
     "convert it with FlameGraph's stackcollapse-bpftrace.pl"},

    {FILE_MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), "", "a CPU profile of gperftools", by_pprof},
    {FILE_MAGIC("heap profile: "), "", "a heap profile in pprof's old text format", by_pprof},
    {FILE_MAGIC("goroutine profile: "), "", "in pprof's old text format", by_pprof},
    {FILE_MAGIC("--- "), "\ncycles/second", "in pprof's old text format", by_pprof},
    {FILE_MAGIC("heap_v2/"), "", "a heap profile of jemalloc",
     "convert it with 'jeprof --collapsed PROGRAM FILE" TO_IMPORT},

    {ANY_JSON, "speedscope.app", "a profile for speedscope",
     "have its tool write folded stacks, or convert a sampled one with: jq -r '.shared.frames as "
     "$f | .profiles[] | [.samples, .weights] | transpose[] | \"\\(.[0] | map($f[.].name) | "
     "join(\";\")) \\(.[1])\"' FILE | backstay import -"},
    {ANY_JSON, "\"traceEvents\"", "a Chrome trace",
     "convert it with FlameGraph's stackcollapse-chrome-tracing.py"},
    {ANY_JSON, "\"ph\"", "a Chrome trace",
     "convert it with FlameGraph's stackcollapse-chrome-tracing.py"},
    {ANY_JSON, "\"hitCount\"", "a .cpuprofile of Chrome or Node.js",
     "convert it with: jq -r 'INDEX(.nodes[]; .id) as $n | def fold(s): (s + \";\" + "
     "(.callFrame.functionName | sub(\"^$\"; \"(anonymous)\"))) as $s | \"\\($s) \\(.hitCount)\", "
     "($n[.children[]? | tostring] | fold($s)); $n[.nodes[0].children[] | tostring] | fold(\"\")' "
     "FILE | backstay import -"},
    {ANY_JSON, "\"dhatFileVersion\"", "DHAT's output", "use 'backstay record --heap'"},
    {ANY_JSON, "\"meta\"", "a profile for the Firefox Profiler, as samply writes",
     "import the perf.data or the text of 'perf script' that it was made from, or record with "
     "'backstay record'"},
    {ANY_JSON, "", "JSON", "have its tool write pprof's format or folded stacks"},
    {FILE_MAGIC("<"), "<svg", "a picture or a page", "import the stacks that it was drawn from"},
    {FILE_MAGIC("<!"), "html", "a web page", "import the stacks that it was drawn from"},
    // NOLINTEND(bugprone-suspicious-missing-comma)
};

static uint8_t next_visible(struct cursor *text)
{
    uint8_t byte;
    while (isspace(byte = cursor_u8(text)))
        continue;
    return byte;
}

/* Folded stacks may start with "{main}" or "[unknown]". */
static bool is_json(struct cursor text)
{
    uint8_t byte = next_visible(&text);
    if (byte == '[')
        byte = next_visible(&text);
    return byte == '{' && next_visible(&text) == '"';
}

static bool fits(const struct foreign_format *format, struct cursor start)
{
    size_t size = cursor_left(&start);
    bool has_magic = !format->magic ? is_json(start)
                                    : size >= format->magic_size &&
                                          !memcmp(start.at, format->magic, format->magic_size);
    return has_magic && memmem(start.at, size, format->mark, strlen(format->mark));
}

struct error *foreign_refuse(struct cursor start)
{
    for (const struct foreign_format *format = formats; format < formats + COUNT_OF(formats);
         format++) {
        if (!fits(format, start))
            continue;
        struct error *error = error_new("it is %s", format->what);
        return format->remedy ? error_advise(error, "%s", format->remedy) : error;
    }
    return NULL;
}
