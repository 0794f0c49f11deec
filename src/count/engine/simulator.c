#include "count/engine/simulator.h"

#include "count/engine/stretches.h"

enum { HISTORY_BITS = 7, ADDRESS_BITS = 7, INDIRECT_TARGETS = 512 };

/* Positions in the log. The first always holds 0. */
enum { LOGGED_NOTHING, LOGGED_THREAD_POINTER, FIRST_LOGGED };

enum step_kind { STEP_FETCH, STEP_READ, STEP_WRITE, STEP_BRANCH, STEP_REPEAT };

/* Its address is made as an access's is, of logged values. A STEP_REPEAT is followed by `size`
 * accesses, and has logged: its count at `base`, what is left of that at `index`, and after this
 * where the last access has ended. */
struct simulated_step {
    uint64_t displacement;
    uint8_t kind, base, index, shift;
    uint8_t size, instruction;
};

/* Each set has its lines in the order of their use. The latest are kept together, since most
 * accesses are to one of them, and need nothing else. */
struct cache {
    uint64_t *latest, *older;
    uint64_t set_mask;
    uint32_t older_ways, line_bits;
};

struct simulator {
    struct cache caches[CACHE_KINDS];
    size_t line_count;
    uint64_t history;
    uint8_t predictions[1 << (HISTORY_BITS + ADDRESS_BITS)]; /* 2 and 3 say "taken" */
    uint64_t targets[INDIRECT_TARGETS];
    uint64_t lines[];
};

struct simulator *simulator_create(void)
{
    if (!counts_simulates(&settings))
        return NULL;
    size_t count = 0;
    for (size_t i = 0; i < CACHE_KINDS; i++)
        count += settings.caches[i].size / settings.caches[i].line_size;
    struct simulator *simulator = xcalloc(1, sizeof *simulator + count * sizeof(uint64_t));
    for (size_t i = 0; i < CACHE_KINDS; i++) {
        struct cache_shape shape = settings.caches[i];
        uint64_t *lines = simulator->lines + simulator->line_count;
        size_t sets = shape.size / shape.line_size / shape.ways;
        simulator->caches[i] = (struct cache){lines, lines + sets, sets - 1, shape.ways - 1,
                                              __builtin_ctz(shape.line_size)};
        simulator->line_count += sets * shape.ways;
    }
    return simulator;
}

void simulator_empty_caches(struct simulator *simulator)
{
    for (size_t i = 0; i < simulator->line_count; i++)
        simulator->lines[i] = 0;
}

static ALWAYS_INLINE bool misses_line(const struct cache *cache, uint64_t line)
{
    uint64_t set = line & cache->set_mask, moved = cache->latest[set];
    uint64_t *way = cache->older + set * cache->older_ways, *end = way + cache->older_ways;
    cache->latest[set] = line;
    for (; moved != line; way++) {
        if (way == end)
            return true;
        uint64_t found = *way;
        *way = moved;
        moved = found;
    }
    return false;
}

/* An access to two lines misses once at most. */
static ALWAYS_INLINE bool misses(const struct cache *cache, uint64_t address, unsigned size)
{
    uint64_t first = address >> cache->line_bits, last = (address + size - 1) >> cache->line_bits;
    bool has_missed = misses_line(cache, first);
    return (last != first && misses_line(cache, last)) || has_missed;
}

static ALWAYS_INLINE void count(struct thread *thread, const struct block *block,
                                const struct simulated_step *step, unsigned which,
                                enum count_event event, uint64_t times)
{
    uint32_t *counter = &block->step_counters[step - block->steps][which];
    if (!*counter)
        *counter = stretches_event_counter(&block->stretch, step->instruction, event) + 1;
    thread->fast->counters[*counter - 1] += times;
    context_at(thread->fast->context)->events[event] += times;
}

static __attribute__((noinline)) void miss(struct thread *thread, const struct block *block,
                                           const struct simulated_step *step, uint64_t address)
{
    count(thread, block, step, 1, COUNT_FETCH_MISSES + step->kind, 1);
    if (misses(&thread->simulator->caches[CACHE_LAST], address, step->size))
        count(thread, block, step, 2, COUNT_LAST_FETCH_MISSES + step->kind, 1);
}

