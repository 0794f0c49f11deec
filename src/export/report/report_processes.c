#include "export/report/report_processes.h"

#include <inttypes.h>

#include "analysis/process_costs.h"
#include "base/text.h"
#include "export/report/table.h"

static const char footnote[] = "≥ is the last reading before a process was gone, and ≤ is when it "
                               "was found gone. A blank is not known.";

static struct figure marked(const char *mark, struct figure plain)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%.24s", mark, plain.text);
    return figure;
}

static struct figure reading(uint64_t amount, enum metric_unit unit, bool is_final)
{
    return amount || is_final ? marked(is_final ? "" : "≥ ", figure_in_unit(amount, unit))
                              : (struct figure){""};
}

/* The caller frees it. */
static char *fate_of(const struct profile_process *process)
{
    if (process->exit_status > 0)
        return xformat(" (%" PRIu32 ", status %d)", process->pid, process->exit_status);
    return process->pid ? xformat(" (%" PRIu32 ")", process->pid) : xstrdup("");
}

static void add_row(struct table *table, const struct process_cost *cost, const char *text,
                    const struct overview *overview)
{
    const struct profile_process *process = &cost->process;
    AUTO_FREE char *caption = text_printable(text);
    AUTO_FREE char *name = xformat(process->is_kernel_thread ? "[%s]" : "%s", caption);
    AUTO_FREE char *cgroup = text_printable(process->cgroup), *fate = fate_of(process);
    struct table_row row = {.name = name, .remark = fate, .binary = cgroup};
    row.figures[0] = figure_percent(cost->weight, overview->weight);
    if (process->has_start)
        row.figures[1] = figure_duration(process->start_ns);
    if (process->has_start && process->end_ns >= process->start_ns && process->end_ns)
        row.figures[2] = marked(process->has_end ? "" : "≤ ",
                                figure_duration(process->end_ns - process->start_ns));
    row.figures[3] = reading(process->cpu_ns, UNIT_NANOSECONDS, process->is_cpu_final);
    row.figures[4] = reading(process->peak_bytes, UNIT_BYTES, process->is_peak_final);
    table_add(table, row);
}

void report_processes_write_text(const struct prose *prose, const struct report *report)
{
    AUTO(process_costs_deinit) struct process_costs costs;
    process_costs_init(&costs, report->overview.selection);
    AUTO(table_deinit) struct table table = {0};
    table_add(&table, (struct table_row){{{"Share"}, {"Start"}, {"Lasted"}, {"CPU"}, {"Memory"}},
                                         .name = "Process (ID)"});
    size_t shown = 0;
    for (; shown < MIN(costs.all.count, report->options.max_rows) &&
           costs.all.items[shown].weight >= report->min_weight;
         shown++) {
        const struct process_cost *cost = &costs.all.items[shown];
        AUTO_FREE char *brief = process_brief(&costs, &cost->process);
        add_row(&table, cost, prose->layout->width ? brief : process_caption(&cost->process),
                &report->overview);
    }
    fputc('\n', prose->stream);
    table_write(&table, prose->stream, prose->layout->width, prose->layout->has_color);
    fputc('\n', prose->stream);
    if (shown < costs.all.count)
        prose_format(prose, STYLE_FAINT, "", "And %s more: see --limit and --min.",
                     figure_count(costs.all.count - shown).text);
    prose_paragraph(prose, STYLE_FAINT, "", footnote);
}

static void put_text(json_t *item, const char *key, const char *text)
{
    json_put(item, key, *text ? json_text(text) : json_null());
}

static void put_number(json_t *item, const char *key, uint64_t number, bool is_known)
{
    if (is_known)
        json_put_count(item, key, number);
    else
        json_put(item, key, json_null());
}

static json_t *cost_json(const struct process_cost *cost)
{
    const struct profile_process *process = &cost->process;
    json_t *item = json_object();
    json_put_count(item, "pid", process->pid);
    put_number(item, "parent_pid", process->parent_pid, process->parent_pid);
    json_put(item, "name", json_text(process->name));
    put_text(item, "command", process->command);
    put_text(item, "title", process->title);
    put_text(item, "cgroup", process->cgroup);
    json_put(item, "is_kernel_thread", json_boolean(process->is_kernel_thread));
    json_put_count(item, "weight", cost->weight);
    put_number(item, "start_ns", process->start_ns, process->has_start);
    put_number(item, "end_ns", process->end_ns, process->has_end || process->end_ns);
    json_put(item, "is_end_exact", json_boolean(process->has_end));
    put_number(item, "exit_status", process->exit_status, process->exit_status >= 0);
    put_number(item, "cpu_ns", process->cpu_ns, process->cpu_ns || process->is_cpu_final);
    json_put(item, "is_cpu_final", json_boolean(process->is_cpu_final));
    put_number(item, "peak_bytes", process->peak_bytes, process->peak_bytes);
    json_put(item, "is_peak_final", json_boolean(process->is_peak_final));
    return item;
}

void report_processes_write_json(struct json_writer *writer, const struct report *report)
{
    AUTO(process_costs_deinit) struct process_costs costs;
    process_costs_init(&costs, report->overview.selection);
    json_write_list(writer, "processes");
    VECTOR_EACH(cost, &costs.all) {
        json_auto_t *item = cost_json(cost);
        json_write_item(writer, item);
    }
}

json_t *report_processes_for_page(const struct selection *selection)
{
    AUTO(process_costs_deinit) struct process_costs costs;
    process_costs_init(&costs, selection);
    json_t *array = json_array();
    VECTOR_EACH(cost, &costs.all) {
        if (!cost->weight || !(cost->process.has_start || cost->process.end_ns))
            continue;
        json_t *item = cost_json(cost);
        AUTO_FREE char *brief = process_brief(&costs, &cost->process);
        json_put(item, "brief", json_text(brief));
        json_push(array, item);
    }
    return array;
}
