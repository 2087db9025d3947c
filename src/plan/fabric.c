#include "plan/fabric.h"

#include <stdlib.h>

#define RAISE_MEMLOCK                                                          \
    "an administrator must put LimitMEMLOCK=infinity under [Service] in a "    \
    "systemd drop-in such as /etc/systemd/system/condor.service.d/"            \
    "memlock.conf, not in the unit, which updates replace, and restart "       \
    "HTCondor"
#define MEMLOCK_HINT                                                           \
    RAISE_MEMLOCK "; or use --fabric tcp, or --ignore-memlock to try anyway"
#define SAME_FABRIC_HINT                                                       \
    "add requirements that select hosts with the same fabric"

enum { RATE_ABSENT = -1 };

/* What the slots that have ranks amount to. */
struct rdma_summary {
    /* The range of the slots' states, as slot_wanted_state() gives them. */
    enum rdma_state worst;
    enum rdma_state best;
    bool has_usable_port;          /* in at least one slot */
    bool has_only_ethernet;        /* among the usable ports of all slots */
    bool lacks_memlock;            /* in at least one slot */
    enum rdma_transport transport; /* the fastest in common, or none */
};

/* The rate of each transport's fastest port, or RATE_ABSENT. */
struct rates {
    int of[RDMA_TRANSPORT_COUNT];
};

/* Return whether the user or the site means the job to use PORT. */
static bool port_is_wanted(const struct rdma_port *port, enum fabric asked)
{
    if (asked == FABRIC_UCX)
        return rdma_port_has_ucx(port) || port->transport == RDMA_EFA;
    return asked == FABRIC_OFI || !rdma_port_is_incidental(port);
}

/* Return the state of the slot's best wanted port. */
static enum rdma_state slot_wanted_state(const struct rdma *rdma,
                                         enum fabric asked)
{
    enum rdma_state best = RDMA_ABSENT;

    for (int i = 0; i < rdma->port_count; i++) {
        const struct rdma_port *port = &rdma->ports[i];

        if (port_is_wanted(port, asked) && port->state > best)
            best = port->state;
    }
    return best;
}

/* A port counts even in the state RDMA_NO_UCX_TRANSPORT, because the ranks may
 * use a more capable UCX than the one that the launcher probed.  A port of an
 * unknown transport is left to MPI. */
static bool slot_has_usable_port(const struct rdma *rdma)
{
    for (int i = 0; i < rdma->port_count; i++) {
        if (rdma->ports[i].state == RDMA_USABLE &&
            rdma->ports[i].transport != RDMA_TRANSPORT_NONE)
            return true;
    }
    return false;
}

static bool slot_has_only_ethernet(const struct rdma *rdma)
{
    for (int i = 0; i < rdma->port_count; i++) {
        if (rdma->ports[i].state == RDMA_USABLE &&
            !rdma_transport_is_ethernet(rdma->ports[i].transport))
            return false;
    }
    return true;
}

static struct rates slot_rates(const struct rdma *rdma, enum fabric asked,
                               bool only_wanted)
{
    struct rates rates;

    for (int i = 0; i < RDMA_TRANSPORT_COUNT; i++)
        rates.of[i] = RATE_ABSENT;
    for (int i = 0; i < rdma->port_count; i++) {
        const struct rdma_port *port = &rdma->ports[i];

        if (port->state == RDMA_USABLE &&
            (!only_wanted || port_is_wanted(port, asked)) &&
            port->rate > rates.of[port->transport])
            rates.of[port->transport] = port->rate;
    }
    return rates;
}

/* A less preferred transport wins only if it is known to be faster. */
static enum rdma_transport rates_best(const struct rates *rates)
{
    enum rdma_transport best = RDMA_TRANSPORT_NONE;

    for (enum rdma_transport each = RDMA_TRANSPORT_COUNT - 1;
         each > RDMA_TRANSPORT_NONE; each--) {
        if (best == RDMA_TRANSPORT_NONE
                ? rates->of[each] != RATE_ABSENT
                : rates->of[best] > 0 && rates->of[each] > rates->of[best])
            best = each;
    }
    return best;
}

/* Return whether Open MPI would choose the same PML for TRANSPORT in every
 * slot.  It aborts otherwise. */
static bool fabric_has_one_pml(const struct fabric_input *input,
                               enum rdma_transport transport)
{
    bool is_chosen[2] = {false, false};

    for (int i = 0; i < input->plan->slot_count; i++) {
        if (input->plan->slots[i].rank_count > 0)
            is_chosen[rdma_has_open_mpi_ucx(input->rdma[i], transport)] = true;
    }
    return !is_chosen[false] || !is_chosen[true];
}

