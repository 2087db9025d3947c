#include "job/leader/world_monitor.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "job/leader/pending.h"

struct account {
    const struct placement *placement;
    struct plan *own_plan; /* NULL for the first world, as is the next */
    struct placement *own_placement;
    struct roll *roll; /* of the slots that have yet to be IDLE */
    int *unfinished;   /* by app: ranks that have yet to exit */
    struct job_result result;
    int lowest_finalize_count; /* of the ranks that have gone */
    bool is_awaited;
    TAILQ_ENTRY(account) entry;
};

struct ledger {
    struct mesh *mesh;
    struct report *report;
    struct name_server *name_server;
    bool keep_going;
    bool is_terminating;
    TAILQ_HEAD(, account) accounts; /* the first world's stays to the end */
    int running_count;
    struct running_world *running_worlds;
};

static struct account *ledger_find(const struct ledger *ledger, int world)
{
    struct account *account = TAILQ_FIRST(&ledger->accounts);

    while (account && account->placement->plan->world != world)
        account = TAILQ_NEXT(account, entry);
    return account;
}

static struct account *ledger_open(struct ledger *ledger,
                                   const struct placement *placement)
{
    const struct plan *plan = placement->plan;
    struct account *account = xcalloc(1, sizeof(*account));

    account->placement = placement;
    account->lowest_finalize_count = INT32_MAX;
    account->roll = roll_create(plan->slot_count);
    roll_call(account->roll, NULL);
    account->unfinished = xcalloc((size_t)plan->app_count, sizeof(int));
    for (int app = 0; app < plan->app_count; app++)
        account->unfinished[app] = plan->apps[app].rank_count;
    TAILQ_INSERT_TAIL(&ledger->accounts, account, entry);
    ledger->running_count++;
    protocol_send_int(ledger->mesh, MESSAGE_TO_ALL, JOB_START, plan->world);
    return account;
}

static void ledger_remove(struct ledger *ledger, struct account *account)
{
    TAILQ_REMOVE(&ledger->accounts, account, entry);
    placement_destroy(account->own_placement);
    plan_destroy(account->own_plan);
    roll_destroy(account->roll);
    free(account->unfinished);
    free(account);
}

void ledger_start_first(struct ledger *ledger,
                        const struct placement *placement)
{
    ledger_open(ledger, placement);
}

void ledger_start_spawned(struct ledger *ledger, struct plan *plan,
                          struct placement *placement, bool is_awaited)
{
    struct account *account = ledger_open(ledger, placement);

    account->own_plan = plan;
    account->own_placement = placement;
    account->is_awaited = is_awaited;
}

static void ledger_note_early_exit(const struct ledger *ledger,
                                   struct account *account,
                                   const struct fault *fault)
{
    job_result_add(&account->result, fault);
    if (fault->finalize_count >= account->lowest_finalize_count ||
        ledger->is_terminating)
        return;
    account->lowest_finalize_count = fault->finalize_count;
    protocol_send_pair(ledger->mesh, MESSAGE_TO_ALL, JOB_EARLY_EXIT,
                       fault->world, fault->finalize_count);
}

static void ledger_note_failed_rank(const struct ledger *ledger,
                                    struct account *account,
                                    const struct fault *fault)
{
    if (fault->kind == FAULT_AFTER_FINALIZE && !fault->is_killed_on_request) {
        report_casualty(ledger->report, fault);
        return;
    }
    struct message *message =
        message_create(CHANNEL_JOB, JOB_RANK_FAILED, LANE_URGENT);

    buf_pack_int(&message->body, fault->world);
    buf_pack_int(&message->body, fault->rank);
    buf_pack_int(&message->body, fault->error.status);
    buf_pack_int(&message->body, fault->is_killed_on_request);
    mesh_send(ledger->mesh, MESSAGE_TO_ALL, message);
    if (!fault->is_killed_on_request && fault->kind == FAULT_UNFINALIZED)
        job_result_add(&account->result, fault);
    else if (!fault->is_killed_on_request)
        report_casualty(ledger->report, fault);
    /* No MPI can start without one that never connected. */
    if (fault->state == CLIENT_ABSENT) {
        struct fault absence = {.kind = FAULT_ABSENT, .world = fault->world};

        error_set_status(&absence.error, fault->error.status,
                         "%s before MPI_Init, which the other ranks cannot "
                         "finish without it",
                         fault->error.text);
        ledger_note_early_exit(ledger, account, &absence);
    }
}

/* A parent cannot leave MPI_Comm_spawn without all of its children. */
static bool ledger_forgives(const struct ledger *ledger,
                            const struct account *account,
                            const struct fault *fault)
{
    return fault->is_killed_on_request ||
           (ledger->keep_going && fault->is_exit &&
            fault->kind != FAULT_ABSENT && !account->is_awaited);
}

enum ruling ledger_on_fault(struct ledger *ledger, const struct fault *fault)
{
    struct account *account = ledger_find(ledger, fault->world);

