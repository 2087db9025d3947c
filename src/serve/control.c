#include "serve/control.h"

#include <signal.h>

#include "base/job_limits.h"

void control_list(const struct hub *hub, const struct world *world, int slot,
                  fetch_f callback, void *arg)
{
    struct buf question = {0};

    buf_pack_int(&question, world->plan->world);
    fetches_ask(hub->config.fetches, slot, FETCH_PROCESSES, &question, callback,
                arg);
    buf_release(&question);
}

static void row_pack(const struct world *world, int rank, struct buf *out)
{
    const struct task *task = world_task_of(world, rank);

    buf_pack_int(out, rank);
    buf_pack_string(out, task->program ? task->program : "");
    buf_pack_int(out, task->pid);
    buf_pack_int(out, task->is_reaped);
    buf_pack_int(out, task->wait_status);
    buf_pack_int(out, (int)world->clients[rank].state);
}

bool control_row_unpack(struct control_row *row, const struct world *world,
                        struct reader *answer)
{
    if (answer->left == 0)
        return false;
    row->rank = reader_int(answer, 0, world->plan->rank_count - 1);
    row->task.program = reader_string(answer, MESSAGE_TEXT_MAX);
    row->task.pid = reader_int(answer, 0, INT_MAX);
    row->task.is_reaped = reader_bool(answer);
    row->task.wait_status = reader_int(answer, 0, INT_MAX);
    row->state =
        (enum client_state)reader_int(answer, CLIENT_ABSENT, CLIENT_FINALIZED);
    return !answer->failed;
}

int control_list_cb(struct fetch_ticket ticket, struct reader *question,
                    void *hub)
{
    const struct world *world =
        hub_find_world(hub, reader_int(question, 0, INT_MAX));
    const struct plan_slot *slot =
        world ? &world->plan->slots[world->slot] : NULL;
    struct buf rows = {0};

    if (!reader_finished(question))
        return -1;
    for (int i = 0; slot && i < slot->rank_count; i++)
        row_pack(world, slot->ranks[i], &rows);
    fetches_answer(((struct hub *)hub)->config.fetches, ticket, 0, &rows);
    buf_release(&rows);
    return 0;
}

bool control_signal(const struct hub *hub, const struct cohort_part *part,
                    int slot, struct control_order order, fetch_f callback,
                    void *arg)
{
    const struct plan_slot *target = &part->world->plan->slots[slot];
    struct buf question = {0};
    bool has_any = false;

    buf_pack_int(&question, part->world->plan->world);
    buf_pack_int(&question, order.signo);
    buf_pack_int(&question, order.dismisses);
    for (int i = 0; i < target->rank_count; i++) {
        buf_pack_int(&question, part->ranks[target->ranks[i]]);
        has_any |= part->ranks[target->ranks[i]];
    }
    if (has_any)
        fetches_ask(hub->config.fetches, slot, FETCH_SIGNAL, &question,
                    callback, arg);
    buf_release(&question);
    return has_any;
}

int control_signal_cb(struct fetch_ticket ticket, struct reader *question,
                      void *hub)
{
    const struct world *world =
        hub_find_world(hub, reader_int(question, 0, INT_MAX));
    int signo = reader_int(question, 1, NSIG - 1);
    bool dismisses = reader_bool(question);

    for (int i = 0; world && i < world->plan->slots[world->slot].rank_count;
         i++) {
        struct task *task = &world->tasks[i];

        /* Until it is reaped, its number is still its own, and its group's. */
        if (reader_bool(question) && task->pid > 0 && !task->is_reaped) {
            task->dismissal = dismisses ? signo : task->dismissal;
            kill(-task->pid, signo);
        }
    }
    if (question->failed)
        return -1;
    fetches_answer(((struct hub *)hub)->config.fetches, ticket, 0, NULL);
    return 0;
}
