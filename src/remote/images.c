#include "remote/images.h"

#include "base/file.h"
#include "base/text.h"
#include "model/frame_address.h"
#include "remote/kernel_cache.h"
#include "remote/kernel_symbols.h"
#include "remote/mapped_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"

/* All that a mapping says of its file. It is compared as bytes. */
struct file_key {
    const char *path;
    uint64_t device;
    uint64_t inode;
    uint64_t inode_generation;
    struct tl_build_id build_id;
};

/* What has been found out about such a file. */
struct known_file {
    enum {
        FILE_UNREAD, /* it has not been found so far; any image only stands in for it */
        FILE_OPENED, /* `status` is valid */
        FILE_COPIED
    } state;
    struct tl_image *image; /* or NULL if the file is not ELF */
    struct stat status;
};

struct tl_images {
    struct tl_intern paths;
    struct tl_intern file_keys;
    TL_VECTOR(struct known_file) files; /* numbered like the keys */

    TL_VECTOR(struct tl_image *) all;
    struct tl_table by_base;     /* an index in `all` */
    struct tl_table by_contents; /* the same, by a hash of build id, name and size */

    tl_image_completer *complete_hidden; /* or NULL */

    struct tl_image *kernel;
    struct tl_kernel_cache kernel_cache;
    struct tl_elf_symbols kernel_symbols;
    struct tl_table kernel_frames; /* by address */
    bool has_read_kernel;          /* from /proc, rather than from the cache */

    struct tl_image *jit;
    uint64_t jit_count;
    struct tl_table jits_by_frame;
    TL_VECTOR(struct tl_late_name) late_names;
    struct tl_arena late_texts;
};

static uint64_t mix(uint64_t a, uint64_t b)
{
    const uint64_t pair[] = {a, b};
    return tl_hash(pair, sizeof pair);
}

static uint64_t hash_text(const char *text)
{
    return tl_hash(text, strlen(text));
}

/* Adds an empty image, at the first free module number from `number` on. */
static struct tl_image *add_image(struct tl_images *images, const char *path, uint64_t number)
{
    while (tl_table_get(&images->by_base, tl_frame_base_of_number(number)))
        number++;
    uint64_t base = tl_frame_base_of_number(number);
    struct tl_image *image = TL_VECTOR_RESERVE(&images->all, 1) ? malloc(sizeof *image) : NULL;
    uint64_t *index = image ? tl_table_put(&images->by_base, base) : NULL;
    if (!index) {
        free(image);
        return NULL;
    }
    *image = (struct tl_image){.path = path, .base = base, .extent.size = TL_FRAME_MODULE_BYTES};
    *index = images->all.count;
    TL_VECTOR_PUSH(&images->all, image);
    return image;
}

struct tl_images *tl_images_open(void)
{
    struct tl_images *images = calloc(1, sizeof *images);
    if (!images)
        return NULL;
    /* These two list functions in the order that they are met, so no other recording may share
     * them. */
    uint64_t recording = mix(tl_clock_utc(), (uint64_t)getpid());
    images->kernel = add_image(images, TL_KERNEL_MODULE_PATH, recording);
    images->jit = add_image(images, TL_PERF_MAP_MODULE_PATH, recording);
    if (images->kernel && images->jit)
        return images;
    tl_images_close(images);
    return NULL;
}

void tl_images_close(struct tl_images *images)
{
    if (!images)
        return;
    for (size_t i = 0; i < images->all.count; i++) {
        tl_image_free(images->all.items[i]);
        free(images->all.items[i]);
    }
    tl_intern_free(&images->paths);
    tl_intern_free(&images->file_keys);
    TL_VECTOR_FREE(&images->files);
    TL_VECTOR_FREE(&images->all);
    tl_table_free(&images->by_base);
    tl_table_free(&images->by_contents);
    tl_kernel_cache_close(&images->kernel_cache);
    tl_elf_symbols_free(&images->kernel_symbols);
    tl_table_free(&images->kernel_frames);
    tl_table_free(&images->jits_by_frame);
    TL_VECTOR_FREE(&images->late_names);
    tl_arena_free(&images->late_texts);
    free(images);
}

