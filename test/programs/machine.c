#include "machine.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bitset.h"
#include "base/strv.h"
#include "base/text.h"

#define GPU_KINDS "cuda bare amd amd3 intel intel2"

#define HCAS "ib ib2 ipoib planes down roce roce2 roce0 iwarp efa opa"

enum { DEVICES_MAX = 32, SWITCHES_MAX = 8 };

struct device {
    char *kind;
    int numa;
    int bridge;
    int number; /* among the GPUs, or among the NICs */
};

struct machine {
    int packages;
    int numas; /* in a package */
    int cores; /* in a NUMA node */
    int threads;
    struct device devices[DEVICES_MAX];
    int device_count;
    struct buf *xml;
};

static void sets_write(struct buf *xml, const char *name, hwloc_bitmap_t set)
{
    char *text = NULL;

    hwloc_bitmap_asprintf(&text, set);
    buf_printf(xml, " %s=\"%s\" complete_%s=\"%s\"", name, text, name, text);
    free(text);
    hwloc_bitmap_free(set);
}

/* Opens an XML object that covers COUNT cores, starting at FIRST.  If THREAD is
 * given, the object covers only that hardware thread of each core. */
static void object_open(const struct machine *machine, const char *type,
                        int index, int first, int count, int thread)
{
    int all = machine->packages * machine->numas * machine->cores;
    hwloc_bitmap_t cpus = bitset_create();
    hwloc_bitmap_t nodes = bitset_create();

    for (int core = first; core < first + count; core++) {
        bitset_add(nodes, core / machine->cores);
        for (int i = 0; i < machine->threads; i++) {
            if (thread < 0 || thread == i)
                bitset_add(cpus, i * all + core);
        }
    }
    buf_printf(machine->xml, "<object type=\"%s\" os_index=\"%d\"", type,
               thread < 0 ? index : thread * all + first);
    sets_write(machine->xml, "cpuset", cpus);
    sets_write(machine->xml, "nodeset", nodes);
    buf_printf(machine->xml, ">\n");
}

static void object_close(const struct machine *machine)
{
    buf_printf(machine->xml, "</object>\n");
}

static bool device_is(const struct device *device, const char *kinds)
{
    struct strv words = {0};

    strv_split(&words, kinds, " ");
    bool is = strv_contains(&words, device->kind);
    strv_release(&words);
    return is;
}

static const char *device_pci_type(const struct device *device)
{
    static const char *const types[][2] = {
        {"cuda bare", "0302 [10de:2330]"},
        {"amd amd3", "0380 [1002:7408]"},
        {"intel intel2", "0380 [8086:0bd5]"},
        {"vga", "0300 [1a03:2000]"},
        {"eth roce roce2 roce0", "0200 [15b3:1017]"},
        {"iwarp", "0200 [8086:159b]"},
        {"efa", "0200 [1d0f:efa1]"},
        {"cxi", "0200 [17db:0501]"},
        {"opa", "0208 [8086:24f0]"},
    };

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (device_is(device, types[i][0]))
            return types[i][1];
    }
    return "0207 [15b3:1021]";
}

static const char *device_hca_prefix(const struct device *device)
{
    if (device_is(device, "iwarp"))
        return "irdma";
    if (device_is(device, "efa"))
        return "efa_";
    return device_is(device, "opa") ? "hfi1_" : "mlx5_";
}

static void device_write_planes(const struct device *device, struct buf *xml)
{
    buf_printf(xml, "<object type=\"OSDev\" name=\"smi%d\" osdev_type=\"3\">\n",
               device->number);
    for (int port = 1; port <= 4; port++)
        buf_printf(xml,
                   "<info name=\"Port%dState\" value=\"4\"/>\n"
                   "<info name=\"Port%dLID\" value=\"0x1\"/>\n",
                   port, port);
    buf_printf(xml, "</object>\n");
}

