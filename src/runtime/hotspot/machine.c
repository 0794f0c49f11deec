#include "runtime/hotspot/machine.h"

#include <elf.h>

#include "arch/effect.h"
#include "base/macros.h"

enum { WORD = ARCH_WORD_SIZE, CALLER_SP_SLOT = -1 * WORD, METHOD_SLOT = -3 * WORD };

/* Of an architecture's entries, the last that a release has reached counts. */
static const struct convention {
    uint16_t elf_machine;
    unsigned first_release;
    uint8_t bytecode_register, caller_sp_register, throw_pc_register;
    int32_t bytecode_slot;
} conventions[] = {
    {EM_X86_64, 0, 13, 13, 1, -8 * WORD},
    {EM_AARCH64, 0, 22, 13, 3, -9 * WORD},
    {EM_AARCH64, 21, 22, 19, 3, -9 * WORD},
};

static struct frame_rules rules_at_call(const struct arch *arch)
{
    struct frame_rules rules = {rule_sum(arch->sp, arch->entry_row->cfa.offset),
                                rule_load(arch->sp, 0, 0), rule_sum(arch->fp, 0)};
    if (arch_has_link_register(arch))
        rules.pc = rule_sum(arch->entry_row->return_column, 0);
    return rules;
}

/* Every frame ends with the caller's frame pointer and the return address. */
static struct frame_rules rules_below(uint8_t base, int64_t end)
{
    return (struct frame_rules){rule_sum(base, end), rule_load(base, end - WORD, 0),
                                rule_load(base, end - WORD - WORD, 0)};
}

bool jvm_machine_init(struct jvm_machine *machine, const struct arch *arch, unsigned release)
{
    const struct convention *convention = NULL;
    for (size_t i = 0; i < COUNT_OF(conventions); i++)
        if (conventions[i].elf_machine == arch->elf_machine &&
            conventions[i].first_release <= release)
            convention = &conventions[i];
    if (!convention)
        return false;
    *machine = (struct jvm_machine){arch, convention->bytecode_register, convention->bytecode_slot,
                                    convention->throw_pc_register};
    machine->called = machine->adapted = rules_at_call(arch);
    machine->adapted.sp = rule_sum(convention->caller_sp_register, 0);
    machine->linked = machine->interpreted = rules_below(arch->fp, WORD + WORD);
    machine->interpreted.sp = rule_load(arch->fp, CALLER_SP_SLOT, 0);
    machine->interpreted.method = rule_load(arch->fp, METHOD_SLOT, 0);
    machine->returned = machine->thrown = (struct frame_rules){
        rule_sum(arch->sp, 0), rule_sum(REGISTER_SCRATCH, 0), rule_sum(arch->fp, 0)};
    machine->thrown.pc = rule_sum(convention->throw_pc_register, 0);
    machine->popped = machine->thrown;
    machine->popped.pc = rule_load(arch->sp, -WORD, 0);
    return true;
}

struct frame_rules jvm_machine_sized_frame(const struct jvm_machine *machine, uint32_t size)
{
    return rules_below(machine->arch->sp, size);
}

/* A walk is quickest with slots that count from the CFA. */
static void put_rule(struct row *row, uint8_t column, struct rule rule)
{
    if (rule.kind == RULE_SUM && rule.base == column && !rule.offset)
        return;
    if (rule.kind == RULE_LOAD && row->cfa.kind == RULE_SUM && rule.base == row->cfa.base)
        rule = rule_load(BASE_CFA, rule.offset - row->cfa.offset, rule.addend);
    row_set_rule(row, column, rule);
}

void jvm_machine_make_row(const struct jvm_machine *machine, const struct frame_rules *rules,
                          struct row *row)
{
    const struct arch *arch = machine->arch;
    row_copy(row, arch->frame_pointer_row);
    row->cfa = rules->sp;
    row->rule_count = 0;
    put_rule(row, arch->fp, rules->fp);
    put_rule(row, row->return_column, rules->pc);
}
