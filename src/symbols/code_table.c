#include "symbols/code_table.h"

#include "base/text.h"
#include "model/frame_address.h"
#include "model/runtime.h"

void tl_code_table_free(struct tl_code_table *table)
{
    TL_VECTOR_FREE(&table->processes);
    tl_arena_free(&table->arena);
    tl_module_files_free(&table->files);
    tl_build_id_labels_free(&table->labels);
    tl_intern_free(&table->module_keys);
    TL_VECTOR_FREE(&table->modules);
    tl_code_ranges_free(&table->module_ranges);
    tl_code_ranges_free(&table->method_ranges);
}

uint32_t tl_code_table_owner(uint32_t process, uint64_t address)
{
    return tl_frame_is_portable(address) ? TL_EVERY_PROCESS : process;
}

/* Returns NULL if memory ran out. */
static struct tl_process_code *code_of(struct tl_code_table *table, uint32_t process)
{
    return TL_VECTOR_EXTEND_TO(&table->processes, process) ? &table->processes.items[process]
                                                           : NULL;
}

static bool start_era(struct tl_code_table *table, uint32_t process)
{
    if (process == TL_EVERY_PROCESS)
        return true;
    struct tl_process_code *code = code_of(table, process);
    if (code)
        code->era++;
    return code;
}

/* Returns where the module that now has this id is kept, after making one if need be; or NULL. */
static struct tl_loaded_module **module_slot(struct tl_code_table *table, uint32_t process,
                                             uint64_t id)
{
    const uint64_t key[] = {tl_code_table_owner(process, id), id};
    int64_t number = tl_intern_add(&table->module_keys, key, sizeof key);
    if (number < 0 || !TL_VECTOR_EXTEND_TO(&table->modules, (size_t)number))
        return NULL;
    struct tl_loaded_module **slot = &table->modules.items[number];
    if (!*slot)
        *slot = TL_ARENA_NEW(&table->arena, struct tl_loaded_module, 1);
    return *slot ? slot : NULL;
}

static bool is_same_module(const struct tl_loaded_module *a, const struct tl_loaded_module *b)
{
    return a->kind == b->kind && a->file == b->file && a->since_ns == b->since_ns &&
           a->bias == b->bias;
}

/* An id can be used again. The methods of the module that had it keep that module. */
static bool describe_module(struct tl_code_table *table, struct tl_loaded_module **slot,
                            const struct tl_loaded_module *description)
{
    struct tl_loaded_module *module = *slot;
    if (module->file && !(module = TL_ARENA_NEW(&table->arena, struct tl_loaded_module, 1)))
        return false;
    struct tl_method *early = module->early;
    *module = *description;
    module->early = early;
    *slot = module;
    table->revision++;
    return true;
}

static bool load_module(struct tl_code_table *table, uint32_t process, uint64_t id,
                        const struct tl_loaded_module *module, uint64_t start, uint64_t size)
{
    struct tl_loaded_module **slot = module_slot(table, process, id);
    if (!slot || !module->file)
        return false;
    if (is_same_module(*slot, module))
        return true;
    process = tl_code_table_owner(process, start);
    return describe_module(table, slot, module) && start_era(table, process) &&
           tl_code_ranges_add(&table->module_ranges,
                              &(struct tl_sighting){start, size, module->since_ns, process,
                                                    TL_SIGHTING_LOAD, *slot});
}

bool tl_code_table_add_mapping(struct tl_code_table *table, uint32_t process,
                               const struct tl_mapping_info *mapping)
{
    struct tl_module_key key = mapping->file;
    if (mapping->build_id_label &&
        !(key.identity.build_id = tl_build_id_labels_use(
              &table->labels, process, mapping->build_id_label, key.identity.path)))
        return false;
    const struct tl_loaded_module module = {
        .kind = mapping->kind,
        .trusts_path = mapping->trusts_path,
        .file = tl_module_files_add(&table->files, &key),
        .since_ns = mapping->since_ns,
        .bias = mapping->kind == TL_MODULE_MAPPING ? mapping->start - mapping->file_offset : 0};
    return load_module(table, process, mapping->id, &module, mapping->start, mapping->size);
}

bool tl_code_table_add_assembly(struct tl_code_table *table, uint32_t process, uint64_t id,
                                const char *path)
{
    struct tl_loaded_module **slot = module_slot(table, process, id);
    if (!slot || (*slot)->kind != TL_MODULE_ASSEMBLY)
        return slot;
    const struct tl_module_key key = {.identity = {path, "", NULL}};
    const struct tl_loaded_module module = {.file = tl_module_files_add(&table->files, &key)};
    return module.file && (is_same_module(*slot, &module) || describe_module(table, slot, &module));
}

