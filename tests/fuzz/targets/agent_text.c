/* What the agent parses: a process's cgroups, environment and arguments, a file's name and head,
 * its stored state, a recording's id and a command. */
#include "fuzz.h"

#include "agent/child.h"
#include "agent/folder.h"
#include "agent/placement.h"
#include "agent/script.h"
#include "format/nettrace/recording_id.h"
#include "model/archive_names.h"
#include "stream/recording_files.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* The name goes into traces, so it must be no more than a file's. */
static void check_script(const char *text, size_t size)
{
    char name[NAME_MAX + 1];
    if (!tl_script_parse(text, size, name))
        return;
    REQUIRE(name[0] && memmem(text, size, name, strlen(name)));
    for (const char *at = name; *at; at++)
        REQUIRE(isalnum((unsigned char)*at) || strchr("_.-+", *at));
}

/* The open trace must have a name by which it is known again. */
static void check_state(const char *text)
{
    struct tl_folder_state state = tl_folder_state_parse(text);
    struct tl_archive_name name = {{state.open_ns, TL_NEVER}, false};
    char path[TL_ARCHIVE_PATH_BYTES];
    tl_archive_trace_path(&name, path);
    REQUIRE(tl_archive_parse_trace(basename(path), &name));
    REQUIRE(name.utc.from_ns / TL_MILLISECOND == state.open_ns / TL_MILLISECOND);
}

static void check_recording_id(const char *text, const uint8_t *data, size_t size)
{
    struct tapline_guid id;
    char again[TL_RECORDING_ID_TEXT_BYTES];
    if (tl_recording_id_parse(text, &id)) {
        tl_recording_id_format(&id, again);
        REQUIRE(strcasecmp(text, again) == 0);
    }
    struct tl_trace_head head;
    if (tl_trace_head_parse(data, size, &head) && size < TL_TRACE_HEAD_BYTES)
        REQUIRE(!tl_recording_id_is_same(&head.recording_id, &head.recording_id));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tl_arena arena = {0};
    struct tl_labels labels = {0};
    char *text = calloc(1, size + 1);
    memcpy(text, data, size);

    check_script(text, size);
    check_state(text);
    check_recording_id(text, data, size);
    struct tl_archive_name name;
    if (tl_archive_parse_trace(text, &name))
        REQUIRE(name.utc.from_ns <= name.utc.to_ns);
    tl_folder_parse_table_name(&(struct tl_folder){.state.id = 1}, text, &name);
    tl_archive_parse_folder(text, &name.utc);
    tl_command_split(text, &arena, &(const char *const *){0}, NULL);
    tl_labels_parse(&labels, text, NULL);
    tl_placement_parse_environment(text, size, &labels);
    tl_placement_parse_cgroups(text, &labels);
    REQUIRE(labels.size <= TL_MOST_LABELS_BYTES);

    tl_labels_free(&labels);
    tl_arena_free(&arena);
    free(text);
    return 0;
}
