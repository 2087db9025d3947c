#include "host/ucx_probe_main.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef HAVE_UCX

#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>
#include <unistd.h>

#include "base/alloc.h"

/* UCX's headers give the types, and the library is found only now. */
#define UCX(name) ((__typeof__(&(name)))symbol_find(#name))

/* Past the size that is sent without registering the sender's memory. */
enum { MESSAGE_SIZE = 1 << 20, TAG = 1 };

struct station {
    ucp_context_h context;
    ucp_worker_h worker;
    char *memory; /* one message to send, and room for one to come */
};

static void say(const char *word, const char *text)
{
    printf("pcl %s %s\n", word, text);
    fflush(stdout);
}

/* Nothing is torn down: the kernel does that faster, and cannot hang. */
static _Noreturn void fail(const char *what, const char *why)
{
    printf("pcl failed %s: %s\n", what, why);
    fflush(stdout);
    _exit(EXIT_FAILURE);
}

static void (*symbol_find(const char *name))(void)
{
    void (*function)(void) = NULL;
    void *address = dlsym(RTLD_DEFAULT, name);

    if (!address)
        fail(name, "this UCX is too old to have it");
    memcpy(&function, &address, sizeof(address));
    return function;
}

static void check(ucs_status_t status, const char *what)
{
    if (status != UCS_OK)
        fail(what, UCX(ucs_status_string)(status));
}

static void domain_list(uct_component_h component, const char *name)
{
    uct_md_config_t *config = NULL;
    uct_md_h domain = NULL;
    uct_tl_resource_desc_t *resources = NULL;
    unsigned count = 0;

    if (UCX(uct_md_config_read)(component, NULL, NULL, &config) != UCS_OK ||
        UCX(uct_md_open)(component, name, config, &domain) != UCS_OK ||
        UCX(uct_md_query_tl_resources)(domain, &resources, &count) != UCS_OK)
        return;
    for (unsigned i = 0; i < count; i++) {
        if (resources[i].dev_type == UCT_DEVICE_TYPE_NET)
            printf("pcl transport %s/%s\n", resources[i].tl_name,
                   resources[i].dev_name);
    }
}

static void component_list(uct_component_h component)
{
    uct_component_attr_t about = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};

    /* The others are for memory, and those for GPUs are slow to open. */
    if (UCX(uct_component_query)(component, &about) != UCS_OK ||
        (strcmp(about.name, "ib") != 0 && strcmp(about.name, "tcp") != 0))
        return;
    about.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    if (UCX(uct_component_query)(component, &about) != UCS_OK)
        return;
    about.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    about.md_resources =
        xcalloc(about.md_resource_count, sizeof(uct_md_resource_desc_t));
    if (UCX(uct_component_query)(component, &about) == UCS_OK) {
        for (unsigned i = 0; i < about.md_resource_count; i++)
            domain_list(component, about.md_resources[i].md_name);
    }
    free(about.md_resources);
}

static void transports_list(void)
{
    uct_component_h *components = NULL;
    unsigned count = 0;

    check(UCX(uct_query_components)(&components, &count), "listing transports");
    for (unsigned i = 0; i < count; i++)
        component_list(components[i]);
    say("listed", "");
}

static void station_open(struct station *station)
{
    const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                   .features = UCP_FEATURE_TAG};
    const ucp_mem_map_params_t region = {
        .field_mask =
            UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = station->memory,
        .length = 2 * MESSAGE_SIZE,
    };
    unsigned version[3] = {0};
    ucp_mem_h handle = NULL;

    UCX(ucp_get_version)(&version[0], &version[1], &version[2]);
    check(UCX(ucp_init_version)(version[0], version[1], &features, NULL,
                                &station->context),
          "starting");
    check(UCX(ucp_worker_create)(station->context, &(ucp_worker_params_t){0},
                                 &station->worker),
          "creating a worker");
    check(UCX(ucp_mem_map)(station->context, &region, &handle),
          "registering memory");
    UCX(ucp_tag_recv_nbx)
    (station->worker, station->memory + MESSAGE_SIZE, MESSAGE_SIZE, TAG,
     ~(ucp_tag_t)0, &(ucp_request_param_t){0});
}

static void station_announce(const struct station *station)
{
    ucp_address_t *address = NULL;
    size_t length = 0;

    check(UCX(ucp_worker_get_address)(station->worker, &address, &length),
          "getting an address");
    char *hex = xcalloc(2 * length + 1, 1);
    for (size_t i = 0; i < length; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)address)[i]);
    say("address", hex);
    free(hex);
}

/* Serve whoever calls us.  Returns whether stdin has something. */
static bool station_idle(const struct station *station)
{
    bool is_busy = UCX(ucp_worker_progress)(station->worker) > 0;

    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1,
                is_busy ? 0 : 1) > 0;
}

/* The caller frees it. */
static unsigned char *address_read(void)
{
    char *line = NULL;
    ssize_t length = getline(&line, &(size_t){0}, stdin);

    if (length < 2)
        _exit(EXIT_SUCCESS);
    unsigned char *bytes = xcalloc((size_t)length / 2, 1);
    for (ssize_t i = 0; i < length / 2; i++)
        bytes[i] = (unsigned char)strtoul(
            (char[]){line[2 * i], line[2 * i + 1], '\0'}, NULL, 16);
    free(line);
    return bytes;
}

/* A synchronous send completes only once the peer has it. */
static void station_call(const struct station *station)
{
    unsigned char *address = address_read();
    const ucp_ep_params_t peer = {.field_mask =
                                      UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                  .address = (const ucp_address_t *)address};
    ucp_ep_h endpoint = NULL;

    check(UCX(ucp_ep_create)(station->worker, &peer, &endpoint), "connecting");
    ucs_status_ptr_t request =
        UCX(ucp_tag_send_sync_nbx)(endpoint, station->memory, MESSAGE_SIZE, TAG,
                                   &(ucp_request_param_t){0});
    ucs_status_t status = UCS_PTR_STATUS(request);
    while (status == UCS_INPROGRESS && !station_idle(station))
        status = UCX(ucp_request_check_status)(request);
    check(status, "sending");
    say("connected", "");
    free(address);
}

int ucx_probe_main(char *const *arguments)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!arguments[0] || !arguments[1] ||
        !dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL)) {
        say("absent", "");
        return EXIT_SUCCESS;
    }
    say("version", UCX(ucp_get_version_string)());
    transports_list();
    if (strcmp(arguments[0], "try") == 0) {
        struct station station = {.memory = xcalloc(2, MESSAGE_SIZE)};

        station_open(&station);
        station_announce(&station);
        while (!station_idle(&station))
            continue;
        station_call(&station);
        while (!station_idle(&station))
            continue;
        free(station.memory);
    }
    _exit(EXIT_SUCCESS);
}

#else

int ucx_probe_main(char *const *arguments)
{
    puts("pcl absent");
    return EXIT_SUCCESS;
}

#endif
