#include "mesh/successor.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "mesh/mesh_private.h"

void successor_release(struct successor *successor)
{
    buf_wipe(&successor->record);
    file_close(&successor->socket);
}

int mesh_open_successor(struct mesh *mesh, struct error *error)
{
    char secret[sizeof(mesh->secret)];
    struct buf record = {0};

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
    buf_pack_string(&message->body, record.data);
    mesh_send(mesh, MESSAGE_TO_ALL, message);
    explicit_bzero(secret, sizeof(secret));
    buf_wipe(&record);
    free(contact);
    return 0;
}

int mesh_on_successor(struct mesh *mesh, struct reader *reader)
{
    const char *record = reader_string(reader, CONTACT_RECORD_SIZE_MAX);

    if (!reader_finished(reader) || mesh->successor.record.length > 0)
        return -1;
    buf_append(&mesh->successor.record, record, strlen(record));
    return 0;
}

struct successor mesh_take_successor(struct mesh *mesh)
{
    const struct successor successor = mesh->successor;

    mesh->successor = (struct successor){.socket = -1};
    return successor;
}
