#include "world/proc_control.h"

#include <signal.h>

#include "base/job_limits.h"

void proc_control_list(const struct world_table *world_table,
                       const struct world *world, int slot,
                       rpc_reply_f callback, void *arg)
{
    struct buf request = {0};

    buf_pack_int(&request, world->plan->world);
    rpc_call(world_table->config.rpc, slot, RPC_PROCESSES, &request, callback,
             arg);
    buf_release(&request);
}

static void proc_info_pack(const struct world *world, int rank, struct buf *out)
{
    const struct task *task = world_task_of(world, rank);

    buf_pack_int(out, rank);
    buf_pack_string(out, task->program ? task->program : "");
    buf_pack_int(out, task->pid);
    buf_pack_int(out, task->is_reaped);
    buf_pack_int(out, task->wait_status);
    buf_pack_int(out, (int)world->clients[rank].state);
}

bool proc_info_unpack(struct proc_info *info, const struct world *world,
                      struct reader *reply)
{
    if (reply->left == 0)
        return false;
    info->rank = reader_int(reply, 0, world->plan->rank_count - 1);
    info->task.program = reader_string(reply, MESSAGE_TEXT_MAX);
    info->task.pid = reader_int(reply, 0, INT_MAX);
    info->task.is_reaped = reader_bool(reply);
    info->task.wait_status = reader_int(reply, 0, INT_MAX);
    info->state =
        (enum client_state)reader_int(reply, CLIENT_ABSENT, CLIENT_FINALIZED);
    return !reply->failed;
}

int proc_control_list_cb(struct rpc_id id, struct reader *request,
                         void *world_table)
{
    const struct world *world =
        world_table_find_world(world_table, reader_int(request, 0, INT_MAX));
    const struct plan_slot *slot =
        world ? &world->plan->slots[world->slot] : NULL;
    struct buf list = {0};

    if (!reader_finished(request))
        return -1;
    for (int i = 0; slot && i < slot->rank_count; i++)
        proc_info_pack(world, slot->ranks[i], &list);
    rpc_reply(((struct world_table *)world_table)->config.rpc, id, 0, &list);
    buf_release(&list);
    return 0;
}

bool proc_control_signal(const struct world_table *world_table,
                         const struct proc_set_part *part, int slot,
                         struct signal_request signal_request,
                         rpc_reply_f callback, void *arg)
{
    const struct plan_slot *target = &part->world->plan->slots[slot];
    struct buf request = {0};
    bool has_any = false;

    buf_pack_int(&request, part->world->plan->world);
    buf_pack_int(&request, signal_request.signo);
    buf_pack_int(&request, signal_request.is_kill_request);
    for (int i = 0; i < target->rank_count; i++) {
        buf_pack_int(&request, part->ranks[target->ranks[i]]);
        has_any |= part->ranks[target->ranks[i]];
    }
    if (has_any)
        rpc_call(world_table->config.rpc, slot, RPC_SIGNAL, &request, callback,
                 arg);
    buf_release(&request);
    return has_any;
}

int proc_control_signal_cb(struct rpc_id id, struct reader *request,
                           void *world_table)
{
    const struct world *world =
        world_table_find_world(world_table, reader_int(request, 0, INT_MAX));
    int signo = reader_int(request, 1, NSIG - 1);
    bool is_kill_request = reader_bool(request);

    for (int i = 0; world && i < world->plan->slots[world->slot].rank_count;
         i++) {
        struct task *task = &world->tasks[i];

        /* Until the rank is reaped, its pid cannot be reused for another
         * process or process group. */
        if (reader_bool(request) && task->pid > 0 && !task->is_reaped) {
            task->requested_signal =
                is_kill_request ? signo : task->requested_signal;
            kill(-task->pid, signo);
        }
    }
    if (request->failed)
        return -1;
    rpc_reply(((struct world_table *)world_table)->config.rpc, id, 0, NULL);
    return 0;
}
