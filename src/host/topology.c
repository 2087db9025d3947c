#include "host/topology.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "host/devices.h"

/* No plugin has this name.  It tells our blacklist from the user's. */
#define OWN_MARK "," PACKAGE_NAME

enum { XML_SIZE_MAX = 64 << 20 };

static hwloc_topology_t topology_init(void)
{
    hwloc_topology_t topology = NULL;

    hwloc_topology_init(&topology);
    hwloc_topology_set_io_types_filter(xcheck(topology),
                                       HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    return topology;
}

static int topology_load_checked(hwloc_topology_t topology)
{
    if (hwloc_topology_load(topology) < 0)
        return -1;
    hwloc_const_cpuset_t cpus = hwloc_topology_get_topology_cpuset(topology);
    return hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU) > 0 &&
                   hwloc_bitmap_last(cpus) >= 0 &&
                   hwloc_bitmap_last(cpus) < SLOT_CPUS_MAX
               ? 0
               : -1;
}

static void topology_disable_component(hwloc_topology_t topology,
                                       const char *component)
{
    hwloc_topology_set_components(
        topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
}

static int topology_device_classes(void)
{
    return getenv("HWLOC_XMLFILE") || getenv("HWLOC_FSROOT")
               ? HAS_ALL_DEVICES
               : device_classes_detect();
}

/* hwloc loads its plugins when the first topology is created, whether or not it
 * will use them, and only this variable can prevent that. */
void topology_prepare(bool with_gpus)
{
    setenv(TOPOLOGY_PLUGINS_VARIABLE,
           with_gpus && topology_device_classes() & HAS_GPU
               ? TOPOLOGY_UNUSED_PLUGINS OWN_MARK
               : TOPOLOGY_GPU_PLUGINS "," TOPOLOGY_UNUSED_PLUGINS OWN_MARK,
           0);
}

bool topology_is_own_variable(const char *assignment)
{
    return text_starts_with(assignment, TOPOLOGY_PLUGINS_VARIABLE "=") &&
           strstr(assignment, OWN_MARK);
}

hwloc_topology_t topology_load(bool with_gpus, struct error *error)
{
    /* The GPU runtimes renumber the devices according to this process's
     * environment, and "gl" connects to X servers.  "pci" and "x86" only add
     * names to what sysfs provides, and "x86" has to run on every CPU. */
    static const char *const unwanted[] = {"cuda", "opencl", "levelzero",
                                           "gl",   "pci",    "x86"};
    int device_classes = topology_device_classes();

    with_gpus = with_gpus && device_classes & HAS_GPU;
    hwloc_topology_t topology = topology_init();
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        topology_disable_component(topology, unwanted[i]);
    if (!with_gpus) {
        topology_disable_component(topology, "nvml");
        topology_disable_component(topology, "rsmi");
    }
    if (!(device_classes & (HAS_FABRIC | HAS_GPU)))
        hwloc_topology_set_io_types_filter(topology,
                                           HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if (topology_load_checked(topology) == 0)
        return topology;
    error_set(error, "hwloc cannot load this host's topology");
    error_set_hint(error,
                   "try 'lstopo' on that host, and check any HWLOC_ variables");
    hwloc_topology_destroy(topology);
    return NULL;
}

int topology_read(const char *path, struct buf *xml, struct error *error)
{
    /* If PATH is a pipe, wait for its data, but not for a writer to open it. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_read = fd >= 0 && fcntl(fd, F_SETFL, 0) == 0 &&
                   file_read_fd(fd, XML_SIZE_MAX, xml) == 0;

    file_close(&fd);
    if (is_read)
        return 0;
    if (errno == EFBIG) {
        error_set(error, "--topology %s is larger than %d MiB", path,
                  XML_SIZE_MAX >> 20);
        return error_set_hint(error, "give a file from 'lstopo FILE.xml'");
    }
    return error_set_errno(error, "cannot read --topology %s", path);
}

void topology_write(hwloc_topology_t topology, const char *path)
{
    if (hwloc_topology_export_xml(topology, path, 0) < 0)
        unlink(path);
}

hwloc_topology_t topology_parse(const struct buf *xml, struct error *error)
{
    hwloc_topology_t topology = topology_init();

    if (hwloc_topology_set_xmlbuffer(topology, buf_text(xml),
                                     (int)xml->length + 1) == 0 &&
        topology_load_checked(topology) == 0)
        return topology;
    error_set(error,
              "--topology is not XML that hwloc " HWLOC_VERSION " can read");
    error_set_hint(
        error, "make it with 'lstopo FILE.xml', adding '--export-xml-flags v2' "
               "with hwloc 3");
    hwloc_topology_destroy(topology);
    return NULL;
}
