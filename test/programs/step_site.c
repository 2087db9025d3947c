#include "step_site.h"

#include <errno.h>

#include "../unit/unit.h"
#include "base/exit_status.h"
#include "host/hardware_scan.h"
#include "host/topology.h"
#include "machine.h"

static int site_read_file(const char *path, size_t limit, struct buf *out)
{
    static const char *const files[][2] = {
        {"hosts", "n1\nn1\nn1\nn1\nn2\nn2\nn2\nn2\nn3\nn3\nn3\nn3\n"},
        {"./plain", "n2\nn3"},
        {"mixed", "n1\nn2\nn1\nn2\n"},
        {"slots", "# hosts\r\n\r\n me@n3 slots=2 max_slots=8 # x\r\n"
                  "n2 slots=0\r\nn1.example.org\tslots = 1\r\n"},
        {"hydra", "n2:2 binding=user:0,1\nn1:1:ifhn=n1-ib\n"},
        {"empty", "# nothing\n"},
        {"programs", "# two\n-n 1 -host n3 a x\n\n-n 2 b\n"},
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(path, files[i][0]) == 0) {
            buf_printf(out, "%s", files[i][1]);
            return 0;
        }
    }
    errno = ENOENT;
    return -1;
}

static void site_add_slot(struct site *site, const struct strv *hosts, int slot)
{
    const struct hardware *hardware = site->hardware;
    struct resources *resources = &site->resources[slot];
    int first = slot;
    int index = 0;
    int count = 1;

    for (int i = (int)hosts->count - 1; i >= 0; i--) {
        if (i != slot && strcmp(hosts->items[i], hosts->items[slot]) == 0) {
            first = i < first ? i : first;
            index += i < slot;
            count++;
        }
    }
    resources->mask = bitset_create();
    hwloc_bitmap_set_range(resources->mask, 0, hardware->cpu_count - 1);
    resources->cpu_ownership = CPU_OWNERSHIP_GRANTED;
    gpus_add_all(&resources->gpus, hardware->gpu_devices,
                 hardware->gpu_device_count, GPU_BY_HWLOC);
    gpus_keep_share(&resources->gpus, index, count);
    site->inventories[slot] =
        (struct inventory){.host = xstrdup(hosts->items[slot]),
                           .host_cpus = hardware->cpu_count,
                           .cpus = hardware->cpu_count / count,
                           .cpus_are_granted = true,
                           .gpus = resources->gpus.count};
    site->slots[slot] = (struct placement_slot){first, hardware, resources};
}

struct site *site_create(const char *machine, const char *hosts)
{
    struct site *site = xcalloc(1, sizeof(*site));
    struct strv names = {0};
    struct buf xml = {0};

    machine_write(machine, &xml);
    hwloc_topology_t topology = topology_parse(&xml, &site->error);
    assert_non_null(topology);
    site->hardware = hardware_scan(topology);
    strv_split(&names, hosts, " ");
    while (site->slot_count < (int)names.count)
        site_add_slot(site, &names, site->slot_count++);
    hwloc_topology_destroy(topology);
    strv_release(&names);
    buf_release(&xml);
    return site;
}

void site_step_end(struct site_step *step)
{
    placement_destroy(step->placement);
    plan_destroy(step->plan);
    step_share_destroy(step->share);
    *step = (struct site_step){0};
}

void site_destroy(struct site *site)
{
    for (int i = 0; i < SITE_STEPS_MAX; i++)
        site_step_end(&site->steps[i]);
    for (int i = 0; i < site->slot_count; i++) {
        inventory_release(&site->inventories[i]);
        resources_release(&site->resources[i]);
    }
    hardware_destroy(site->hardware);
    free(site);
}

struct running_worlds site_running(struct site *site)
{
    int count = 0;

    for (int i = 0; i < SITE_STEPS_MAX; i++) {
        const struct site_step *step = &site->steps[i];

        if (step->placement)
            site->worlds[count++] = (struct running_world){
                step->placement, step->is_running, step->share};
    }
    return (struct running_worlds){site->inventories, site->slots,
                                   site->slot_count, site->worlds, count};
}

void site_read(const char *command, struct step_line *line,
               struct step_request *request)
{
    struct strv words = {0};

    strv_split(&words, command, " ");
    *line = (struct step_line){.name = words.items[0],
                               .request = request,
                               .read_file = site_read_file};
    step_options_read(line, words.items + 1);
    line->name = NULL;
    strv_release(&words);
}

static struct site_step *site_place(struct site *site,
                                    const struct step_request *request)
{
    const struct world_options *options = &request->options;
    const struct step_demand demand = {&options->plan, &request->layout,
                                       &request->apps, options->placement.gpus};
    struct running_worlds worlds = site_running(site);
    struct site_step *step = site->steps;
    struct rank_map rank_map;

    while (step->share)
        step++;
    step->share = step_share_create(worlds, demand, &rank_map, &site->error);
    if (step->share) {
        step->plan = plan_create_from_map(site->inventories, site->slot_count,
                                          1, &rank_map);
        step->placement = step_share_place(step->share, worlds,
                                           options->placement, step->plan);
        for (int i = 0; i < site->slot_count; i++)
            step->is_running[i] = step->plan->slots[i].rank_count > 0;
    }
    rank_map_release(&rank_map);
    return step->share ? step : NULL;
}

/* The request is packed and unpacked on its way, as in a job. */
struct site_step *site_start(struct site *site, const char *command)
{
    struct step_request sent;
    struct step_request received = {0};
    struct site_step *step = NULL;
    struct step_line line;
    struct buf wire = {0};

    site_read(command, &line, &sent);
    site->error = line.error;
    if (!line.error.status) {
        step_request_pack(&sent, &wire);
        struct reader reader = reader_of(wire.data, wire.length);
        step_request_unpack(&received, &reader);
        assert_true(reader_finished(&reader));
        step_request_inherit(&received, &site->job);
        step = site_place(site, &received);
    }
    buf_release(&wire);
    step_request_release(&received);
    step_request_release(&sent);
    step_line_release(&line);
    return step;
}

struct site_step *site_check(struct site *site, const char *command,
                             const char *expected)
{
    struct site_step *step = site_start(site, command);
    bool is_refused = !step && site->error.status == STATUS_LAUNCH_FAILED;
    struct buf actual = {0};

    for (int rank = 0; step && rank < step->plan->rank_count; rank++)
        buf_printf(&actual, "%d", step->plan->ranks[rank].slot);
    if (!step)
        buf_printf(&actual, "%s", is_refused ? site->error.text : "waits");
    if (is_refused
            ? !strchr(expected, ' ') || !strstr(buf_text(&actual), expected)
            : strcmp(buf_text(&actual), expected) != 0)
        fail_msg("%s: expected '%s', got '%s'", command, expected,
                 buf_text(&actual));
    buf_release(&actual);
    return step;
}
