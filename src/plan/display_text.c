/* The text form of --dry-run and --report. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/text_table.h"
#include "host/gpu_devices.h"
#include "plan/display.h"

/* The length of a UUID's prefix and first eight digits, which is the short form
 * that HTCondor uses. */
enum { SHORT_ID_LENGTH = sizeof("GPU-46f77619") - 1 };

enum topic { TOPIC_CPUS, TOPIC_GPUS, TOPIC_SOURCE, TOPIC_NICS, TOPIC_COUNT };

/* Special values in place of the number of a rank or a NUMA node. */
enum { ID_NONE = -1, ID_SEVERAL = -2 };

/* Return the one id that MERGED and ID hold, or ID_SEVERAL if they hold two. */
static int id_merge(int merged, int id)
{
    if (id == ID_NONE || merged == id)
        return merged;
    return merged == ID_NONE ? id : ID_SEVERAL;
}

/* Return the rank bound to each CPU of HOST, indexed by OS CPU number.  The
 * caller frees the result. */
static int *host_find_cpu_owners(const struct placement *placement,
                                 const struct placement_host *host)
{
    int limit = 0;

    for (int i = 0; i < host->hardware->cpu_count; i++) {
        if (host->hardware->cpus[i].number >= limit)
            limit = host->hardware->cpus[i].number + 1;
    }
    int *owners = xcalloc((size_t)limit, sizeof(int));
    for (int i = 0; i < limit; i++)
        owners[i] = ID_NONE;
    for (int i = 0; i < host->rank_count; i++) {
        const struct rank_binding *binding =
            placement->bindings[host->ranks[i]];

        if (!binding->is_bound)
            continue;
        BITSET_EACH (cpu, binding->cpus)
            owners[cpu] = id_merge(owners[cpu], host->ranks[i]);
    }
    return owners;
}

/* Return the NUMA node that has all the CPUs nearest NODE, a device's node in
 * the hardware tree, or ID_SEVERAL. */
static int device_numa(const struct hardware *hardware, int node)
{
    int numa = ID_NONE;
    int best = 0;

    for (int i = 0; i < hardware->cpu_count; i++) {
        const struct cpu *cpu = &hardware->cpus[i];
        int ancestor = hardware_common_ancestor(hardware, node, cpu->node);

        if (ancestor >= best) {
            numa = id_merge(ancestor > best ? ID_NONE : numa, cpu->numa);
            best = ancestor;
        }
    }
    return numa;
}

/* Return a list of the GPUs and NICs for which device_numa() gives NUMA.  The
 * caller frees the result. */
static char *numa_format_devices(const struct hardware *hardware, int numa)
{
    struct buf text = {0};

    for (int i = 0, parts; i < hardware->gpu_device_count; i += parts) {
        const struct gpu_device *gpu = &hardware->gpu_devices[i];

        parts =
            gpu_devices_count_at(gpu, hardware->gpu_device_count - i, gpu->pci);
        if (device_numa(hardware, gpu->node) != numa)
            continue;
        buf_printf(&text, "%sGPU %s", text.length ? ", " : "", gpu->pci);
        if (parts > 1)
            buf_printf(&text, " (%d parts)", parts);
    }
    for (int i = 0; i < hardware->nic_count; i++) {
        const struct nic *nic = &hardware->nics[i];

        if (device_numa(hardware, nic->node) == numa)
            buf_printf(&text, "%s%s%s", text.length ? ", " : "", nic->port.name,
                       nic->port.state == RDMA_DOWN ? " (down)" : "");
    }
    return buf_take(&text);
}

static char owner_symbol(int owner)
{
    if (owner < 0)
        return owner == ID_NONE ? '.' : '*';
    return (char)('0' + owner % 10);
}

/* Add a row for the run of CPUs that starts at index FIRST and shares one
 * package and NUMA node.  Return the index after the run. */
static int map_add_row(struct text_table *table,
                       const struct hardware *hardware, const int *owners,
                       int first)
{
    const struct cpu *cpus = hardware->cpus;
    hwloc_bitmap_t numbers = bitset_create();
    struct buf symbols = {0};
    int owner = ID_NONE;
    int end = first;

    for (; end < hardware->cpu_count && cpus[end].numa == cpus[first].numa &&
           cpus[end].package == cpus[first].package;
         end++) {
        bitset_add(numbers, cpus[end].number);
        owner = id_merge(owner, owners[cpus[end].number]);
        if (end + 1 == hardware->cpu_count ||
            cpus[end + 1].core != cpus[end].core) {
            buf_printf(&symbols, "%c", owner_symbol(owner));
            owner = ID_NONE;
        }
    }
    text_table_add_cell(table, xasprintf("%d", cpus[first].package));
    text_table_add_cell(table, xasprintf("%d", cpus[first].numa));
    text_table_add_cell(table, bitset_text(numbers));
    text_table_add_cell(table, buf_take(&symbols));
    text_table_add_cell(table, numa_format_devices(hardware, cpus[first].numa));
    hwloc_bitmap_free(numbers);
    return end;
}

