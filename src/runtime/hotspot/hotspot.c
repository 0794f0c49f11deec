/* Java's HotSpot. All of its frames are on the machine's stack, but compiled ones keep no frame
 * pointer, and the interpreter grows its caller's. So this gives the walk its rows, and then names
 * the frames that the walk found. It names none whose neighbours could not stand beside it.
 *
 *     layout.c    where HotSpot's structures have their fields
 *     blobs.c     the code cache, and the calls that a compiled method has inlined
 *     methods.c   names, files and lines
 *     unloading.c when those may have changed
 *     frames.c    the frames of compiled methods and stubs
 *     codelets.c  the interpreter's frames
 *     scan.c      frames that are half built, for those two
 *     sites.c     all that is known of one address
 *     threads.c   the frame pointers of sleeping threads */
#include "arch/decoder.h"
#include "runtime/hotspot/sites.h"
#include "runtime/hotspot/threads.h"
#include "runtime/reader/compiler.h"

struct hotspot {
    struct jvm_layout_source source;
    enum jvm_layout_state state;
    uint64_t tried_round;
    char obstacle[sizeof((struct runtime_build){0}).obstacle];
    struct jvm_sites sites;
    struct jvm_threads threads;
    enum ending ending; /* of the last stack that was not sound */
    struct runtime_frame frame;
};

static bool recognize(const struct runtime_file *file, struct runtime_build *build)
{
    if (!jvm_machine_init(&(struct jvm_machine){0}, file->arch, 0) || !decoder_for(file->arch))
        snprintf(build->obstacle, sizeof build->obstacle, "Java's frames on %s are not known",
                 file->arch->name);
    return true;
}

static void *open_hotspot(const struct runtime_build *build, const struct runtime_file *file,
                          uint64_t load_bias)
{
    (void)build;
    struct hotspot *hotspot = xcalloc(1, sizeof *hotspot);
    hotspot->source = (struct jvm_layout_source){file, load_bias};
    return hotspot;
}

static void close_hotspot(void *state)
{
    struct hotspot *hotspot = state;
    jvm_sites_deinit(&hotspot->sites);
    vector_deinit(&hotspot->threads.all);
    free(hotspot);
}

static void begin(void *state, uint64_t sample_ns)
{
    ((struct hotspot *)state)->sites.sample_ns = sample_ns;
}

static const char *find_obstacle(const void *state)
{
    const struct hotspot *hotspot = state;
    return hotspot->state == LAYOUT_REFUSED ? hotspot->obstacle : NULL;
}

static enum ending find_ending(const void *state)
{
    return ((const struct hotspot *)state)->ending;
}

static bool get_ready(struct hotspot *hotspot, struct peek *peek)
{
    struct jvm_sites *sites = &hotspot->sites;
    if (hotspot->state == LAYOUT_NOT_YET && hotspot->tried_round != peek->round) {
        hotspot->tried_round = peek->round;
        hotspot->state = jvm_layout_read(&sites->layout, &hotspot->source, peek, hotspot->obstacle,
                                         sizeof hotspot->obstacle);
        if (hotspot->state == LAYOUT_KNOWN &&
            !jvm_sites_start(sites, hotspot->source.file->arch, peek))
            hotspot->state = LAYOUT_NOT_YET;
    }
    jvm_sites_trim(sites);
    return hotspot->state == LAYOUT_KNOWN;
}

/* Java code keeps none of the registers that C expects a call to. */
static void forget_saved_registers(const struct arch *arch, struct row *row)
{
    for (unsigned reg = 0; reg < ARCH_WALKED_REGISTERS; reg++)
        if (arch->callee_saved >> reg & 1 && reg != arch->fp && reg != row->return_column)
            row_set_rule(row, reg, (struct rule){RULE_UNDEFINED});
}

