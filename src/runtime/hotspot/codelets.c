/* A codelet is read once, from start to end, for the instructions that make and drop its frame. */
#include "runtime/hotspot/codelets.h"

#include "base/search.h"
#include "runtime/hotspot/scan.h"

enum { LARGEST_INTERPRETER = 4 << 20, LEAST_CODELET = 16 };

struct stretch {
    uint64_t start;
    enum frame_phase phase;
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

static void read_codelet(struct codelet *codelet, const struct jvm_layout *layout,
                         const struct arch *arch, struct peek *peek)
{
    char description[64];
    peek_text(peek, peek_u64(peek, codelet->start + layout->codelet.description), description,
              sizeof description);
    enum frame_phase phase = strstr(description, "method entry") ? PHASE_ENTERING : PHASE_RUNNING;
    vector_push(&codelet->stretches, (struct stretch){codelet->start, phase});
    struct decoded decoded;
    for (uint64_t at = find_code(layout, peek, codelet);
         at < codelet->end && jvm_scan_decode(arch, peek, at, &decoded);) {
        at += decoded.instruction.size;
        phase = phase_after(arch, phase, &decoded);
        if (phase != vector_last(&codelet->stretches)->phase)
            vector_push(&codelet->stretches, (struct stretch){at, phase});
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
    const struct scanned *scanned = context;
    const struct jvm_machine *machine = scanned->machine;
    uint8_t fp = machine->arch->fp;
    if (scanned->phase == PHASE_FILLING ||
        !term_equal(crossing->state->registers[fp], term_register(fp)))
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
    *phase = codelet->stretches.items[before - 1].phase;
    *rules = machine->interpreted;
    if (*phase == PHASE_RUNNING || *phase == PHASE_NESTED)
        return *phase == PHASE_RUNNING;
    bool is_entry = *phase == PHASE_ENTERING || *phase == PHASE_FILLING;
    struct jvm_scan scan = {machine,
                            peek,
                            codelet->start,
                            codelet->end,
                            is_entry ? rules_in_entry : rules_in_exit,
                            &(struct scanned){machine, *phase}};
    return jvm_scan_from(&scan, address, rules) == SCAN_DECIDED;
}
