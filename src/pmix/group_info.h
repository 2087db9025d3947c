/* The PMIX_GROUP_INFO that ranks bring to a group, on its way between the PMIx
 * servers.  OpenPMIx 6 passes it to its host as one attribute for each rank,
 * and earlier releases pack it into PMIX_GROUP_ENDPT_DATA.  Each takes it back
 * in the same form.  Only upcall_group.c uses this header. */
#ifndef PCL_PMIX_GROUP_INFO_H
#define PCL_PMIX_GROUP_INFO_H

#include "base/buf.h"
#include "pmix/infolist.h"

/* A zeroed struct is empty. */
struct group_info {
    struct buf blocks;     /* from PMIX_GROUP_ENDPT_DATA */
    struct buf attributes; /* packed PMIX_GROUP_INFO attributes */
};

void group_info_release(struct group_info *group_info);

/* Copy what INFO, an attribute of an upcall, has of the ranks' info.  Return
 * false if INFO has another key.  Any thread may call this. */
bool group_info_take(struct group_info *group_info, const pmix_info_t *info);

void group_info_pack(const struct group_info *group_info, struct buf *out);

/* Add another server's packed info to GROUP_INFO. */
void group_info_merge(struct group_info *group_info, struct reader *reader);

/* Add GROUP_INFO to the RESULTS of a construct, which must also have a context
 * id. */
void group_info_add_results(const struct group_info *group_info,
                            struct infolist *results);

#endif
