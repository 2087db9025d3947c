#include "pmix/release.h"

#include <pmix.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { PART_COUNT = 3, PART_BASE = 100 };

/* What follows the status in the reply to PMIx_Group_construct.  OpenPMIx has
 * changed this twice, and neither side checks the other's release. */
enum group_reply { CONTEXT, MEMBERS_CONTEXT, MEMBERS_FLAG_CONTEXT };

int release_parse(const char *text)
{
    int release = 0;

    text += strcspn(text, "0123456789");
    for (int i = 0; i < PART_COUNT; i++) {
        char *end = NULL;
        unsigned long part = strtoul(text, &end, 10);

        if (end == text || part >= PART_BASE)
            return 0;
        release = release * PART_BASE + (int)part;
        text = end + (*end == '.');
    }
    return release;
}

int release_of_server(void)
{
    return release_parse(PMIx_Get_version());
}

char *release_format(int release)
{
    return xasprintf("%d.%d.%d", release / PART_BASE / PART_BASE,
                     release / PART_BASE % PART_BASE, release % PART_BASE);
}

static enum group_reply release_group_reply(int release)
{
    if (release >= RELEASE(6, 0, 0))
        return MEMBERS_FLAG_CONTEXT;
    return release >= RELEASE(4, 2, 4) ? MEMBERS_CONTEXT : CONTEXT;
}

bool release_reads_group_reply(int client, int server, bool wants_context)
{
    enum group_reply reads = release_group_reply(client);
    enum group_reply gets = release_group_reply(server);

    /* An older client takes whichever number follows for the context. */
    return !client || !server || reads == gets ||
           (reads != MEMBERS_FLAG_CONTEXT && gets != CONTEXT && !wants_context);
}
