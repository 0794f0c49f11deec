/* A codelet is read once, from start to end, for the instructions that make and drop its frame. */
#include "runtime/hotspot/codelets.h"

#include "base/search.h"
#include "runtime/hotspot/scan.h"

enum { LARGEST_INTERPRETER = 4 << 20, LEAST_CODELET = 16 };

struct stretch {
    uint64_t start;
    enum frame_phase phase;
    int32_t depth; /* from the frame pointer to the stack pointer, while the frame is filled */
};

struct codelet {
    uint64_t start, end;
    VECTOR(struct stretch) stretches; /* empty until it has been read */
};

void codelets_deinit(struct codelets *codelets)
{
    VECTOR_EACH(codelet, &codelets->all)
        vector_deinit(&codelet->stretches);
    vector_deinit(&codelets->all);
}

/* Adds those that have been made since the last time. */
static void list_codelets(struct codelets *codelets, const struct jvm_layout *layout,
                          struct peek *peek)
{
    uint64_t queue = peek_u64(peek, layout->global.interpreter);
    uint64_t start = peek_u64(peek, queue + layout->queue.start);
    uint64_t size = peek_u32(peek, queue + layout->queue.size);
    uint64_t at = codelets->all.count ? vector_last(&codelets->all)->end : start;
    while (at - start < MIN(size, LARGEST_INTERPRETER)) {
        uint32_t own_size = peek_u32(peek, at + layout->codelet.size);
        if (own_size < LEAST_CODELET || at + own_size > start + size)
            return;
        vector_push(&codelets->all, (struct codelet){at, at + own_size});
        at += own_size;
    }
}

static bool copies(const struct decoded *decoded, uint8_t to, uint8_t from)
{
    for (int i = 0; i < decoded->instruction.effect_count; i++) {
        const struct effect *effect = &decoded->effects[i];
        if (effect->kind == EFFECT_SET && effect->reg == to && effect->base == from &&
            effect->index == REGISTER_NONE && effect->offset >= 0)
            return true;
    }
    return false;
}

static enum frame_phase phase_after(const struct arch *arch, enum frame_phase phase,
                                    const struct decoded *decoded)
{
    const struct instruction *instruction = &decoded->instruction;
    bool calls = instruction->control == CONTROL_CALL;
    bool departs = instruction->control == CONTROL_RETURN ||
                   (instruction->control == CONTROL_JUMP && instruction->is_indirect);
    bool enters = copies(decoded, arch->fp, arch->sp), leaves = copies(decoded, arch->sp, arch->fp);
    switch (phase) {
    case PHASE_ENTERING:
        return enters ? PHASE_FILLING : phase;
    case PHASE_FILLING:
        return calls || departs ? PHASE_RUNNING : leaves ? PHASE_LEAVING : phase;
    case PHASE_RUNNING:
        return enters ? PHASE_NESTED : leaves ? PHASE_LEAVING : phase;
    case PHASE_NESTED:
        return leaves ? PHASE_RUNNING : phase;
    default:
        return departs ? PHASE_RUNNING : calls ? PHASE_THROWING : phase;
    }
}

/* The code starts at the first aligned address after the header. How aligned differs, but the gap
 * is blank. */
static uint64_t find_code(const struct jvm_layout *layout, struct peek *peek,
                          const struct codelet *codelet)
{
    uint64_t at = codelet->start + layout->codelet.header_size;
    while (at < codelet->end && !peek_u64(peek, at))
        at += ARCH_WORD_SIZE;
    return at;
}

/* A frame is filled by way of the stack pointer, and is full once that moves by a computed amount.
 * The state has run from where the frame pointer was set. */
static struct stretch stretch_after(struct stretch stretch, const struct decoded *decoded,
                                    struct symbolic *state)
{
    const struct arch *arch = state->arch;
    if (stretch.phase == PHASE_ENTERING)
        symbolic_init(state, arch);
    stretch = (struct stretch){stretch.start + decoded->instruction.size,
                               phase_after(arch, stretch.phase, decoded)};
    if (stretch.phase != PHASE_FILLING)
        return stretch;
    symbolic_apply(state, &decoded->instruction, decoded->effects);
    struct term fp = state->registers[arch->fp], sp = state->registers[arch->sp];
    if (term_comparable(fp, sp))
        stretch.depth = (int32_t)(fp.offset - sp.offset);
    else
        stretch.phase = PHASE_RUNNING;
    return stretch;
}

