#include "count/engine/translator.h"

#include "count/engine/regions.h"
#include "count/engine/simulator.h"
#include "count/engine/stretches.h"

/* What lies behind a branch may never run, so a block does not go far past them. */
enum { MOST_BRANCHES = 4, MOST_LOGS_OF_INSTRUCTION = 5 };

/* A block on its way to being emitted. */
struct draft {
    struct code_view view;
    uint64_t address;
    bool is_simulated;
    size_t count;
    struct instruction instructions[COUNTS_LONGEST_STRETCH];
    struct block *block;
    struct simulation_plan simulation;
};

static bool is_simulating(void)
{
    return counts_simulates(&settings) && frames_are_instrumented;
}

static void decode(void *context)
{
    struct draft *draft = context;
    const struct code_view *view = &draft->view;
    bool wants_accesses = view->may_change || (draft->is_simulated && settings.simulates_caches);
    unsigned branches = 0, logs = 0;
    for (uint64_t at = draft->address;
         at < view->function_end && draft->count < COUNTS_LONGEST_STRETCH;) {
        struct instruction *instruction = &draft->instructions[draft->count];
        if (!machine_decode(view->start, at, view->end, wants_accesses, instruction))
            return;
        /* These are told of only when they are reached. */
        if (draft->count && instruction->flow >= FLOW_UNKNOWN)
            return;
        draft->count++;
        at += instruction->size;
        logs +=
            2 * instruction->access_count + (instruction->repeat_register != MACHINE_NO_REGISTER);
        if (instruction->flow > FLOW_BRANCH ||
            logs + MOST_LOGS_OF_INSTRUCTION > SIMULATOR_MOST_LOGS ||
            (instruction->flow == FLOW_BRANCH && ++branches == MOST_BRANCHES) ||
            (view->may_change && instruction->may_write_code))
            return;
    }
}

/* Code that may change may come to need them. */
static bool needs_flags(const struct draft *draft)
{
    unsigned left = MACHINE_FLAGS;
    for (size_t i = 0; i < draft->count && left; i++) {
        const struct instruction *instruction = &draft->instructions[i];
        if (instruction->flags_read & left || instruction->flow != FLOW_ONWARD)
            return true;
        left &= ~instruction->flags_replaced;
    }
    return left || draft->view.may_change;
}

static void report_if_odd(const struct draft *draft)
{
    const struct instruction *first = draft->instructions;
    if (first->flow < FLOW_UNKNOWN)
        return;
    char text[COUNTS_TEXT_SIZE] = "";
    own_append(text, sizeof text, first->name ?: "the instruction");
    own_append(text, sizeof text, " at 0x");
    own_append_number(text, sizeof text, first->address - draft->view.load_bias, 16);
    if (first->flow == FLOW_REFUSED)
        connection_refuse(OBSTACLE_INSTRUCTION, text);
    connection_report(OBSTACLE_UNKNOWN_INSTRUCTION, text);
}

static struct block *draft_block(struct thread *thread, uint64_t address, struct draft *draft)
{
    draft->address = address;
    draft->count = 0;
    draft->is_simulated = is_simulating();
    if (!regions_view(thread, address, &draft->view))
        return NULL;
    machine_with_decoder(decode, draft);
    if (!draft->count)
        return NULL;
    report_if_odd(draft);
    struct block *block =
        cache_allocate(sizeof *block + draft->count * sizeof *block->translations);
    block->address = address;
    block->stretch.link_address = address - draft->view.load_bias;
    block->stretch.image = draft->view.image;
    block->stretch.length = draft->count;
    block->destination = draft->view.destination;
    block->needs_flags = needs_flags(draft);
    for (size_t i = 0; i < draft->count; i++) {
        block->stretch.sizes[i / 2] |= draft->instructions[i].size << i % 2 * 4;
        block->size += draft->instructions[i].size;
    }
    return draft->block = block;
}

/* Returns the way to the dispatcher. */
static const uint8_t *emit_way_out(const struct exit *exit, bool is_open)
{
    const uint8_t *start = cache_cold.at;
    machine_emit_leave(&cache_cold, cache_number(exit), is_open);
    return start;
}

static struct exit *add_exit(struct block *block, enum exit_kind kind)
{
    struct exit *exit = cache_allocate(sizeof *exit);
    exit->block = block;
    exit->kind = kind;
    return exit;
}

