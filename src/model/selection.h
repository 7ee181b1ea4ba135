/* Which events are wanted: the one type, its one text form and its one matcher. */
#ifndef TL_MODEL_SELECTION_H
#define TL_MODEL_SELECTION_H

#include "base/arena.h"
#include "base/bytes.h"

#include <tapline/provider.h>
#include <tapline/session.h>

#define TL_EVERY_LEVEL UINT8_MAX
#define TL_EVERY_KEYWORD UINT64_MAX

struct tl_rule {
    struct tapline_filter filter; /* a level of 0 has become TL_EVERY_LEVEL */

    /* Keywords given as text. Only a provider knows its names, so they are resolved against it. */
    const char **keyword_words;
    size_t keyword_word_count;

    const struct tapline_argument *arguments; /* filter.arguments, taken apart */
    size_t argument_count;
};

/* An event is selected if any rule selects it. A rule with a glob never selects the sampler or the
 * runtime's allocation events, which slow a program that fires nothing.
 *
 * Zeroed, it selects nothing. It owns copies of all
 * that it was given. */
struct tl_selection {
    struct tl_bytes rules; /* struct tl_rule */
    struct tl_arena arena;
};

/* A provider as a selection sees it. */
struct tl_provider_names {
    const char *name;
    const struct tapline_named_value *keywords;
    size_t keyword_count;
};

/* Both are name[:keywords[:level[:key=value;...]]],... They differ in what omissions mean. */
enum tl_selection_syntax {
    TL_SYNTAX_TAPLINE, /* a bare name selects everything */
    TL_SYNTAX_DOTNET   /* a bare name selects events without keywords, up to level 5 */
};

void tl_selection_free(struct tl_selection *selection);

/* Each adds rules, or fails with -EINVAL or -ENOMEM. */
int tl_selection_add(struct tl_selection *selection, const struct tapline_filter *filter,
                     struct tapline_error *error);
int tl_selection_parse(struct tl_selection *selection, const char *text,
                       enum tl_selection_syntax syntax, struct tapline_error *error);

/* The same for a filter with keyword words, which must be in the selection's arena already. */
int tl_selection_add_rule(struct tl_selection *selection, struct tl_rule rule,
                          struct tapline_error *error);

/* Appends the text that TL_SYNTAX_TAPLINE parses to this selection, event ids aside. */
void tl_selection_format(const struct tl_selection *selection, struct tl_bytes *out);

static inline size_t tl_selection_count(const struct tl_selection *selection)
{
    return TL_BYTES_COUNT(&selection->rules, struct tl_rule);
}

static inline const struct tl_rule *tl_selection_rule(const struct tl_selection *selection,
                                                      size_t index)
{
    return &TL_BYTES_ITEMS(&selection->rules, struct tl_rule)[index];
}

/* Returns the first rule after `previous` (NULL to start) that applies to the provider, or NULL. */
const struct tl_rule *tl_selection_next_rule(const struct tl_selection *selection,
                                             const char *provider, const struct tl_rule *previous);

/* The rule's mask for this provider. A word is a keyword's name, with or without the suffix
 * "Keyword", or else a hexadecimal number. If one is neither, *unknown (if not NULL) gets it. */
uint64_t tl_rule_keywords(const struct tl_rule *rule, const struct tl_provider_names *provider,
                          const char **unknown);

bool tl_selection_matches(const struct tl_selection *selection,
                          const struct tl_provider_names *provider,
                          const struct tapline_schema *schema);

/* A level by name or by number, 0 to 5. */
bool tl_level_parse(const char *text, uint8_t *level);

/* "informational" and so on, or NULL above 5. */
const char *tl_level_name(uint8_t level);

#endif
