/* Writes translated code. Most instructions are copied; the rest comes from templates.S. */
#include <string.h>

#include "arch/translator.h"
#include "base/macros.h"

enum {
    PREFIX_FS = 0x64,
    PREFIX_GS = 0x65,
    PREFIX_16_BITS = 0x66,
    PREFIX_SHORT_ADDRESSES = 0x67,
    REX = 0x40,
    REX_W = 0x48,
    OPCODE_STORE = 0x89,
    OPCODE_LOAD = 0x8b,
    OPCODE_LOAD_CONSTANT = 0xb8,
    OPCODE_JUMP = 0xe9,
    MODRM_REG = 0x38,
    MODRM_WITH_SIB = 0x04,
    MODRM_WITH_DISPLACEMENT = 0x80,
    SIB_ABSOLUTE = 0x25,
    JUMP_SIZE = 5,
    /* A processor fetches at least this much at once, and so sees a change within it whole. */
    FETCH_SIZE = 32,
};

struct template
{
    const uint8_t *code;
    struct {
        uint8_t kind, offset;
    } holes[]; /* the last is of no kind, and its offset is the size */
};

extern const struct template template_spill, template_unspill, template_save_flags,
    template_restore_flags, template_push_address, template_load_target, template_pop_more,
    template_count, template_count_keeping_flags, template_site, template_exit,
    template_leave_closed, template_leave_open, template_helper, template_lookup, template_landing,
    template_gate_of_call, template_gate_of_tail_call, template_gate_of_jump,
    template_gate_of_return, template_begin_check, template_compare_code, template_end_check;

struct filling {
    uint32_t first, second;
    uint64_t wide;
    const void *place, *table;
};

typedef uint32_t loose32 __attribute__((aligned(1), may_alias));
typedef uint64_t loose64 __attribute__((aligned(1), may_alias));

static void put(struct code_buffer *code, const void *bytes, size_t size)
{
    memcpy(code->at, bytes, size);
    code->at += size;
}

#define PUT(code, ...) put(code, (const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void set_distance(uint8_t *field, const void *target)
{
    *(loose32 *)field = (const uint8_t *)target - (field + sizeof(uint32_t));
}

static void fill(struct code_buffer *code, const struct template *template, struct filling filling)
{
    size_t count = 0;
    while (template->holes[count].kind <= HOLE_TABLE)
        count++;
    uint8_t *start = code->at;
    put(code, template->code, template->holes[count].offset);
    for (size_t i = 0; i < count; i++) {
        uint8_t *hole = start + template->holes[i].offset, kind = template->holes[i].kind;
        if (kind == HOLE_WIDE)
            *(loose64 *)hole = filling.wide;
        else if (kind == HOLE_PLACE || kind == HOLE_TABLE)
            set_distance(hole, kind == HOLE_PLACE ? filling.place : filling.table);
        else
            *(loose32 *)hole = kind == HOLE_FIRST ? filling.first : filling.second;
    }
}

static void copy(struct code_buffer *code, const struct template *template)
{
    fill(code, template, (struct filling){0});
}

/* Moves between a register and the fast state. */
static void move(struct code_buffer *code, uint8_t opcode, uint8_t number, uint32_t offset)
{
    PUT(code, PREFIX_GS, REX_W | (number >> 3) << 2, opcode, (number & 7) << 3 | MODRM_WITH_SIB,
        SIB_ABSOLUTE);
    put(code, &offset, sizeof offset);
}

static void load_constant(struct code_buffer *code, uint8_t number, uint64_t value)
{
    PUT(code, REX_W | number >> 3, OPCODE_LOAD_CONSTANT | (number & 7));
    put(code, &value, sizeof value);
}

/* For an operand relative to RIP that is out of the translation's reach. */
static uint8_t emit_far(struct code_buffer *code, const struct instruction *instruction)
{
    const struct machine_instruction *raw = &instruction->machine;
    uint8_t modrm = raw->bytes[raw->modrm_offset];
    size_t rest = raw->modrm_offset + 1 + sizeof(uint32_t);
    if (raw->is_plain_lea) {
        uint8_t rex = raw->bytes[raw->modrm_offset - 2];
        load_constant(code, (rex & 4) << 1 | (modrm & MODRM_REG) >> 3, raw->operand);
        return 0;
    }
    bool is_low = raw->operand <= INT32_MAX && !(raw->rex_xb & 2) &&
                  instruction->size < MACHINE_LONGEST_INSTRUCTION;
    if (!is_low) {
        move(code, OPCODE_STORE, raw->spare, SPILLED_OTHER);
        load_constant(code, raw->spare, raw->operand);
    }
    put(code, raw->bytes, raw->modrm_offset);
    if (is_low)
        PUT(code, (modrm & MODRM_REG) | MODRM_WITH_SIB, SIB_ABSOLUTE);
    else
        PUT(code, (modrm & MODRM_REG) | MODRM_WITH_DISPLACEMENT | (raw->spare & 7));
    put(code, &(uint32_t){is_low ? raw->operand : 0}, sizeof(uint32_t));
    put(code, raw->bytes + rest, instruction->size - rest);
    if (is_low)
        return 0;
    move(code, OPCODE_LOAD, raw->spare, SPILLED_OTHER);
    return raw->spare + 1;
}

