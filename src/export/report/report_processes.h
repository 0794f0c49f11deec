/* The report's view of processes. */
#pragma once

#include "export/json.h"
#include "export/report/prose.h"

void report_processes_write_text(const struct prose *prose, const struct report *report);

/* The list "processes", with null for whatever is not known. */
void report_processes_write_json(struct json_writer *writer, const struct report *report);

/* The same list for the page, which gets only the processes that it can draw. */
json_t *report_processes_for_page(const struct selection *selection);