/* A fabric is as fast as it is on its slowest host. */
static enum rdma_transport fabric_fastest(const struct fabric_input *input,
                                          bool only_wanted)
{
    struct rates common;

    for (enum rdma_transport each = 0; each < RDMA_TRANSPORT_COUNT; each++)
        common.of[each] = INT32_MAX;
    for (int i = 0; i < input->plan->slot_count; i++) {
        struct rates rates =
            slot_rates(input->rdma[i], input->asked, only_wanted);

        for (int j = 0; j < RDMA_TRANSPORT_COUNT; j++) {
            if (input->plan->slots[i].rank_count > 0 &&
                rates.of[j] < common.of[j])
                common.of[j] = rates.of[j];
        }
    }
    return rates_best(&common);
}

static struct rdma_summary fabric_summarize(const struct fabric_input *input)
{
    struct rdma_summary summary = {
        .worst = RDMA_USABLE, .best = RDMA_ABSENT, .has_only_ethernet = true};

    for (int i = 0; i < input->plan->slot_count; i++) {
        const struct rdma *rdma = input->rdma[i];
        enum rdma_state state = slot_wanted_state(rdma, input->asked);

        if (input->plan->slots[i].rank_count == 0)
            continue;
        summary.worst = state < summary.worst ? state : summary.worst;
        summary.best = state > summary.best ? state : summary.best;
        summary.has_usable_port |= slot_has_usable_port(rdma);
        summary.has_only_ethernet &= slot_has_only_ethernet(rdma);
        summary.lacks_memlock |= rdma_lacks_memlock(rdma);
    }
    summary.transport = fabric_fastest(input, true);
    /* MPI may use incidental ports if no host has anything but Ethernet. */
    if (summary.transport == RDMA_TRANSPORT_NONE &&
        input->asked == FABRIC_AUTO && summary.has_only_ethernet)
        summary.transport = fabric_fastest(input, false);
    return summary;
}

/* Return whether the job gives up RDMA on Ethernet cards because of the memlock
 * limit.  The same cards carry TCP, and a site that had set them up for RDMA
 * would have raised the limit. */
static bool fabric_leaves_ethernet_rdma(const struct fabric_input *input,
                                        const struct rdma_summary *summary)
{
    return summary->lacks_memlock && !input->ignore_memlock &&
           input->asked == FABRIC_AUTO &&
           rdma_transport_is_ethernet(summary->transport);
}

/* RDMA is disabled everywhere if the hosts have no fabric in common, because
 * Open MPI aborts when hosts choose different transports.  It is also disabled
 * for a single shared-memory node with a low memlock limit, because UCX fails
 * on the limit even if no data would go through the HCA. */
struct net_config fabric_choose(const struct fabric_input *input)
{
    struct rdma_summary summary = fabric_summarize(input);
    bool has_rdma = summary.transport != RDMA_TRANSPORT_NONE;
    bool avoids_memlock = summary.lacks_memlock && !input->ignore_memlock &&
                          input->plan->island_count == 1;
    bool disable_rdma =
        summary.has_usable_port &&
        (input->asked == FABRIC_TCP || !has_rdma || avoids_memlock ||
         fabric_leaves_ethernet_rdma(input, &summary));

    return (struct net_config){
        .fabric = disable_rdma && input->asked == FABRIC_AUTO ? FABRIC_TCP
                                                              : input->asked,
        .disable_rdma = disable_rdma,
        .has_mixed_drivers = !disable_rdma && input->asked == FABRIC_AUTO &&
                             !fabric_has_one_pml(input, summary.transport),
        .has_rdma = has_rdma,
        .transport = disable_rdma ? RDMA_TRANSPORT_NONE : summary.transport,
    };
}

/* Return the severity of a limit that is too low for UCX.  Other libraries may
 * need less. */
static enum severity low_memlock_severity(const struct fabric_input *input,
                                          const struct rdma_summary *summary,
                                          enum rdma_use rdma_use)
{
    enum rdma_transport transport = summary->transport;
    bool needs_rdma = rdma_use == RDMA_USE_ALWAYS
                          ? input->plan->rank_count > 1
                          : input->plan->island_count > 1;

    if (transport == RDMA_TRANSPORT_NONE || rdma_use == RDMA_USE_NONE ||
        !needs_rdma)
        return SEVERITY_OK;
    return rdma_use == RDMA_USE_UNKNOWN || input->ignore_memlock ||
                   !rdma_transport_is_for_ucx(transport)
               ? SEVERITY_WARNING
               : SEVERITY_FAILURE;
}

static void slot_check_memlock(const struct fabric_input *input,
                               const struct rdma_summary *summary, int slot,
                               enum severity if_low, struct findings *findings)
{
    const struct rdma *rdma = input->rdma[slot];
    struct finding_key key = {input->plan->slots[slot].inventory->host,
                              CHECK_MEMLOCK, SEVERITY_OK, NULL};
    char *limit = rdma_format_memlock(rdma);
    bool is_sure = rdma_memlock_prevents_verbs(rdma);