static void device_write_port(const struct device *device, struct buf *xml)
{
    buf_printf(xml,
               "<object type=\"OSDev\" name=\"%s%d\" osdev_type=\"3\">\n"
               "<info name=\"NodeGUID\" value=\"0:%d\"/>\n"
               "<info name=\"SysImageGUID\" value=\"0:0\"/>\n"
               "<info name=\"Port1State\" value=\"%d\"/>\n"
               "<info name=\"Port1LID\" value=\"0x%d\"/>\n",
               device_hca_prefix(device), device->number, device->number,
               device_is(device, "down") ? 1 : 4,
               !device_is(device, "roce roce2 roce0 iwarp efa"));
    if (!device_is(device, "iwarp"))
        buf_printf(
            xml,
            "<info name=\"Port1GID0\" value=\"fe80:0000:0000:000%d:0:0:0:%d"
            "\"/>\n",
            device_is(device, "ib2"), device->number);
    if (device_is(device, "roce roce2"))
        buf_printf(xml,
                   "<info name=\"Port1GID1\" "
                   "value=\"0000:0000:0000:0000:0000:ffff:0a00:0%d%02x\"/>\n",
                   device_is(device, "roce2"), device->number);
    buf_printf(xml, "</object>\n");
}

static void device_write_gpu_parts(const struct device *device, struct buf *xml)
{
    int number = device->number;

    for (int i = 0; i < 3 && device_is(device, "amd3"); i++)
        buf_printf(xml,
                   "<object type=\"OSDev\" name=\"rsmi%d\" osdev_type=\"1\">"
                   "<info name=\"AMDUUID\" value=\"%016d\"/></object>\n",
                   3 * number + i, 0);
    if (device_is(device, "intel2"))
        buf_printf(xml,
                   "<object type=\"OSDev\" name=\"ze%d\" osdev_type=\"5\">"
                   "<object type=\"OSDev\" name=\"ze%d.0\" osdev_type=\"5\"/>"
                   "<object type=\"OSDev\" name=\"ze%d.1\" osdev_type=\"5\"/>"
                   "</object>\n",
                   number, number, number);
}

static void device_write_entries(const struct device *device, struct buf *xml)
{
    int number = device->number;

    device_write_gpu_parts(device, xml);
    if (device_is(device, "cuda"))
        buf_printf(
            xml,
            "<object type=\"OSDev\" name=\"cuda%d\" osdev_type=\"5\"/>\n"
            "<object type=\"OSDev\" name=\"opencl0d%d\" osdev_type=\"5\"/>\n"
            "<object type=\"OSDev\" name=\"nvml%d\" osdev_type=\"1\">\n"
            "<info name=\"NVIDIAUUID\" value=\"GPU-%08d-aaaa-bbbb\"/>\n"
            "</object>\n",
            number, number, number, number);
    if (device_is(device, "eth cxi"))
        buf_printf(xml,
                   "<object type=\"OSDev\" name=\"%s%d\" osdev_type=\"2\">\n"
                   "<info name=\"Address\" value=\"2:0:0:0:0:%d\"/>\n"
                   "</object>\n",
                   device_is(device, "eth") ? "eth" : "hsn", number, number);
    if (device_is(device, HCAS))
        device_write_port(device, xml);
    if (device_is(device, "ipoib"))
        buf_printf(xml,
                   "<object type=\"OSDev\" name=\"ib%d\" osdev_type=\"2\">\n"
                   "<info name=\"Port\" value=\"1\"/>\n</object>\n",
                   number);
    if (device_is(device, "planes"))
        device_write_planes(device, xml);
}

