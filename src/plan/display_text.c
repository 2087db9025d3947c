#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/text_table.h"
#include "plan/display.h"

/* A UUID's kind and first eight digits, as HTCondor shortens it. */
enum { SHORT_ID_LENGTH = sizeof("GPU-46f77619") - 1 };

enum topic { TOPIC_CPUS, TOPIC_GPUS, TOPIC_SOURCE, TOPIC_NICS, TOPIC_COUNT };

/* The caller frees the result, as of the two functions below. */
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

/* Append a line for each NUMA node: its CPUs, a character for each core that
 * shows the rank bound there, and the devices next to it. */
static void display_draw_map(const struct placement *placement,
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

static char *rank_name_gpus(const struct placement *placement, int rank)
{
    struct buf text = {0};

    for (size_t i = 0; i < placement->bindings[rank]->gpus.count; i++) {
        const struct gpu *gpu = placement_gpu_of(placement, rank, i);
        bool is_uuid = text_starts_with(gpu->id, "GPU-") &&
                       gpu->id[strnlen(gpu->id, SHORT_ID_LENGTH)] == '-';

        buf_printf(&text, "%s%.*s at %s", i ? ", " : "",
                   is_uuid ? SHORT_ID_LENGTH : GPU_ID_SIZE, gpu->id,
                   gpu->pci[0] ? gpu->pci : "?");
    }
    return buf_take(&text);
}

/* Its row but for the first column, with tabs between the cells. */
static char *rank_describe(const struct placement *placement, int rank)
{
    const struct rank_binding *binding = placement->bindings[rank];
    char *cpus = rank_binding_cpus_text(binding);
    char *gpus = rank_name_gpus(placement, rank);
    char *nics = strv_join(&binding->nics);
    char *row = xasprintf(
        "%d\t%d\t%s\t%d\t%s\t%s", placement->plan->ranks[rank].slot,
        plan_slot_of(placement->plan, rank)->island, cpus[0] ? cpus : "any",
        binding->threads, gpus[0] ? gpus : "-", nics[0] ? nics : "-");

    free(nics);
    free(gpus);
    free(cpus);
    return row;
}

static char *ranks_name(int first, int last)
{
    return first == last ? xasprintf("%d", first)
                         : xasprintf("%d-%d", first, last);
}

/* Ranks that are placed alike have one row; a slot's are consecutive. */
static void display_list_ranks(const struct placement *placement,
                               const struct placement_host *host,
                               struct buf *out)
{
    struct text_table *table =
        text_table_create("RANK\tSLOT\tISLAND\tCPUS\tTHREADS\tGPUS\tNICS");
    char *row = rank_describe(placement, host->ranks[0]);

    for (int first = 0, i = 1; i <= host->rank_count; i++) {
        char *next = i < host->rank_count
                         ? rank_describe(placement, host->ranks[i])
                         : xstrdup("");

        if (strcmp(next, row) != 0) {
            text_table_add_cell(
                table, ranks_name(host->ranks[first], host->ranks[i - 1]));
            text_table_add_cells(table, row);
            first = i;
        }
        free(row);
        row = next;
    }
    free(row);
    text_table_print(table, out);
    text_table_destroy(table);
}

/* A constant, or NULL if there is nothing to say. */
static const char *rank_reason(const struct placement *placement, int rank,
                               enum topic topic)
{
    static const char *const sources[] = {
        [GPU_UNRESOLVED] = "not found, so the id is passed on as it is",
        [GPU_BY_AD] = "found through the machine ad",
        [GPU_BY_HWLOC] = "found by hwloc",
        [GPU_BY_NVML] = "found by NVML",
        [GPU_BY_PCI_ORDER] = "taken to be numbered in PCI order",
    };
    const struct rank_binding *binding = placement->bindings[rank];
    const char *const reasons[] = {
        [TOPIC_CPUS] = binding->cpus_reason,
        [TOPIC_GPUS] = binding->gpus_reason,
        [TOPIC_SOURCE] =
            binding->gpus.count
                ? sources[placement_gpu_of(placement, rank, 0)->source]
                : NULL,
        [TOPIC_NICS] = binding->nics_reason,
    };

    return reasons[topic];
}

/* A line for each different reason. */
static void display_explain(const struct placement *placement,
                            const struct placement_host *host, enum topic topic,
                            struct buf *out)
{
    static const char *const subjects[] = {"CPUs", "GPUs", "GPUs", "NICs"};
    struct strv given = {0};

    for (int i = 0; i < host->rank_count; i++) {
        const char *reason = rank_reason(placement, host->ranks[i], topic);

        if (!reason || strv_contains(&given, reason))
            continue;
        hwloc_bitmap_t ranks = bitset_create();
        for (int j = i; j < host->rank_count; j++) {
            if (rank_reason(placement, host->ranks[j], topic) == reason)
                bitset_add(ranks, host->ranks[j]);
        }
        char *numbers = bitset_text(ranks);
        buf_printf(out, "  %s of rank%s %s: %s\n", subjects[topic],
                   text_plural(hwloc_bitmap_weight(ranks)), numbers, reason);
        strv_append(&given, reason);
        free(numbers);
        hwloc_bitmap_free(ranks);
    }
    strv_release(&given);
}

static void display_add_host(const struct placement *placement,
                             const struct placement_host *host, struct buf *out)
{
    const struct hardware *hardware = host->hardware;
    int cores = hardware->cpus[hardware->cpu_count - 1].core + 1;
    char *name = text_printable(host->name);

    buf_printf(out, "\n%s: %d core%s, %d CPU%s\n\n", name, cores,
               text_plural(cores), hardware->cpu_count,
               text_plural(hardware->cpu_count));
    free(name);
    display_draw_map(placement, host, out);
    buf_printf(out, "\n");
    display_list_ranks(placement, host, out);
    buf_printf(out, "\n");
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
        display_explain(placement, host, topic, out);
}

char *display_as_text(const struct placement *placement)
{
    const struct plan *plan = placement->plan;
    struct buf text = {0};

    buf_printf(&text, "%d rank%s in %d slot%s on %d host%s, as %d island%s\n",
               plan->rank_count, text_plural(plan->rank_count),
               plan->slot_count, text_plural(plan->slot_count),
               placement->host_count, text_plural(placement->host_count),
               plan->island_count, text_plural(plan->island_count));
    for (int i = 0; i < placement->host_count; i++)
        display_add_host(placement, &placement->hosts[i], &text);
    return buf_take(&text);
}
