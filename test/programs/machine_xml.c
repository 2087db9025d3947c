/* machine_xml SPEC: prints that machine as hwloc XML; see machine.h. */
#include <stdio.h>

#include "machine.h"

int main(int argc, char **argv)
{
    struct buf xml = {0};

    machine_write(argv[1], &xml);
    fputs(xml.data, stdout);
    buf_release(&xml);
    return 0;
}
