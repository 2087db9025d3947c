/* The numbers of OpenPMIx releases.  A rank's library may be of another release
 * than the launcher's, which in turn may differ from its headers.  Any thread
 * may call these functions. */
#ifndef PCL_PMIX_RELEASE_H
#define PCL_PMIX_RELEASE_H

#include <stdbool.h>

/* A release is one int, and later releases are greater.  0 means unknown. */
#define RELEASE(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))

/* Return the first release that TEXT names, as in "OpenPMIx 5.0.8rc1". */
int release_parse(const char *text);

/* Return the release of the library that the launcher has loaded. */
int release_of_server(void);

/* Return a text such as "5.0.8", which the caller frees. */
char *release_format(int release);

/* Return whether a client can read a server's reply to a successful
 * PMIx_Group_construct.  An unknown release is assumed to match. */
bool release_reads_group_reply(int client, int server, bool wants_context);

#endif