    if (!rdma_lacks_memlock(rdma)) {
        findings_add(findings, key, "locked-memory limit: %s", limit);
    } else if (if_low != SEVERITY_OK) {
        key.severity = is_sure ? if_low : SEVERITY_WARNING;
        key.hint = MEMLOCK_HINT;
        findings_add(findings, key,
                     "the hard memlock limit is %s, %stoo little for RDMA",
                     limit,
                     key.severity == SEVERITY_FAILURE ? "" : "which may be ");
    } else if (fabric_leaves_ethernet_rdma(input, summary) &&
               input->plan->island_count > 1) {
        if (summary->best == RDMA_USABLE) {
            key.severity = SEVERITY_WARNING;
            key.hint = RAISE_MEMLOCK "; or use --fabric tcp to accept TCP";
        }
        findings_add(findings, key,
                     "the hard memlock limit is %s, so the job uses TCP "
                     "instead of %s",
                     limit, rdma_transport_name(summary->transport));
    } else {
        findings_add(findings, key,
                     "locked-memory limit: %s, and this job needs no RDMA",
                     limit);
    }
    free(limit);
}

static void slot_warn_of_tcp(const char *host, enum rdma_state state,
                             struct findings *findings)
{
    static const char *const messages[][2] = {
        [RDMA_ABSENT] = {"there is no HCA, unlike on other hosts, so the whole "
                         "job uses TCP",
                         SAME_FABRIC_HINT},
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
    char *hint =
        xasprintf("%s; or use --fabric tcp to accept TCP", messages[state][1]);

    findings_add(
        findings,
        (struct finding_key){host, CHECK_FABRIC, SEVERITY_WARNING, hint}, "%s",
        messages[state][0]);
    free(hint);
}

/* Warn if the slot uses an incidental port because its HCA is in STATE. */
static void slot_warn_of_ethernet(const char *host, enum rdma_state state,
                                  enum rdma_transport transport,
                                  struct findings *findings)
{
    if (state != RDMA_ABSENT)
        findings_add(findings,
                     (struct finding_key){host, CHECK_FABRIC, SEVERITY_WARNING,
                                          "see --check"},
                     "the HCA %s, so the job uses %s on an Ethernet card",
                     state == RDMA_DOWN ? "is down" : "cannot be opened",
                     rdma_transport_name(transport));
}

/* Warn if the job uses a slower fabric than the slot has. */
static void slot_warn_of_mix(const struct fabric_input *input,
                             const struct rdma_summary *summary, int slot,
                             struct findings *findings)
{
    struct rates rates = slot_rates(input->rdma[slot], input->asked, true);
    enum rdma_transport own = rates_best(&rates);

    if (own != summary->transport)
        findings_add(findings,
                     (struct finding_key){
                         input->plan->slots[slot].inventory->host, CHECK_FABRIC,
                         SEVERITY_WARNING, SAME_FABRIC_HINT},
                     "other hosts cannot match this %s HCA, so the whole job "
                     "uses %s",
                     rdma_transport_name(own),
                     summary->transport == RDMA_TRANSPORT_NONE
                         ? "TCP"
                         : rdma_transport_name(summary->transport));
}

static bool slot_has_mellanox_down(const struct rdma *rdma)
{
    for (int i = 0; i < rdma->port_count; i++) {
        if (rdma->ports[i].state == RDMA_DOWN &&
            rdma_port_is_mellanox(&rdma->ports[i]))
            return true;
    }
    return false;
}

static void slot_check_fabric(const struct fabric_input *input,
                              const struct rdma_summary *summary, int slot,
                              struct findings *findings)
{
    const char *host = input->plan->slots[slot].inventory->host;
    const struct rdma *rdma = input->rdma[slot];
    enum rdma_state state = slot_wanted_state(rdma, input->asked);

    if (state == RDMA_ABSENT &&
        (rdma->state == RDMA_DOWN || slot_has_mellanox_down(rdma)))
        state = RDMA_DOWN;
    if (state < RDMA_USABLE && summary->transport != RDMA_TRANSPORT_NONE &&
        (state == RDMA_ABSENT || !fabric_leaves_ethernet_rdma(input, summary)))
        slot_warn_of_ethernet(host, state, summary->transport, findings);
    else if (state < RDMA_USABLE)
        slot_warn_of_tcp(host, state, findings);
    else if (rdma->state == RDMA_NO_UCX_TRANSPORT &&
             rdma_transport_is_for_ucx(summary->transport))
        slot_warn_of_tcp(host, rdma->state, findings);
    else if (summary->worst == RDMA_USABLE)
        slot_warn_of_mix(input, summary, slot, findings);
}

void fabric_check(const struct fabric_input *input, enum rdma_use rdma_use,
                  struct findings *findings)
{
    const struct plan *plan = input->plan;
    struct rdma_summary summary = fabric_summarize(input);
    enum severity if_low = low_memlock_severity(input, &summary, rdma_use);
    bool wants_rdma = summary.best > RDMA_ABSENT && plan->island_count > 1 &&
                      input->asked != FABRIC_TCP;

    for (int i = 0; i < plan->slot_count; i++) {
        if (plan->slots[i].rank_count == 0)
            continue;
        slot_check_memlock(input, &summary, i, if_low, findings);
        if (wants_rdma)
            slot_check_fabric(input, &summary, i, findings);
    }
}