static const char *copy_name(struct tl_code_table *table, const struct tl_loaded_module *module,
                             const char *name)
{
    bool is_nameless =
        module->kind == TL_MODULE_IMAGE && tl_text_has_prefix(name, TL_NAMELESS_PREFIX);
    return is_nameless ? NULL : tl_arena_string(&table->arena, name);
}

static bool add_range(struct tl_code_table *table, const struct tl_method_info *info,
                      struct tl_loaded_module *module, struct tl_sighting sighting)
{
    struct tl_method *method = TL_ARENA_NEW(&table->arena, struct tl_method, 1);
    if (method)
        *method = (struct tl_method){
            .module = module,
            .scope = info->scope[0] ? tl_arena_string(&table->arena, info->scope) : "",
            .name = copy_name(table, module, info->name),
            .start = info->start,
            .size = info->size,
            .earlier = module->early,
            .since_ns = module->kind == TL_MODULE_ASSEMBLY ? 0 : sighting.time_ns,
            .gone_ns = UINT64_MAX};
    if (method && !module->file)
        module->early = method;
    sighting.what = method;
    return !table->arena.failed && tl_code_ranges_add(&table->method_ranges, &sighting);
}

/* Outside .NET, a trace tells of a function only when a stack needs it (see TL_IMAGE_EVENT_ID). So
 * an unload can come after other code has moved in, and must end this one function alone. */
static bool add_function(struct tl_code_table *table, const struct tl_method_info *info,
                         struct tl_loaded_module *module, struct tl_sighting sighting)
{
    bool is_portable = sighting.pid == TL_EVERY_PROCESS;
    sighting.time_ns =
        module->kind == TL_MODULE_JIT && !is_portable ? info->registered_ns : module->since_ns;
    sighting.kind = TL_SIGHTING_LOAD;
    struct tl_method *known = tl_code_ranges_find(
        &table->method_ranges, sighting.pid, sighting.time_ns, info->start, &(struct tl_period){0});
    bool is_known = known && known->start == info->start && known->since_ns == sighting.time_ns &&
                    (is_portable || is_same_module(known->module, module));
    if (!is_known)
        return add_range(table, info, module, sighting);
    if (info->kind == TL_SIGHTING_UNLOAD && info->time_ns > known->since_ns)
        known->gone_ns = TL_MIN(known->gone_ns, info->time_ns);
    /* One trace may have the name of a function that another could not name. */
    if (!known->name)
        known->name = copy_name(table, module, info->name);
    return !table->arena.failed;
}

static enum tl_module_kind kind_of_image(const struct tl_image_info *image)
{
    if (strcmp(image->path, TL_KERNEL_MODULE_PATH) == 0)
        return TL_MODULE_KERNEL;
    return image->size && strcmp(image->path, TL_PERF_MAP_MODULE_PATH) != 0 ? TL_MODULE_IMAGE
                                                                            : TL_MODULE_JIT;
}

/* A writer names code on the thread that it first finds it on, and takes one thread at a time. So
 * in time order a function can come before its image, and pass for one of .NET's methods until
 * then. */
static bool adopt_early_methods(struct tl_code_table *table, uint32_t process,
                                struct tl_method *method, struct tl_loaded_module *module)
{
    for (; method; method = method->earlier) {
        const struct tl_method_info info = {.start = method->start,
                                            .size = method->size,
                                            .scope = method->scope,
                                            .name = method->name};
        const struct tl_sighting sighting = {.start = method->start,
                                             .size = method->size,
                                             .pid = tl_code_table_owner(process, method->start)};
        method->module = module;
        method->name = copy_name(table, module, method->name);
        method->frame = NULL;
        if (module->kind != TL_MODULE_JIT && !add_function(table, &info, module, sighting))
            return false;
    }
    return true;
}

bool tl_code_table_add_image(struct tl_code_table *table, uint32_t process,
                             const struct tl_image_info *image)
{
    enum tl_module_kind kind = kind_of_image(image);
    const struct tl_module_key key = {.source = kind == TL_MODULE_IMAGE ? TL_NAMES_IN_ELF_FILE
                                                                        : TL_NAMES_NOWHERE,
                                      .identity = {image->path, image->build_id, image->root}};
    const struct tl_loaded_module module = {.kind = kind,
                                            .trusts_path = image->root,
                                            .file = tl_module_files_add(&table->files, &key),
                                            .since_ns = image->since_ns,
                                            .bias = image->bias};
    struct tl_loaded_module **slot = module_slot(table, process, image->id);
    struct tl_method *early = slot && (*slot)->kind == TL_MODULE_ASSEMBLY ? (*slot)->early : NULL;
    return load_module(table, process, image->id, &module, image->start, image->size) &&
           (!early || adopt_early_methods(table, process, early, *slot));
}

