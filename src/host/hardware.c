#include "host/hardware.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"

void hardware_destroy(struct hardware *hardware)
{
    if (hardware) {
        free(hardware->parents);
        free(hardware->cpus);
        free(hardware->cards);
        free(hardware->ports);
        free(hardware);
    }
}

static void cpu_pack(const struct cpu *cpu, struct buf *out)
{
    buf_pack_int(out, cpu->number);
    buf_pack_int(out, cpu->node);
    buf_pack_int(out, cpu->core);
    buf_pack_int(out, cpu->numa);
    buf_pack_int(out, cpu->package);
}

static void cpu_unpack(struct cpu *cpu, int last_node, struct reader *reader)
{
    cpu->number = reader_int(reader, 0, SLOT_CPUS_MAX - 1);
    cpu->node = reader_int(reader, 0, last_node);
    cpu->core = reader_int(reader, 0, SLOT_CPUS_MAX - 1);
    cpu->numa = reader_int(reader, 0, SLOT_CPUS_MAX - 1);
    cpu->package = reader_int(reader, 0, SLOT_CPUS_MAX - 1);
}

/* A card's names matter only to the slot that resolves its GPUs. */
static void card_pack(const struct card *card, struct buf *out)
{
    buf_pack_string(out, card->pci);
    buf_pack_int(out, card->node);
}

static void card_unpack(struct card *card, int last_node, struct reader *reader)
{
    *card = (struct card){.ordinal = -1, .opencl_ordinal = -1};
    reader_copy_string(reader, card->pci, sizeof(card->pci));
    card->node = reader_int(reader, 0, last_node);
}

static void port_pack(const struct port *port, struct buf *out)
{
    buf_pack_string(out, port->name);
    buf_pack_string(out, port->device);
    buf_pack_string(out, port->fabric);
    buf_pack_int(out, (int)port->kind);
    buf_pack_int(out, port->node);
    buf_pack_int(out, port->is_active);
}

static void port_unpack(struct port *port, int last_node, struct reader *reader)
{
    reader_copy_string(reader, port->name, sizeof(port->name));
    reader_copy_string(reader, port->device, sizeof(port->device));
    reader_copy_string(reader, port->fabric, sizeof(port->fabric));
    port->kind =
        (enum port_kind)reader_int(reader, PORT_ETHERNET, PORT_INFINIBAND);
    port->node = reader_int(reader, 0, last_node);
    port->is_active = reader_bool(reader);
}

void hardware_pack(const struct hardware *hardware, struct buf *out)
{
    buf_pack_int(out, hardware->node_count);
    buf_pack_int(out, hardware->cpu_count);
    buf_pack_int(out, hardware->card_count);
    buf_pack_int(out, hardware->port_count);
    for (int i = 1; i < hardware->node_count; i++)
        buf_pack_int(out, hardware->parents[i]);
    for (int i = 0; i < hardware->cpu_count; i++)
        cpu_pack(&hardware->cpus[i], out);
    for (int i = 0; i < hardware->card_count; i++)
        card_pack(&hardware->cards[i], out);
    for (int i = 0; i < hardware->port_count; i++)
        port_pack(&hardware->ports[i], out);
}

static struct hardware *hardware_unpack_sizes(struct reader *reader)
{
    struct hardware *hardware = xcalloc(1, sizeof(*hardware));

    hardware->node_count = reader_int(reader, 1, HARDWARE_NODES_MAX);
    hardware->cpu_count = reader_int(reader, 1, SLOT_CPUS_MAX);
    hardware->card_count = reader_int(reader, 0, HARDWARE_DEVICES_MAX);
    hardware->port_count = reader_int(reader, 0, HARDWARE_DEVICES_MAX);
    hardware->parents = xcalloc((size_t)hardware->node_count, sizeof(int));
    hardware->cpus = xcalloc((size_t)hardware->cpu_count, sizeof(struct cpu));
    hardware->cards =
        xcalloc((size_t)hardware->card_count, sizeof(struct card));
    hardware->ports =
        xcalloc((size_t)hardware->port_count, sizeof(struct port));
    return hardware;
}

struct hardware *hardware_unpack(struct reader *reader)
{
    struct hardware *hardware = hardware_unpack_sizes(reader);
    int last_node = hardware->node_count - 1;

    for (int i = 1; i < hardware->node_count; i++)
        hardware->parents[i] = reader_int(reader, 0, i - 1);
    for (int i = 0; i < hardware->cpu_count; i++)
        cpu_unpack(&hardware->cpus[i], last_node, reader);
    for (int i = 0; i < hardware->card_count; i++)
        card_unpack(&hardware->cards[i], last_node, reader);
    for (int i = 0; i < hardware->port_count; i++)
        port_unpack(&hardware->ports[i], last_node, reader);
    return hardware;
}

int hardware_nearness(const struct hardware *hardware, int from, int to)
{
    while (from != to) {
        if (from > to)
            from = hardware->parents[from];
        else
            to = hardware->parents[to];
    }
    return from;
}

const struct card *hardware_find_card(const struct hardware *hardware,
                                      const char *pci)
{
    for (int i = 0; i < hardware->card_count; i++) {
        if (strcmp(hardware->cards[i].pci, pci) == 0)
            return &hardware->cards[i];
    }
    return NULL;
}
