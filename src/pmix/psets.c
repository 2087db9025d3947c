#include "pmix/psets.h"

#include <stdlib.h>

#include "pmix_condor_launch.h"

static void names_append_and_free(struct strv *names, char *name)
{
    strv_append(names, name);
    free(name);
}

void psets_list(const struct plan *plan, struct strv *names)
{
    struct strv hosts = {0};

    for (int app = 0; app < plan->app_count; app++)
        names_append_and_free(names, xasprintf(PCL_PSET_APP "%d", app));
    for (int i = 0; i < plan->slot_count; i++) {
        const char *host = plan->slots[i].inventory->host;

        if (plan->slots[i].rank_count == 0)
            continue;
        names_append_and_free(names, xasprintf(PCL_PSET_SLOT "%d", i));
        if (!strv_contains(&hosts, host))
            strv_append(&hosts, host);
    }
    for (size_t i = 0; i < hosts.count; i++)
        names_append_and_free(names,
                              xasprintf(PCL_PSET_HOST "%s", hosts.items[i]));
    strv_release(&hosts);
}

void psets_list_of(const struct plan *plan, int rank, struct strv *names)
{
    names_append_and_free(names,
                          xasprintf(PCL_PSET_APP "%d", plan->ranks[rank].app));
    names_append_and_free(
        names, xasprintf(PCL_PSET_SLOT "%d", plan->ranks[rank].slot));
    names_append_and_free(names,
                          xasprintf(PCL_PSET_HOST "%s",
                                    plan_slot_of(plan, rank)->inventory->host));
}

bool pset_includes(const struct plan *plan, const char *name, int rank)
{
    struct strv names = {0};

    psets_list_of(plan, rank, &names);
    bool includes = strv_contains(&names, name);
    strv_release(&names);
    return includes;
}
