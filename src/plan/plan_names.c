/* Names a plan's islands for PMIx, and its ranks and slots for messages. */
#include <string.h>

#include "plan/plan.h"

/* PMIx separates names with commas.  This changes and returns NAME. */
static char *name_remove_commas(char *name)
{
    for (char *comma = name; (comma = strchr(comma, ','));)
        *comma = '-';
    return name;
}

char *plan_name_lone_island(const char *host)
{
    return name_remove_commas(xstrdup(host));
}

/* PMIx needs a distinct name for every node and ignores the domain, so only a
 * host's first slot may use the host name. */
char *plan_name_island(const struct plan *plan, int island)
{
    int server = plan->islands[island].server;
    const char *host = plan->slots[server].inventory->host;

    if (plan->islands[island].has_host_name)
        return plan_name_lone_island(host);
    return name_remove_commas(
        xasprintf("%.*s-slot%d", (int)strcspn(host, "."), host, server));
}

char *plan_name_rank(const struct plan *plan, int rank)
{
    struct buf name = {0};

    buf_printf(&name, "rank %d", rank);
    if (plan->is_spawned)
        buf_printf(&name, " of spawned world %d", plan->world);
    buf_printf(&name, " (slot %d on %s)", plan->ranks[rank].slot,
               plan_slot_of(plan, rank)->inventory->host);
    return buf_take(&name);
}

char *plan_name_slot(const struct plan *plan, int slot)
{
    const struct plan_slot *entry = &plan->slots[slot];
    struct buf name = {0};

    buf_printf(&name, "slot %d on %s ", slot, entry->inventory->host);
    if (entry->rank_count > 1)
        buf_printf(&name, "(ranks %d-%d)", entry->ranks[0],
                   entry->ranks[entry->rank_count - 1]);
    else if (entry->rank_count == 1)
        buf_printf(&name, "(rank %d)", entry->ranks[0]);
    else
        buf_printf(&name, "(no rank)");
    return buf_take(&name);
}
