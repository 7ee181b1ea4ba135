#include "agent/match.h"

#include "agent/script.h"
#include "attach/discovery.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"

enum {
    TEXT_BYTES = 4096
};

void tl_match_free(struct tl_match *match)
{
    TL_VECTOR_FREE(&match->rules);
}

/* getpwnam() could ask the network, and is missing from the static command. */
static int find_user(const char *name, uint32_t *uid, struct tapline_error *error)
{
    uint64_t number;
    bool is_found = tl_text_to_unsigned(name, 10, &number) && number <= UINT32_MAX;
    FILE *users = is_found ? NULL : fopen("/etc/passwd", "re");
    for (const struct passwd *user; users && !is_found && (user = fgetpwent(users));) {
        is_found = strcmp(user->pw_name, name) == 0;
        number = user->pw_uid;
    }
    if (users)
        fclose(users);
    if (!is_found)
        return tl_fail(error, -EINVAL, "/etc/passwd has no user '%s'; give the user's number",
                       name);
    *uid = (uint32_t)number;
    return 0;
}

int tl_match_add(struct tl_match *match, const char *text, struct tapline_error *error)
{
    static const char *const prefixes[] = {
        [TL_MATCH_PROGRAM] = "program=", [TL_MATCH_USER] = "user=", [TL_MATCH_CGROUP] = "cgroup="};
    struct tl_match_rule rule = {.pattern = text, .text = text};
    for (unsigned subject = 0; subject < TL_COUNT_OF(prefixes); subject++)
        if (tl_text_has_prefix(text, prefixes[subject]))
            rule = (struct tl_match_rule){subject, text + strlen(prefixes[subject]), text, 0};
    if (!rule.pattern[0] || (rule.pattern == text && strchr(text, '=')))
        return tl_fail(error, -EINVAL,
                       "give a program's name, user=NAME or cgroup=PATTERN, not '%s'", text);
    int result = rule.subject == TL_MATCH_USER ? find_user(rule.pattern, &rule.uid, error) : 0;
    return result < 0 || TL_VECTOR_PUSH(&match->rules, rule) ? result : tl_fail_memory(error);
}

static const char *proc_path(char path[64], uint32_t pid, const char *entry)
{
    snprintf(path, 64, "/proc/%" PRIu32 "/%s", pid, entry);
    return path;
}

/* The kernel's name for a script is the script's own, and `dotnet App.dll` counts as App. */
static bool has_program(uint32_t pid, const char *pattern)
{
    char path[64], text[TEXT_BYTES];
    ssize_t length = readlink(proc_path(path, pid, "exe"), text, sizeof text - 1);
    text[TL_MAX(length, 0)] = '\0';
    if (tl_text_ends_with(text, DELETED_SUFFIX))
        text[strlen(text) - strlen(DELETED_SUFFIX)] = '\0';
    if (text[0] && tl_text_matches(pattern, strchr(pattern, '/') ? text : basename(text)))
        return true;
    tl_file_read_text(proc_path(path, pid, "comm"), text, sizeof text);
    text[strcspn(text, "\n")] = '\0';
    if (tl_text_matches(pattern, text))
        return true;
    tl_process_name(pid, text);
    return tl_text_matches(pattern, text) ||
           (tl_script_read(pid, text) && tl_text_matches(pattern, text));
}

/* The line has the real id, and then the effective one. */
static bool has_user(uint32_t pid, uint32_t uid)
{
    char path[64], text[TEXT_BYTES];
    tl_file_read_text(proc_path(path, pid, "status"), text, sizeof text);
    const char *line = strstr(text, "\nUid:\t");
    const char *effective = line ? strchr(line + strlen("\nUid:\t"), '\t') : NULL;
    return effective && strtoul(effective, NULL, 10) == uid;
}

/* The pattern may fit the whole path, that of any group above it, or any one name in it. */
static bool is_in_group(char *group, const char *pattern)
{
    for (char *slash; (slash = strrchr(group, '/')); *slash = '\0')
        if (tl_text_matches(pattern, group) || tl_text_matches(pattern, slash + 1))
            return true;
    return false;
}

/* A line is a hierarchy's number, its controllers and the group's path, with colons between. */
static bool has_cgroup(uint32_t pid, const char *pattern)
{
    char path[64], text[TEXT_BYTES];
    tl_file_read_text(proc_path(path, pid, "cgroup"), text, sizeof text);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *group = strstr(line, ":/");
        if (group && is_in_group(group + 1, pattern))
            return true;
    }
    return false;
}

static bool rule_holds(const struct tl_match_rule *rule, uint32_t pid)
{
    return rule->subject == TL_MATCH_PROGRAM ? has_program(pid, rule->pattern)
           : rule->subject == TL_MATCH_USER  ? has_user(pid, rule->uid)
                                             : has_cgroup(pid, rule->pattern);
}

bool tl_match_holds(const struct tl_match *match, uint32_t pid)
{
    bool holds = match->takes_all;
    for (size_t i = 0; !holds && i < match->rules.count; i++)
        holds = rule_holds(&match->rules.items[i], pid);
    return holds;
}

static bool holds_for_any(const struct tl_match_rule *rule)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return false;
    bool holds = false;
    uint64_t pid;
    for (const struct dirent *entry; !holds && (entry = readdir(folder));)
        holds = tl_text_to_unsigned(entry->d_name, 10, &pid) && pid != (uint64_t)getpid() &&
                rule_holds(rule, (uint32_t)pid);
    closedir(folder);
    return holds;
}

const char *tl_match_tell_unmet(const struct tl_match *match, struct tl_arena *arena)
{
    const char *text = "";
    for (size_t i = 0; i < match->rules.count; i++)
        if (!holds_for_any(&match->rules.items[i]))
            text = tl_arena_printf(arena, "%s; nothing matches '%s' yet", text,
                                   match->rules.items[i].text);
    return text;
}
