#include "plan/inventory_runs.h"

#include <stdlib.h>
#include <string.h>

#include "base/bitset.h"

void inventory_runs_release(struct inventory_runs *runs)
{
    for (int i = 0; i < runs->count; i++)
        inventory_release(&runs->items[i].inventory);
    free(runs->items);
    *runs = (struct inventory_runs){0};
}

static void run_pack(int end, const struct buf *inventory, struct buf *out)
{
    buf_pack_int(out, end);
    buf_append(out, inventory->data, inventory->length);
}

void inventory_runs_pack(const struct inventory *inventories, int count,
                         struct buf *out)
{
    hwloc_bitmap_t seen = bitset_create();
    struct buf last = {0};

    for (int slot = 0; slot < count; slot++) {
        struct inventory inventory = inventories[slot];
        struct buf next = {0};

        if (inventory.shm_access == SHM_ACCESS_NONE)
            inventory.server = 0;
        inventory_pack(&inventory, !bitset_has(seen, inventory.application),
                       &next);
        bitset_add(seen, inventory.application);
        if (slot > 0 && (next.length != last.length ||
                         memcmp(next.data, last.data, last.length) != 0))
            run_pack(slot, &last, out);
        buf_release(&last);
        last = next;
    }
    run_pack(count, &last, out);
    buf_release(&last);
    hwloc_bitmap_free(seen);
}

/* Insert a zeroed run at INDEX, and return it. */
static struct inventory_run *runs_insert(struct inventory_runs *runs, int index)
{
    runs->items =
        xrealloc(runs->items, (size_t)runs->count + 1, sizeof(*runs->items));
    memmove(&runs->items[index + 1], &runs->items[index],
            (size_t)(runs->count++ - index) * sizeof(*runs->items));
    runs->items[index] = (struct inventory_run){0};
    return &runs->items[index];
}

void inventory_runs_unpack(struct inventory_runs *runs, int slot_count,
                           struct reader *reader)
{
    for (int end = 0; end < slot_count && !reader->failed;) {
        struct inventory_run *run = runs_insert(runs, runs->count);

        run->end = end = reader_int(reader, end + 1, slot_count);
        inventory_unpack(&run->inventory, reader);
    }
}

static int runs_find(const struct inventory_runs *runs, int slot)
{
    int low = 0;

    for (int high = runs->count - 1; low < high;) {
        int middle = (low + high) / 2;

        if (slot < runs->items[middle].end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void inventory_copy_details(struct inventory *inventory,
                                   const struct inventory *source)
{
    inventory->command = xstrdup(source->command);
    inventory->directory = xstrdup(source->directory);
    inventory->sandbox = xstrdup(source->sandbox);
}

/* Make a run end just before slot END, unless one does. */
static void runs_split(struct inventory_runs *runs, int end)
{
    int index = runs_find(runs, end - 1);

    if (end == 0 || runs->items[index].end == end)
        return;
    struct inventory_run *run = runs_insert(runs, index);
    *run = (struct inventory_run){end, run[1].inventory};
    run->inventory.host = xstrdup(run->inventory.host);
    inventory_copy_details(&run->inventory, &run[1].inventory);
}

void inventory_runs_set_details(struct inventory_runs *runs, int slot,
                                const struct inventory *own)
{
    runs_split(runs, slot);
    runs_split(runs, slot + 1);
    struct inventory *inventory = &runs->items[runs_find(runs, slot)].inventory;
    free(inventory->command);
    free(inventory->directory);
    free(inventory->sandbox);
    inventory_copy_details(inventory, own);
}

const struct inventory *inventory_runs_get(const struct inventory_runs *runs,
                                           int slot)
{
    return &runs->items[runs_find(runs, slot)].inventory;
}
