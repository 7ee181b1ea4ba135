#include "tally.h"

#include "events.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static struct word *find_slot(const struct tally *tally, const char *text)
{
    size_t hash = 0;
    for (const char *letter = text; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    for (;; hash++) {
        struct word *slot = &tally->slots[hash % tally->slot_count];
        if (slot->count == 0 || strcmp(slot->text, text) == 0)
            return slot;
    }
}

static void grow(struct tally *tally)
{
    struct tally larger = {.slot_count = 2 * tally->slot_count + 255};
    larger.slots = calloc(larger.slot_count, sizeof *larger.slots);
    if (!larger.slots)
        err(1, "cannot grow the table");
    tally_merge(&larger, tally);
    *tally = larger;
    events_fire_TableGrown(tally->word_count, tally->slot_count);
}

void tally_add(struct tally *tally, const struct word *word)
{
    if (2 * tally->word_count >= tally->slot_count)
        grow(tally);
    struct word *slot = find_slot(tally, word->text);
    if (slot->count == 0) {
        *slot = *word;
        tally->word_count++;
    } else {
        slot->count += word->count;
    }
}

void tally_merge(struct tally *tally, struct tally *from)
{
    for (size_t i = 0; i < from->slot_count; i++)
        if (from->slots[i].count)
            tally_add(tally, &from->slots[i]);
    free(from->slots);
    *from = (struct tally){0};
}

static int compare_words(const void *a, const void *b)
{
    const struct word *left = a;
    const struct word *right = b;
    if (left->count != right->count)
        return left->count < right->count ? 1 : -1;
    return strcmp(left->text, right->text);
}

void tally_sort(struct tally *tally)
{
    if (tally->slots)
        qsort(tally->slots, tally->slot_count, sizeof *tally->slots, compare_words);
}
