#include "plan/fabric.h"

#include <stdlib.h>

#define MEMLOCK_HINT                                                           \
    "an administrator must put LimitMEMLOCK=infinity under [Service] in a "    \
    "systemd drop-in such as /etc/systemd/system/condor.service.d/"            \
    "memlock.conf, not in the unit, which updates replace, and restart "       \
    "HTCondor; or use --fabric tcp, or --ignore-memlock to try anyway"

/* The range of RDMA states over the slots that have ranks. */
struct rdma_summary {
    enum rdma_state worst;
    enum rdma_state best;
    bool lacks_memlock; /* in at least one slot */
};

static struct rdma_summary fabric_summarize(const struct fabric_input *input)
{
    struct rdma_summary summary = {RDMA_USABLE, RDMA_ABSENT, false};

    for (int i = 0; i < input->plan->slot_count; i++) {
        enum rdma_state state = input->rdma[i]->state;

        if (input->plan->slots[i].rank_count == 0)
            continue;
        summary.worst = state < summary.worst ? state : summary.worst;
        summary.best = state > summary.best ? state : summary.best;
        summary.lacks_memlock |= rdma_lacks_memlock(input->rdma[i]);
    }
    return summary;
}

static bool fabric_has_rdma(const struct fabric_input *input)
{
    /* RDMA_NO_UCX_TRANSPORT counts, because the ranks may use a more capable
     * UCX than the one that the launcher probed. */
    return fabric_summarize(input).worst >= RDMA_NO_UCX_TRANSPORT;
}

/* RDMA is disabled everywhere if some hosts lack it, because Open MPI aborts
 * when hosts choose different transports.  It is also disabled for a single
 * shared-memory node with a low memlock limit, because UCX fails on the limit
 * even if no data would go through the HCA. */
struct net_config fabric_choose(const struct fabric_input *input)
{
    struct rdma_summary summary = fabric_summarize(input);
    bool avoids_memlock = summary.lacks_memlock && !input->ignore_memlock &&
                          input->plan->island_count == 1;
    bool disable_rdma =
        summary.best >= RDMA_NO_UCX_TRANSPORT &&
        (input->asked == FABRIC_TCP || summary.worst < RDMA_NO_UCX_TRANSPORT ||
         avoids_memlock);

    return (struct net_config){
        .fabric = disable_rdma && input->asked == FABRIC_AUTO ? FABRIC_TCP
                                                              : input->asked,
        .disable_rdma = disable_rdma,
        .has_rdma = fabric_has_rdma(input),
    };
}

static enum severity low_memlock_severity(const struct fabric_input *input,
                                          enum rdma_use rdma_use)
{
    bool needs_rdma = rdma_use == RDMA_USE_ALWAYS
                          ? input->plan->rank_count > 1
                          : input->plan->island_count > 1;

    if (!fabric_has_rdma(input) || rdma_use == RDMA_USE_NONE || !needs_rdma)
        return SEVERITY_OK;
    return rdma_use == RDMA_USE_UNKNOWN || input->ignore_memlock
               ? SEVERITY_WARNING
               : SEVERITY_FAILURE;
}

static void slot_check_memlock(const char *host, const struct rdma *rdma,
                               enum severity if_low, struct findings *findings)
{
    char *limit = rdma_format_memlock(rdma);

    if (rdma_lacks_memlock(rdma) && if_low != SEVERITY_OK)
        findings_add(
            findings,
            (struct finding_key){host, CHECK_MEMLOCK, if_low, MEMLOCK_HINT},
            "the hard memlock limit is %s, too little for RDMA", limit);
    else
        findings_add(
            findings,
            (struct finding_key){host, CHECK_MEMLOCK, SEVERITY_OK, NULL},
            "locked-memory limit: %s%s", limit,
            rdma_lacks_memlock(rdma) ? ", and this job needs no RDMA" : "");
    free(limit);
}

static void slot_warn_of_tcp(const char *host, const struct rdma *rdma,
                             struct findings *findings)
{
    static const char *const messages[][2] = {
        [RDMA_ABSENT] =
            {"there is no HCA, unlike on other hosts, so the whole "
             "job uses TCP",
             "add requirements that select hosts with the same fabric"},
        [RDMA_DOWN] = {"no HCA port is active, so the job falls back to TCP",
                       "an administrator can check the cables and the subnet "
                       "manager with 'ibstat'"},
        [RDMA_FORBIDDEN] = {"the job may not open /dev/infiniband/uverbs*, so "
                            "it falls back to TCP",
                            "an administrator must load ib_uverbs and give "
                            "those files mode 0666, in containers too"},
        [RDMA_NO_UCX_TRANSPORT] =
            {"the installed UCX can open no RDMA transport, so "
             "the job may fall back to TCP",
             "install UCX's ib module and the device's verbs "
             "provider, and see --check"},
    };
    char *hint = xasprintf("%s; or use --fabric tcp to accept TCP",
                           messages[rdma->state][1]);

    findings_add(
        findings,
        (struct finding_key){host, CHECK_FABRIC, SEVERITY_WARNING, hint}, "%s",
        messages[rdma->state][0]);
    free(hint);
}

void fabric_check(const struct fabric_input *input, enum rdma_use rdma_use,
                  struct findings *findings)
{
    const struct plan *plan = input->plan;
    struct rdma_summary summary = fabric_summarize(input);
    enum severity if_low = low_memlock_severity(input, rdma_use);
    bool misses_rdma = summary.best > RDMA_ABSENT &&
                       summary.worst < RDMA_USABLE && plan->island_count > 1 &&
                       input->asked != FABRIC_TCP;

    for (int i = 0; i < plan->slot_count; i++) {
        const char *host = plan->slots[i].inventory->host;

        if (plan->slots[i].rank_count == 0)
            continue;
        slot_check_memlock(host, input->rdma[i], if_low, findings);
        if (misses_rdma && input->rdma[i]->state < RDMA_USABLE)
            slot_warn_of_tcp(host, input->rdma[i], findings);
    }
}
