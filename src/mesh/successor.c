#include "mesh/successor.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "mesh/mesh_private.h"

void successor_release(struct successor *successor)
{
    buf_wipe(&successor->record);
    buf_release(&successor->proxies);
    file_close(&successor->socket);
}

/* Return a socket that listens on this slot's former port, or -1. */
static int mesh_reopen_port(const struct mesh *mesh)
{
    struct listener_config config = mesh->listener_config;
    struct error ignored;

    config.low_port = config.high_port = mesh->port;
    return listener_open_socket(&config, &ignored);
}

int mesh_open_successor(struct mesh *mesh, struct error *error)
{
    char secret[sizeof(mesh->secret)];
    struct buf record = {0};
    struct buf proxies = {0};

    /* Another port of the range might be that of a proxy on this host. */
    mesh->successor.socket = mesh_reopen_port(mesh);
    if (mesh->successor.socket < 0)
        mesh->successor.socket =
            listener_open_socket(&mesh->listener_config, error);
    if (mesh->successor.socket < 0)
        return -1;
    char *contact =
        listener_describe(mesh->successor.socket, &mesh->listener_config);
    struct message *message =
        message_create(CHANNEL_MESH, MESH_SUCCESSOR, LANE_URGENT);
    text_randomize(secret, sizeof(secret));
    contact_record_format(secret, contact, &record);
    mesh_list_proxies(mesh, secret, &proxies);
    buf_pack_string(&message->body, record.data);
    buf_pack_string(&message->body, buf_text(&proxies));
    mesh_send(mesh, MESSAGE_TO_ALL, message);
    explicit_bzero(secret, sizeof(secret));
    buf_wipe(&record);
    buf_release(&proxies);
    free(contact);
    return 0;
}

/* Slot 0's children join at slot 0 again, because the proxies need parents.  A
 * proxy whose port has been taken leaves its slots to slot 0. */
int mesh_on_successor(struct mesh *mesh, struct reader *reader)
{
    struct successor *successor = &mesh->successor;
    const char *record = reader_string(reader, CONTACT_RECORD_SIZE_MAX);
    const char *proxies = reader_string(reader, FRAME_BODY_MAX);

    if (!reader_finished(reader) || successor->record.length > 0)
        return -1;
    buf_append(&successor->record, record, strlen(record));
    successor->has_proxies = proxies[0] != '\0';
    if (mesh->slot == 0 || mesh->parent == 0)
        return 0;
    if (contact_proxy_is_listed(proxies, mesh->slot))
        successor->socket = mesh_reopen_port(mesh);
    else
        buf_append(&successor->proxies, proxies, strlen(proxies));
    return 0;
}

struct successor mesh_take_successor(struct mesh *mesh)
{
    const struct successor successor = mesh->successor;

    mesh->successor = (struct successor){.socket = -1};
    return successor;
}