uint8_t machine_emit_instruction(struct code_buffer *code, const struct instruction *instruction)
{
    const struct machine_instruction *raw = &instruction->machine;
    if (instruction->flow == FLOW_UNKNOWN) {
        PUT(code, 0x0f, 0x0b); /* ud2 */
        return 0;
    }
    int64_t distance = raw->operand - (uintptr_t)(code->at + instruction->size);
    if (raw->is_relative && distance != (int32_t)distance)
        return emit_far(code, instruction);
    uint8_t *start = code->at;
    put(code, raw->bytes, instruction->size);
    if (raw->is_relative)
        *(loose32 *)(start + raw->modrm_offset + 1) = distance;
    return 0;
}

/* Loads the operand of an indirect jump or call into RCX. */
static void load_target(struct code_buffer *code, const struct instruction *instruction)
{
    const struct machine_instruction *raw = &instruction->machine;
    if (raw->is_relative)
        fill(code, &template_load_target, (struct filling){.wide = raw->operand});
    if (raw->has_fs)
        PUT(code, PREFIX_FS);
    if (raw->has_short_addresses)
        PUT(code, PREFIX_SHORT_ADDRESSES);
    if (raw->is_relative) {
        PUT(code, REX_W, OPCODE_LOAD, RCX << 3 | RCX);
        return;
    }
    PUT(code, REX_W | raw->rex_xb, OPCODE_LOAD,
        (raw->bytes[raw->modrm_offset] & ~MODRM_REG) | RCX << 3);
    put(code, raw->bytes + raw->modrm_offset + 1, instruction->size - raw->modrm_offset - 1);
}

/* Whatever can fault comes before the flags and the stack pointer change. */
uint8_t machine_emit_transfer(struct code_buffer *code, const struct instruction *instruction)
{
    enum flow flow = instruction->flow;
    copy(code, &template_spill);
    if (flow == FLOW_INDIRECT_CALL || flow == FLOW_INDIRECT_JUMP)
        load_target(code, instruction);
    if (flow == FLOW_CALL || flow == FLOW_INDIRECT_CALL)
        fill(code, &template_push_address,
             (struct filling){.wide = instruction->address + instruction->size});
    if (flow == FLOW_RETURN)
        PUT(code, 0x58 | RCX); /* pop */
    if (instruction->machine.pops)
        fill(code, &template_pop_more, (struct filling){instruction->machine.pops});
    copy(code, &template_save_flags);
    return MACHINE_BORROWED_USUALLY;
}

/* Pads so that the last five of the next `size` bytes are fetched together. */
static void align_link(struct code_buffer *code, size_t size)
{
    static const uint8_t nops[][4] = {{0x90}, {0x66, 0x90}, {0x0f, 0x1f}, {0x0f, 0x1f, 0x40}};
    size_t room = FETCH_SIZE - ((uintptr_t)code->at + size - JUMP_SIZE) % FETCH_SIZE;
    if (room < JUMP_SIZE)
        put(code, nops[room - 1], room);
}

uint8_t *machine_emit_link(struct code_buffer *code, const struct instruction *instruction)
{
    const struct machine_instruction *raw = instruction ? &instruction->machine : NULL;
    bool is_branch = raw && instruction->flow == FLOW_BRANCH;
    if (is_branch && raw->opcode < 0xe0) {
        align_link(code, JUMP_SIZE + 1);
        PUT(code, 0x0f, 0x80 | (raw->opcode & 0xf), 0, 0, 0, 0);
        return code->at - JUMP_SIZE;
    }
    if (is_branch) { /* LOOP and JRCXZ have only short forms */
        align_link(code, JUMP_SIZE + 4 + raw->has_short_addresses);
        if (raw->has_short_addresses)
            PUT(code, PREFIX_SHORT_ADDRESSES);
        PUT(code, raw->opcode, 2, 0xeb, JUMP_SIZE);
    } else {
        if (raw && raw->aborts) /* as a transaction always may */
            PUT(code, OPCODE_LOAD_CONSTANT | RAX, 0, 0, 0, 0);
        align_link(code, JUMP_SIZE);
    }
    PUT(code, OPCODE_JUMP, 0, 0, 0, 0);
    return code->at - JUMP_SIZE;
}

