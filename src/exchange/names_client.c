#include "exchange/names_client.h"

#include "base/job_limits.h"

void name_entry_pack(const struct name_entry *entry, struct buf *out)
{
    buf_pack_string(out, entry->key);
    buf_pack_bytes(out, entry->value, entry->length);
    buf_pack_int(out, entry->world);
    buf_pack_int(out, entry->rank);
}

bool name_entry_unpack(struct name_entry *entry, struct reader *reader)
{
    if (reader->left == 0)
        return false;
    entry->key = reader_string(reader, MESSAGE_TEXT_MAX);
    entry->value = reader_bytes(reader, &entry->length);
    entry->world = reader_int(reader, 0, INT_MAX);
    entry->rank = reader_int(reader, 0, INT_MAX);
    return !reader->failed;
}

void name_request_send(const struct name_request *request, struct rpc *rpc,
                       rpc_reply_f callback, void *arg)
{
    struct buf body = {0};

    buf_pack_int(&body, (int)request->kind);
    buf_pack_int(&body, request->owner.world);
    buf_pack_int(&body, request->owner.rank);
    buf_pack_int(&body, request->owner.app);
    buf_pack_int(&body, request->owner.node);
    buf_pack_int(&body, (int)request->range);
    buf_pack_int(&body, (int)request->lifetime);
    buf_pack_int(&body, request->wanted);
    buf_pack_int(&body, request->timeout);
    buf_append(&body, request->entries.data, request->entries.length);
    rpc_call(rpc, 0, RPC_NAMES, &body, callback, arg);
    buf_release(&body);
}

void name_request_unpack(struct name_request *request, struct reader *reader)
{
    struct name_entry entry;

    *request = (struct name_request){.kind = (enum name_request_kind)reader_int(
                                         reader, 0, NAME_OWNER_EXITED)};
    request->owner.world = reader_int(reader, 0, INT_MAX);
    request->owner.rank = reader_int(reader, 0, INT_MAX);
    request->owner.app = reader_int(reader, 0, INT_MAX);
    request->owner.node = reader_int(reader, 0, INT_MAX);
    request->range = (enum range)reader_int(reader, 0, RANGE_RANK);
    request->lifetime =
        (enum lifetime)reader_int(reader, 0, LIFETIME_FIRST_READ);
    request->wanted = reader_int(reader, 0, INT_MAX);
    request->timeout = reader_int(reader, 0, INT_MAX);
    buf_append(&request->entries, reader->next, reader->left);
    while (name_entry_unpack(&entry, reader))
        continue;
}
