#include "plan/display_map.h"

#include <stdlib.h>

#include "base/text.h"
#include "base/text_table.h"

enum { NOBODY = -1, SEVERAL = -2 };

static int occupant_add(int occupant, int rank)
{
    if (rank == NOBODY || occupant == rank)
        return occupant;
    return occupant == NOBODY ? rank : SEVERAL;
}

/* By the system's CPU number.  The caller frees it. */
static int *host_find_occupants(const struct placement *placement,
                                const struct placement_host *host)
{
    int limit = 0;

    for (int i = 0; i < host->hardware->cpu_count; i++) {
        if (host->hardware->cpus[i].number >= limit)
            limit = host->hardware->cpus[i].number + 1;
    }
    int *occupants = xcalloc((size_t)limit, sizeof(int));
    for (int i = 0; i < limit; i++)
        occupants[i] = NOBODY;
    for (int i = 0; i < host->rank_count; i++) {
        const struct rank_binding *binding =
            placement->bindings[host->ranks[i]];

        if (!binding->is_bound)
            continue;
        BITSET_EACH (cpu, binding->cpus)
            occupants[cpu] = occupant_add(occupants[cpu], host->ranks[i]);
    }
    return occupants;
}

/* The NUMA node that has all the CPUs nearest NODE, or SEVERAL. */
static int hardware_numa_of(const struct hardware *hardware, int node)
{
    int numa = NOBODY;
    int best = 0;

    for (int i = 0; i < hardware->cpu_count; i++) {
        const struct cpu *cpu = &hardware->cpus[i];
        int common_ancestor =
            hardware_common_ancestor(hardware, node, cpu->node);

        if (common_ancestor >= best) {
            numa =
                occupant_add(common_ancestor > best ? NOBODY : numa, cpu->numa);
            best = common_ancestor;
        }
    }
    return numa;
}

/* The caller frees the result. */
static char *hardware_name_devices(const struct hardware *hardware, int numa)
{
    struct buf text = {0};

    for (int i = 0; i < hardware->gpu_device_count; i++) {
        if (hardware_numa_of(hardware, hardware->gpu_devices[i].node) == numa)
            buf_printf(&text, "%sGPU %s", text.length ? ", " : "",
                       hardware->gpu_devices[i].pci);
    }
    for (int i = 0; i < hardware->nic_count; i++) {
        const struct nic *nic = &hardware->nics[i];

        if (hardware_numa_of(hardware, nic->node) == numa)
            buf_printf(&text, "%s%s%s", text.length ? ", " : "", nic->name,
                       nic->is_active ? "" : " (down)");
    }
    return buf_take(&text);
}

static char occupant_mark(int occupant)
{
    if (occupant < 0)
        return occupant == NOBODY ? '.' : '*';
    return (char)('0' + occupant % 10);
}

/* The run of CPUs from FIRST that have one package and NUMA node.  Returns
 * where it ends. */
static int text_table_add_numa(struct text_table *table,
                               const struct hardware *hardware,
                               const int *occupants, int first)
{
    const struct cpu *cpus = hardware->cpus;
    hwloc_bitmap_t numbers = bitset_create();
    struct buf marks = {0};
    int occupant = NOBODY;
    int end = first;

    for (; end < hardware->cpu_count && cpus[end].numa == cpus[first].numa &&
           cpus[end].package == cpus[first].package;
         end++) {
        bitset_add(numbers, cpus[end].number);
        occupant = occupant_add(occupant, occupants[cpus[end].number]);
        if (end + 1 == hardware->cpu_count ||
            cpus[end + 1].core != cpus[end].core) {
            buf_printf(&marks, "%c", occupant_mark(occupant));
            occupant = NOBODY;
        }
    }
    text_table_add_cell(table, xasprintf("%d", cpus[first].package));
    text_table_add_cell(table, xasprintf("%d", cpus[first].numa));
    text_table_add_cell(table, bitset_text(numbers));
    text_table_add_cell(table, buf_take(&marks));
    text_table_add_cell(table,
                        hardware_name_devices(hardware, cpus[first].numa));
    hwloc_bitmap_free(numbers);
    return end;
}

void display_draw_map(const struct placement *placement,
                      const struct placement_host *host, struct buf *out)
{
    struct text_table *table =
        text_table_create("PACKAGE\tNUMA\tCPUS\tRANK ON EACH CORE\tDEVICES");
    int *occupants = host_find_occupants(placement, host);
    char *others = hardware_name_devices(host->hardware, SEVERAL);

    for (int cpu = 0; cpu < host->hardware->cpu_count;)
        cpu = text_table_add_numa(table, host->hardware, occupants, cpu);
    if (others[0]) {
        for (int i = 0; i < 4; i++)
            text_table_add_cell(table, xstrdup(""));
        text_table_add_cell(table, xasprintf("%s (next to several)", others));
    }
    text_table_print(table, out);
    text_table_destroy(table);
    free(others);
    free(occupants);
}