    if (account && !ledger->is_terminating &&
        ledger_forgives(ledger, account, fault)) {
        ledger_note_failed_rank(ledger, account, fault);
        return RULING_GO_ON;
    }
    if (fault->kind != FAULT_ABSENT)
        report_add(ledger->report, fault);
    if (fault->kind == FAULT_PRIMARY)
        return RULING_STOP;
    if (fault->kind == FAULT_SECONDARY)
        return RULING_STOP_SOON;
    if (account)
        ledger_note_early_exit(ledger, account, fault);
    return RULING_GO_ON;
}

static enum ruling ledger_pass_verdict(const struct ledger *ledger,
                                       const struct account *account)
{
    if (account->result.blamed.kind != FAULT_PRIMARY || ledger->is_terminating)
        return RULING_GO_ON;
    report_add(ledger->report, &account->result.blamed);
    return RULING_STOP;
}

enum ruling ledger_on_needed(struct ledger *ledger, int world)
{
    struct account *account = ledger_find(ledger, world);

    if (!account || ledger->is_terminating)
        return RULING_GO_ON;
    job_result_blame_early_exit(&account->result);
    ledger_pass_verdict(ledger, account);
    return RULING_STOP;
}

/* Another world may be connected to one that did not finalize, or never began.
 */
static enum ruling ledger_judge_end(const struct ledger *ledger,
                                    struct account *account)
{
    struct job_result *result = &account->result;

    if (account->is_awaited && result->early_exit.kind == FAULT_ABSENT &&
        result->early_exit.finalize_count == 0)
        job_result_blame_early_exit(result);
    result->has_finalized |= ledger->running_count > 0;
    job_result_close(result);
    if (ledger->keep_going && !account->is_awaited &&
        result->blamed.kind == FAULT_PRIMARY &&
        result->early_exit.kind == FAULT_UNFINALIZED) {
        report_casualty(ledger->report, &result->blamed);
        return RULING_GO_ON;
    }
    return ledger_pass_verdict(ledger, account);
}

enum ruling ledger_on_idle(struct ledger *ledger, int world, int slot)
{
    struct account *account = ledger_find(ledger, world);

    if (!account || !roll_answer(account->roll, slot))
        return RULING_GO_ON;
    ledger->running_count--;
    for (int app = 0; app < account->placement->plan->app_count; app++)
        name_server_end_app(ledger->name_server, world, app);

    enum ruling ruling = ledger_judge_end(ledger, account);
    if (world > 0) {
        protocol_send_int(ledger->mesh, MESSAGE_TO_ALL, JOB_WORLD_END, world);
        ledger_remove(ledger, account);
    }
    return ruling;
}

void ledger_on_vacated(const struct ledger *ledger, int world, int app,
                       int slot)
{
    const struct account *account = ledger_find(ledger, world);
    const struct plan *plan = account ? account->placement->plan : NULL;

    if (!plan || app >= plan->app_count)
        return;
    for (int i = 0; i < plan->slots[slot].rank_count; i++)
        account->unfinished[app] -=
            plan->ranks[plan->slots[slot].ranks[i]].app == app;
    if (account->unfinished[app] == 0)
        name_server_end_app(ledger->name_server, world, app);
}

void ledger_on_linked(const struct ledger *ledger, int world)
{
    struct account *account = ledger_find(ledger, world);

    if (account)
        account->is_awaited = false;
}

void ledger_note_termination(struct ledger *ledger)
{
    ledger->is_terminating = true;
}

bool ledger_is_idle(const struct ledger *ledger)
{
    return ledger->running_count == 0;
}

int ledger_busy_slot(const struct ledger *ledger)
{
    for (int slot = 0; slot < mesh_slot_count(ledger->mesh); slot++) {
        const struct account *account = NULL;

        TAILQ_FOREACH (account, &ledger->accounts, entry) {
            if (account->roll->is_awaited[slot])
                return slot;
        }
    }
    return 0;
}

const struct plan *ledger_plan_of(const struct ledger *ledger, int world)
{
    const struct account *account = ledger_find(ledger, world);

    return account ? account->placement->plan : NULL;
}

struct running_worlds ledger_list_running_worlds(struct ledger *ledger)
{
    const struct account *account = NULL;
    int count = 0;

    ledger->running_worlds =
        xrealloc(ledger->running_worlds, (size_t)ledger->running_count + 1,
                 sizeof(struct running_world));
    TAILQ_FOREACH (account, &ledger->accounts, entry)
        ledger->running_worlds[count++] = (struct running_world){
            account->placement, account->roll->is_awaited};
    return (struct running_worlds){ledger->running_worlds, count};
}

struct ledger *ledger_create(struct mesh *mesh, struct report *report,
                             struct name_server *name_server, bool keep_going)
{
    struct ledger *ledger = xcalloc(1, sizeof(*ledger));

    *ledger = (struct ledger){.mesh = mesh,
                              .report = report,
                              .name_server = name_server,
                              .keep_going = keep_going};
    TAILQ_INIT(&ledger->accounts);
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger)
        return;
    for (struct account *next = TAILQ_FIRST(&ledger->accounts); next;) {
        struct account *account = next;

        next = TAILQ_NEXT(account, entry);
        ledger_remove(ledger, account);
    }
    free(ledger->running_worlds);
    free(ledger);
}
