#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int name_file(struct tl_destination *destination)
{
    struct tapline_error error;
    tl_recording_close(&destination->recording);
    int result = tl_recording_open(&destination->recording, destination->wanted, destination->stem,
                                   destination->may_replace, &error);
    destination->name = destination->recording.name;
    if (result == -EEXIST)
        return tl_cli_refuse_existing(destination->name);
    return result < 0 ? tl_cli_fail("%s", error.message) : TL_EXIT_SUCCESS;
}

int tl_destination_choose(struct tl_destination *destination, const struct tl_arguments *arguments,
                          const char *wanted, const char *stem)
{
    destination->wanted = wanted;
    destination->stem = stem;
    destination->may_replace = tl_option_value(arguments, "force");
    if (wanted && !wanted[0])
        return tl_cli_misuse(arguments, "-o needs a name");
    if (!wanted || strcmp(wanted, "-") != 0)
        return name_file(destination);
    destination->name = "standard output";
    if (tl_option_value(arguments, "print") || isatty(STDOUT_FILENO))
        return tl_cli_misuse(arguments, "-o - needs a pipe or a file to itself");
    return TL_EXIT_SUCCESS;
}

int tl_destination_make_way(struct tl_destination *destination)
{
    struct tapline_error error;
    if (tl_recording_make_way(&destination->recording, &error) < 0)
        return tl_cli_fail("%s", error.message);
    return TL_EXIT_SUCCESS;
}

static int fail_to_write(const struct tl_destination *destination)
{
    return tl_cli_fail("cannot write %s: %s", destination->name, strerror(errno));
}

int tl_destination_open(struct tl_destination *destination, int *fd)
{
    if (!destination->recording.path) {
        *fd = destination->name ? STDOUT_FILENO : -1;
        return TL_EXIT_SUCCESS;
    }
    int status = name_file(destination); /* a default name may have been taken meanwhile */
    status = status ? status : tl_destination_make_way(destination);
    if (status)
        return status;
    int creation = destination->recording.is_stream ? 0 : O_CREAT | O_EXCL;
    *fd = open(destination->recording.path, O_WRONLY | O_CLOEXEC | creation, 0600);
    if (*fd < 0)
        return fail_to_write(destination);
    tl_recording_remove_old(&destination->recording);
    destination->has_created = !destination->recording.is_stream;
    if (destination->has_created)
        flock(*fd, LOCK_EX | LOCK_NB); /* for tl_recording_is_running() */
    return TL_EXIT_SUCCESS;
}

int tl_destination_finish(const struct tl_destination *destination, int fd)
{
    return destination->recording.path && fd >= 0 && close(fd) != 0 ? fail_to_write(destination)
                                                                    : TL_EXIT_SUCCESS;
}

void tl_destination_free(struct tl_destination *destination)
{
    const char *path = destination->recording.path;
    struct stat status;
    if (destination->has_created && stat(path, &status) == 0 && status.st_size == 0)
        unlink(path);
    struct tapline_error error;
    if (tl_recording_restore_old(&destination->recording, &error) < 0)
        tl_cli_note("%s", error.message);
    tl_recording_close(&destination->recording);
}