static void read_codelet(struct codelet *codelet, const struct jvm_layout *layout,
                         const struct arch *arch, struct peek *peek)
{
    char description[64];
    peek_text(peek, peek_u64(peek, codelet->start + layout->codelet.description), description,
              sizeof description);
    struct stretch here = {find_code(layout, peek, codelet),
                           strstr(description, "method entry") ? PHASE_ENTERING : PHASE_RUNNING};
    struct symbolic state = {arch};
    struct decoded decoded;
    while (here.start < codelet->end && jvm_scan_decode(arch, peek, here.start, &decoded)) {
        const struct stretch *last =
            codelet->stretches.count ? vector_last(&codelet->stretches) : NULL;
        if (!last || here.phase != last->phase || here.depth != last->depth)
            vector_push(&codelet->stretches, here);
        here = stretch_after(here, &decoded, &state);
    }
    if (peek->has_failed)
        codelet->stretches.count = 0;
}

struct scanned {
    const struct jvm_machine *machine;
    enum frame_phase phase; /* where the scan starts */
};

/* Without a link register, the interpreter returns by a jump. Some entries, such as that of
 * Math.sqrt, never make a frame. */
static const struct frame_rules *rules_in_entry(const void *context,
                                                const struct crossing *crossing)
{
    const struct jvm_machine *machine = ((const struct scanned *)context)->machine;
    uint8_t fp = machine->arch->fp;
    if (!term_equal(crossing->state->registers[fp], term_register(fp)))
        return &machine->interpreted;
    if (crossing->kind == CROSS_CALL)
        return NULL;
    bool returns = crossing->kind == CROSS_BY_REGISTER && !arch_has_link_register(machine->arch);
    return returns ? &machine->returned : &machine->adapted;
}

/* A loop that has been compiled is entered as if the caller had called that. */
static const struct frame_rules *rules_in_exit(const void *context, const struct crossing *crossing)
{
    const struct scanned *scanned = context;
    const struct jvm_machine *machine = scanned->machine;
    if (crossing->kind == CROSS_CALL)
        return NULL;
    if (crossing->kind != CROSS_BY_REGISTER || arch_has_link_register(machine->arch))
        return &machine->called;
    bool throws = scanned->phase == PHASE_THROWING || crossing->follows_call;
    return throws ? &machine->thrown : &machine->returned;
}

bool codelets_find_rules(struct codelets *codelets, const struct jvm_layout *layout,
                         const struct jvm_machine *machine, struct peek *peek,
                         struct code_address address, enum frame_phase *phase,
                         struct frame_rules *rules)
{
    uint64_t pc = address.link_address;
    if (!codelets->all.count || pc >= vector_last(&codelets->all)->end)
        list_codelets(codelets, layout, peek);
    size_t before = count_at_most(codelets->all.items, codelets->all.count, start, pc);
    struct codelet *codelet = before ? &codelets->all.items[before - 1] : NULL;
    if (!codelet || pc >= codelet->end)
        return false;
    if (!codelet->stretches.count)
        read_codelet(codelet, layout, machine->arch, peek);
    before = count_at_most(codelet->stretches.items, codelet->stretches.count, start, pc);
    if (!before)
        return false;
    const struct stretch *stretch = &codelet->stretches.items[before - 1];
    *phase = stretch->phase;
    *rules = machine->interpreted;
    if (*phase == PHASE_RUNNING || *phase == PHASE_NESTED)
        return *phase == PHASE_RUNNING;
    bool is_entry = *phase == PHASE_ENTERING || *phase == PHASE_FILLING;
    struct jvm_scan scan = {
        .machine = machine,
        .peek = peek,
        .start = codelet->start,
        .end = codelet->end,
        .rules_at = is_entry ? rules_in_entry : rules_in_exit,
        .context = &(struct scanned){machine, *phase},
        .knows_depth = *phase == PHASE_FILLING,
        .depth = stretch->depth,
    };
    return jvm_scan_from(&scan, address, rules) == SCAN_DECIDED;
}
