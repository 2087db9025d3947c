#include "job/proto/discovery_msg.h"

#include "host/devices.h"

void discovery_request_pack(const struct discovery_request *request,
                            struct buf *out)
{
    buf_pack_int(out, request->island_dirs != NULL);
    if (request->island_dirs)
        island_dirs_pack(request->island_dirs, out);
    buf_pack_int(out, request->wants_hardware);
    buf_pack_int(out, request->wants_addresses);
    buf_pack_int(out, request->wants_probe_server);
    buf_pack_int(out, request->wants_ucx);
    settings_pack(request->settings, out);
}

void discovery_reply_pack(const struct discovery_reply *reply,
                          bool has_hardware, struct buf *out)
{
    buf_pack_int(out, (int)reply->shm_access);
    buf_pack_int(out, reply->device_classes);
    resources_pack(&reply->resources, out);
    rdma_pack(&reply->rdma, out);
    addresses_pack(&reply->addresses, out);
    net_probe_target_pack(&reply->probe_target, out);
    if (has_hardware)
        hardware_pack(reply->hardware, out);
}

void discovery_reply_unpack(struct discovery_reply *reply, bool has_hardware,
                            struct reader *reader)
{
    reply->shm_access =
        (enum shm_access)reader_int(reader, SHM_ACCESS_NONE, SHM_ACCESS_DIRECT);
    reply->device_classes = reader_int(reader, 0, HAS_ALL_DEVICES);
    resources_unpack(&reply->resources, reader);
    rdma_unpack(&reply->rdma, reader);
    addresses_unpack(&reply->addresses, reader);
    reply->probe_target = net_probe_target_unpack(reader);
    if (has_hardware)
        reply->hardware = hardware_unpack(reader);
}

void discovery_reply_release(struct discovery_reply *reply)
{
    resources_release(&reply->resources);
    rdma_release(&reply->rdma);
    hardware_destroy(reply->hardware);
}
