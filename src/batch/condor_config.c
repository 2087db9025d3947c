#include "batch/condor_config.h"

#include <ctype.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/text.h"
#include "batch/condor_config_scan.h"

/* HTCondor's default OPENMPI_EXCLUDE_NETWORK_INTERFACES. */
#define DEFAULT_EXCLUDED "docker0,virbr0"

/* Return the output of condor_config_val with ARGUMENTS, or an empty buffer on
 * failure.  The starter exports the outgoing port range as LOWPORT and
 * HIGHPORT; those variables are left out, as they would hide the pool's
 * values. */
static struct buf condor_run_config_val(const char *const *arguments)
{
    const char *bin = getenv("_CONDOR_BIN");
    char *path = xasprintf("%s/condor_config_val", bin ? bin : "/usr/bin");
    struct strv argv = {0};
    struct strv env = {0};
    struct buf output = {0};

    strv_append(&argv, path);
    for (; *arguments; arguments++)
        strv_append(&argv, *arguments);
    for (char **each = environ; *each; each++) {
        if (!text_starts_with(*each, "_CONDOR_LOWPORT=") &&
            !text_starts_with(*each, "_CONDOR_HIGHPORT="))
            strv_append(&env, *each);
    }
    if (capture_output(argv.items, env.items, false, &output) < 0)
        buf_release(&output);
    strv_release(&env);
    strv_release(&argv);
    free(path);
    return output;
}

/* LINE is "NAME = VALUE". */
static void knobs_add_line(struct strv *knobs, char *line)
{
    char *equals = strstr(line, " = ");

    if (equals) {
        *equals = '\0';
        for (char *letter = line; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        strv_setenv(knobs, line, equals + strlen(" = "));
    }
}

/* Set SLOT's TCP port range, and return whether LOW and HIGH are valid.  Only
 * HTCondor's daemons can use ports below 1024. */
static bool slot_set_port_range(struct slot *slot, const char *low,
                                const char *high)
{
    int first = 0;

    if (text_to_int(low, IPPORT_RESERVED, UINT16_MAX, &first) < 0 ||
        text_to_int(high, first, UINT16_MAX, &slot->high_port) < 0)
        return false;
    slot->low_port = first;
    return true;
}

static void slot_ask_network(struct slot *slot)
{
    struct buf output = condor_run_config_val((const char *[]){
        "-expand", "-dump", "LOWPORT|HIGHPORT|OPENMPI_EXCLUDE", NULL});
    struct strv lines = {0};
    struct strv knobs = {0};

    strv_split(&lines, buf_text(&output), "\n");
    for (size_t i = 0; i < lines.count; i++)
        knobs_add_line(&knobs, lines.items[i]);
    const char *excluded =
        strv_getenv(&knobs, "OPENMPI_EXCLUDE_NETWORK_INTERFACES");
    slot->excluded_interfaces = excluded ? xstrdup(excluded) : NULL;
    /* A container may not have condor_config_val. */
    if (lines.count == 0)
        slot_set_port_range(slot, getenv("_CONDOR_LOWPORT"),
                            getenv("_CONDOR_HIGHPORT"));
    else if (!slot_set_port_range(slot, strv_getenv(&knobs, "IN_LOWPORT"),
                                  strv_getenv(&knobs, "IN_HIGHPORT")))
        slot_set_port_range(slot, strv_getenv(&knobs, "LOWPORT"),
                            strv_getenv(&knobs, "HIGHPORT"));
    strv_release(&knobs);
    strv_release(&lines);
    buf_release(&output);
}

void condor_config_read_network(struct slot *slot)
{
    if (condor_config_may_set(
            (const char *[]){"LOWPORT", "OPENMPI_EXCLUDE", NULL}))
        slot_ask_network(slot);
    else
        slot->excluded_interfaces = xstrdup(DEFAULT_EXCLUDED);
}

char *condor_config_find_mpi(void)
{
    struct buf output =
        condor_run_config_val((const char *[]){"OPENMPI_INSTALL_PATH", NULL});
    char *value = output.length > 1
                      ? xstrndup(output.data, strcspn(output.data, "\n"))
                      : NULL;

    buf_release(&output);
    return value;
}
