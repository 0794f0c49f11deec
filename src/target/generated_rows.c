#include "target/generated_rows.h"

#include "base/clock.h"

enum { MOST_PAGES = 4096, MOST_FINDINGS = 1 << 15 };

/* New code has no earlier reading to be compared with. It is believed once so many addresses have
 * kept their code, and none has lost it: a runtime's frames are too full of stale return addresses
 * for the stack to settle the matter. */
enum { ENOUGH_LASTING = 32 };

/* Code can be swapped and put back between two readings. Where it is swapped for half of the time,
 * so many readings all miss that once in a million. */
enum { ENOUGH_READINGS = 21 };

/* Code that was replaced once may be swapped back and forth between two readings. */
static const uint64_t distrust_ns = 5 * SECOND;

/* What the code at one address says. */
struct finding {
    struct code_use use;
    uint64_t read_ns;     /* the lines are known to say so if none has changed after this */
    uint64_t since_ns;    /* when they were first seen to */
    uint64_t replaced_ns; /* when they were last found to have stopped saying something else */
    struct row *row;      /* with room only for the rules that it has; NULL if they say nothing */
    enum forward_verdict verdict;
    bool has_lasted;
};

struct inquiry {
    struct generated_rows *rows;
    const struct generated_question *question;
    struct code_use *use;
};

void generated_rows_deinit(struct generated_rows *rows)
{
    VECTOR_EACH(finding, &rows->findings)
        free(finding->row);
    id_map_deinit(&rows->findings);
    code_copy_deinit(&rows->copy);
    map_deinit(&rows->searched_regions);
    *rows = (struct generated_rows){0};
}

static size_t read_code(void *context, uint64_t address, uint8_t *out, size_t size)
{
    const struct inquiry *inquiry = context;
    const struct code_region *region = address_space_find(inquiry->question->space, address);
    return region ? code_copy_read(&inquiry->rows->copy, inquiry->question->reader, inquiry->use,
                                   address, out, MIN(size, region->end - address))
                  : 0;
}

static bool find_table_row(void *context, uint64_t address, struct row *row)
{
    const struct address_space *space = ((const struct inquiry *)context)->question->space;
    const struct code_region *region = address_space_find(space, address);
    struct binary *binary = images_get(space->images, region->image)->binary;
    struct row_answer answer = {.verdict = WALK_NO_RULE};
    if (binary)
        binary_find_row(binary, (struct code_address){address - region->load_bias}, &answer);
    row_copy(row, &answer.row);
    return answer.verdict == WALK_ONWARD && answer.origin == ROW_FROM_TABLE;
}

static void infer(struct inquiry *inquiry, struct finding *finding)
{
    const struct generated_question *question = inquiry->question;
    struct forward_code code = {question->reader->system->arch, read_code, find_table_row, inquiry};
    struct row row;
    inquiry->use->count = 0;
    finding->verdict = forward_infer(&code, question->address, &row);
    finding->row = NULL;
    if (finding->verdict < FORWARD_FRAMED)
        return;
    size_t size = offsetof(struct row, rules) + row.rule_count * sizeof *row.rules;
    finding->row = xcopy(&row, size);
}

/* Which registers a path happens to restore says nothing of whether it is the same function. */
static bool is_same_frame(const struct row *a, const struct row *b)
{
    struct rule from_a = row_rule(a, a->return_column), from_b = row_rule(b, b->return_column);
    return rule_equal(&a->cfa, &b->cfa) && rule_equal(&from_a, &from_b);
}

/* 0 if the row does not go by the stack pointer. */
static uint32_t frame_size(const struct arch *arch, const struct row *row)
{
    bool is_sized = row && row->cfa.kind == RULE_SUM && row->cfa.base == arch->sp;
    return is_sized ? MIN(row->cfa.offset, INT32_MAX) : 0;
}

static bool is_recent(const struct rewriting *rewriting, uint64_t now_ns)
{
    return rewriting->ns && now_ns - MIN(now_ns, rewriting->ns) < distrust_ns;
}

static void note_rewriting(const struct used_page *used, uint64_t now_ns, uint32_t size)
{
    struct rewriting *rewriting = &used->page->rewriting;
    if (!is_recent(rewriting, now_ns))
        *rewriting = (struct rewriting){0};
    rewriting->ns = now_ns;
    rewriting->lines |= used->lines;
    rewriting->frame_size = MAX(rewriting->frame_size, size);
    used->page->reading_count = 0;
}

static void renew(struct generated_rows *rows, const struct generated_question *question,
                  struct finding *finding)
{
    AUTO_FREE struct row *old = finding->row;
    infer(&(struct inquiry){rows, question, &finding->use}, finding);
    finding->read_ns = code_use_review(&finding->use, question->reader).since_ns;
    if (old && finding->row && is_same_frame(old, finding->row))
        return;
    finding->since_ns = finding->read_ns;
    if (!old || !finding->use.count)
        return;
    const struct arch *arch = question->reader->system->arch;
    finding->replaced_ns = clock_now_ns();
    note_rewriting(finding->use.pages, finding->replaced_ns,
                   MAX(frame_size(arch, old), frame_size(arch, finding->row)));
    rows->lasting_count = 0;
}

bool generated_rows_have_lasted(const struct generated_rows *rows)
{
    return rows->lasting_count >= ENOUGH_LASTING;
}

static struct generated_verdict judge(struct generated_rows *rows, struct finding *finding,
                                      uint64_t capture_ns, bool is_gone)
{
    if (!finding->row)
        return (struct generated_verdict){finding->verdict};
    if (capture_ns < finding->replaced_ns)
        return (struct generated_verdict){FORWARD_UNDECIDED};
    const struct used_page *used = finding->use.pages;
    const struct rewriting *rewriting = &used->page->rewriting;
    if (is_recent(rewriting, capture_ns))
        return (struct generated_verdict){
            finding->verdict,
            .other_size = rewriting->lines & used->lines ? rewriting->frame_size : 0};
    if (is_gone)
        return (struct generated_verdict){finding->verdict};
    bool is_new = capture_ns < finding->since_ns;
    rows->lasting_count += !is_new && !finding->has_lasted;
    finding->has_lasted |= !is_new;
    if (is_new && !generated_rows_have_lasted(rows))
        return (struct generated_verdict){finding->verdict};
    bool is_steady = used->page->reading_count >= ENOUGH_READINGS || capture_ns == UINT64_MAX;
    return (struct generated_verdict){finding->verdict, is_steady ? CODE_STEADY : CODE_SEEN_SAME};
}

struct generated_verdict generated_rows_find(struct generated_rows *rows,
                                             const struct generated_question *question,
                                             struct row *row)
{
    if (rows->copy.pages.count > MOST_PAGES || rows->findings.count > MOST_FINDINGS)
        generated_rows_deinit(rows);
    uint64_t key = question->address.link_address << 1 | question->address.is_return;
    struct finding *finding = id_map_intern(&rows->findings, key, (struct finding){0});
    if (!finding->use.count ||
        code_use_review(&finding->use, question->reader).since_ns > finding->read_ns)
        renew(rows, question, finding);
    if (finding->row)
        row_copy(row, finding->row);
    return judge(rows, finding, question->capture_ns,
                 code_use_review(&finding->use, question->reader).is_gone);
}

bool generated_rows_follows_call(struct generated_rows *rows,
                                 const struct generated_question *question)
{
    struct code_use use = {0};
    struct forward_code code = {question->reader->system->arch, read_code, find_table_row,
                                &(struct inquiry){rows, question, &use}};
    return forward_follows_call(&code, question->address.link_address);
}
