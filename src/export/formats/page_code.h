/* The source and assembly that the page holds, for the functions that matter most. Costs are not
 * part of it: the page works them out for whatever is selected. web/model/listing.js reads it. */
#pragma once

#include "export/export.h"
#include "export/formats/page_stacks.h"
#include "export/json.h"

/* The stacks are those of `held`. What matters most is judged by the source's, with which the page
 * opens. The caller owns the result. */
json_t *page_code_json(struct page_stacks *stacks, const struct selection *held,
                       const struct export_source *source);
