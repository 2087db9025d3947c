#include "plan/fabric.h"

#include <stdlib.h>

#define MEMLOCK_CURE                                                           \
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

static struct extremes case_extremes(const struct fabric_case *facts)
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

static bool fabric_has_rdma(const struct fabric_case *facts)
{
    /* The ranks may bring a better UCX than the one that we asked. */
    return case_extremes(facts).worst >= RDMA_NO_UCX_TRANSPORT;
}

/* Open MPI aborts if hosts choose differently, and UCX fails on a low limit
 * even where one node would never send a byte through the port. */
struct wiring fabric_choose(const struct fabric_case *facts)
{
    struct extremes found = case_extremes(facts);
    bool is_needless = found.lacks_memlock && !facts->ignore_memlock &&
                       facts->plan->island_count == 1;
    bool shuns = found.best >= RDMA_NO_UCX_TRANSPORT &&
                 (facts->asked == FABRIC_TCP ||
                  found.worst < RDMA_NO_UCX_TRANSPORT || is_needless);

    return (struct wiring){
        .fabric =
            shuns && facts->asked == FABRIC_AUTO ? FABRIC_TCP : facts->asked,
        .shuns_rdma = shuns,
        .has_rdma = fabric_has_rdma(facts),
    };
}

static enum grade case_grade_low_memlock(const struct fabric_case *facts,
                                         enum appetite appetite)
{
    bool has_use = appetite == APPETITE_ALWAYS ? facts->plan->rank_count > 1
                                               : facts->plan->island_count > 1;

    if (!fabric_has_rdma(facts) || appetite == APPETITE_NONE || !has_use)
        return GRADE_OK;
    return appetite == APPETITE_UNKNOWN || facts->ignore_memlock
               ? GRADE_WARNING
               : GRADE_FAILURE;
}

static void slot_judge_memlock(const char *host, const struct rdma *rdma,
                               enum grade if_low, struct findings *findings)
{
    char *limit = rdma_name_memlock(rdma);

    if (rdma_lacks_memlock(rdma) && if_low != GRADE_OK)
        findings_add(
            findings,
            (struct heading){host, CHECK_MEMLOCK, if_low, MEMLOCK_CURE},
            "the hard memlock limit is %s, too little for RDMA", limit);
    else
        findings_add(
            findings, (struct heading){host, CHECK_MEMLOCK, GRADE_OK, NULL},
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
    char *cure =
        xasprintf("%s; --fabric tcp accepts it", words[rdma->state][1]);

    findings_add(findings,
                 (struct heading){host, CHECK_FABRIC, GRADE_WARNING, cure},
                 "%s", words[rdma->state][0]);
    free(cure);
}

void fabric_judge(const struct fabric_case *facts, enum appetite appetite,
                  struct findings *findings)
{
    const struct plan *plan = facts->plan;
    struct extremes found = case_extremes(facts);
    enum grade if_low = case_grade_low_memlock(facts, appetite);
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
