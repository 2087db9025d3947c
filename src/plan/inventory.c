#include "plan/inventory.h"

#include <stdlib.h>

#include "base/job_limits.h"
#include "host/hardware.h"

void inventory_release(struct inventory *inventory)
{
    free(inventory->host);
    free(inventory->command);
    free(inventory->directory);
    free(inventory->sandbox);
    *inventory = (struct inventory){0};
}

void inventory_pack(const struct inventory *inventory, bool details,
                    struct buf *out)
{
    buf_pack_string(out, inventory->host);
    buf_pack_int(out, inventory->host_cpus);
    buf_pack_int(out, inventory->cpus);
    buf_pack_int(out, inventory->cpus_are_granted);
    buf_pack_int(out, inventory->application);
    buf_pack_string(out, details ? inventory->command : "");
    buf_pack_string(out, details ? inventory->directory : "");
    buf_pack_string(out, details ? inventory->sandbox : "");
    buf_pack_int(out, inventory->dev_shm_id);
    buf_pack_int(out, inventory->gpus);
    buf_pack_int(out, inventory->server);
    buf_pack_int(out, (int)inventory->shm_access);
}

void inventory_unpack(struct inventory *inventory, struct reader *reader)
{
    inventory->host = xstrdup(reader_string(reader, INVENTORY_HOST_MAX));
    inventory->host_cpus = reader_int(reader, 1, SLOT_CPUS_MAX);
    inventory->cpus = reader_int(reader, 1, SLOT_CPUS_MAX);
    inventory->cpus_are_granted = reader_bool(reader);
    inventory->application = reader_int(reader, 0, INT32_MAX);
    inventory->command = xstrdup(reader_string(reader, INVENTORY_TEXT_MAX));
    inventory->directory = xstrdup(reader_string(reader, INVENTORY_TEXT_MAX));
    inventory->sandbox = xstrdup(reader_string(reader, INVENTORY_TEXT_MAX));
    inventory->dev_shm_id = reader_int(reader, 0, INT32_MAX);
    inventory->gpus = reader_int(reader, 0, HARDWARE_DEVICES_MAX);
    inventory->server = reader_int(reader, 0, SLOTS_MAX - 1);
    inventory->shm_access =
        (enum shm_access)reader_int(reader, SHM_ACCESS_NONE, SHM_ACCESS_DIRECT);
}
