/* PMIx event notification.  OpenPMIx delivers an event that a rank raises to
 * the ranks of the same server, and then makes an upcall.  We forward the event
 * through slot 0 to every other server, where OpenPMIx applies the event's
 * range. */
#include "base/exit_status.h"
#include "pmix/info.h"
#include "pmix/server_private.h"

/* EVENT_RAISED goes to slot 0, which sends EVENT_BROADCAST to all slots.  Both
 * carry the originating slot, and the event's code, range, source and
 * attributes. */
enum event_kind { EVENT_RAISED, EVENT_BROADCAST };

struct notification {
    pmix_status_t code;
    pmix_data_range_t range;
    pmix_proc_t source;
    pmix_data_array_t info;
};

static void upcall_notified(pmix_status_t unused, void *arg)
{
    struct notification *notification = arg;

    if (notification->info.array)
        PMIx_Data_array_destruct(&notification->info);
    free(notification);
}

/* Deliver an event to the ranks of this server, and release INFOLIST. */
static void island_notify(const struct notification *header,
                          struct infolist *infolist)
{
    struct notification *notification = xcalloc(1, sizeof(*notification));

    *notification = *header;
    infolist_finish(infolist, &notification->info);
    if (PMIx_Notify_event(header->code, &notification->source, header->range,
                          notification->info.array, notification->info.size,
                          upcall_notified, notification) != PMIX_SUCCESS)
        upcall_notified(PMIX_ERROR, notification);
}

void server_notify_rank_failed(const struct world *world, int rank, int status,
                               bool is_killed_on_request)
{
    struct notification notification = {
        .code = status > STATUS_SIGNALLED ? PMIX_ERR_PROC_ABORTED_BY_SIG
                                          : PMIX_ERR_PROC_TERM_WO_SYNC,
        .range = PMIX_RANGE_LOCAL,
        .source = {PACKAGE_NAME, (pmix_rank_t)world->slot},
    };
    struct infolist infolist = infolist_start();
    pmix_proc_t proc;

    proc_load(&proc, world, rank);
    infolist_add(&infolist, PMIX_EVENT_AFFECTED_PROC, &proc, PMIX_PROC);
    infolist_add(&infolist, PMIX_EXIT_CODE, &status, PMIX_INT);
    /* Skip default handlers, which treat any event as fatal. */
    if (is_killed_on_request)
        infolist_add_bool(&infolist, PMIX_EVENT_NON_DEFAULT, true);
    island_notify(&notification, &infolist);
}

static void event_deliver(struct reader *reader)
{
    struct notification notification = {
        .code = reader_int(reader, INT_MIN, INT_MAX)};
    struct infolist infolist = infolist_start();

    notification.range = (pmix_data_range_t)reader_int(reader, 0, UINT8_MAX);
    item_unpack(&notification.source, PMIX_PROC, reader);
    infolist_add_packed(&infolist, reader);
    island_notify(&notification, &infolist);
}

int server_receive_event(const struct server *server, struct mesh *mesh,
                         struct message *message)
{
    struct reader reader = message_reader(message);
    int origin = reader_int(&reader, 0, mesh_slot_count(mesh) - 1);

    if (reader.failed || message->kind > EVENT_BROADCAST ||
        (message->kind == EVENT_RAISED && mesh_slot(mesh) != 0))
        return -1;
    if (message->kind == EVENT_RAISED) {
        struct message *copy =
            message_create(CHANNEL_EVENT, EVENT_BROADCAST, LANE_BULK);

        buf_append(&copy->body, message->body.data, message->body.length);
        mesh_send(mesh, MESSAGE_TO_ALL, copy);
    } else if (server && origin != mesh_slot(mesh)) {
        event_deliver(&reader);
    }
    return 0;
}

static void raised_cb(void *arg)
{
    struct mesh *mesh = server_get()->world_table->config.mesh;
    struct message *message =
        message_create(CHANNEL_EVENT, EVENT_RAISED, LANE_BULK);
    struct buf *event = arg;

    buf_pack_int(&message->body, mesh_slot(mesh));
    buf_append(&message->body, event->data, event->length);
    mesh_send(mesh, 0, message);
    buf_release(event);
    free(event);
}

static pmix_status_t upcall_notify(pmix_status_t code,
                                   const pmix_proc_t *source,
                                   pmix_data_range_t range, pmix_info_t info[],
                                   size_t count, pmix_op_cbfunc_t callback,
                                   void *arg)
{
    if (range == PMIX_RANGE_RM || range == PMIX_RANGE_LOCAL ||
        range == PMIX_RANGE_PROC_LOCAL)
        return PMIX_OPERATION_SUCCEEDED;

    struct buf *event = xcalloc(1, sizeof(*event));
    buf_pack_int(event, code);
    buf_pack_int(event, range);
    pmix_status_t status = item_pack(source, PMIX_PROC, event);
    for (size_t i = 0; i < count && status == PMIX_SUCCESS; i++)
        status = item_pack(&info[i], PMIX_INFO, event);
    if (status != PMIX_SUCCESS) {
        buf_release(event);
        free(event);
        return unsupported_call("an event whose data cannot be sent");
    }
    server_post(raised_cb, event);
    return PMIX_OPERATION_SUCCEEDED;
}

void upcalls_add_event(pmix_server_module_t *table)
{
    table->notify_event = upcall_notify;
}