/* One that is taken after the first `length` instructions. */
static struct exit *add_exit_after(const struct draft *draft, enum exit_kind kind, unsigned length,
                                   uint64_t target)
{
    const struct simulation_plan *plan = &draft->simulation;
    struct exit *exit = add_exit(draft->block, kind);
    exit->target = target;
    exit->length = length;
    exit->flow = draft->instructions[length - 1].flow;
    exit->steps = plan->steps;
    exit->step_count = plan->step_count;
    exit->reads = plan->reads;
    exit->writes = plan->writes;
    exit->branches = plan->branches;
    return exit;
}

static void emit_link(struct exit *exit, const struct instruction *instruction)
{
    exit->link = machine_emit_link(&cache_hot, instruction);
    exit->unlinked = emit_way_out(exit, exit->kind == EXIT_CALL);
    machine_link(exit->link, exit->unlinked);
}

uint32_t translator_counter(struct exit *exit)
{
    bool is_indirect = exit->kind == EXIT_INDIRECT && exit->flow != FLOW_RETURN &&
                       exit->block->steps && settings.simulates_branches;
    if (!exit->counter)
        exit->counter = stretches_counter(&exit->block->stretch, exit->length, is_indirect) + 1;
    return exit->counter - 1;
}

/* Open. */
static void emit_accounting(struct exit *exit)
{
    if (exit->block->steps)
        machine_emit_helper(&cache_hot, cache_number(exit));
    machine_emit_count(&cache_hot, translator_counter(exit), exit->length, false);
}

/* For a call, a return or an indirect jump, which has been made. */
static void emit_after_transfer(const struct draft *draft, const struct instruction *instruction)
{
    enum flow flow = instruction->flow;
    struct exit *exit = add_exit_after(draft, flow == FLOW_CALL ? EXIT_CALL : EXIT_INDIRECT,
                                       draft->count, instruction->target);
    emit_accounting(exit);
    bool is_call = flow == FLOW_CALL || flow == FLOW_INDIRECT_CALL;
    if (flow != FLOW_RETURN)
        machine_emit_site(&cache_hot, is_call ? stretches_site(&draft->block->stretch) : 0);
    if (flow == FLOW_CALL)
        emit_link(exit, NULL);
    else
        cache_emit_lookup(is_call               ? ARRIVAL_CALL
                          : flow == FLOW_RETURN ? ARRIVAL_RETURN
                                                : ARRIVAL_JUMP);
}

static void emit_instruction(struct draft *draft, unsigned index)
{
    const struct instruction *instruction = &draft->instructions[index];
    uint8_t *borrowed = &draft->block->translations[index].borrowed;
    struct exit *exit;
    switch (instruction->flow) {
    case FLOW_ONWARD:
    case FLOW_UNKNOWN:
        *borrowed = machine_emit_instruction(&cache_hot, instruction);
        break;
    case FLOW_BRANCH:
    case FLOW_JUMP:
        exit = add_exit_after(draft, EXIT_EDGE, index + 1, instruction->target);
        exit->is_taken = instruction->flow == FLOW_BRANCH;
        emit_link(exit, instruction);
        break;
    case FLOW_CALL:
    case FLOW_INDIRECT_CALL:
    case FLOW_INDIRECT_JUMP:
    case FLOW_RETURN:
        *borrowed = machine_emit_transfer(&cache_hot, instruction);
        emit_after_transfer(draft, instruction);
        break;
    default:
        exit = add_exit_after(draft, EXIT_SPECIAL, index + 1,
                              instruction->address + instruction->size);
        machine_emit_leave(&cache_hot, cache_number(exit), false);
    }
}

