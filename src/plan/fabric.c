#include "plan/fabric.h"

#include <stdlib.h>

#define MEMLOCK_HINT                                                           \
    "an administrator must put LimitMEMLOCK=infinity under [Service] in a "    \
    "systemd drop-in such as /etc/systemd/system/condor.service.d/"            \
    "memlock.conf, not in the unit, which updates replace, and restart "       \
    "HTCondor; or use --fabric tcp, or --ignore-memlock to try anyway"

/* Of the slots that have ranks. */
struct extremes {
    enum rdma_state worst;
    enum rdma_state best;
    bool lacks_memlock;
};

static struct extremes case_extremes(const struct fabric_input *facts)
{
    struct extremes found = {RDMA_USABLE, RDMA_ABSENT, false};

    for (int i = 0; i < facts->plan->slot_count; i++) {
        enum rdma_state state = facts->rdma[i]->state;

        if (facts->plan->slots[i].rank_count == 0)
            continue;
        found.worst = state < found.worst ? state : found.worst;
        found.best = state > found.best ? state : found.best;
        found.lacks_memlock |= rdma_lacks_memlock(facts->rdma[i]);
    }
    return found;
}

static bool fabric_has_rdma(const struct fabric_input *facts)
{
    /* The ranks may bring a better UCX than the one that we asked. */
    return case_extremes(facts).worst >= RDMA_NO_UCX_TRANSPORT;
}

/* Open MPI aborts if hosts choose differently, and UCX fails on a low limit
 * even where one node would never send a byte through the port. */
struct net_config fabric_choose(const struct fabric_input *facts)
{
    struct extremes found = case_extremes(facts);
    bool is_needless = found.lacks_memlock && !facts->ignore_memlock &&
                       facts->plan->island_count == 1;
    bool shuns = found.best >= RDMA_NO_UCX_TRANSPORT &&
                 (facts->asked == FABRIC_TCP ||
                  found.worst < RDMA_NO_UCX_TRANSPORT || is_needless);

    return (struct net_config){
        .fabric =
            shuns && facts->asked == FABRIC_AUTO ? FABRIC_TCP : facts->asked,
        .disable_rdma = shuns,
        .has_rdma = fabric_has_rdma(facts),
    };
}

static enum severity case_severity_low_memlock(const struct fabric_input *facts,
                                               enum rdma_use rdma_use)
{
    bool has_use = rdma_use == RDMA_USE_ALWAYS ? facts->plan->rank_count > 1
                                               : facts->plan->island_count > 1;

    if (!fabric_has_rdma(facts) || rdma_use == RDMA_USE_NONE || !has_use)
        return SEVERITY_OK;
    return rdma_use == RDMA_USE_UNKNOWN || facts->ignore_memlock
               ? SEVERITY_WARNING
               : SEVERITY_FAILURE;
}

static void slot_judge_memlock(const char *host, const struct rdma *rdma,
                               enum severity if_low, struct findings *findings)
{
    char *limit = rdma_name_memlock(rdma);

    if (rdma_lacks_memlock(rdma) && if_low != SEVERITY_OK)
        findings_add(
            findings,
            (struct finding_key){host, CHECK_MEMLOCK, if_low, MEMLOCK_HINT},
            "the hard memlock limit is %s, too little for RDMA", limit);
    else
        findings_add(
            findings,
            (struct finding_key){host, CHECK_MEMLOCK, SEVERITY_OK, NULL},
            "%s%s", limit,
            rdma_lacks_memlock(rdma) ? ", and this job needs no RDMA" : "");
    free(limit);
}

static void slot_explain_tcp(const char *host, const struct rdma *rdma,
                             struct findings *findings)
{
    static const char *const words[][2] = {
        [RDMA_ABSENT] = {"there is no HCA, unlike on other hosts, so the whole "
                         "job uses TCP",
                         "add requirements that choose hosts of one kind"},
        [RDMA_DOWN] = {"no port of the HCAs is active, so the job falls back "
                       "to TCP",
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
    char *hint =
        xasprintf("%s; --fabric tcp accepts it", words[rdma->state][1]);

    findings_add(
        findings,
        (struct finding_key){host, CHECK_FABRIC, SEVERITY_WARNING, hint}, "%s",
        words[rdma->state][0]);
    free(hint);
}

void fabric_check(const struct fabric_input *facts, enum rdma_use rdma_use,
                  struct findings *findings)
{
    const struct plan *plan = facts->plan;
    struct extremes found = case_extremes(facts);
    enum severity if_low = case_severity_low_memlock(facts, rdma_use);
    bool misses_rdma = found.best > RDMA_ABSENT && found.worst < RDMA_USABLE &&
                       plan->island_count > 1 && facts->asked != FABRIC_TCP;

    for (int i = 0; i < plan->slot_count; i++) {
        const char *host = plan->slots[i].inventory->host;

        if (plan->slots[i].rank_count == 0)
            continue;
        slot_judge_memlock(host, facts->rdma[i], if_low, findings);
        if (misses_rdma && facts->rdma[i]->state < RDMA_USABLE)
            slot_explain_tcp(host, facts->rdma[i], findings);
    }
}
