/* libFuzzer's entry points.  PCL_FUZZ_TARGET names the target.  The target's
 * sample input is written to the file that PCL_FUZZ_SAMPLE names. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "targets.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct target *selected_target(void)
{
    const char *name = getenv("PCL_FUZZ_TARGET");

    for (const struct target *target = targets; name && target->name;
         target++) {
        if (strcmp(target->name, name) == 0)
            return target;
    }
    abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *path = getenv("PCL_FUZZ_SAMPLE");
    struct buf sample = {0};

    selected_target()->sample(&sample);
    if (path)
        file_create(path, &sample);
    buf_release(&sample);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf input = {0};

    buf_append(&input, data, size);
    selected_target()->run(&input);
    buf_release(&input);
    return 0;
}
