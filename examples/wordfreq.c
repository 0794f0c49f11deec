/* Something to profile: makes up a text, counts its words, and prints the commonest.
 * An argument gives the number of rounds. */
#include <err.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

enum { ROUNDS = 12, WORDS = 300000, LONGEST_WORD = 16 };

struct tally_line {
    char word[LONGEST_WORD];
    unsigned count;
};

struct tally {
    struct tally_line *entries;
    size_t count;
};

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        err(EXIT_FAILURE, "calloc");
    return memory;
}

static NOINLINE char *make_text(void)
{
    char *text = allocate(WORDS, LONGEST_WORD), *end = text;
    for (int i = 0; i < WORDS; i++) {
        long rarity = 1 + random() % 40000;
        end += snprintf(end, LONGEST_WORD, "w%lx ", random() % rarity);
    }
    return text;
}

static int by_word(const void *left, const void *right)
{
    return strcmp(((const struct tally_line *)left)->word,
                  ((const struct tally_line *)right)->word);
}

static int by_count(const void *left, const void *right)
{
    const struct tally_line *a = left, *b = right;
    return a->count == b->count ? by_word(a, b) : a->count < b->count ? 1 : -1;
}

static void keep(void *entry)
{
    (void)entry;
}

static NOINLINE struct tally count_words(char *text)
{
    struct tally tally = {allocate(WORDS, sizeof *tally.entries)};
    void *tree = NULL;
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " ")) {
        struct tally_line *fresh = &tally.entries[tally.count];
        strncpy(fresh->word, word, LONGEST_WORD - 1);
        struct tally_line *entry = *(struct tally_line **)tsearch(fresh, &tree, by_word);
        tally.count += entry == fresh;
        entry->count++;
    }
    tdestroy(tree, keep);
    return tally;
}

static NOINLINE void print_commonest(struct tally tally)
{
    qsort(tally.entries, tally.count, sizeof *tally.entries, by_count);
    printf("%s ", tally.entries[0].word);
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : ROUNDS;
    for (long round = 0; round < rounds; round++) {
        char *text = make_text();
        struct tally tally = count_words(text);
        print_commonest(tally);
        free(tally.entries);
        free(text);
    }
    puts("were the commonest words");
    return 0;
}
