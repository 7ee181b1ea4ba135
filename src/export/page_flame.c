/* A profile as a tree of calls, cut down to its heaviest nodes. */
#include "export/page_data.h"

#include "analysis/frames.h"
#include "export/call_paths.h"

enum {
    MOST_NODES = 20000
};

/* A parent comes before its children, and weighs no less. */
struct node {
    uint32_t parent; /* from 1, or 0 for the root */
    uint32_t frame;
    uint64_t weight;
    uint32_t shown_as; /* its number among those that are kept */
};

static bool grow_tree(struct tl_records *tree, const struct tl_tally *paths)
{
    TL_EACH_SUM (sum, paths) {
        const struct tl_call_path *path = sum->key;
        uint32_t parent = 0;
        for (uint32_t i = 0; i < path->depth; i++) {
            struct node *node =
                tl_records_get(tree, (uint64_t)parent << 32 | path->frames[i], sizeof *node);
            if (!node)
                return false;
            *node = (struct node){parent, path->frames[i], node->weight + sum->amount.weight, 0};
            parent = (uint32_t)(node - TL_BYTES_ITEMS(&tree->items, struct node)) + 1;
        }
    }
    return true;
}

/* The weight that a node has to exceed. */
static uint64_t find_cut(const struct tl_bytes *nodes, bool *failed)
{
    struct tl_heap heaviest = {0};
    size_t count = 0;
    TL_EACH_ITEM (const struct node, node, nodes) {
        *failed |= !tl_heap_push(&heaviest, node->weight, 0);
        if (++count > MOST_NODES + 1 && !*failed)
            tl_heap_pop(&heaviest);
    }
    uint64_t cut = count > MOST_NODES && !*failed ? tl_heap_top(&heaviest)->key : 0;
    tl_heap_free(&heaviest);
    return cut;
}

static void put_node(struct tl_page_data *data, uint32_t parent, struct tl_symbol frame,
                     uint64_t weight)
{
    tl_page_open(data, "[");
    tl_page_number(data, parent);
    tl_page_index(data, frame.name);
    tl_page_index(data, frame.module);
    tl_page_number(data, weight);
    tl_page_number(data, tl_symbol_is_own(&frame));
    tl_page_close(data, "]");
}

void tl_page_flame(struct tl_page_data *data, const struct tl_stack_profile *profile)
{
    struct tl_call_paths paths = {0};
    struct tl_records tree = {0};
    data->json.failed |= !tl_call_paths_fill(&paths, profile) || !grow_tree(&tree, &paths.paths);
    uint64_t cut = find_cut(&tree.items, &data->json.failed);
    tl_page_open(data, profile->kind == TL_VALUE_DURATION ? "\"unit\":\"ns\""
                       : profile->kind == TL_VALUE_SIZE   ? "\"unit\":\"B\""
                                                          : "\"unit\":\"\"");
    tl_page_open(data, "\"total\":");
    tl_page_number(data, paths.paths.total.weight);
    tl_page_open(data, "\"cut\":");
    tl_page_number(data, cut);
    tl_page_open(data, "\"nodes\":[");
    const struct node *nodes = TL_BYTES_ITEMS(&tree.items, struct node);
    uint32_t shown = 0;
    TL_EACH_ITEM (struct node, node, &tree.items)
        if (node->weight > cut) {
            node->shown_as = ++shown;
            put_node(data, node->parent ? nodes[node->parent - 1].shown_as : 0,
                     tl_call_paths_frame(&paths, node->frame), node->weight);
        }
    tl_page_close(data, "]");
    tl_records_free(&tree);
    tl_call_paths_free(&paths);
}