const struct tl_image *tl_images_find(const struct tl_images *images, uint64_t frame)
{
    const uint64_t *index = tl_table_get(&images->by_base, tl_frame_module_base(frame));
    return index ? images->all.items[*index] : NULL;
}

const char *tl_images_frame_name(const struct tl_images *images, uint64_t frame)
{
    const struct tl_image *image = tl_images_find(images, frame);
    return image ? tl_image_function_at(image, frame - image->base + image->extent.start).name : "";
}

const char *tl_images_keep_path(struct tl_images *images, const char *path)
{
    size_t length = strlen(path);
    length -= tl_text_ends_with(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0;
    int64_t number = tl_intern_add(&images->paths, path, length);
    return number < 0 ? NULL : tl_intern_at(&images->paths, (size_t)number).data;
}

/* Copies of one build, as containers have, share an image if they have one name. */
static struct tl_image *image_of_file(struct tl_images *images, const char *path,
                                      const struct tl_elf_reader *file, const struct stat *status)
{
    const struct tl_build_id *id = &file->build_id;
    uint64_t number = id->size ? mix(tl_hash(id->bytes, id->size), hash_text(basename(path)))
                               : mix(mix(hash_text(path), status->st_ino),
                                     tl_hash(&status->st_mtim, sizeof status->st_mtim));
    uint64_t contents = mix(number, file->size);
    const uint64_t *known = tl_table_get(&images->by_contents, contents);
    if (known)
        return images->all.items[*known];
    struct tl_image *image = add_image(images, path, number);
    uint64_t *index = image ? tl_table_put(&images->by_contents, contents) : NULL;
    if (index)
        *index = images->all.count - 1;
    if (image)
        tl_image_read(image, file);
    return image;
}

void tl_images_complete_hidden_files(struct tl_images *images, tl_image_completer *complete)
{
    images->complete_hidden = complete;
}

static void complete_if_hidden(const struct tl_images *images, const struct tl_subject *subject,
                               const struct known_file *known)
{
    struct stat ours;
    if (!images->complete_hidden || !subject->task || known->state != FILE_OPENED ||
        (stat(known->image->path, &ours) == 0 && tl_file_is_same(&ours, &known->status)))
        return;
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", subject->task);
    images->complete_hidden(known->image, root);
}

static void read_file(struct tl_images *images, struct tl_subject *subject,
                      const struct tl_mapping *mapping, struct known_file *known)
{
    int descriptor = tl_mapped_file_open(subject, mapping, &known->status);
    known->state = descriptor >= 0 ? FILE_OPENED : FILE_COPIED;
    if (descriptor < 0) {
        known->status = (struct stat){.st_ino = mapping->inode};
        descriptor = tl_mapped_file_copy(subject, mapping);
    }
    if (descriptor < 0) {
        known->state = FILE_UNREAD;
        return;
    }
    struct tl_elf_reader file;
    size_t count_before = images->all.count;
    known->image = tl_elf_reader_open(&file, descriptor) == 0
                       ? image_of_file(images, mapping->path, &file, &known->status)
                       : NULL;
    tl_elf_reader_close(&file);
    close(descriptor);
    if (known->image && images->all.count > count_before)
        complete_if_hidden(images, subject, known);
}

static bool has_file(const char *path)
{
    return (path[0] == '/' && path[1] != '/') || strcmp(path, TL_VDSO_PATH) == 0;
}

/* Judges a file that cannot be read by its name: shared memory, or one of .NET's assemblies. */
static bool is_named_as_jit_code(const char *path)
{
    return tl_text_has_prefix(path, "/memfd:") || tl_text_has_prefix(path, "/dev/") ||
           tl_text_has_prefix(path, "/SYSV") || tl_text_has_prefix(path, "/anon_hugepage") ||
           tl_text_ends_with(path, ".dll");
}

static struct known_file *known_file_of(struct tl_images *images, const struct tl_mapping *mapping)
{
    struct file_key key;
    memset(&key, 0, sizeof key);
    key.path = mapping->path;
    key.device = mapping->device;
    key.inode = mapping->inode;
    key.inode_generation = mapping->inode_generation;
    key.build_id = mapping->build_id;
    int64_t number = tl_intern_add(&images->file_keys, &key, sizeof key);
    return number >= 0 && TL_VECTOR_EXTEND_TO(&images->files, (size_t)number)
               ? &images->files.items[number]
               : NULL;
}

struct tl_image *tl_images_of_mapping(struct tl_images *images, struct tl_subject *subject,
                                      const struct tl_mapping *mapping)
{
    struct known_file *known = has_file(mapping->path) ? known_file_of(images, mapping) : NULL;
    if (!known)
        return NULL;
    if (known->state == FILE_OPENED && known->image && !mapping->build_id.size &&
        tl_mapped_file_has_changed(subject, mapping, &known->status))
        *known = (struct known_file){.state = FILE_UNREAD};
    if (known->state == FILE_UNREAD)
        read_file(images, subject, mapping, known);
    if (known->state != FILE_UNREAD || known->image)
        return known->image;
    if (is_named_as_jit_code(mapping->path)) {
        known->state = FILE_COPIED; /* a JIT maps its file many times, and each would be tried */
        return NULL;
    }
    return known->image =
               add_image(images, mapping->path, mix(hash_text(mapping->path), mapping->inode));
}

static const char *kernel_name_at(const struct tl_images *images, uint64_t address)
{
    const struct tl_elf_symbols *symbols =
        images->has_read_kernel ? &images->kernel_symbols : &images->kernel_cache.symbols;
    return tl_kernel_name_at(symbols, address);
}

/* BPF programs and trampolines come and go, so the cache cannot be trusted with their addresses. */
static bool needs_fresh_symbols(const struct tl_images *images, uint64_t address)
{
    const tl_elf_symbol_list *cached = &images->kernel_cache.symbols.functions;
    const char *name = kernel_name_at(images, address);
    if (name)
        return tl_text_has_prefix(name, "bpf_prog_") || strstr(name, "_trampoline");
    return !cached->count || address > cached->items[0].start;
}

static const char *name_kernel_address(struct tl_images *images, uint64_t address)
{
    struct tl_elf_symbols *symbols = &images->kernel_symbols;
    if (!images->has_read_kernel && !images->kernel_cache.mapping)
        tl_kernel_cache_open(&images->kernel_cache);
    if (!images->has_read_kernel && needs_fresh_symbols(images, address)) {
        tl_kernel_symbols_read(symbols, "/proc/kallsyms");
        tl_kernel_cache_store(symbols);
        images->has_read_kernel = true;
    }
    const char *name = kernel_name_at(images, address);
    return name ? name : TL_KERNEL_MODULE_PATH;
}

uint64_t tl_images_kernel_frame(struct tl_images *images, uint64_t address)
{
    uint64_t *frame = tl_table_put(&images->kernel_frames, address);
    if (frame && *frame)
        return *frame;
    uint64_t listed = tl_image_list(images->kernel, name_kernel_address(images, address));
    if (frame)
        *frame = listed;
    return listed;
}

uint64_t tl_images_jit_frame(struct tl_images *images, const char *name)
{
    return tl_image_list(images->jit, name);
}

uint64_t tl_images_new_jit(struct tl_images *images)
{
    return ++images->jit_count;
}

/* Containers reuse pids, but their JITs' pages are at random addresses. */
static uint64_t key_of_jit_frame(uint32_t pid, uint64_t frame)
{
    return frame / TL_PAGE_BYTES ^ (uint64_t)pid << 40;
}

void tl_images_note_jit_frame(struct tl_images *images, uint64_t jit, uint32_t pid, uint64_t frame)
{
    uint64_t *value = tl_table_put(&images->jits_by_frame, key_of_jit_frame(pid, frame));
    if (value)
        *value = jit;
}

uint64_t tl_images_jit_of(const struct tl_images *images, uint32_t pid, uint64_t frame)
{
    const uint64_t *value = tl_table_get(&images->jits_by_frame, key_of_jit_frame(pid, frame));
    return value ? *value : 0;
}

void tl_images_add_late_name(struct tl_images *images, const struct tl_late_name *name)
{
    struct tl_late_name copy = *name;
    copy.entry.name = tl_arena_string(&images->late_texts, name->entry.name);
    if (copy.entry.name)
        TL_VECTOR_PUSH(&images->late_names, copy);
}

const struct tl_late_name *tl_images_late_names(const struct tl_images *images, size_t *count)
{
    *count = images->late_names.count;
    return images->late_names.items;
}