static void machine_write_switch(const struct machine *machine, int numa,
                                 int bridge)
{
    buf_printf(machine->xml,
               "<object type=\"Bridge\" bridge_type=\"1-1\" depth=\"1\" "
               "bridge_pci=\"%04x:[%02x-%02x]\" pci_busid=\"%04x:00:%02x.0\" "
               "pci_type=\"0604 [1000:c030] [0000:0000] 00\">\n",
               numa, bridge + 1, bridge + 1, numa, bridge);
    for (int i = 0; i < machine->device_count; i++) {
        const struct device *device = &machine->devices[i];

        if (device->numa != numa || device->bridge != bridge)
            continue;
        buf_printf(machine->xml,
                   "<object type=\"PCIDev\" pci_busid=\"%04x:%02x:%02x.0\" "
                   "pci_type=\"%s [0000:0000] 00\">\n",
                   numa, bridge + 1, i, device_pci_type(device));
        device_write_entries(device, machine->xml);
        object_close(machine);
    }
    object_close(machine);
}

static void machine_write_numa(const struct machine *machine, int numa)
{
    int first = numa * machine->cores;

    object_open(machine, "Group", numa, first, machine->cores, -1);
    object_open(machine, "NUMANode", numa, first, machine->cores, -1);
    object_close(machine);
    for (int core = first; core < first + machine->cores; core++) {
        object_open(machine, "Core", core, core, 1, -1);
        for (int thread = 0; thread < machine->threads; thread++) {
            object_open(machine, "PU", 0, core, 1, thread);
            object_close(machine);
        }
        object_close(machine);
    }
    buf_printf(machine->xml,
               "<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" "
               "bridge_pci=\"%04x:[00-ff]\">\n",
               numa);
    for (int bridge = 0; bridge < SWITCHES_MAX; bridge++)
        machine_write_switch(machine, numa, bridge);
    object_close(machine);
    object_close(machine);
}

static int number_of(const char *word)
{
    int number = -1;

    text_to_int(word, 0, 999, &number);
    assert(number >= 0);
    return number;
}

static void machine_add_device(struct machine *machine, const char *word)
{
    struct device *device = &machine->devices[machine->device_count++];
    struct strv parts = {0};

    strv_split(&parts, word, "@.");
    assert(parts.count == 3 && machine->device_count <= DEVICES_MAX);
    *device =
        (struct device){xstrdup(parts.items[0]), number_of(parts.items[1]),
                        number_of(parts.items[2]), 0};
    const char *peers = device_is(device, "eth vga")   ? device->kind
                        : device_is(device, GPU_KINDS) ? GPU_KINDS
                                                       : HCAS " cxi";
    for (const struct device *each = machine->devices; each < device; each++)
        device->number += device_is(each, peers);
    strv_release(&parts);
}

static void machine_parse(struct machine *machine, const char *spec)
{
    struct strv words = {0};
    struct strv shape = {0};

    strv_split(&words, spec, " ");
    strv_split(&shape, words.items[0], "x");
    assert(shape.count == 4);
    machine->packages = number_of(shape.items[0]);
    machine->numas = number_of(shape.items[1]);
    machine->cores = number_of(shape.items[2]);
    machine->threads = number_of(shape.items[3]);
    for (size_t i = 1; i < words.count; i++)
        machine_add_device(machine, words.items[i]);
    strv_release(&shape);
    strv_release(&words);
}

void machine_write(const char *spec, struct buf *xml)
{
    struct machine machine = {.xml = xml};

    machine_parse(&machine, spec);
    int cores = machine.numas * machine.cores;
    buf_printf(xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                    "<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n"
                    "<topology version=\"2.0\">\n");
    object_open(&machine, "Machine", 0, 0, machine.packages * cores, -1);
    for (int package = 0; package < machine.packages; package++) {
        object_open(&machine, "Package", package, package * cores, cores, -1);
        for (int i = 0; i < machine.numas; i++)
            machine_write_numa(&machine, package * machine.numas + i);
        object_close(&machine);
    }
    object_close(&machine);
    buf_printf(xml, "</topology>\n");
    for (int i = 0; i < machine.device_count; i++)
        free(machine.devices[i].kind);
}
