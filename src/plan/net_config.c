#include "plan/net_config.h"

#include "host/devices.h"

void net_config_pack(const struct net_config *net_config, struct buf *out)
{
    addresses_pack(&net_config->network, out);
    buf_pack_int(out, (int)net_config->fabric);
    buf_pack_int(out, net_config->disable_rdma);
    buf_pack_int(out, net_config->has_mixed_drivers);
    buf_pack_int(out, (int)net_config->ucx_shm_limit);
    buf_pack_int(out, net_config->device_classes);
    buf_pack_int(out, net_config->has_rdma);
    buf_pack_int(out, (int)net_config->transport);
    buf_pack_string(out, net_config->master_address);
    buf_pack_int(out, net_config->master_port);
}

void net_config_unpack(struct net_config *net_config, struct reader *reader)
{
    addresses_unpack(&net_config->network, reader);
    net_config->fabric =
        (enum fabric)reader_int(reader, FABRIC_AUTO, FABRIC_TCP);
    net_config->disable_rdma = reader_bool(reader);
    net_config->has_mixed_drivers = reader_bool(reader);
    net_config->ucx_shm_limit = (enum ucx_shm_limit)reader_int(
        reader, UCX_SHM_LIMIT_NONE, UCX_SHM_LIMIT_SHARED_MEMORY);
    net_config->device_classes = reader_int(reader, 0, HAS_ALL_DEVICES);
    net_config->has_rdma = reader_bool(reader);
    net_config->transport = (enum rdma_transport)reader_int(
        reader, RDMA_TRANSPORT_NONE, RDMA_TRANSPORT_COUNT - 1);
    reader_copy_string(reader, net_config->master_address,
                       sizeof(net_config->master_address));
    net_config->master_port = reader_int(reader, 0, UINT16_MAX);
}
