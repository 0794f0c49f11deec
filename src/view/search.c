#include "view/search.h"

#include <regex.h>

static uint64_t weigh(const struct tree *tree, const bool *matches)
{
    AUTO_FREE bool *is_under = xcalloc(tree->nodes.count, sizeof *is_under);
    uint64_t weight = 0;
    for (uint32_t i = TREE_ROOT + 1; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        is_under[i] = matches[node->label] || is_under[node->parent];
        weight += is_under[i] ? node->self : 0;
    }
    return weight;
}

void search_init(struct search *search, const char *query, const struct tree *tree)
{
    *search = (struct search){0};
    size_t size = strlen(query);
    if (!size)
        return;
    bool is_expression = size > 2 && query[0] == '/' && query[size - 1] == '/';
    AUTO_FREE char *inner = xformat("%.*s", (int)size - 2, query + 1);
    regex_t expression;
    search->matches = xcalloc(tree->labels->all.count, sizeof *search->matches);
    search->is_invalid = is_expression && regcomp(&expression, inner, REG_EXTENDED | REG_NOSUB);
    if (search->is_invalid)
        return;
    VECTOR_EACH(label, &tree->labels->all)
        search->matches[label - tree->labels->all.items] =
            label->kind != LABEL_TASK &&
            (is_expression ? regexec(&expression, label->title, 0, NULL, 0) == 0
                           : strcasestr(label->title, query) != NULL);
    if (is_expression)
        regfree(&expression);
    search->weight = weigh(tree, search->matches);
}

void search_deinit(struct search *search)
{
    free(search->matches);
    *search = (struct search){0};
}
