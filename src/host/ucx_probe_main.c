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

/* Look up a UCX function at run time, with the type from UCX's headers.  The
 * launcher is not linked with UCX. */
#define UCX(name) ((__typeof__(&(name)))symbol_find(#name))

/* MESSAGE_SIZE is large enough that UCX must register the sender's memory. */
enum { MESSAGE_SIZE = 1 << 20, TAG = 1 };

struct tester {
    ucp_context_h context;
    ucp_worker_h worker;
    char *memory; /* a send buffer, followed by a receive buffer */
};

static void line_print(const char *word, const char *text)
{
    printf("pcl %s %s\n", word, text);
    fflush(stdout);
}

/* Exit without tearing UCX down: the kernel cleans up faster, and cannot
 * hang. */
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
    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};

    /* The other components are for memory, and the GPU ones are slow to
     * open. */
    if (UCX(uct_component_query)(component, &attr) != UCS_OK ||
        (strcmp(attr.name, "ib") != 0 && strcmp(attr.name, "tcp") != 0))
        return;
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    if (UCX(uct_component_query)(component, &attr) != UCS_OK)
        return;
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attr.md_resources =
        xcalloc(attr.md_resource_count, sizeof(uct_md_resource_desc_t));
    if (UCX(uct_component_query)(component, &attr) == UCS_OK) {
        for (unsigned i = 0; i < attr.md_resource_count; i++)
            domain_list(component, attr.md_resources[i].md_name);
    }
    free(attr.md_resources);
}

static void transports_list(void)
{
    uct_component_h *components = NULL;
    unsigned count = 0;

    check(UCX(uct_query_components)(&components, &count), "listing transports");
    for (unsigned i = 0; i < count; i++)
        component_list(components[i]);
    line_print("listed", "");
}

static void tester_open(struct tester *tester)
{
    const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                   .features = UCP_FEATURE_TAG};
    const ucp_mem_map_params_t region = {
        .field_mask =
            UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = tester->memory,
        .length = 2 * MESSAGE_SIZE,
    };
    unsigned version[3] = {0};
    ucp_mem_h handle = NULL;

    UCX(ucp_get_version)(&version[0], &version[1], &version[2]);
    check(UCX(ucp_init_version)(version[0], version[1], &features, NULL,
                                &tester->context),
          "starting");
    check(UCX(ucp_worker_create)(tester->context, &(ucp_worker_params_t){0},
                                 &tester->worker),
          "creating a worker");
    check(UCX(ucp_mem_map)(tester->context, &region, &handle),
          "registering memory");
    UCX(ucp_tag_recv_nbx)
    (tester->worker, tester->memory + MESSAGE_SIZE, MESSAGE_SIZE, TAG,
     ~(ucp_tag_t)0, &(ucp_request_param_t){0});
}

static void tester_print_address(const struct tester *tester)
{
    ucp_address_t *address = NULL;
    size_t length = 0;

    check(UCX(ucp_worker_get_address)(tester->worker, &address, &length),
          "getting an address");
    char *hex = xcalloc(2 * length + 1, 1);
    for (size_t i = 0; i < length; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)address)[i]);
    line_print("address", hex);
    free(hex);
}

/* Make progress on transfers, including incoming ones.  Return whether stdin is
 * readable. */
static bool tester_poll(const struct tester *tester)
{
    bool is_busy = UCX(ucp_worker_progress)(tester->worker) > 0;

    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1,
                is_busy ? 0 : 1) > 0;
}

/* Read a worker's address, in hex, from stdin, or exit at end of input.  The
 * caller frees the result. */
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

/* Send to the peer whose address is on stdin.  The send is synchronous, so it
 * completes only when the peer has received the message. */
static void tester_send(const struct tester *tester)
{
    unsigned char *address = address_read();
    const ucp_ep_params_t peer = {.field_mask =
                                      UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                  .address = (const ucp_address_t *)address};
    ucp_ep_h endpoint = NULL;

    check(UCX(ucp_ep_create)(tester->worker, &peer, &endpoint), "connecting");
    ucs_status_ptr_t request = UCX(ucp_tag_send_sync_nbx)(
        endpoint, tester->memory, MESSAGE_SIZE, TAG, &(ucp_request_param_t){0});
    ucs_status_t status = UCS_PTR_STATUS(request);
    while (status == UCS_INPROGRESS && !tester_poll(tester))
        status = UCX(ucp_request_check_status)(request);
    check(status, "sending");
    line_print("connected", "");
    free(address);
}

int ucx_probe_main(char *const *arguments)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!arguments[0] || !arguments[1] ||
        !dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL)) {
        line_print("absent", "");
        return EXIT_SUCCESS;
    }
    line_print("version", UCX(ucp_get_version_string)());
    transports_list();
    if (strcmp(arguments[0], "try") == 0) {
        struct tester tester = {.memory = xcalloc(2, MESSAGE_SIZE)};

        tester_open(&tester);
        tester_print_address(&tester);
        while (!tester_poll(&tester))
            continue;
        tester_send(&tester);
        while (!tester_poll(&tester))
            continue;
        free(tester.memory);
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
