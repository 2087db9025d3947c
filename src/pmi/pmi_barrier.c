/* PMI barriers, over the whole world (MPI_COMM_WORLD) or, from PMI 1.2, over a
 * group.  A rank's threads may be in several at once, with different tags.
 *
 * When all members in this slot have entered a barrier, the slot enters a
 * collective with the other slots, which also exchanges their puts. */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmi_private.h"
#include "world/collective.h"

struct barrier {
    struct pmi *pmi;
    int tag;
    struct proc_set proc_set;
    bool is_fencing; /* all local members have entered */
    struct barrier_member {
        bool has_entered;
        struct wait wait;
    } * local_members; /* by rank within the slot */
    TAILQ_ENTRY(barrier) entry;
};

static void barrier_destroy(struct barrier *barrier)
{
    struct pmi *pmi = barrier->pmi;

    for (int i = 0; i < pmi->slot->rank_count; i++) {
        if (barrier->local_members[i].has_entered)
            world_end_wait(pmi->world, &barrier->local_members[i].wait);
    }
    TAILQ_REMOVE(&pmi->barriers, barrier, entry);
    proc_set_release(&barrier->proc_set);
    free(barrier->local_members);
    free(barrier);
}

static void barrier_done_cb(const struct fence_outcome *outcome, void *arg)
{
    struct barrier *barrier = arg;
    const struct pmi *pmi = barrier->pmi;
    bool succeeded = outcome->result == FENCE_COMPLETE &&
                     kvs_merge(pmi->kvs, outcome->data, outcome->length) == 0;

    for (int i = 0; i < pmi->slot->rank_count; i++) {
        if (!barrier->local_members[i].has_entered ||
            outcome->result == FENCE_CANCELLED)
            continue;
        if (barrier->tag == PMI_NO_TAG)
            pmi_conn_reply(&pmi->conns[i], "cmd=barrier_out rc=%d\n",
                           succeeded ? 0 : -1);
        else
            pmi_conn_reply(&pmi->conns[i], "cmd=barrier_out tag=%d rc=%d\n",
                           barrier->tag, succeeded ? 0 : -1);
    }
    barrier_destroy(barrier);
}

static bool barrier_is_locally_complete(const struct barrier *barrier)
{
    const struct pmi *pmi = barrier->pmi;

    for (int i = pmi->slot->rank_count - 1; i >= 0; i--) {
        int rank = pmi->slot->ranks[i];

        if (barrier->proc_set.parts[0].ranks[rank] &&
            !barrier->local_members[i].has_entered &&
            !pmi->world->clients[rank].has_failed)
            return false;
    }
    return true;
}

/* Enter the collective once no local member is missing.  A group's barrier does
 * not reach every slot, so puts stay unshared until a barrier of the whole
 * world has carried them. */
static void barrier_advance(struct barrier *barrier)
{
    const struct pmi *pmi = barrier->pmi;

    if (barrier->is_fencing || !barrier_is_locally_complete(barrier))
        return;
    bool is_whole_world = !memchr(barrier->proc_set.parts[0].ranks, false,
                                  (size_t)pmi->world->plan->rank_count);
    struct buf unshared = kvs_take_unshared(pmi->kvs, is_whole_world);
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

/* Return the pending barrier with this TAG and MEMBERS, creating it if there is
 * none.  Takes ownership of MEMBERS. */
static struct barrier *barrier_find_or_create(struct pmi *pmi, int tag,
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
    barrier->local_members =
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
    struct barrier *barrier = barrier_find_or_create(pmi, tag, members);
    struct barrier_member *member = &barrier->local_members[conn - pmi->conns];
    if (member->has_entered) {
        pmi_conn_fail(conn, "entered a PMI barrier twice",
                      "run only one MPI program at a time in each rank");
        return;
    }
    member->has_entered = true;
    member->wait = (struct wait){.members = barrier->proc_set.parts[0].ranks,
                                 .only_rank = conn->rank};
    world_begin_wait(pmi->world, &member->wait);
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

void barriers_advance(const struct pmi *pmi)
{
    barriers_each(pmi, barrier_advance);
}

void barriers_destroy(const struct pmi *pmi)
{
    barriers_each(pmi, barrier_destroy);
}