static __attribute__((noinline)) void repeat(struct thread *thread, const struct block *block,
                                             struct simulated_step *head)
{
    const uint64_t *logged = thread->fast->logged;
    struct simulated_step *last = head + head->size;
    uint64_t times = logged[head->base] - logged[head->index];
    int64_t direction = logged[head->index + 1] < logged[last->base] ? -1 : 1;
    for (uint64_t i = 0; i < times; i++)
        for (struct simulated_step *step = head + 1; step <= last; step++) {
            uint64_t address = logged[step->base] + direction * i * step->size;
            if (misses(&thread->simulator->caches[CACHE_DATA], address, step->size))
                miss(thread, block, step, address);
        }
    for (struct simulated_step *step = head + 1; step <= last; step++)
        count(thread, block, step, 0, COUNT_READS + step->kind - STEP_READ, times);
}

static ALWAYS_INLINE void predict(struct thread *thread, const struct block *block,
                                  struct simulated_step *step, bool is_taken)
{
    struct simulator *simulator = thread->simulator;
    uint8_t *prediction =
        &simulator->predictions[simulator->history % (1 << HISTORY_BITS) << ADDRESS_BITS |
                                step->displacement % (1 << ADDRESS_BITS)];
    if ((*prediction >= 2) != is_taken)
        count(thread, block, step, 1, COUNT_BRANCH_MISSES, 1);
    *prediction += is_taken ? *prediction < 3 : -(*prediction > 0);
    simulator->history = simulator->history << 1 | is_taken;
}

static void predict_target(struct thread *thread, const struct exit *exit, uint64_t target)
{
    struct simulated_step *step = &exit->steps[exit->step_count];
    uint64_t *predicted = &thread->simulator->targets[step->displacement % INDIRECT_TARGETS];
    context_at(thread->fast->context)->events[COUNT_INDIRECT_BRANCHES]++;
    if (*predicted != target)
        count(thread, exit->block, step, 1, COUNT_INDIRECT_MISSES, 1);
    *predicted = target;
}

void simulator_run(struct thread *thread, const struct exit *exit, uint64_t target)
{
    const struct block *block = exit->block;
    uint64_t *logged = thread->fast->logged, *events = context_at(thread->fast->context)->events;
    logged[LOGGED_THREAD_POINTER] = thread->machine.thread_pointer;
    events[COUNT_READS] += exit->reads;
    events[COUNT_WRITES] += exit->writes;
    events[COUNT_BRANCHES] += exit->branches;
    const struct cache *caches = thread->simulator->caches;
    for (struct simulated_step *step = exit->steps, *end = step + exit->step_count; step < end;
         step++) {
        if (LIKELY(step->kind < STEP_BRANCH)) {
            uint64_t address =
                step->displacement + logged[step->base] + (logged[step->index] << step->shift);
            if (!LIKELY(!misses(&caches[step->kind != STEP_FETCH], address, step->size)))
                miss(thread, block, step, address);
        } else if (step->kind == STEP_BRANCH) {
            predict(thread, block, step, exit->is_taken && step + 1 == end);
        } else {
            repeat(thread, block, step);
            step += step->size;
        }
    }
    if (settings.simulates_branches && exit->kind == EXIT_INDIRECT && exit->flow != FLOW_RETURN)
        predict_target(thread, exit, target);
}

void simulator_help(struct machine_thread *machine, uint32_t exit, uint64_t target)
{
    simulator_run(thread_of(machine), cache_record(exit), target);
}

struct exit simulator_partial_exit(const struct block *block, unsigned length)
{
    struct exit exit = {(struct block *)block, block->steps, .length = length};
    for (unsigned i = 0; i < length; i++) {
        exit.reads += block->stretch.reads >> i & 1;
        exit.writes += block->stretch.writes >> i & 1;
        exit.branches += block->stretch.branches >> i & 1;
    }
    while (block->steps && block->steps[exit.step_count].instruction < length)
        exit.step_count++;
    return exit;
}

