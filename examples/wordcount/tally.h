/* How often each word has been seen: a hash table for one thread. Zeroed, it is empty. */
#ifndef WORDCOUNT_TALLY_H
#define WORDCOUNT_TALLY_H

#include <stddef.h>
#include <stdint.h>

enum {
    WORD_CAPACITY = 56
};

struct word {
    char text[WORD_CAPACITY];
    uint64_t count; /* 0 in a free slot */
};

struct tally {
    struct word *slots;
    size_t slot_count;
    size_t word_count;
};

void tally_add(struct tally *tally, const struct word *word);

/* Moves all the words of `from` into `tally`. */
void tally_merge(struct tally *tally, struct tally *from);

/* Puts the words first in `slots`, commonest first. Nothing can be added afterwards. */
void tally_sort(struct tally *tally);

#endif
