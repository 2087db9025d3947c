#include "task/script.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"

enum { SCRIPT_SIZE_MAX = 65536 };

static void script_add_file(const char *path, struct buf *text)
{
    struct buf script = {0};

    if (file_is_regular(path) &&
        file_read(path, SCRIPT_SIZE_MAX, &script) == 0 &&
        text_starts_with(buf_text(&script), "#!"))
        buf_printf(text, "\n%s", script.data);
    buf_release(&script);
}

void script_read(char *const *argv, struct buf *text)
{
    for (size_t i = 0; argv[i]; i++) {
        bool is_script = i > 0 && strcmp(argv[i - 1], "-c") == 0;

        buf_printf(text, "%c%s", is_script ? '\n' : ' ', argv[i]);
    }
    if (argv[0])
        script_add_file(argv[0], text);
}
