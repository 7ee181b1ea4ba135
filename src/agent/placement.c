#include "agent/placement.h"

#include "agent/script.h"
#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-@:\\"

enum {
    CONTAINER_ID_LENGTH = 64,
    POD_UID_LENGTH = 36,
    MOST_CGROUP_BYTES = 8 * 1024,
    MOST_ENVIRONMENT_BYTES = 64 * 1024
};

static void set_name(struct tl_labels *labels, const char *key, const char *name)
{
    if (name && name[0] && !name[strspn(name, NAME_CHARACTERS)])
        tl_labels_set(labels, key, name);
}

/* Runtimes name a container's group by its id, alone or as in cri-containerd-ID.scope. The one with
 * "conmon" in its name holds only the container's monitor. */
static bool take_container(const char *name, struct tl_labels *labels)
{
    const char *dash = strrchr(name, '-');
    const char *id = dash ? dash + 1 : name;
    if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH || strstr(name, "conmon"))
        return false;
    char copy[CONTAINER_ID_LENGTH + 1];
    snprintf(copy, sizeof copy, "%.*s", CONTAINER_ID_LENGTH, id);
    set_name(labels, TL_LABEL_CONTAINER, copy);
    return true;
}

/* It is podUID, or kubepods-burstable-podUID.slice with underscores for the id's dashes. */
static void take_pod(const char *name, struct tl_labels *labels)
{
    const char *mark = tl_text_has_prefix(name, "pod") ? name : strstr(name, "-pod");
    const char *uid = mark ? strchr(mark, 'd') + 1 : "";
    if (strspn(uid, HEX_DIGITS "-_") != POD_UID_LENGTH)
        return;
    char copy[POD_UID_LENGTH + 1] = "";
    for (size_t i = 0; i < POD_UID_LENGTH; i++)
        copy[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
    set_name(labels, TL_LABEL_POD, copy);
}

/* The innermost of each kind wins. */
void tl_placement_parse_cgroups(char *text, struct tl_labels *labels)
{
    for (char *lines = text, *line; (line = strsep(&lines, "\n"));) {
        char *names = strstr(line, ":/");
        const char *unit = NULL;
        for (char *name; (name = strsep(&names, "/"));) {
            take_pod(name, labels);
            if (!take_container(name, labels) &&
                (tl_text_ends_with(name, ".service") || tl_text_ends_with(name, ".scope")))
                unit = name;
        }
        set_name(labels, TL_LABEL_UNIT, unit);
    }
}

static const char *setting(const char *text, size_t size, const char *name)
{
    size_t length = strlen(name);
    for (const char *item = text; item < text + size; item += strlen(item) + 1)
        if (strncmp(item, name, length) == 0 && item[length] == '=')
            return item + length + 1;
    return NULL;
}

/* Kubernetes sets HOSTNAME to the pod's name. The other two are what manifests commonly set. */
void tl_placement_parse_environment(const char *text, size_t size, struct tl_labels *labels)
{
    if (setting(text, size, "KUBERNETES_SERVICE_HOST"))
        set_name(labels, TL_LABEL_POD, setting(text, size, "HOSTNAME"));
    set_name(labels, TL_LABEL_POD, setting(text, size, "POD_NAME"));
    set_name(labels, TL_LABEL_NAMESPACE, setting(text, size, "POD_NAMESPACE"));
}

bool tl_placement_read(uint32_t pid, struct tl_labels *labels)
{
    char path[64], text[MOST_ENVIRONMENT_BYTES];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/cgroup", pid);
    if (tl_file_read_text(path, text, MOST_CGROUP_BYTES) > 0)
        tl_placement_parse_cgroups(text, labels);
    if (tl_script_read(pid, text))
        tl_labels_set(labels, TL_LABEL_SCRIPT, text);
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/environ", pid);
    ssize_t size = tl_file_read_text(path, text, sizeof text);

    /* A setting that the limit has cut would be a wrong one. */
    while (size > 0 && text[size - 1])
        size--;
    if (size > 0)
        tl_placement_parse_environment(text, (size_t)size, labels);
    return size > 0;
}
