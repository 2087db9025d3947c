#include "exchange/names_client.h"

#include "base/job_limits.h"

void name_entry_pack(const struct name_entry *name_entry, struct buf *out)
{
    buf_pack_string(out, name_entry->key);
    buf_pack_bytes(out, name_entry->value, name_entry->length);
    buf_pack_int(out, name_entry->world);
    buf_pack_int(out, name_entry->rank);
}

bool name_entry_unpack(struct name_entry *name_entry, struct reader *reader)
{
    if (reader->left == 0)
        return false;
    name_entry->key = reader_string(reader, MESSAGE_TEXT_MAX);
    name_entry->value = reader_bytes(reader, &name_entry->length);
    name_entry->world = reader_int(reader, 0, INT_MAX);
    name_entry->rank = reader_int(reader, 0, INT_MAX);
    return !reader->failed;
}

void name_request_send(const struct name_request *name_request, struct rpc *rpc,
                       rpc_reply_f callback, void *arg)
{
    struct buf request = {0};

    buf_pack_int(&request, (int)name_request->kind);
    buf_pack_int(&request, name_request->owner.world);
    buf_pack_int(&request, name_request->owner.rank);
    buf_pack_int(&request, name_request->owner.app);
    buf_pack_int(&request, name_request->owner.node);
    buf_pack_int(&request, (int)name_request->range);
    buf_pack_int(&request, (int)name_request->lifetime);
    buf_pack_int(&request, name_request->wanted);
    buf_pack_int(&request, name_request->timeout);
    buf_append(&request, name_request->entries.data,
               name_request->entries.length);
    rpc_call(rpc, 0, RPC_NAMES, &request, callback, arg);
    buf_release(&request);
}

void name_request_unpack(struct name_request *name_request,
                         struct reader *reader)
{
    struct name_entry name_entry;

    *name_request =
        (struct name_request){.kind = (enum name_request_kind)reader_int(
                                  reader, 0, NAME_OWNER_EXITED)};
    name_request->owner.world = reader_int(reader, 0, INT_MAX);
    name_request->owner.rank = reader_int(reader, 0, INT_MAX);
    name_request->owner.app = reader_int(reader, 0, INT_MAX);
    name_request->owner.node = reader_int(reader, 0, INT_MAX);
    name_request->range = (enum range)reader_int(reader, 0, RANGE_RANK);
    name_request->lifetime =
        (enum lifetime)reader_int(reader, 0, LIFETIME_FIRST_READ);
    name_request->wanted = reader_int(reader, 0, INT_MAX);
    name_request->timeout = reader_int(reader, 0, INT_MAX);
    buf_append(&name_request->entries, reader->next, reader->left);
    while (name_entry_unpack(&name_entry, reader))
        continue;
}
