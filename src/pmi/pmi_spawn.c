#include "pmi/pmi_spawn.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "pmi/pmi_wire.h"

enum { BLOCK_LINES_MAX = 8192 };

struct pmi_spawn *pmi_spawn_create(void)
{
    return xcalloc(1, sizeof(struct pmi_spawn));
}

void pmi_spawn_destroy(struct pmi_spawn *request)
{
    if (request) {
        spawn_request_release(&request->spawn);
        strv_release(&request->unknown_keys);
        strv_release(&request->block);
        free(request);
    }
}

/* Return the value of BLOCK's line "<STEM><INDEX>=", or NULL. */
static const char *block_get(const struct strv *block, const char *stem,
                             int index)
{
    char *name = xasprintf("%s%d", stem, index);
    const char *value = strv_getenv(block, name);

    free(name);
    return value;
}

static void app_apply_info_key(struct app *app, const char *key,
                               const char *value, struct strv *unknown_keys)
{
    if (strcmp(key, "host") == 0 || strcmp(key, "hosts") == 0) {
        app_set_hosts(app, value);
    } else if (strcmp(key, "wdir") == 0) {
        app_set_directory(app, value);
    } else if (strcmp(key, "path") != 0) {
        strv_append(unknown_keys, key);
    } else if (!strchr(app->argv.items[0], '/')) {
        char *path = xasprintf("%s/%s", value, app->argv.items[0]);

        free(app->argv.items[0]);
        app->argv.items[0] = path;
    }
}

static int request_parse_block(struct pmi_spawn *request)
{
    const struct strv *block = &request->block;
    const char *program = strv_getenv(block, "execname");
    const char *key = NULL;
    const char *value = NULL;

    if (!program || request->spawn.apps.count == APPS_MAX)
        return -1;
    struct app *app = apps_append(&request->spawn.apps);
    strv_append(&app->argv, program);
    for (int i = 1; (value = block_get(block, "arg", i)); i++)
        strv_append(&app->argv, value);
    for (int i = 0; (key = block_get(block, "preput_key_", i)) &&
                    (value = block_get(block, "preput_val_", i));
         i++) {
        if (strlen(value) > PMI_STORED_MAX)
            return -1;
        strv_setenv(&request->spawn.kvs_entries, key, value);
    }
    for (int i = 0; (key = block_get(block, "info_key_", i)) &&
                    (value = block_get(block, "info_val_", i));
         i++)
        app_apply_info_key(app, key, value, &request->unknown_keys);
    return text_to_int(strv_getenv(block, "nprocs"), 1, INT_MAX, &app->ranks);
}

enum pmi_spawn_state pmi_spawn_feed(struct pmi_spawn *request, const char *line)
{
    static const char total_prefix[] = "totspawns=";

    request->size += strlen(line);
    request->is_malformed |= request->size > MESSAGE_TEXT_MAX ||
                             request->block.count > BLOCK_LINES_MAX;
    if (text_starts_with(line, total_prefix))
        text_to_int(line + strlen(total_prefix), 1, INT_MAX,
                    &request->expected_blocks);
    if (strcmp(line, "endcmd") != 0) {
        if (!request->is_malformed)
            strv_append(&request->block, line);
        return PMI_SPAWN_UNFINISHED;
    }
    request->is_malformed =
        request->is_malformed || request_parse_block(request) < 0;
    strv_release(&request->block);
    if (++request->block_count < request->expected_blocks)
        return PMI_SPAWN_UNFINISHED;
    return request->is_malformed ? PMI_SPAWN_MALFORMED : PMI_SPAWN_FINISHED;
}
