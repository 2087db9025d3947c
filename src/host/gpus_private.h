/* What gpus.c and gpus_resolve.c share. */
#ifndef PCL_HOST_GPUS_PRIVATE_H
#define PCL_HOST_GPUS_PRIVATE_H

#include "host/gpus.h"

/* Return the unresolved GPU that ID names.  It belongs to VENDOR, unless the
 * form of ID shows the vendor. */
struct gpu gpu_of_id(const char *id, enum vendor vendor);

/* Return whether ID is a prefix of UUID.  A MIG id in the old form,
 * "MIG-GPU-<uuid>/1/0", matches its parent GPU. */
bool gpu_id_matches_uuid(const char *id, const char *uuid);

#endif
