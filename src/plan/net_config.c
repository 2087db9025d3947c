#include "plan/net_config.h"

#include "host/devices.h"

void wiring_pack(const struct wiring *wiring, struct buf *out)
{
    addresses_pack(&wiring->network, out);
    buf_pack_int(out, (int)wiring->fabric);
    buf_pack_int(out, wiring->shuns_rdma);
    buf_pack_int(out, (int)wiring->hazard);
    buf_pack_int(out, wiring->device_classes);
    buf_pack_int(out, wiring->has_rdma);
    buf_pack_string(out, wiring->master_address);
    buf_pack_int(out, wiring->master_port);
}

void wiring_unpack(struct wiring *wiring, struct reader *reader)
{
    addresses_unpack(&wiring->network, reader);
    wiring->fabric = (enum fabric)reader_int(reader, FABRIC_AUTO, FABRIC_TCP);
    wiring->shuns_rdma = reader_bool(reader);
    wiring->hazard =
        (enum hazard)reader_int(reader, HAZARD_NONE, HAZARD_SHARED_MEMORY);
    wiring->device_classes = reader_int(reader, 0, HAS_ALL_DEVICES);
    wiring->has_rdma = reader_bool(reader);
    reader_copy_string(reader, wiring->master_address,
                       sizeof(wiring->master_address));
    wiring->master_port = reader_int(reader, 0, UINT16_MAX);
}