static void emit_body(struct draft *draft)
{
    struct block *block = draft->block;
    block->body = cache_hot.at;
    draft->simulation = (struct simulation_plan){0};
    if (draft->is_simulated)
        simulator_begin_plan(&draft->simulation, block, draft->instructions, draft->count);
    if (draft->view.may_change)
        machine_emit_check(&cache_hot, block->address, block->size,
                           emit_way_out(add_exit(block, EXIT_CHANGED), false));
    for (unsigned i = 0; i < draft->count; i++) {
        if (draft->is_simulated)
            simulator_plan(&draft->simulation, block, i, &draft->instructions[i]);
        block->translations[i].offset = cache_hot.at - block->body;
        emit_instruction(draft, i);
        if (draft->is_simulated)
            simulator_plan_after(&draft->simulation, &draft->instructions[i]);
    }
    if (draft->instructions[draft->count - 1].flow <= FLOW_BRANCH)
        emit_link(add_exit_after(draft, EXIT_EDGE, draft->count, block->address + block->size),
                  NULL);
    block->body_size = cache_hot.at - block->body;
    cache_add(block);
}

/* These two leave out the jump to what will be emitted next. */
static void emit_way_to_body(const struct block *block)
{
    if (block->body)
        machine_emit_jump(&cache_hot, block->body);
}

static void emit_way_to_gate(struct block *block, enum arrival arrival)
{
    const struct destination *destination = &block->destination;
    if (block->gates[arrival]) {
        machine_emit_jump(&cache_hot, block->gates[arrival]);
        return;
    }
    block->gates[arrival] = cache_hot.at;
    if (arrival != ARRIVAL_PLAIN) {
        struct exit *exit = add_exit(block, EXIT_GATE);
        exit->arrival = arrival;
        const uint8_t *otherwise = emit_way_out(exit, true);
        if (destination->toggles && arrival != ARRIVAL_RETURN &&
            (destination->is_entry || arrival == ARRIVAL_CALL))
            machine_emit_jump(&cache_hot, otherwise);
        else
            machine_emit_gate(&cache_hot, arrival, destination->function, destination->is_entry,
                              otherwise);
    }
    machine_emit_close(&cache_hot, block->needs_flags);
    emit_way_to_body(block);
}

/* A call within a function is no call to it: it only fetches an address, or guards a jump. */
enum arrival translator_arrival(const struct exit *exit, uint32_t left_function, uint64_t left_end,
                                const struct block *block)
{
    const struct destination *destination = &block->destination;
    bool stays = destination->function == left_function;
    if (exit->kind == EXIT_EDGE)
        return stays ? ARRIVAL_PLAIN : ARRIVAL_JUMP;
    if (exit->kind != EXIT_CALL)
        return exit->arrival;
    bool is_bounded = left_function >= FUNCTION_FIRST_REAL;
    return stays && (is_bounded ? !destination->is_entry : block->address == left_end)
               ? ARRIVAL_PLAIN
               : ARRIVAL_CALL;
}

/* Returns where the exit should lead. */
static const uint8_t *emit_connection(struct exit *exit, struct block *block)
{
    const uint8_t *start = cache_hot.at;
    if (exit->kind == EXIT_LOOKUP) {
        machine_emit_landing(&cache_hot, block->address,
                             cache_landing(exit->arrival, block->address));
        emit_way_to_gate(block, exit->arrival);
        return start;
    }
    const struct block *left = exit->block;
    enum arrival arrival =
        translator_arrival(exit, left->destination.function, left->address + left->size, block);
    if (exit->kind == EXIT_CALL && block->gates[arrival])
        return block->gates[arrival];
    if (exit->kind == EXIT_EDGE && arrival == ARRIVAL_PLAIN && !left->steps) {
        machine_emit_count(&cache_hot, translator_counter(exit), exit->length, block->needs_flags);
        emit_way_to_body(block);
        return start;
    }
    if (exit->kind == EXIT_EDGE) {
        machine_emit_open(&cache_hot);
        emit_accounting(exit);
    }
    if (arrival == ARRIVAL_JUMP)
        machine_emit_site(&cache_hot, SITE_OF_DIRECT_JUMP);
    emit_way_to_gate(block, arrival);
    return start;
}

struct block *translator_follow(struct thread *thread, struct exit *exit, uint64_t address)
{
    struct draft draft;
    struct block *block = cache_find(address), *known = block;
    if (!block && !(block = draft_block(thread, address, &draft)))
        return NULL;
    const uint8_t *connection = exit && !exit->is_linked ? emit_connection(exit, block) : NULL;
    if (!known)
        emit_body(&draft);
    if (connection && exit->kind == EXIT_LOOKUP)
        cache_set_landing(exit->arrival, address, connection);
    else if (connection)
        cache_link(exit, block, connection);
    return block;
}