/* A stub that is too long for a scan, such as a cipher's, is left to inference. */
static bool find_row(void *state, struct peek *peek, struct code_address address,
                     struct row_answer *answer)
{
    struct hotspot *hotspot = state;
    struct jvm_sites *sites = &hotspot->sites;
    if (!get_ready(hotspot, peek) ||
        !code_cache_holds(&sites->code_cache, code_address_inside(address)))
        return false;
    const struct jvm_site *site = jvm_sites_find(sites, peek, address);
    if (!site || (site->source == FRAME_UNKNOWN && site->kind == BLOB_STUB))
        return false;
    answer->verdict = site->source >= FRAME_SCANNED ? WALK_ONWARD : WALK_NO_RULE;
    answer->origin = site->source == FRAME_SCANNED ? ROW_INFERRED : ROW_FROM_TABLE;
    jvm_machine_make_row(&sites->machine, &site->rules, &answer->row);
    if (site->enters_java)
        forget_saved_registers(sites->machine.arch, &answer->row);
    return true;
}

static uint64_t find_fp(void *state, struct peek *peek, uint64_t sp)
{
    struct hotspot *hotspot = state;
    return get_ready(hotspot, peek)
               ? jvm_threads_find_fp(&hotspot->threads, &hotspot->sites.layout, peek, sp)
               : 0;
}

/* One stack that is being named. */
struct naming {
    struct hotspot *hotspot;
    struct peek *peek;
    const struct native_stack *stack;
    const struct frame_sink *sink;
    size_t at;

    /* The frame before. */
    enum { CALLEE_OTHER, CALLEE_JAVA, CALLEE_DEOPTIMIZER } callee;
};