static bool add_managed_method(struct tl_code_table *table, const struct tl_method_info *info,
                               struct tl_loaded_module *module, struct tl_sighting sighting)
{
    if (sighting.pid == TL_EVERY_PROCESS)
        return add_range(table, info, module, sighting);
    struct tl_process_code *code = code_of(table, sighting.pid);
    if (!code)
        return false;
    code->has_method_loads |= info->kind == TL_SIGHTING_LOAD;
    code->managed_address = info->start;
    return add_range(table, info, module, sighting);
}

bool tl_code_table_add_method(struct tl_code_table *table, uint32_t process,
                              const struct tl_method_info *method)
{
    struct tl_loaded_module **slot = module_slot(table, process, method->module_id);
    process = tl_code_table_owner(process, method->start);
    if (!slot || (method->kind == TL_SIGHTING_UNLOAD && !start_era(table, process)))
        return false;
    table->revision++;
    const struct tl_sighting sighting = {method->start, method->size, method->time_ns,
                                         process,       method->kind, NULL};
    return (*slot)->kind == TL_MODULE_ASSEMBLY ? add_managed_method(table, method, *slot, sighting)
                                               : add_function(table, method, *slot, sighting);
}

bool tl_code_table_end_rundown(struct tl_code_table *table, uint32_t process, uint64_t time_ns,
                               bool has_method_loads)
{
    struct tl_process_code *code = code_of(table, process);
    if (!code)
        return false;
    code->has_method_loads |= has_method_loads;
    code->rundown_ns = TL_MAX(code->rundown_ns, time_ns);
    table->revision++;
    return true;
}

/* No event tells of the stubs through which .NET dispatches calls. But it keeps all of its code
 * within reach of a 32-bit jump, and if the trace has every method there, the rest are stubs. */
static bool is_dotnet_stub(const struct tl_code_table *table, uint32_t process, uint64_t time_ns,
                           uint64_t address, struct tl_period *period)
{
    if (process >= table->processes.count)
        return false;
    const struct tl_process_code *code = &table->processes.items[process];
    uint64_t known = code->managed_address;
    if (!code->has_method_loads || !code->rundown_ns || !known ||
        TL_MAX(address, known) - TL_MIN(address, known) > INT32_MAX)
        return false;
    if (time_ns <= code->rundown_ns)
        period->to_ns = TL_MIN(period->to_ns, code->rundown_ns);
    else
        period->from_ns = TL_MAX(period->from_ns, code->rundown_ns + 1);
    return time_ns <= code->rundown_ns;
}

static struct tl_method *find_method(const struct tl_code_table *table, uint32_t process,
                                     uint64_t time_ns, uint64_t address, struct tl_period *period)
{
    struct tl_method *method =
        tl_code_ranges_find(&table->method_ranges, process, time_ns, address, period);
    if (method && time_ns >= method->gone_ns) {
        period->from_ns = TL_MAX(period->from_ns, method->gone_ns);
        return NULL;
    }
    if (method)
        period->to_ns = TL_MIN(period->to_ns, method->gone_ns - 1);
    return method;
}

struct tl_code_found tl_code_table_find(const struct tl_code_table *table, uint32_t process,
                                        uint64_t time_ns, uint64_t address)
{
    process = tl_code_table_owner(process, address);
    struct tl_code_found found = {.period = {0, UINT64_MAX}};
    found.method = find_method(table, process, time_ns, address, &found.period);
    if (found.method && found.method->module->kind != TL_MODULE_MAPPING) {
        found.module = found.method->module;
        return found;
    }
    /* A mapping's functions are never unloaded. They go when other code is mapped over them. */
    found.module =
        tl_code_ranges_find(&table->module_ranges, process, time_ns, address, &found.period);
    if (found.method && (!found.module || found.module->file != found.method->module->file ||
                         found.module->bias != found.method->module->bias))
        found.method = NULL;
    found.is_dotnet_stub =
        !found.module && is_dotnet_stub(table, process, time_ns, address, &found.period);
    return found;
}
