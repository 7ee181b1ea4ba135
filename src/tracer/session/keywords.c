/* Tells whoever misspelled a keyword's name, which can be known only once its provider exists. */
#include "base/error.h"
#include "tracer/host/complain.h"
#include "tracer/registry.h"
#include "tracer/session/session.h"

/* Providers of one name may come in any order, and some have no keyword names. So until the
 * session ends, only a family that has some is held to them. */
static bool find_unknown_keyword(struct tapline_session *session, struct tapline_error *complaint)
{
    for (const struct tl_family *family = tl_registry.families; family; family = family->next) {
        if (!family->names.keyword_count && !session->is_finishing)
            continue;
        for (const struct tl_rule *rule = NULL;
             (rule = tl_selection_next_rule(&session->selection, family->names.name, rule));) {
            const char *unknown = NULL;
            uint64_t bit = TL_BIT((size_t)(rule - tl_selection_rule(&session->selection, 0)) % 64);
            tl_rule_keywords(rule, &family->names, &unknown);
            if (!unknown || strchr(rule->filter.provider, '*') || session->rules_reported & bit)
                continue;
            session->rules_reported |= bit;
            return tl_fail(
                complaint, true,
                "provider '%s' has no keyword '%s'; give one of its keywords or a hexadecimal mask",
                family->names.name, unknown);
        }
    }
    return false;
}

void tl_sessions_report_unknown_keywords(void)
{
    for (bool is_found = true; is_found;) {
        struct tapline_error complaint;
        is_found = false;
        tl_registry_lock();
        for (unsigned slot = 0; slot < TAPLINE_MAX_SESSIONS && !is_found; slot++)
            if (tl_registry.sessions[slot] && tl_registry.sessions[slot]->is_selecting)
                is_found = find_unknown_keyword(tl_registry.sessions[slot], &complaint);
        tl_registry_unlock();
        if (is_found)
            tl_complain("%s", complaint.message);
    }
}