static void copy_text(char to[RUNTIME_TEXT_SIZE], const char *text)
{
    size_t length = strnlen(text, RUNTIME_TEXT_SIZE - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

static void add(const struct naming *naming, struct java_call call)
{
    struct runtime_frame *frame = &naming->hotspot->frame;
    copy_text(frame->function, call.function);
    copy_text(frame->file, call.file);
    frame->line = call.line;
    naming->sink->add(naming->sink->context, naming->at, frame);
}

/* Beyond the leaf, only two registers are known. */
static bool evaluate(const struct naming *naming, struct rule rule, uint64_t *value)
{
    const struct native_stack *stack = naming->stack;
    const struct arch *arch = naming->hotspot->sites.machine.arch;
    if (rule.base == arch->sp)
        *value = stack->frames[naming->at].sp;
    else if (rule.base == arch->fp)
        *value = stack->frames[naming->at].fp;
    else if (naming->at || !registers_get(arch, stack->registers, rule.base, value))
        return false;
    *value += rule.offset;
    return rule.kind == RULE_SUM || memory_read(stack->memory, *value, value, sizeof *value);
}

/* A leaf has the address in a register, unless it has just saved that to make a call. */
static bool find_bytecode(const struct naming *naming, const struct jvm_method *method,
                          uint64_t *index)
{
    const struct jvm_machine *machine = &naming->hotspot->sites.machine;
    const struct rule places[] = {rule_sum(machine->bytecode_register, 0),
                                  rule_load(machine->arch->fp, machine->bytecode_slot, 0)};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (evaluate(naming, places[i], index) && (*index -= method->code) < method->code_size)
            return true;
    return false;
}

/* A frame that is being dropped no longer tells its method. */
static bool name_interpreted(const struct naming *naming, const struct jvm_site *site)
{
    struct jvm_sites *sites = &naming->hotspot->sites;
    uint64_t address, index = 0;
    if (site->source < FRAME_SCANNED || site->rules.method.kind == RULE_SAME)
        return true;
    if (!evaluate(naming, site->rules.method, &address))
        return site->phase != PHASE_RUNNING;
    const struct jvm_method *method =
        jvm_methods_find(&sites->methods, &sites->layout, naming->peek, address, sites->sample_ns);
    if (!method || (site->phase == PHASE_RUNNING && method->code_size &&
                    !find_bytecode(naming, method, &index)))
        return false;
    add(naming, (struct java_call){method->function, method->file, jvm_method_line(method, index)});
    return true;
}

static bool name_compiled(const struct naming *naming, const struct jvm_site *site)
{
    struct jvm_sites *sites = &naming->hotspot->sites;
    if (site->is_deoptimized) {
        uint64_t blob = site->blob.address, pc;
        if (!evaluate(naming, rule_load(sites->machine.arch->sp, site->saved_pc_offset, 0), &pc))
            return false;
        site = jvm_sites_find(sites, naming->peek, (struct code_address){pc, true});
        if (!site || site->blob.address != blob)
            return false;
    }
    if (naming->callee == CALLEE_JAVA && site->kind == BLOB_METHOD && !site->has_record)
        return false;
    for (uint32_t i = 0; i < site->call_count; i++)
        add(naming, sites->calls.items[site->first_call + i]);
    return true;
}

/* Only Java calls Java, but for the stubs that are there to. Under the deoptimizer, interpreted
 * frames are not filled in yet, and may hold what earlier ones left. */
static bool name_site(struct naming *naming, const struct jvm_site *site)
{
    enum blob_kind kind = site->kind;
    bool is_java = kind == BLOB_INTERPRETER || site->blob.is_nmethod, is_sound;
    if (kind == BLOB_INTERPRETER)
        is_sound = naming->callee != CALLEE_DEOPTIMIZER && name_interpreted(naming, site);
    else if (is_java)
        is_sound = name_compiled(naming, site);
    else
        is_sound = naming->callee != CALLEE_JAVA || site->enters_java;
    if (!is_sound && kind == BLOB_CONTINUATIONS)
        naming->hotspot->ending = ENDING_FRAMES_ON_HEAP;
    naming->callee = is_java                    ? CALLEE_JAVA
                     : kind == BLOB_DEOPTIMIZER ? CALLEE_DEOPTIMIZER
                                                : CALLEE_OTHER;
    return is_sound;
}

static bool name_frame(struct naming *naming)
{
    struct jvm_sites *sites = &naming->hotspot->sites;
    const struct native_frame *frame = &naming->stack->frames[naming->at];
    struct code_address address = {frame->pc, frame->is_return};
    if (frame->code != CODE_GENERATED ||
        !code_cache_holds(&sites->code_cache, code_address_inside(address))) {
        bool may_have_called = naming->callee != CALLEE_JAVA;
        naming->callee = CALLEE_OTHER;
        return may_have_called;
    }
    const struct jvm_site *site = jvm_sites_find(sites, naming->peek, address);
    return site && name_site(naming, site);
}

/* A stack that ends early has its own reason, and its last frame may lie partly beyond the copy. */
static bool name_frames(void *state, struct peek *peek, const struct native_stack *stack,
                        const struct frame_sink *sink, size_t *sound_count)
{
    struct hotspot *hotspot = state;
    struct naming naming = {hotspot, peek, stack, sink};
    if (!get_ready(hotspot, peek))
        return true;
    hotspot->ending = ENDING_RUNTIME_UNSOUND;
    while (naming.at < stack->count && name_frame(&naming))
        naming.at++;
    *sound_count = naming.at;
    return naming.at == stack->count || (naming.at + 1 == stack->count && !stack->is_whole &&
                                         hotspot->ending == ENDING_RUNTIME_UNSOUND);
}

static const struct compiler compiler = {
    .open = open_hotspot,
    .close = close_hotspot,
    .find_row = find_row,
    .name_frames = name_frames,
    .find_obstacle = find_obstacle,
    .find_ending = find_ending,
    .find_fp = find_fp,
    .begin = begin,
};

const struct runtime runtime_hotspot = {LANGUAGE_JAVA, "gHotSpotVMStructs", .recognize = recognize,
                                        .compiler = &compiler, .binary_name = "jvm"};