/* The steps end with one that is not run as the others are: that of an indirect transfer. */
void simulator_begin_plan(struct simulation_plan *plan, struct block *block,
                          const struct instruction *instructions, size_t count)
{
    const struct instruction *last = &instructions[count - 1];
    size_t most = 2 +
                  (last->address + last->size - instructions->address) /
                      settings.caches[CACHE_CODE].line_size +
                  1;
    for (size_t i = 0; i < count; i++)
        most += instructions[i].access_count + (instructions[i].flow == FLOW_BRANCH) +
                (instructions[i].repeat_register != MACHINE_NO_REGISTER);
    *plan = (struct simulation_plan){cache_allocate(most * sizeof *plan->steps),
                                     .logged_count = FIRST_LOGGED, .fetched_line = UINT64_MAX};
    block->steps = plan->steps;
    block->step_counters = cache_allocate(most * sizeof *block->step_counters);
    plan->positions[MACHINE_THREAD_POINTER] = LOGGED_THREAD_POINTER;
}

static uint8_t log_anew(struct simulation_plan *plan, uint8_t number)
{
    machine_emit_log(&cache_hot, number, plan->logged_count);
    return plan->positions[number] = plan->logged_count++;
}

static uint8_t position_of(struct simulation_plan *plan, uint8_t number)
{
    return plan->positions[number] || number == MACHINE_NO_REGISTER ? plan->positions[number]
                                                                    : log_anew(plan, number);
}

static void plan_accesses(struct simulation_plan *plan, struct block *block, unsigned index,
                          const struct instruction *instruction)
{
    uint32_t longest =
        MIN(settings.caches[CACHE_DATA].line_size, settings.caches[CACHE_LAST].line_size);
    bool repeats = instruction->repeat_register != MACHINE_NO_REGISTER;
    if (repeats)
        plan->steps[plan->step_count++] =
            (struct simulated_step){0, STEP_REPEAT, position_of(plan, instruction->repeat_register),
                                    .size = instruction->access_count, index};
    for (size_t i = 0; i < instruction->access_count; i++) {
        const struct access *access = &instruction->accesses[i];
        plan->steps[plan->step_count++] = (struct simulated_step){
            access->displacement,
            access->is_write ? STEP_WRITE : STEP_READ,
            position_of(plan, access->base),
            position_of(plan, access->index),
            access->shift,
            MIN(access->size, MIN(longest, UINT8_MAX)),
            index,
        };
        uint32_t *mask = access->is_write ? &block->stretch.writes : &block->stretch.reads;
        if (repeats || *mask >> index & 1)
            continue;
        *mask |= 1U << index;
        *(access->is_write ? &plan->writes : &plan->reads) += 1;
    }
}

void simulator_plan(struct simulation_plan *plan, struct block *block, unsigned index,
                    const struct instruction *instruction)
{
    uint64_t address = instruction->address;
    if (settings.simulates_caches) {
        uint32_t line_size = settings.caches[CACHE_CODE].line_size;
        uint64_t last_line = (address + instruction->size - 1) / line_size;
        /* The line that was just fetched can neither miss nor become any more recent. */
        uint64_t start =
            address / line_size == plan->fetched_line ? last_line * line_size : address;
        if (last_line != plan->fetched_line)
            plan->steps[plan->step_count++] = (struct simulated_step){
                start, STEP_FETCH, .size = instruction->size - (start - address), index};
        plan->fetched_line = last_line;
        plan_accesses(plan, block, index, instruction);
    }
    if (settings.simulates_branches && instruction->flow == FLOW_BRANCH) {
        plan->steps[plan->step_count++] =
            (struct simulated_step){address, STEP_BRANCH, .instruction = index};
        block->stretch.branches |= 1U << index;
        plan->branches++;
    }
    plan->steps[plan->step_count] = (struct simulated_step){address, .instruction = index};
}

void simulator_plan_after(struct simulation_plan *plan, const struct instruction *instruction)
{
    if (settings.simulates_caches && instruction->repeat_register != MACHINE_NO_REGISTER) {
        size_t count = instruction->access_count;
        plan->steps[plan->step_count - count - 1].index =
            log_anew(plan, instruction->repeat_register);
        log_anew(plan, instruction->accesses[count - 1].base);
    }
    for (unsigned number = 0; number < MACHINE_REGISTERS; number++)
        if (instruction->registers_written >> number & 1)
            plan->positions[number] = LOGGED_NOTHING;
}