/* A jump to the next instruction becomes a NOP, which is faster. */
void machine_link(uint8_t *link, const uint8_t *target)
{
    static const uint8_t nop[JUMP_SIZE] = {0x0f, 0x1f, 0x44};
    size_t before = MAX((uintptr_t)link % FETCH_SIZE, FETCH_SIZE - 8) - (FETCH_SIZE - 8);
    volatile loose64 *word = (loose64 *)(link - before);
    uint64_t value = *word;
    uint8_t *bytes = (uint8_t *)&value + before;
    bool is_jump = *bytes == OPCODE_JUMP || *bytes == nop[0];
    if (is_jump)
        *bytes = OPCODE_JUMP;
    *(loose32 *)(bytes + 1) = target - (link + JUMP_SIZE);
    if (is_jump && target == link + JUMP_SIZE)
        memcpy(bytes, nop, sizeof nop);
    *word = value;
}

void machine_emit_jump(struct code_buffer *code, const uint8_t *target)
{
    PUT(code, OPCODE_JUMP, 0, 0, 0, 0);
    set_distance(code->at - sizeof(uint32_t), target);
}

void machine_emit_open(struct code_buffer *code)
{
    copy(code, &template_spill);
    copy(code, &template_save_flags);
}

void machine_emit_close(struct code_buffer *code, bool needs_flags)
{
    if (needs_flags)
        copy(code, &template_restore_flags);
    copy(code, &template_unspill);
}

void machine_emit_count(struct code_buffer *code, uint32_t counter, uint32_t instructions,
                        bool needs_flags)
{
    fill(code, needs_flags ? &template_count_keeping_flags : &template_count,
         (struct filling){FAST_SIZE + counter * sizeof(uint64_t), instructions});
}

void machine_emit_site(struct code_buffer *code, uint32_t site)
{
    fill(code, &template_site, (struct filling){site});
}

void machine_emit_log(struct code_buffer *code, uint8_t register_number, uint32_t position)
{
    move(code, OPCODE_STORE, register_number, FAST_LOGGED + position * sizeof(uint64_t));
}

void machine_emit_helper(struct code_buffer *code, uint32_t exit)
{
    fill(code, &template_helper, (struct filling){exit});
}

void machine_emit_leave(struct code_buffer *code, uint32_t exit, bool is_open)
{
    if (exit)
        fill(code, &template_exit, (struct filling){exit});
    copy(code, is_open ? &template_leave_open : &template_leave_closed);
}

void machine_emit_lookup(struct code_buffer *code, const uint8_t *base, const uint32_t *table)
{
    fill(code, &template_lookup, (struct filling){.place = base, .table = table});
}

void machine_emit_landing(struct code_buffer *code, uint64_t address, const uint8_t *otherwise)
{
    fill(code, &template_landing, (struct filling){.wide = address, .place = otherwise});
}

void machine_emit_gate(struct code_buffer *code, enum arrival arrival, uint32_t function,
                       bool is_entry, const uint8_t *otherwise)
{
    const struct template *gate = arrival == ARRIVAL_CALL     ? &template_gate_of_call
                                  : arrival == ARRIVAL_RETURN ? &template_gate_of_return
                                  : is_entry                  ? &template_gate_of_tail_call
                                                              : &template_gate_of_jump;
    fill(code, gate,
         (struct filling){function, function * CONTEXT_FUNCTION_FACTOR, .place = otherwise});
}

/* Compares 8, 4, 2 or 1 bytes. */
static void compare_code(struct code_buffer *code, uint64_t address, size_t size,
                         const uint8_t *otherwise)
{
    uint64_t expected = 0;
    memcpy(&expected, (const void *)address, size);
    if (size < 4)
        PUT(code, OPCODE_LOAD_CONSTANT | RAX, 0, 0, 0, 0);
    PUT(code, size == 8 ? REX_W : size == 2 ? PREFIX_16_BITS : REX, size == 1 ? 0xa0 : 0xa1);
    put(code, &address, sizeof address);
    fill(code, &template_compare_code, (struct filling){.wide = -expected, .place = otherwise});
}

void machine_emit_check(struct code_buffer *code, uint64_t address, size_t size,
                        const uint8_t *otherwise)
{
    uint8_t *skip = machine_emit_link(code, NULL);
    const uint8_t *changed = code->at;
    copy(code, &template_end_check);
    machine_emit_jump(code, otherwise);
    machine_link(skip, code->at);
    copy(code, &template_begin_check);
    /* The loads are aligned, since the program may have set the flag that checks for that. */
    for (size_t step; size; address += step, size -= step) {
        for (step = sizeof(uint64_t); address % step || step > size;)
            step /= 2;
        compare_code(code, address, step, changed);
    }
    copy(code, &template_end_check);
}