/* Append a line for each NUMA node: its CPUs, a character for each core that
 * shows the rank bound there, and the devices next to it. */
static void display_add_map(const struct placement *placement,
                            const struct placement_host *host, struct buf *out)
{
    struct text_table *table =
        text_table_create("PACKAGE\tNUMA\tCPUS\tRANK ON EACH CORE\tDEVICES");
    int *owners = host_find_cpu_owners(placement, host);
    char *others = numa_format_devices(host->hardware, ID_SEVERAL);

    for (int cpu = 0; cpu < host->hardware->cpu_count;)
        cpu = map_add_row(table, host->hardware, owners, cpu);
    if (others[0]) {
        for (int i = 0; i < 4; i++)
            text_table_add_cell(table, xstrdup(""));
        text_table_add_cell(table,
                            xasprintf("%s (near several NUMA nodes)", others));
    }
    text_table_print(table, out);
    text_table_destroy(table);
    free(others);
    free(owners);
}

static char *rank_format_gpus(const struct placement *placement, int rank)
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

/* Return RANK's table row without the first column, with tabs between the
 * cells.  The caller frees the result. */
static char *rank_format_row(const struct placement *placement, int rank)
{
    const struct rank_binding *binding = placement->bindings[rank];
    char *cpus = rank_binding_cpus_text(binding);
    char *gpus = rank_format_gpus(placement, rank);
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

static char *rank_range_format(int first, int last)
{
    return first == last ? xasprintf("%d", first)
                         : xasprintf("%d-%d", first, last);
}

/* Append the table of HOST's ranks.  Ranks with identical cells share a row.
 * They form a range, because a slot's ranks are consecutive. */
static void display_add_ranks(const struct placement *placement,
                              const struct placement_host *host,
                              struct buf *out)
{
    struct text_table *table =
        text_table_create("RANK\tSLOT\tISLAND\tCPUS\tTHREADS\tGPUS\tNICS");
    char *row = rank_format_row(placement, host->ranks[0]);

    for (int first = 0, i = 1; i <= host->rank_count; i++) {
        char *next = i < host->rank_count
                         ? rank_format_row(placement, host->ranks[i])
                         : xstrdup("");

        if (strcmp(next, row) != 0) {
            text_table_add_cell(table, rank_range_format(host->ranks[first],
                                                         host->ranks[i - 1]));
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

/* Return the reason for RANK's TOPIC as a string constant, or NULL if there is
 * none. */
static const char *rank_reason(const struct placement *placement, int rank,
                               enum topic topic)
{
    static const char *const sources[] = {
        [GPU_UNRESOLVED] = "not found, so the GPU id is passed on unchanged",
        [GPU_BY_AD] = "found through the machine ad",
        [GPU_BY_HWLOC] = "found by hwloc",
        [GPU_BY_NVML] = "found by NVML",
        [GPU_BY_KFD] = "found through the amdgpu driver",
        [GPU_BY_PCI_ORDER] = "assumed to be numbered in PCI order",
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

/* Append a line for each distinct reason, with the ranks that it applies to. */
static void display_add_reasons(const struct placement *placement,
                                const struct placement_host *host,
                                enum topic topic, struct buf *out)
{
    static const char *const subjects[] = {"CPUs", "GPUs", "GPUs", "NICs"};
    struct strv shown = {0};

    for (int i = 0; i < host->rank_count; i++) {
        const char *reason = rank_reason(placement, host->ranks[i], topic);

        if (!reason || strv_contains(&shown, reason))
            continue;
        hwloc_bitmap_t ranks = bitset_create();
        for (int j = i; j < host->rank_count; j++) {
            if (rank_reason(placement, host->ranks[j], topic) == reason)
                bitset_add(ranks, host->ranks[j]);
        }
        char *numbers = bitset_text(ranks);
        buf_printf(out, "  %s of rank%s %s: %s\n", subjects[topic],
                   text_plural(hwloc_bitmap_weight(ranks)), numbers, reason);
        strv_append(&shown, reason);
        free(numbers);
        hwloc_bitmap_free(ranks);
    }
    strv_release(&shown);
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
    display_add_map(placement, host, out);
    buf_printf(out, "\n");
    display_add_ranks(placement, host, out);
    buf_printf(out, "\n");
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
        display_add_reasons(placement, host, topic, out);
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
