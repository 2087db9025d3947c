/* PMI's barriers: of the whole world or, from version 1.2, of a group.  A
 * rank's threads may be in several, with different tags. */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmi_private.h"
#include "world/collective.h"

struct barrier {
    struct pmi *pmi;
    int tag;
    struct proc_set proc_set;
    bool is_fencing; /* all of this slot's members have come */
    struct barrier_member {
        bool has_come;
        struct wait wait;
    } * barrier_members; /* by rank within the slot */
    TAILQ_ENTRY(barrier) entry;
};

static void barrier_destroy(struct barrier *barrier)
{
    struct pmi *pmi = barrier->pmi;

    for (int i = 0; i < pmi->slot->rank_count; i++) {
        if (barrier->barrier_members[i].has_come)
            world_end_wait(pmi->world, &barrier->barrier_members[i].wait);
    }
    TAILQ_REMOVE(&pmi->barriers, barrier, entry);
    proc_set_release(&barrier->proc_set);
    free(barrier->barrier_members);
    free(barrier);
}

static void barrier_done_cb(const struct fence_outcome *outcome, void *arg)
{
    struct barrier *barrier = arg;
    const struct pmi *pmi = barrier->pmi;
    bool passed = outcome->result == FENCE_COMPLETE &&
                  kvs_merge(pmi->kvs, outcome->data, outcome->length) == 0;

    for (int i = 0; i < pmi->slot->rank_count; i++) {
        if (!barrier->barrier_members[i].has_come ||
            outcome->result == FENCE_CANCELLED)
            continue;
        if (barrier->tag == PMI_NO_TAG)
            pmi_conn_reply(&pmi->conns[i], "cmd=barrier_out rc=%d\n",
                           passed ? 0 : -1);
        else
            pmi_conn_reply(&pmi->conns[i], "cmd=barrier_out tag=%d rc=%d\n",
                           barrier->tag, passed ? 0 : -1);
    }
    barrier_destroy(barrier);
}

static bool barrier_awaits_none_here(const struct barrier *barrier)
{
    const struct pmi *pmi = barrier->pmi;

    for (int i = pmi->slot->rank_count - 1; i >= 0; i--) {
        int rank = pmi->slot->ranks[i];

        if (barrier->proc_set.parts[0].ranks[rank] &&
            !barrier->barrier_members[i].has_come &&
            !pmi->world->clients[rank].has_failed)
            return false;
    }
    return true;
}

/* Puts stay news until a barrier has taken them to the whole world. */
static void barrier_advance(struct barrier *barrier)
{
    const struct pmi *pmi = barrier->pmi;

    if (barrier->is_fencing || !barrier_awaits_none_here(barrier))
        return;
    bool is_whole = !memchr(barrier->proc_set.parts[0].ranks, false,
                            (size_t)pmi->world->plan->rank_count);
    struct buf unshared = kvs_take_unshared(pmi->kvs, is_whole);
    char *kind = xasprintf("PMI %d", barrier->tag);

    barrier->is_fencing = true;
    collective_enter(pmi->world_table,
                     &(struct collective_entry){.kind = kind,
                                                .proc_set = &barrier->proc_set,
                                                .is_by_slot = true,
                                                .data = &unshared},
                     barrier_done_cb, barrier);
    buf_release(&unshared);
    free(kind);
}

/* Takes MEMBERS. */
static struct barrier *pmi_match_barrier(struct pmi *pmi, int tag,
                                         bool *members)
{
    struct barrier *barrier = NULL;

    TAILQ_FOREACH (barrier, &pmi->barriers, entry) {
        if (barrier->tag == tag &&
            memcmp(barrier->proc_set.parts[0].ranks, members,
                   (size_t)pmi->world->plan->rank_count) == 0) {
            free(members);
            return barrier;
        }
    }
    barrier = xcalloc(1, sizeof(*barrier));
    barrier->pmi = pmi;
    barrier->tag = tag;
    barrier->proc_set =
        (struct proc_set){xcalloc(1, sizeof(struct proc_set_part)), 1};
    barrier->proc_set.parts[0] = (struct proc_set_part){pmi->world, members};
    barrier->barrier_members =
        xcalloc((size_t)pmi->slot->rank_count, sizeof(struct barrier_member));
    TAILQ_INSERT_TAIL(&pmi->barriers, barrier, entry);
    return barrier;
}

void pmi_conn_enter_barrier(struct pmi_conn *conn,
                            const struct pmi_request *request)
{
    struct pmi *pmi = conn->pmi;
    int tag = 0;
    bool *members = pmi_group_parse(pmi_request_get(request, "group"),
                                    pmi->world->plan, conn->rank, &tag);

    if (!members) {
        pmi_conn_fail(conn,
                      "entered a PMI barrier with a group that is malformed, "
                      "or that it is not in",
                      "");
        return;
    }
    struct barrier *barrier = pmi_match_barrier(pmi, tag, members);
    struct barrier_member *barrier_member =
        &barrier->barrier_members[conn - pmi->conns];
    if (barrier_member->has_come) {
        pmi_conn_fail(conn, "entered a PMI barrier twice",
                      "run one MPI process in a rank at a time");
        return;
    }
    barrier_member->has_come = true;
    barrier_member->wait = (struct wait){
        .members = barrier->proc_set.parts[0].ranks, .only_rank = conn->rank};
    world_begin_wait(pmi->world, &barrier_member->wait);
    barrier_advance(barrier);
}

static void barriers_each(const struct pmi *pmi,
                          void (*visit)(struct barrier *barrier))
{
    for (struct barrier *next = TAILQ_FIRST(&pmi->barriers); next;) {
        struct barrier *barrier = next;

        next = TAILQ_NEXT(barrier, entry);
        visit(barrier);
    }
}

void barriers_review(const struct pmi *pmi)
{
    barriers_each(pmi, barrier_advance);
}

void barriers_destroy(const struct pmi *pmi)
{
    barriers_each(pmi, barrier_destroy);
}
