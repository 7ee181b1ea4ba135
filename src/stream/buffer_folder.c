#include "stream/buffer_folder.h"

#include "base/text.h"
#include "stream/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define USUAL_PLACE "/var/tmp"
#define FOLDER_PREFIX ".tapline-buffer-"
#define LINK_SUFFIX ".link"

bool tl_buffer_folder_file(const char *folder, char file[PATH_MAX])
{
    return snprintf(file, PATH_MAX, "%s/events", folder) < PATH_MAX;
}

bool tl_buffer_folder_next_file(const char *folder, char file[PATH_MAX])
{
    return snprintf(file, PATH_MAX, "%s/next", folder) < PATH_MAX;
}

static bool second_name(const char *folder, char name[PATH_MAX])
{
    return snprintf(name, PATH_MAX, "%s" LINK_SUFFIX, folder) < PATH_MAX;
}

static bool is_apart(const char *name)
{
    return tl_text_has_prefix(name, FOLDER_PREFIX);
}

bool tl_buffer_folder_is_in_usual_place(const char *folder)
{
    return tl_text_has_prefix(folder, USUAL_PLACE "/" FOLDER_PREFIX);
}

static int open_file(const char *folder)
{
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    return tl_buffer_folder_file(folder, path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
}

/* A file that is leased cannot be opened, but it is there. */
static bool is_found(int file)
{
    return file >= 0 || errno == EWOULDBLOCK;
}

/* Tries each ending of the absolute `target` below the first `length` bytes of `above`. */
static int open_file_below(const char *above, int length, const char *target)
{
    int file = -1;
    for (const char *end = target; !is_found(file) && (end = strchr(end, '/')); end++) {
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%.*s%s", length, above, end) < PATH_MAX)
            file = open_file(folder);
    }
    return file;
}

/* A link holds the path that its process saw. Outside a chroot, or on the host of a container's
 * volume, only the end of that path is right, and it starts from a folder above the link. The
 * folder's name is random, so no other is taken for it. */
int tl_buffer_folder_open_file(const char *name)
{
    int file = open_file(name);
    char target[PATH_MAX] = "";
    if (file >= 0 || errno != ENOENT || readlink(name, target, sizeof target - 1) < 0 ||
        !is_apart(basename(target)))
        return file;
    for (const char *slash = name; !is_found(file) && (slash = strchr(slash, '/')); slash++)
        file = open_file_below(name, (int)(slash - name), target);
    errno = errno == EWOULDBLOCK ? EWOULDBLOCK : ENOENT;
    return file;
}

static bool is_in_use(const char *folder)
{
    int file = open_file(folder);
    if (file < 0)
        return errno != ENOENT;
    bool is_locked = flock(file, LOCK_SH | LOCK_NB) < 0;
    close(file);
    return is_locked;
}

void tl_buffer_folder_remove(const char *folder)
{
    const char *name = basename(folder);
    char path[PATH_MAX];
    if (!is_apart(name) && !(name[0] == '.' && tl_text_ends_with(name, TL_BUFFER_SUFFIX)))
        return;
    if (tl_buffer_folder_file(folder, path))
        unlink(path);
    if (tl_buffer_folder_next_file(folder, path))
        unlink(path);
    if ((rmdir(folder) == 0 || errno == ENOENT) && is_apart(name) && second_name(folder, path))
        unlink(path);
}

/* In a shared folder, anyone can make a link to any buffer under the name of a trace to come. */
bool tl_buffer_name_resolve(const char *name, char target[PATH_MAX])
{
    struct stat link;
    struct stat status;
    return lstat(name, &link) == 0 && realpath(name, target) && lstat(target, &status) == 0 &&
           (link.st_uid == geteuid() || link.st_uid == status.st_uid);
}

void tl_buffer_folder_remove_by_name(const char *name)
{
    char folder[PATH_MAX];
    if (tl_buffer_name_resolve(name, folder))
        tl_buffer_folder_remove(folder);
    unlink(name);
}

static bool is_only_name(const char *link)
{
    struct stat status;
    return lstat(link, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid == geteuid() &&
           status.st_nlink == 1;
}

static int remove_if_disowned(void *place, const char *entry)
{
    char path[PATH_MAX];
    if (!is_apart(entry) || !tl_text_ends_with(entry, LINK_SUFFIX) ||
        snprintf(path, sizeof path, "%s/%s", (const char *)place, entry) >= PATH_MAX ||
        !is_only_name(path))
        return 0;
    path[strlen(path) - strlen(LINK_SUFFIX)] = '\0';
    if (!is_in_use(path))
        tl_buffer_folder_remove(path);
    return 0;
}

/* The second name comes last, so that no other process sees it as the only one. Fails with -EXDEV
 * if the place is on another mount, unless the user has chosen it. */
static int make_within(const char *name, const char *place, bool is_chosen, char folder[PATH_MAX])
{
    char path[PATH_MAX];
    if (!realpath(place, path))
        return -errno;
    if (snprintf(folder, PATH_MAX, "%s/" FOLDER_PREFIX "XXXXXX", path[1] ? path : "") >= PATH_MAX)
        return -ENAMETOOLONG;
    tl_directory_each(path, remove_if_disowned, path);
    if (!mkdtemp(folder))
        return -errno;
    bool is_linked = symlink(folder, name) == 0;
    if ((is_linked && second_name(folder, path) &&
         linkat(AT_FDCWD, name, AT_FDCWD, path, 0) == 0) ||
        is_chosen)
        return 0;
    if (is_linked)
        unlink(name);
    rmdir(folder);
    return -EXDEV;
}

static bool is_on_device(const char *path, dev_t device)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == device;
}

/* Cuts a folder's path back to the top of its file system. False if it is that already. */
static bool cut_to_top(char *path, dev_t device)
{
    bool has_cut = false;
    for (char *slash; (slash = strrchr(path, '/')) && slash != path; has_cut = true) {
        *slash = '\0';
        if (!is_on_device(path, device)) {
            *slash = '/';
            break;
        }
    }
    return has_cut;
}

/* In a folder like /tmp, the kernel lets no other user follow a link, not even root. */
static bool make_apart(const char *name, char folder[PATH_MAX])
{
    char place[PATH_MAX];
    struct stat status;
    snprintf(place, sizeof place, "%.*s", (int)(basename(name) - name - 1), name);
    if (stat(place, &status) < 0 || (status.st_mode & S_ISVTX && status.st_mode & S_IWOTH))
        return false;
    if (is_on_device(USUAL_PLACE, status.st_dev) &&
        make_within(name, USUAL_PLACE, false, folder) == 0)
        return true;
    return !is_on_device("/", status.st_dev) && cut_to_top(place, status.st_dev) &&
           make_within(name, place, false, folder) == 0;
}

int tl_buffer_folder_make(const char *name, const char *directory, char folder[PATH_MAX])
{
    if (directory)
        return make_within(name, directory, true, folder);
    if (make_apart(name, folder))
        return 0;
    snprintf(folder, PATH_MAX, "%s", name);
    return mkdir(name, S_IRWXU) < 0 ? -errno : 0;
}
