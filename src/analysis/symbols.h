/* Names code addresses from a trace's own events: managed methods, native functions and JIT code.
 *
 * .NET names most methods at the end of a trace, so ask only once all of it has been fed. To get by
 * with one pass, keep each distinct (pid, era, stack) with the time of any one of its events. */
#ifndef TL_ANALYSIS_SYMBOLS_H
#define TL_ANALYSIS_SYMBOLS_H

#include "model/source.h"

/* Text is as the trace has it: escape it for output. */
struct tl_symbol {
    /* "Shop.Cart.Add" or "shop::cart::add(int)". Where there is no name, "libc.so.6+0x271d0"; and
     * outside any module, the address. */
    const char *name;
    const char *module; /* a file's name without its folder, or "" */
    uint32_t index;     /* numbers distinct pairs of name and module from 0 */
};

struct tl_symbols;

/* Returns NULL if memory ran out. */
struct tl_symbols *tl_symbols_open(void);

/* Accepts NULL. */
void tl_symbols_close(struct tl_symbols *symbols);

/* Takes any event, and ignores all but those that name code at the cost of one comparison or two.
 * Feeding an event again changes no answer. False if memory ran out. */
bool tl_symbols_feed(struct tl_symbols *symbols, const struct tapline_event *event);

/* Puts a stage in front of *source that feeds the table, which is borrowed, with all that passes.
 */
int tl_symbols_watch(struct tl_symbols *symbols, struct tl_source **source,
                     struct tapline_error *error);

/* Rises whenever the events fed so far, in time order, unload code. Until it does, an address keeps
 * its name. */
uint64_t tl_symbols_era(const struct tl_symbols *symbols);

/* Returns what was at the address then, valid until the table closes, or NULL if memory ran out. */
const struct tl_symbol *tl_symbols_find(struct tl_symbols *symbols, uint32_t pid, uint64_t time_ns,
                                        uint64_t address);

#endif
